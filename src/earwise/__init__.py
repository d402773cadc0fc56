"""Earwise turns speech straight into meaning, offline."""

from earwise.api import evaluate, load, train
from earwise.errors import AudioError, EarwiseError, ModelError, SettingsError, SourceError
from earwise.runtime.commands import Alternative, Command, CommandModel

__all__ = [
    "Alternative",
    "AudioError",
    "Command",
    "CommandModel",
    "EarwiseError",
    "ModelError",
    "SettingsError",
    "SourceError",
    "evaluate",
    "load",
    "train",
]
