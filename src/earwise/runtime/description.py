"""The description at the heart of a model folder. A change here that old folders cannot meet needs a new format."""

from typing import Any, Literal

from pydantic import BaseModel

from earwise.labels import Schema

FORMAT = 1


class Features(BaseModel, frozen=True):
    kind: Literal["log-mel"] = "log-mel"
    bands: int


class Calibration(BaseModel):
    """confidence = sigmoid(slope * logit(probability) + bias)"""

    slope: float = 1
    bias: float = 0


class Commands(BaseModel):
    kind: Literal["commands"] = "commands"
    labels: Schema
    calibration: Calibration
    threshold: float
    intent_thresholds: dict[str, float]
    examples: list[str]  # sentences that the model can be asked


class Description(BaseModel):
    earwise_format: int = FORMAT
    language: str | None
    features: Features
    job: Commands
    settings: dict[str, Any]  # A record of the run. The runtime does not read it.
    files: dict[str, str] = {}  # role -> file name
