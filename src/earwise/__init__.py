"""Earwise turns speech straight into meaning, offline."""

from earwise.api import evaluate, train
from earwise.audio.segments import Segment
from earwise.errors import AudioError, EarwiseError, ModelError, SettingsError, SourceError
from earwise.runtime.commands import CommandModel
from earwise.runtime.conversations import Conversation, ConversationModel
from earwise.runtime.loading import load
from earwise.runtime.results import Alternative, Call, Command, Heard, Turn
from earwise.runtime.streams import Stream

__all__ = [
    "Alternative",
    "AudioError",
    "Call",
    "Command",
    "CommandModel",
    "Conversation",
    "ConversationModel",
    "EarwiseError",
    "Heard",
    "ModelError",
    "Segment",
    "SettingsError",
    "SourceError",
    "Stream",
    "Turn",
    "evaluate",
    "load",
    "train",
]
