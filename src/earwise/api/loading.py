"""Opens a model folder of either job."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.model import CommandModel
from earwise.conversations.model import ConversationModel
from earwise.core.errors import EarwiseError, ModelError, SettingsError
from earwise.engine.description import Tokens
from earwise.engine.folder import DESCRIPTION, UNDO, Folder
from earwise.engine.streams import Stream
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
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Model:
    """Open a model folder, or build a model from a commands file.

    `threads` is the number of cores that one prediction may use.
    `threshold` replaces the model's own, and `thresholds` does so for single intents or acts.
    """
    if threads < 1:
        raise SettingsError(f"threads must be at least 1, not {threads}.")
    if is_source(path := Path(path)):
        from earwise.api import building  # A model folder opens sooner without it.

        return open_model(building.unsaved([path]), threads, threshold, thresholds)
    return open_model(Folder(path), threads, threshold, thresholds)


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
    kind = CommandModel if folder.description.job.kind == "commands" else ConversationModel
    with _blaming(folder, "features or job"):
        model = kind(folder, threads, threshold, thresholds)
    _try_out(model)
    return model


def _try_out(model: Model) -> None:
    """Predict once, so that a description that does not fit the graphs fails now and not on a user's clip."""
    folder, features = model.folder, model.folder.description.features
    # A fifth of a second of tone between silences, which trimming keeps.
    sound = np.pad(0.1 * np.sin(0.2 * np.arange(SAMPLE_RATE // 5, dtype=np.float32)), SAMPLE_RATE // 10)
    if isinstance(model, CommandModel):
        with _blaming(folder, "job > labels, features or files"):
            model.predict(sound, SAMPLE_RATE)
        return
    with _blaming(folder, "job > acts, features or files"):
        model.open().add(sound, SAMPLE_RATE, text="a")
    if model.roles:
        with _blaming(folder, "job > roles"):
            model.open().add(sound, SAMPLE_RATE, text="a", speaker=model.roles[-1])
    if isinstance(features, Tokens):
        with _blaming(folder, "features > most"):
            model.open().add(text="a " * features.most)


@contextmanager
def _blaming(folder: Folder, suspects: str) -> Iterator[None]:
    """The other files have their hashes checked, so only the description can be at fault."""
    try:
        yield
    except (EarwiseError, ImportError):
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        if match := re.search(r"for input: (\w+)", detail):
            suspects = _SHAPED_BY.get(match[1], suspects)
        place = folder.path / DESCRIPTION
        raise ModelError(f"{place} does not fit the networks, in {suspects} ({detail}). {UNDO}") from error


def open_stream(
    model: Model, sample_rate: int, channels: int | None, speakers: Sequence[str] | None, pause: float | None
) -> Stream[Any]:
    if isinstance(model, ConversationModel):
        return model.stream(sample_rate, channels=channels, speakers=speakers, pause_seconds=pause)
    if speakers:
        raise SettingsError("Speakers are for calls, and this is a model of commands.")
    return model.stream(sample_rate, channels=1 if channels is None else channels, pause_seconds=pause)
