"""Every setting of a training run. A preset is a set of these values and nothing more."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from earwise.core import plugins
from earwise.core.documents import Record, read_yaml, validate
from earwise.core.errors import ModelError, SettingsError, choices, some

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]

Job = Literal["commands", "conversations"]
Config = str | os.PathLike[str] | dict[str, Any] | None


def language_tag(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def primary(language: str) -> str:
    return language.split("-")[0]


class Blocks(Record):
    width: Size = 128
    heads: Size = 4
    feed_forward_ratio: Size = 2
    dropout: Dropout = 0.0
    # The Conformer paper uses both of these. Without them, a block is faster and works with small batches.
    batch_norm: bool = False
    relative_positions: bool = False

    @model_validator(mode="after")
    def _check_heads(self) -> Blocks:
        if self.width % self.heads or self.width % 2:
            raise ValueError(
                f"the width, {self.width}, must be even and a multiple of the {self.heads} heads"
            )
        return self


class Block(Record):
    attention: bool = False
    kernel: Size = 11

    @field_validator("kernel")
    @classmethod
    def _check_odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("it must be odd")
        return kernel


class Pretrained(Record):
    name: str | None = None  # By default, a small model for the language.
    layers: Size | None = None  # Use only the first ones.
    tuned_layers: Count = 0  # The last ones, trained with the rest of the model.


class Encoder(Pretrained):
    """`name` is a Whisper model, "conformer", "lstm", or a `module:function` that makes an encoder."""

    size: Blocks = Blocks()  # of "conformer" and "lstm"
    channels: Size | None = None  # of the Conformer's subsampling; by default, its width
    noise_adapter: bool = False  # Applies only to whisper-tiny.en with all of its layers frozen.
    weights: str | None = None  # to start from: an encoder's .safetensors file, or a model folder

    @model_validator(mode="before")
    @classmethod
    def _without_speech_finder(cls, given: Any) -> Any:
        """Settings files written for 0.2.0 may hold this switch. Every model now has the one detector."""
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if name != "speech_finder"}
        return given

    @property
    def is_whisper(self) -> bool:
        return self.name not in ("conformer", "lstm") and not plugins.is_function(self.name or "")

    @property
    def whisper(self) -> str | None:
        return self.name if self.is_whisper else None


class RecogniserChoice(Record):
    """The pretrained model that hears the words of commands. By default, the Whisper that `encoder` names, if
    any, or else one that suits the language.

    For calls, `text.recogniser` overrides it, and the default is Whisper's base size.
    """

    english: str | None = None
    multilingual: str | None = None
    fallback: str | None = None  # the Whisper for commands where the default Parakeet cannot be used


class Text(Pretrained):
    """`name` is a model of the BERT family."""

    recogniser: str | None = None  # a Whisper or a Parakeet model, or a `module:function`
    recognised: bool = False  # Train on the recogniser's text even where there are transcripts.
    cascade: bool = False  # Score a text model on the recogniser's text.
    joined_turns: Count = 0  # Earlier turns that the text encoder reads along with the current one.


class Synthesis(Record):
    sentences: Size | None = None  # By default, in step with the grammar's intents and values.
    near_misses: Share = 0.4  # per sentence
    scrambled: Share = 0.25  # per recording
    other_speech: Count | None = None  # By default, more beside a grammar than beside recordings alone.
    noises: Count | None = None
    piper_share: Share = 0.65  # eSpeak NG speaks the rest.
    piper_voices: list[str] | None = None
    test_voices: list[str] | None = None  # Piper's, for scoring on text. With [], those of training.


class Augmentation(Record):
    copies: Count | None = None  # By default, more for fewer clips.
    noise_folder: str | None = None
    noise_ratio_db: tuple[float, float] | None = None  # By default, what suits the encoder.
    telephone_share: Share = 0.15


class Slots(Blocks):
    width: Size = 96
    stacked_frames: Size = 2
    shared_blocks: Count = 2
    shared: Block = Block()
    decoder_stride: Size = 2
    decoder: Block = Block()
    intent_decoder: Block = Block(attention=True)
    decoders: dict[str, Block] = {}  # by slot name
    feature_dropout: Dropout = 0.1  # of the encoder's channels, for a whole clip
    frame_masking: Share = 0.1
    label_smoothing: Share = 0.05


class Pdse(Record):
    """The weights carry the names of the losses in the paper's equation 6."""

    fraction: Share = 0.25  # of a slot's embedding that is e_D; 0 turns PDSE off
    fractions: dict[str, Share] = {}  # by slot name
    adversaries: dict[str, str] = {}  # by slot name; by default, the slot most entangled with it
    l_sp: Weight = 0.1
    l_adv_a: Weight = 0.1
    l_adv_e: Weight = 0.1


