"""Opens a stream on a model of either job, from the options that a shell was given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from earwise.api.loading import Model, job_of
from earwise.commands.model import CommandModel
from earwise.conversations.model import ConversationModel
from earwise.core.errors import SettingsError
from earwise.engine.streams import Stream


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    sample_rate: int
    channels: int | None = None
    pause_seconds: float | None = None
    speakers: Sequence[str] | None = None  # for calls
    intents: Sequence[str] | None = None  # for commands
    transcribe: bool = False


def open_stream(model: Model, options: StreamOptions) -> Any:
    """Gives a `Stream`. One of commands also has `intents` and `model`, which may be assigned."""
    return _OPENERS[job_of(model)](model, options)


def _of_commands(model: CommandModel, options: StreamOptions) -> Stream[Any]:
    if options.speakers:
        raise SettingsError("Speakers are for calls, and this is a model of commands.")
    return model.stream(
        options.sample_rate,
        channels=1 if options.channels is None else options.channels,
        pause_seconds=options.pause_seconds,
        intents=options.intents,
        transcribe=options.transcribe,
    )


def _of_call(model: ConversationModel, options: StreamOptions) -> Stream[Any]:
    if options.intents is not None:
        raise SettingsError("The option intents is for commands, and this model is for calls.")
    return model.stream(
        options.sample_rate,
        channels=options.channels,
        speakers=options.speakers,
        pause_seconds=options.pause_seconds,
        transcribe=options.transcribe,
    )


_OPENERS: dict[str, Callable[..., Stream[Any]]] = {"commands": _of_commands, "conversations": _of_call}
