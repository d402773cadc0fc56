"""Earwise turns speech straight into meaning, offline."""

from earwise.api import build, evaluate, train
from earwise.api.loading import load
from earwise.audio.segments import Segment
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command, Heard
from earwise.conversations.conversation import Conversation
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, SpeakerTimes, Times, Turn
from earwise.core.errors import AudioError, EarwiseError, ModelError, SettingsError, SourceError
from earwise.engine.streams import Stream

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
    "SpeakerTimes",
    "Stream",
    "Times",
    "Turn",
    "build",
    "evaluate",
    "load",
    "train",
]
