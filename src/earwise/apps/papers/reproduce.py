"""Runs the rows of a table over several seeds, and keeps each run in a folder named for all it depends on."""

import importlib.metadata
import inspect
import json
import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from accelerate.utils import broadcast_object_list

from earwise.api.training import JOBS
from earwise.apps.papers import scoring
from earwise.apps.papers.tables import Row, catalogue
from earwise.core import plugins
from earwise.core.errors import SettingsError, SourceError, choices, some
from earwise.core.seeding import stable_hash
from earwise.core.settings import Config, Settings
from earwise.data import sources
from earwise.data.sources import CommandData, ConversationData, Item
from earwise.data.sources.turns import digest
from earwise.data.splits import hold_out
from earwise.engine.training import run

log = logging.getLogger(__name__)

TEST_SHARE = 0.2  # of a source that has no test split

Data = CommandData | ConversationData


@dataclass(frozen=True)
class Result:
    title: str
    rows: dict[str, tuple[Row, list[dict[str, Any]]]]  # with each seed's run

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of a table to print. Spread is the standard deviation over seeds."""
        first = next(iter(self.rows.values()))[1][0]
        header = [
            "Row",
            *(name[0].upper() + name[1:] for name in first["figures"]),
            "Paper",
            "Parameters",
            "Training",
        ]
        return header, [
            [
                f"{name} {row.system}".strip(),
                *(_spread([run["figures"][figure] for run in runs]) for figure in first["figures"]),
                "-" if row.paper is None else f"{row.paper:g}",
                f"{runs[0]['parameters'] / 1e6:.1f}M",
                f"{statistics.mean(run['seconds'] for run in runs):.0f} s",
            ]
            for name, (row, runs) in self.rows.items()
        ]

    def caption(self) -> str:
        runs = [run for _, row_runs in self.rows.values() for run in row_runs]
        voices = "; synthetic voices" * any(run["synthetic_voices"] for run in runs)
        return f"{self.title}. In per cent; seeds: {len(runs) // len(self.rows)}{voices}."

    def to_dict(self) -> dict[str, Any]:
        rows = {name: {"paper": row.paper, "runs": runs} for name, (row, runs) in self.rows.items()}
        return {"title": self.title, "rows": rows}


def reproduce(
    name: str,
    source: Sequence[Path],
    output: Path,
    *configs: Config,
    test: Path | None = None,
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
    language = known.settings(next(iter(chosen.values())), size, *configs).language
    train, held_out = _divided(
        sources.read(source, language), sources.read([test], language) if test else None
    )
    if train.job != table.job:
        raise SourceError(f"Table {name} is about {table.job}, and {some(source)} holds {train.job}.")
    # The papers train on their recordings as they are. Synthetic voices keep the usual augmentation.
    is_recorded = (
        not train.grammar if isinstance(train, CommandData) else train.calls[0].turns[0].audio is not None
    )
    implied = {"language": train.language, "augmentation": {"copies": 0 if is_recorded else None}}
    data_key = _data_key([train, held_out], [*source, *filter(None, [test])])
    results: dict[str, tuple[Row, list[dict[str, Any]]]] = {}
    for row_name, row in chosen.items():
        results[row_name] = row, []
        for seed in seeds:
            settings = known.settings(row, size, implied, *configs, {"seed": seed})
            folder = output / f"{stable_hash(data_key, _settings_key(settings)):016x}"
            log.info("Row %s, seed %d: %s", row_name, seed, folder)
            results[row_name][1].append(_run(train, held_out, settings, folder) | {"folder": str(folder)})
    return Result(f"{table.title}, {size} size", results)


def _run(train: Data, test: Data, settings: Settings, folder: Path) -> dict[str, Any]:
    """The result is written last, so a run that has one is whole."""
    done = folder / "result.json"
    with run.started(settings) as accelerator:
        is_done = accelerator.is_main_process and done.is_file()
        if result := broadcast_object_list([json.loads(done.read_bytes()) if is_done else None])[0]:
            return result
        if accelerator.is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
        learned = JOBS[train.job].learn(train, settings, accelerator)
        if accelerator.is_main_process:
            score: Any = scoring.score_commands if train.job == "commands" else scoring.score_conversations
            found = vars(score(learned, test, accelerator.device)).copy()
            lines = "".join(json.dumps(prediction) + "\n" for prediction in found.pop("predictions"))
            kept = {key: getattr(learned.outcome, key) for key in ("seconds", "steps", "kept_step", "device")}
            result = found | kept | {"seed": settings.seed}
            (folder / "settings.yaml").write_text(yaml.safe_dump(learned.settings.model_dump(mode="json")))
            (folder / "predictions.jsonl").write_text(lines)
            done.with_suffix(".partial").write_text(json.dumps(result))
            done.with_suffix(".partial").replace(done)
        return broadcast_object_list([result])[0]


def _divided(data: Data, given: Data | None) -> tuple[Data, Data]:
    """What to train on and what to test on."""
    if given and given.job != data.job:
        raise SourceError(f"The source holds {data.job}, and the test source {given.job}.")
    if isinstance(data, ConversationData):
        if isinstance(given, ConversationData):
            tests = [replace(call, split="test") for call in _tests(given.calls) or given.calls]
            return ConversationData(data.calls + tests), ConversationData(
                [call for call in tests if call.labelled]
            )
        calls = _with_test_split(
            data.calls, [call.key for call in data.calls], [call.acts for call in data.calls]
        )
        return ConversationData(calls), ConversationData([call for call in _tests(calls) if call.labelled])
    if isinstance(given, CommandData):
        return data, CommandData(given.grammar, _tests(given.recordings) or given.recordings)
    if not data.recordings:
        return data, data
    groups = [recording.speaker or digest(recording.path) for recording in data.recordings]
    labels = [{r.meaning.key[0], *r.meaning.key[1]} if r.meaning else set() for r in data.recordings]
    recordings = _with_test_split(data.recordings, groups, labels)
    return CommandData(data.grammar, recordings), CommandData(None, _tests(recordings))


def _tests(items: list[Item]) -> list[Item]:
    return [item for item in items if item.split == "test"]


def _with_test_split(items: list[Item], groups: list[str], labels: list[set[Any]]) -> list[Item]:
    if _tests(items):
        return items
    held = hold_out(groups, labels, TEST_SHARE, 0)
    if not any(held):
        raise SourceError(
            f"{items[0].source} has no test split, and none can be spared. Give one with --test."
        )
    log.warning(
        "%s has no test split, so %d of its %d items are held out.", items[0].source, sum(held), len(held)
    )
    return [
        replace(item, split="test") if is_held else item for item, is_held in zip(items, held, strict=True)
    ]


def _data_key(parts: list[Data], named: list[Path]) -> int:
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


def _spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    return f"{statistics.mean(known):.2f}" + (f" ± {statistics.stdev(known):.2f}" if known[1:] else "")
