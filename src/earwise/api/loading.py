"""Opens a model of either job, from its folder or from its source file."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.model import CommandModel
from earwise.conversations.model import ConversationModel
from earwise.core.errors import EarwiseError, ModelError, SettingsError
from earwise.engine.description import TextFeatures
from earwise.engine.folder import DESCRIPTION, UNDO, Folder
from earwise.grammar.syntaxes.other_formats import YAML_SUFFIXES

Model = CommandModel | ConversationModel

# The part of the description that sets the shape of each input of the graphs.
_SHAPED_BY = {"features": "features", "frames": "features or files"} | dict.fromkeys(
    ["turns", "roles", "relations"], "job > history"
)


def load(
    path: str | os.PathLike[str],
    threads: int = 1,
    *,
    preset: str | None = None,
    language: str | None = None,
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Model:
    """Open a model folder, or build a model from a commands, home or acts file.

    `threads` is the number of cores that one prediction may use.
    `preset` and `language` are those of `build`, for such a file.
    `threshold` replaces the model's own, and `thresholds` does so for single intents or acts.
    """
    if threads < 1:
        raise SettingsError(f"threads must be at least 1, not {threads}.")
    if is_source(path := Path(path)):
        from earwise.api import building  # A model folder opens sooner without it.

        folder = building.unsaved([path], preset or "default", {"language": language})
        return open_model(folder, threads, threshold, thresholds)
    folder = Folder(path)
    if preset or language:
        raise SettingsError(
            f"A preset or a language is for a commands file or an acts file, and {path} is a finished model. "
            "Leave it out."
        )
    return open_model(folder, threads, threshold, thresholds)


def job_of(model: Model) -> str:
    """Either "commands" or "conversations". Each shell picks its code for a model by this key."""
    return model.folder.description.job.kind


def is_source(path: Path) -> bool:
    """Whether the path names a file to build a model from, and not a model folder."""
    return path.suffix.lower() in YAML_SUFFIXES and not path.is_dir()


def open_model(
    folder: Folder,
    threads: int = 1,
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Model:
    if folder.description.earwise_format == 1 and folder.description.job.kind == "commands":
        from earwise.commands import migration

        with _blaming(folder, "job or files"):
            folder = migration.from_format_1(folder)
    model_class, try_out = _JOBS[folder.description.job.kind]
    with _blaming(folder, "features or job"):
        model = model_class(folder, threads, threshold, thresholds)
    # One prediction makes a description that does not fit the graphs fail now, and not on a user's clip.
    # The sound is a fifth of a second of tone between silences, which trimming keeps.
    tone = 0.1 * np.sin(0.2 * np.arange(SAMPLE_RATE // 5, dtype=np.float32))
    try_out(model, np.pad(tone, SAMPLE_RATE // 10))
    return model


def _try_command(model: CommandModel, sound: np.ndarray) -> None:
    with _blaming(model.folder, "job > labels, features or files"):
        model.predict(sound, SAMPLE_RATE)


def _try_turn(model: ConversationModel, sound: np.ndarray) -> None:
    folder, features = model.folder, model.folder.description.features
    with _blaming(folder, "job > acts, features or files"):
        model.open().add(sound, SAMPLE_RATE, text="a")
    if model.roles:
        with _blaming(folder, "job > roles"):
            model.open().add(sound, SAMPLE_RATE, text="a", speaker=model.roles[-1])
    if isinstance(features, TextFeatures):
        with _blaming(folder, "features > most"):
            model.open().add(text="a " * features.most)


_JOBS: dict[str, Any] = {
    "commands": (CommandModel, _try_command),
    "conversations": (ConversationModel, _try_turn),
}


@contextmanager
def _blaming(folder: Folder, suspects: str) -> Iterator[None]:
    """The other files have their hashes checked, so only the description can be at fault."""
    try:
        yield
    except EarwiseError, ImportError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        if match := re.search(r"for input: (\w+)", detail):
            suspects = _SHAPED_BY.get(match[1], suspects)
        place = folder.path / DESCRIPTION
        raise ModelError(f"{place} does not fit the networks, in {suspects} ({detail}). {UNDO}") from error
