"""What users do with sources. The heavy modules are imported when called, to keep start-up short."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earwise.api.loading import Model, load, open_model
from earwise.core.errors import SettingsError, needs_extra
from earwise.engine.folder import check_destination, write

if TYPE_CHECKING:
    from earwise.commands.evaluate import CommandScores
    from earwise.conversations.evaluate import ActScores

Location = str | os.PathLike[str]


def train(
    source: Location | Sequence[Location],
    output: Location,
    *,
    preset: str = "default",
    config: Location | dict[str, Any] | None = None,
    encoder: str | None = None,
    language: str | None = None,
    slots: Sequence[str] | None = None,
    speakers: Sequence[str] | None = None,
    history: int | None = None,
    noise: Location | None = None,
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> Model:
    """Train on one or more sources, save the model in the folder `output`, and return it loaded.

    `speakers` names the channels or files of the unlabelled calls that are given beside an acts file.
    """
    from earwise.core import progress, settings
    from earwise.data import sources

    progress.show_messages()
    options = {
        "encoder": {"name": encoder},
        "augmentation": {"noise_folder": noise and os.fspath(noise)},
        "conversation": {"history": history},
        "language": language,
        "threshold": threshold,
        "thresholds": dict(thresholds or {}),
        "seed": seed,
        "device": device,
    }
    language = settings.resolve(preset, config, options).language
    check_destination(Path(output))
    data = sources.read([source] if isinstance(source, str | os.PathLike) else source, language, slots)
    if history is not None and data.job == "commands":
        raise SettingsError("--history is for conversations, and the source holds commands.")
    implied: dict[str, Any] = {"language": data.language}
    if isinstance(data, sources.ConversationData) and data.acts_file:
        data = replace(data, speakers=list(speakers) if speakers else None)
        # The default leans towards giving an act, which suits noisy labels, and would let omissions pass.
        implied["threshold"] = None if any(call.labelled for call in data.calls) else 0.5
        implied |= {"language": data.language or "en", "conversation": {"skipped_turns": 0.25}}
    elif speakers:
        raise SettingsError("--speakers is for recordings of calls beside an acts file, and there is none.")
    chosen = settings.resolve(preset, implied, config, options, job=data.job)
    with needs_extra("train"):
        from earwise.api import training
    return training.train(data, Path(output), chosen)


def build(
    source: Location | Sequence[Location],
    output: Location | None = None,
    *,
    preset: str = "default",
    config: Location | dict[str, Any] | None = None,
    language: str | None = None,
    threshold: float | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Model:
    """Make a model from commands, home or acts files, with no training. It is saved in `output`, if given."""
    from earwise.api import building

    paths = [Path(path) for path in ([source] if isinstance(source, str | os.PathLike) else source)]
    options = {"language": language, "threshold": threshold, "thresholds": dict(thresholds or {})}
    if output is None:
        return open_model(building.unsaved(paths, preset, config, options))
    check_destination(Path(output))
    write(Path(output), *building.package(paths, preset, config, options))
    return load(output)


def evaluate(
    model: Model | Location,
    source: Location,
    *,
    split: str | None = None,
    slots: Sequence[str] | None = None,
) -> CommandScores | ActScores:
    """Score a model on labelled data: on the test split where there is one, unless `split` names another."""
    from earwise.api import evaluation

    loaded = load(model) if isinstance(model, str | os.PathLike) else model
    return evaluation.evaluate(loaded, source, split, slots)
