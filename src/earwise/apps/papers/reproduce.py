"""Runs the rows of a table over several seeds, and keeps each run in a folder named for all it depends on."""

import importlib.metadata
import inspect
import itertools
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from earwise.apps.papers import scoring, spoken
from earwise.apps.papers.correlation import Correlation
from earwise.apps.papers.figures import percent
from earwise.apps.papers.folds import Data, divide
from earwise.apps.papers.results import Result, Run
from earwise.apps.papers.tables import Row, Table, catalogue
from earwise.commands import train as commands
from earwise.conversations import train as conversations
from earwise.core import plugins
from earwise.core.errors import SettingsError, SourceError, choices, some
from earwise.core.seeding import stable_hash
from earwise.core.settings import Config, Settings
from earwise.data import sources
from earwise.data.sources import CommandData, ConversationData
from earwise.data.sources.turns import digest
from earwise.engine.training import run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Design:
    """How the data is divided. By default, the test is the source's test split."""

    test: Path | None = None
    folds: int | None = None
    rare_share: float | None = None  # See `Correlation`.


@dataclass(frozen=True)
class Experiment:
    """The data of one fold, which all rows and seeds share."""

    train: Data
    test: Data
    as_published: bool
    correlation: Correlation | None
    key: int

    def learn(
        self, settings: Settings, accelerator: Accelerator
    ) -> commands.TrainedSlots | conversations.TrainedHierarchy:
        if isinstance(data := self.train, ConversationData):
            return conversations.learn(data, settings, accelerator)
        if self.correlation and (recordings := [r for r in data.recordings if r.split != "test"]):
            data = CommandData(data.grammar, self.correlation.thinned(recordings))
        examples = None
        if data.grammar:
            examples = spoken.for_training(data.grammar, settings, self.as_published, self.correlation)
        return commands.learn(data, settings, accelerator, examples)

    def score(
        self, learned: commands.TrainedSlots | conversations.TrainedHierarchy, accelerator: Accelerator
    ) -> scoring.Scored:
        if isinstance(learned, commands.TrainedSlots):
            assert isinstance(self.test, CommandData)
            clips = scoring.clips_of(self.test, learned.settings, self.as_published)
            return scoring.score_commands(learned, clips, self.correlation, accelerator.device)
        assert isinstance(self.test, ConversationData)
        return scoring.score_conversations(learned, self.test, accelerator.device)


def reproduce(
    name: str,
    source: Sequence[Path],
    output: Path,
    *configs: Config,
    design: Design = Design(),  # noqa: B008
    size: str = "full",
    seeds: Sequence[int] = range(3),
    rows: Sequence[str] | None = None,
) -> Result:
    known = catalogue()
    table = known.table(name)
    for row_name in rows or []:
        if row_name not in table.rows:
            raise SettingsError(f"Table {name} has no row '{row_name}'. {choices(row_name, table.rows)}")
    chosen = {row_name: table.rows[row_name] for row_name in rows or table.rows}
    language = known.settings(table, next(iter(chosen.values())), size, *configs).language
    data = sources.read(source, language)
    if data.job != table.job:
        raise SourceError(f"Table {name} is about {table.job}, and {some(source)} holds {data.job}.")
    experiments = _experiments(data, source, table, design, language)
    is_recorded = (
        not data.grammar if isinstance(data, CommandData) else data.calls[0].turns[0].audio is not None
    )
    results: dict[str, tuple[Row, list[Run]]] = {}
    for row_name, row in chosen.items():
        results[row_name] = row.model_copy(update={"against": row.against or next(iter(table.rows))}), []
        for seed, (fold, experiment) in itertools.product(seeds, enumerate(experiments)):
            changes = {"language": data.language}, *configs, {"seed": seed}
            settings = known.settings(table, row, size, *changes, is_recorded=is_recorded)
            folder = output / f"{stable_hash(experiment.key, _settings_key(settings)):016x}"
            place = f", fold {fold}" if design.folds else ""
            log.info("Row %s, seed %d%s: %s", row_name, seed, place, folder)
            results[row_name][1].append(_run(experiment, settings, folder) | {"folder": str(folder)})
    notes = [f"{table.title}, {size} size"]
    if design.folds:
        notes.append(f"{design.folds} folds")
    if correlation := experiments[0].correlation:
        notes.append(f"with {' and '.join(correlation.names)} correlated")
    return Result(", ".join(notes), results)


def _experiments(
    data: Data, source: Sequence[Path], table: Table, design: Design, language: str | None
) -> list[Experiment]:
    if design.test and design.folds:
        raise SettingsError("--folds tests on each part of the source in turn, so it cannot go with --test.")
    correlation = None
    if design.rare_share is not None:
        if not isinstance(data, CommandData):
            raise SettingsError("--rare is about the slots of commands, and this table is about calls.")
        correlation = Correlation(data, design.rare_share)
    test = sources.read([design.test], language) if design.test else None
    named, how = [*source, *filter(None, [design.test])], (table.published, design.rare_share)
    return [
        Experiment(*parts, table.published, correlation, stable_hash(_data_key(parts, named), how))
        for parts in divide(data, test, design.folds)
    ]


def _run(experiment: Experiment, settings: Settings, folder: Path) -> Run:
    """The result is written last, so a run that has one is whole."""
    done = folder / "result.json"
    with run.started(settings) as accelerator:
        is_done = accelerator.is_main_process and done.is_file()
        if result := broadcast_object_list([json.loads(done.read_bytes()) if is_done else None])[0]:
            return result
        if accelerator.is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
        learned = experiment.learn(settings, accelerator)
        if accelerator.is_main_process:
            found = vars(experiment.score(learned, accelerator)).copy()
            lines = "".join(json.dumps(prediction) + "\n" for prediction in found.pop("predictions"))
            figures = {name: percent(counts) for name, counts in found["tallies"].items()}
            kept = {key: getattr(learned.outcome, key) for key in ("seconds", "steps", "kept_step", "device")}
            content = json.dumps({"figures": figures, "seed": settings.seed} | kept | found)
            (folder / "settings.yaml").write_text(yaml.safe_dump(learned.settings.model_dump(mode="json")))
            (folder / "predictions.jsonl").write_text(lines)
            done.with_suffix(".partial").write_text(content)
            done.with_suffix(".partial").replace(done)
            result = json.loads(content)
        return broadcast_object_list([result])[0]


def _data_key(parts: Sequence[Data], named: list[Path]) -> int:
    keys: list[object] = [digest(path) for path in named if path.is_file()]
    for part in parts:
        if isinstance(part, CommandData):
            keys += [(digest(r.path), r.meaning, r.speaker, r.split) for r in part.recordings]
        else:
            for call in part.calls:
                keys += [call.key, call.split, *(replace(t, audio=None, place=None) for t in call.turns)]
    return stable_hash(keys)


def _settings_key(settings: Settings) -> int:
    """Follows the settings, the version of Earwise, and the local files and code that the settings name."""
    named = [settings.encoder.name, settings.encoder.weights, settings.text.name, settings.text.recogniser]
    keys: list[object] = []
    for name in filter(None, [*named, settings.augmentation.noise_folder]):
        function = plugins.function(name)
        place = Path(inspect.getfile(inspect.getmodule(function) or inspect) if function else name)
        keys += [digest(path) for path in sorted([place, *place.rglob("*")]) if path.is_file()]
    values = settings.model_dump(mode="json", exclude={"device": True, "training": {"checkpoint_seconds"}})
    return stable_hash(json.dumps(values, sort_keys=True), keys, importlib.metadata.version("earwise"))
