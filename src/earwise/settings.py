"""Every setting of a training run. A preset is a set of these values and nothing more."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from earwise.documents import Record, read_yaml, validate
from earwise.errors import SettingsError, choices

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


def language_tag(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def primary(language: str) -> str:
    return language.split("-")[0]


class Encoder(Record):
    name: str | None = None  # By default, the smallest Whisper for the language.
    layers: Size | None = None  # Use only the first ones.
    tuned_layers: Count = 0  # The last ones, trained with the rest of the model.


class Synthesis(Record):
    sentences: Size | None = None  # By default, in step with the grammar's intents and values.
    near_misses: Share = 0.3  # per sentence
    other_speech: Count = 400
    noises: Count = 300
    piper_share: Share = 0.65  # eSpeak NG speaks the rest.
    piper_voices: list[str] | None = None


class Augmentation(Record):
    copies: Count | None = None  # By default, more for fewer clips.
    noise_folder: str | None = None
    noise_ratio_db: tuple[float, float] = (0, 30)


class Blocks(Record):
    width: Size = 128
    heads: Size = 4
    feed_forward_ratio: Size = 2
    dropout: Share = 0.0

    @model_validator(mode="after")
    def _check_heads(self) -> "Blocks":
        if self.width % self.heads:
            raise ValueError(f"the width, {self.width}, must be a multiple of the {self.heads} heads")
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


class Slots(Blocks):
    stacked_frames: Size = 2
    shared_blocks: Count = 2
    shared: Block = Block()
    decoder_stride: Size = 2
    decoder: Block = Block()
    intent_decoder: Block = Block(attention=True)
    decoders: dict[str, Block] = {}  # by slot name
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


class Training(Record):
    epochs: Annotated[float, Field(gt=0)] = 6
    min_steps: Count = 800
    batch_size: Size = 32
    learning_rate: Annotated[float, Field(gt=0)] = 2e-3
    encoder_learning_rate: Weight = 1e-4  # for pretrained layers
    weight_decay: Weight = 0.05
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    checks: Size = 10  # validations in a full run
    patience: Size = 4  # checks without a gain before stopping


class Settings(Record):
    language: str | None = None
    seed: Count = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    int8: bool = True
    threshold: Share = 0.5
    intent_thresholds: dict[str, Share] = {}
    encoder: Encoder = Encoder()
    synthesis: Synthesis = Synthesis()
    augmentation: Augmentation = Augmentation()
    slots: Slots = Slots()
    pdse: Pdse = Pdse()
    training: Training = Training()

    @field_validator("language")
    @classmethod
    def _normalise(cls, language: str) -> str:
        return language_tag(language)


def presets() -> dict[str, dict[str, Any]]:
    """Each preset's `summary` and `settings`."""
    return read_yaml(Path(__file__).with_name("presets.yaml"))


def resolve(
    preset: str, config: str | os.PathLike[str] | dict[str, Any] | None, *options: dict[str, Any]
) -> Settings:
    """The preset, overridden by the settings file, overridden by options that are not None."""
    known = presets()
    if preset not in known:
        raise SettingsError(f"There is no preset '{preset}'. {choices(preset, known)}")
    values = known[preset]["settings"]
    if config is not None:
        values = _overlay(values, config if isinstance(config, dict) else read_yaml(Path(config)))
        validate(Settings, values, "config" if isinstance(config, dict) else config, SettingsError)
    for given in options:
        values = _overlay(values, given)
    return validate(Settings, values, "Options", SettingsError)


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = _overlay(base.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
