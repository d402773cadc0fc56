"""The description of a model folder. A change here that old folders cannot meet needs a new format."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from earwise.grammar.schema import Schema

FORMAT = 1


class Features(BaseModel, frozen=True):
    kind: Literal["log-mel", "filterbanks"] = "log-mel"
    bands: int


class Tokens(BaseModel, frozen=True):
    kind: Literal["tokens"] = "tokens"
    most: int  # that the encoder can take at a time
    joined_turns: int


class Calibration(BaseModel):
    """confidence = sigmoid(slope * logit(probability) + bias)"""

    slope: float = 1
    bias: float = 0


class Verdict(BaseModel):
    """How the second pass weighs a sentence. The defaults are for folders that state none."""

    even_doubt: float = 5.3  # at which a command is as likely as not
    agreement: float = 0  # doubt excused for the slot decoders' log-odds, if they heard the same
    noise_allowance: float = 0  # In noise it overrules less well, so it starts this much lower.


class Commands(BaseModel):
    kind: Literal["commands"] = "commands"
    labels: Schema
    calibration: Calibration
    trim_silence: bool
    second_pass: float = 0  # for clips under this confidence
    verdict: Verdict = Verdict()
    examples: list[str]  # sentences that the model can be asked


class Conversations(BaseModel):
    kind: Literal["conversations"] = "conversations"
    acts: list[str]
    roles: list[str]
    history: int
    tuned_thresholds: dict[str, float]


class Description(BaseModel):
    earwise_format: int = FORMAT
    language: str | None
    features: Features | Tokens = Field(discriminator="kind")
    job: Commands | Conversations = Field(discriminator="kind")
    threshold: float
    thresholds: dict[str, float]  # by intent or act
    settings: dict[str, Any]  # A record of the run. The runtime does not read it.
    files: dict[str, str] = {}  # role -> file name
