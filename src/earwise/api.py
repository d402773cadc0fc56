"""The three things that users do. Training and evaluation are imported when called, to keep start-up short."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earwise.errors import SettingsError, needs_extra
from earwise.runtime.commands import CommandModel
from earwise.runtime.folder import Folder, check_destination

if TYPE_CHECKING:
    from earwise.evaluation import CommandScores

Location = str | os.PathLike[str]


def load(
    path: Location,
    threads: int = 1,
    *,
    threshold: float | None = None,
    intent_thresholds: Mapping[str, float] | None = None,
) -> CommandModel:
    """Open a model folder. `threads` is the number of cores that one prediction may use."""
    if threads < 1:
        raise SettingsError(f"threads must be at least 1, not {threads}.")
    return CommandModel(Folder(Path(path)), threads, threshold, intent_thresholds)


def train(
    source: Location | Sequence[Location],
    output: Location,
    *,
    preset: str = "default",
    config: Location | dict[str, Any] | None = None,
    encoder: str | None = None,
    language: str | None = None,
    slots: Sequence[str] | None = None,
    noise: Location | None = None,
    threshold: float | None = None,
    intent_thresholds: Mapping[str, float] | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> CommandModel:
    """Train on one or more sources, save the model in the folder `output`, and return it loaded."""
    from earwise import progress, settings, sources

    progress.show_messages()
    options = {
        "encoder": {"name": encoder},
        "augmentation": {"noise_folder": noise and os.fspath(noise)},
        "language": language,
        "threshold": threshold,
        "intent_thresholds": dict(intent_thresholds or {}),
        "seed": seed,
        "device": device,
    }
    chosen = settings.resolve(preset, config, options)
    check_destination(Path(output))
    data = sources.read([source] if isinstance(source, str | os.PathLike) else source, chosen.language, slots)
    with needs_extra("train"):
        from earwise.training import run
    return run.train(data, Path(output), chosen)


def evaluate(
    model: CommandModel | Location,
    source: Location,
    *,
    split: str | None = None,
    slots: Sequence[str] | None = None,
) -> "CommandScores":
    """Score a model on labelled audio: on the test split where there is one, unless `split` names another."""
    from earwise import evaluation, sources

    if not isinstance(model, CommandModel):
        model = load(model)
    data = sources.read([source], model.folder.description.language, slots, known_slots=model.slots)
    chosen = evaluation.choose_split((recording.split for recording in data.recordings), split, source)
    if data.grammar:
        return evaluation.score_grammar(model, data.grammar)
    return evaluation.score_recordings(model, [r for r in data.recordings if r.split in chosen])
