"""Divides a source into what to train on and what to test on, once or for each fold of a cross-validation."""

import logging
from dataclasses import replace
from typing import Any

from earwise.core.errors import SourceError
from earwise.core.seeding import stable_hash
from earwise.data.sources import CommandData, ConversationData
from earwise.data.sources.recordings import Recording
from earwise.data.sources.turns import LabelledCall, digest
from earwise.data.splits import hold_out

log = logging.getLogger(__name__)

TEST_SHARE = 0.2  # of a source that has no test split

Data = CommandData | ConversationData


def divide(data: Data, test: Data | None, folds: int | None) -> list[tuple[Data, Data]]:
    parts = [_with_given_test(data, test)] if test else _with_own_tests(data, folds)
    if not all(_can_be_scored(held_out) for _, held_out in parts):
        raise SourceError("The test set holds no command or labelled turn. Give another with --test.")
    return parts


def group_of(recording: Recording) -> str:
    return recording.speaker or digest(recording.path)


def _can_be_scored(test: Data) -> bool:
    if isinstance(test, ConversationData):
        return bool(test.calls)
    return test.grammar is not None or any(recording.meaning for recording in test.recordings)


def _with_own_tests(data: Data, folds: int | None) -> list[tuple[Data, Data]]:
    if isinstance(data, ConversationData):
        keys, acts = [call.key for call in data.calls], [call.acts for call in data.calls]
        return [
            (ConversationData(calls), ConversationData([call for call in _tests(calls) if call.labelled]))
            for calls in _splits(data.calls, keys, acts, folds)
        ]
    if not data.recordings:
        if folds:
            raise SourceError("--folds needs recordings or calls. A commands file is tested on new voices.")
        return [(data, data)]
    labels = [{r.meaning.key[0], *r.meaning.key[1]} if r.meaning else set() for r in data.recordings]
    return [
        (CommandData(data.grammar, recordings), CommandData(None, _tests(recordings)))
        for recordings in _splits(data.recordings, list(map(group_of, data.recordings)), labels, folds)
    ]


def _with_given_test(data: Data, test: Data) -> tuple[Data, Data]:
    if isinstance(data, ConversationData) and isinstance(test, ConversationData):
        calls = [replace(call, split="test") for call in _tests(test.calls) or test.calls]
        return ConversationData(data.calls + calls), ConversationData([c for c in calls if c.labelled])
    if isinstance(data, CommandData) and isinstance(test, CommandData):
        return data, CommandData(test.grammar, _tests(test.recordings) or test.recordings)
    raise SourceError(f"The source holds {data.job}, and the test source {test.job}.")


def _tests[Item: (Recording, LabelledCall)](items: list[Item]) -> list[Item]:
    return [item for item in items if item.split == "test"]


def _splits[Item: (Recording, LabelledCall)](
    items: list[Item], groups: list[str], labels: list[set[Any]], folds: int | None
) -> list[list[Item]]:
    """For each fold, the items with their splits. Cross-validation ignores the source's own."""
    if folds:
        names = sorted({group for group, found in zip(groups, labels, strict=True) if found}, key=stable_hash)
        if len(names) < folds:
            raise SourceError(
                f"{items[0].source} has {len(names)} labelled calls or speakers, too few for {folds} folds."
            )
        return [
            [replace(i, split="test" if g in held else None) for i, g in zip(items, groups, strict=True)]
            for held in (set(names[fold::folds]) for fold in range(folds))
        ]
    if _tests(items):
        return [items]
    held = hold_out(groups, labels, TEST_SHARE, 0)
    if not any(held):
        raise SourceError(
            f"{items[0].source} has no test split, and none can be spared. Give one with --test."
        )
    log.warning(
        "%s has no test split, so %d of its %d items are held out.", items[0].source, sum(held), len(held)
    )
    return [[replace(i, split="test") if is_held else i for i, is_held in zip(items, held, strict=True)]]