class Conversation(Blocks):
    inputs: Literal["speech", "text", "both"] = "both"
    history: Annotated[int, Field(ge=0, le=100)] = 8  # earlier turns that a turn sees
    encoder: Literal["transformer", "lstm"] = "transformer"
    layers: Count = 1
    dropout: Dropout = 0.1
    feature_dropout: Dropout = 0.3
    history_dropout: Share = 0.1  # of the earlier turns
    stacked_frames: Size = 2
    utterance_blocks: Count = 1
    drop_frame: Count = 128  # The paper's l. With 0, no frame is dropped.
    l_euc: Weight = 0.0
    l_con: Weight = 1.0
    temperature: Positive = 0.07
    # The share of training calls whose roles are hidden. Half of those lose speaker changes too, as in mono.
    hidden_speakers: Share = 0.3
    skipped_turns: Dropout = 0  # The share that training leaves out of a call. An acts file raises it.
    members: Size | None = None  # networks to average; by default, several where calls are few
    trial: bool = True  # With few calls, estimate the scores with an extra model that holds some out.
    tune_thresholds: bool = True


class Training(Record):
    epochs: Positive = 3
    min_steps: Count = 400
    batch_size: Size = 32  # clips, or stretches of a call
    learning_rate: Positive = 2e-3
    muon_learning_rate: Weight = 4e-3  # for new weight matrices; with 0, AdamW takes those too
    encoder_learning_rate: Weight = 1e-4  # for pretrained layers
    weight_decay: Weight = 0.05
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    checks: Size = 10  # validations in a full run
    patience: Size = 4  # checks without a gain before stopping
    mixed_precision: bool = True  # on a GPU that has bfloat16
    cpu_mixed_precision: bool = False  # also on a processor that has it
    checkpoint_seconds: Weight = 60


class Settings(Record):
    language: str | None = None
    seed: Count = 0
    data_seed: Count | None = None  # for synthesis, augmentation and the validation split; by default, `seed`
    device: Literal["auto", "cpu", "cuda"] = "auto"
    int8: bool = True
    trim_silence: bool = True
    second_pass: Share | None = None  # The recogniser checks clips under this confidence; by default, all.
    threshold: Share = 0.5
    thresholds: dict[str, Share] = {}  # by intent or act
    encoder: Encoder = Encoder()
    recogniser: RecogniserChoice = RecogniserChoice()
    text: Text = Text()
    synthesis: Synthesis = Synthesis()
    augmentation: Augmentation = Augmentation()
    slots: Slots = Slots()
    pdse: Pdse = Pdse()
    conversation: Conversation = Conversation()
    training: Training = Training()

    @field_validator("language")
    @classmethod
    def _normalise(cls, language: str) -> str:
        return language_tag(language)

    @property
    def resolved_data_seed(self) -> int:
        """The seed of synthesis, augmentation and the validation split."""
        return self.seed if self.data_seed is None else self.data_seed


def for_scoring(saved: dict[str, Any]) -> Settings:
    """The few settings of a saved model that scoring uses. Those that are missing take their defaults.

    The rest are not read, because another release may have written keys that this one does not know.
    """
    wanted = {"text": ("recogniser", "cascade"), "synthesis": ("piper_share", "piper_voices", "test_voices")}
    wanted["recogniser"] = "english", "multilingual"
    values = {"language": saved.get("language")}
    for section, keys in wanted.items():
        given = saved.get(section)
        values[section] = {key: given.get(key) for key in keys} if isinstance(given, dict) else given
    settings = validate(Settings, values, "The model's settings", ModelError)
    if plugins.is_function(settings.text.recogniser or ""):  # A model folder must never choose code to run.
        return settings.model_copy(update={"text": settings.text.model_copy(update={"recogniser": None})})
    return settings


@cache
def presets() -> dict[str, dict[str, Any]]:
    """Each preset's `summary`, and its settings for each job that it serves."""
    return read_yaml(Path(__file__).with_name("presets.yaml"))


def jobs_of(preset: str) -> list[Job]:
    known = presets()
    if preset not in known:
        raise SettingsError(f"There is no preset '{preset}'. {choices(preset, known)}")
    return [job for job in ("commands", "conversations") if job in known[preset]]


def resolve(preset: str, *configs: Config, job: Job | None = None) -> Settings:
    """The job's defaults, overridden by the preset, then by each file or dict. None overrides nothing."""
    known, jobs = presets(), jobs_of(preset)
    job = job or jobs[0]
    if job not in jobs:
        fitting = some((name for name in known if job in known[name]), 20)
        raise SettingsError(f"The preset '{preset}' is for {jobs[0]}. For {job}, there are: {fitting}.")
    values = overlay(known["default"][job], known[preset][job])
    settings = validate(Settings, values, f"The preset '{preset}'", SettingsError)
    for config in filter(None, configs):
        values = overlay(values, config if isinstance(config, dict) else read_yaml(Path(config)))
        settings = validate(
            Settings, values, "Settings" if isinstance(config, dict) else config, SettingsError
        )
    return settings


def overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = overlay(base[key] if isinstance(base.get(key), dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged
