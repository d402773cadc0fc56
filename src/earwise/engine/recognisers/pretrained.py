"""Finds the pretrained recogniser that a name stands for, whatever its kind."""

from earwise.core.errors import SettingsError
from earwise.engine.recognisers import parakeet_checkpoint
from earwise.engine.recognisers.checkpoint import Pretrained, read_json
from earwise.engine.recognisers.whisper_checkpoint import ADAPTED, WhisperCheckpoint, full_name, language_code

__all__ = ["ADAPTED", "Pretrained", "WhisperCheckpoint", "full_name", "language_code", "recogniser"]


def recogniser(name: str | None, language: str, adapts: bool, int8: bool) -> Pretrained:
    """`adapts` adds Earwise's adapter, if the model is the one that has it."""
    name = full_name(name, language)
    kind = read_json(name, "config.json").get("model_type")
    if kind == "whisper":
        return WhisperCheckpoint(name, language, adapts, int8).recogniser()
    if kind in parakeet_checkpoint.MODEL_TYPES:
        return parakeet_checkpoint.recogniser(name, language, int8)
    raise SettingsError(f"'{name}' is a {kind} model, where a Whisper or a Parakeet model is needed.")
