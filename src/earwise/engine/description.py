"""The description of a model folder. A change here that old folders cannot meet needs a new format."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from earwise.core.labels import Meaning
from earwise.grammar.schema import Schema

FORMAT = 2


class Features(BaseModel, frozen=True):
    kind: Literal["log-mel", "filterbanks"] = "log-mel"
    bands: int


class TextFeatures(BaseModel, frozen=True):
    kind: Literal["tokens"] = "tokens"
    most: int  # that the encoder can take at a time
    joined_turns: int


class Calibration(BaseModel):
    """confidence = sigmoid(slope * logit(probability) + bias)"""

    slope: float = 1
    bias: float = 0


class WhisperLayout(BaseModel):
    """What a Whisper's graphs do not say of themselves."""

    kind: Literal["whisper"] = "whisper"
    layers: int  # of the decoder
    heads: int
    width: int
    bands: int
    vocabulary_size: int
    start: list[int]  # the tokens that open a transcript
    end: int
    start_of_prompt: int | None = None
    suppressed: list[int] = []  # tokens that are no part of speech
    is_adapted: bool = False  # by Earwise, to clips with no padding


class ParakeetLayout(BaseModel):
    """What a Parakeet's graphs do not say of themselves."""

    graphs: int  # of the encoder, which run one after another
    bands: int
    vocabulary_size: int
    blank: int  # the token for a frame that adds nothing


class CtcLayout(ParakeetLayout):
    kind: Literal["parakeet"] = "parakeet"


class TransducerLayout(ParakeetLayout):
    kind: Literal["parakeet-tdt"] = "parakeet-tdt"
    layers: int  # of the prediction network
    durations: list[int]  # in frames


RecogniserLayout = Annotated[WhisperLayout | CtcLayout | TransducerLayout, Field(discriminator="kind")]


class Verdict(BaseModel):
    """A logistic model of whether the recogniser's best sentence is what was said."""

    bias: float
    weights: dict[str, float]  # by the name of the feature
    log_prob_threshold: float | None = None  # A sentence whose mean is under this loses confidence fast.
    slot_weight: float = 0.4  # of the slot decoders' log-odds, in a trained model


class Commands(BaseModel):
    """A built model has a recogniser. A trained one has `labels` for its slot decoders, and usually both."""

    kind: Literal["commands"] = "commands"
    recogniser: RecogniserLayout | None = None
    verdict: Verdict | None = None
    labels: Schema | None = None
    calibration: Calibration = Calibration()
    draft_words: list[str] = []  # the vocabulary of the CTC head beside the slot decoders
    second_pass: float = 0  # The recogniser is spared where the slot decoders' confidence is over this.
    recorded_meanings: list[Meaning] = []  # that recordings taught in words which the grammar lacks
    trim_silence: bool
    examples: list[str]  # sentences that the model can be asked


class Check(BaseModel):
    """A call passes if one of the speaker's turns has the act."""

    act: str
    speaker: str | None = None  # By default, anyone.


class Conversations(BaseModel):
    """A built model has a recogniser, and a trained one has none."""

    kind: Literal["conversations"] = "conversations"
    acts: list[str]
    roles: list[str]
    history: int
    tuned_thresholds: dict[str, float]
    reasons: list[str] = []
    checks: dict[str, Check] = {}
    recogniser: RecogniserLayout | None = None
    tells_roles: bool = False  # whether it can infer a speaker's role


class Description(BaseModel):
    earwise_format: int = FORMAT
    language: str | None
    features: Features | TextFeatures = Field(discriminator="kind")
    job: Commands | Conversations = Field(discriminator="kind")
    threshold: float
    thresholds: dict[str, float]  # by intent or act
    settings: dict[str, Any]  # A record of the run. The runtime does not read it.
    files: dict[str, str] = {}  # role -> file name
