"""Opens a model folder of either job."""

import os
from collections.abc import Mapping
from pathlib import Path

from earwise.errors import SettingsError
from earwise.runtime.commands import CommandModel
from earwise.runtime.conversations import ConversationModel
from earwise.runtime.folder import Folder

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
