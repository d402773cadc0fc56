"""Opens a model folder of either job."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from earwise.errors import SettingsError
from earwise.runtime.commands import CommandModel
from earwise.runtime.conversations import ConversationModel
from earwise.runtime.folder import Folder
from earwise.runtime.streams import Stream

Model = CommandModel | ConversationModel


def load(
    path: str | os.PathLike[str],
    threads: int = 1,
    *,
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Model:
    """Open a model folder. `threads` is the number of cores that one prediction may use.

    `threshold` replaces the model's own, and `thresholds` does so for single intents or acts.
    """
    if threads < 1:
        raise SettingsError(f"threads must be at least 1, not {threads}.")
    folder = Folder(Path(path))
    kind = CommandModel if folder.description.job.kind == "commands" else ConversationModel
    return kind(folder, threads, threshold, thresholds)


def open_stream(
    model: Model, sample_rate: int, channels: int | None, speakers: Sequence[str] | None, pause: float | None
) -> Stream[Any]:
    if isinstance(model, ConversationModel):
        return model.stream(sample_rate, channels=channels, speakers=speakers, pause_seconds=pause)
    if speakers:
        raise SettingsError("Speakers are for calls, and this is a model of commands.")
    return model.stream(sample_rate, channels=1 if channels is None else channels, pause_seconds=pause)
