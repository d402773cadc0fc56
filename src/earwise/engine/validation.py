"""Reads a model's description, and refuses one that no training could have written."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from earwise.core.errors import choices
from earwise.core.labels import fold
from earwise.engine.description import Conversations, Description, ParakeetLayout
from earwise.grammar.schema import Schema

MAX_SIZE = 10_000  # Far above any real size, and small enough for a trial prediction to allocate.
MAX_RANGE_COUNT = 1_000_000

# The bounds of numbers, by a pattern of their place in the description.
_BOUNDS = {
    r"earwise_format": (1, math.inf),
    r"threshold|thresholds > .*|job > tuned_thresholds > .*|job > second_pass": (0, 1),
    r"job > recogniser > (layers|heads|width|bands)": (1, MAX_SIZE),
    r"job > recogniser > vocabulary_size": (1, 100 * MAX_SIZE),
    r"job > recogniser > durations > .*": (0, MAX_SIZE),
    r"job > recogniser > graphs": (1, 26),  # Each is named by a letter.
    r"features > bands": (1, 1_024),
    r"features > most": (2, MAX_SIZE),
    r"features > joined_turns|job > history": (0, MAX_SIZE),
    r"job > labels > .* > (step|parts_per_unit)": (1, math.inf),
}
_UNCHECKED = ("settings", "job > labels > combinations")  # The second is large, and has a check of its own.


def parse(content: bytes) -> Description:
    """Raises a ValueError that names the place and the cause."""
    document = json.loads(content)
    if document["earwise_format"] == 1 and isinstance(document.get("job"), dict):
        document["job"].pop("verdict", None)  # Its weights were for features that no longer exist.
    description = Description.model_validate_json(json.dumps(document), strict=True)
    for problem in _value_problems(document, description.model_dump(), ""):
        raise ValueError(problem)
    for problem in _label_problems(description):
        raise ValueError(problem)
    return description


def _value_problems(written: Any, understood: Any, place: str) -> Iterator[str]:
    if place in _UNCHECKED:
        return
    if isinstance(written, dict):
        for key, value in written.items():
            inner_place = f"{place} > {key}" if place else key
            if key in understood:
                yield from _value_problems(value, understood[key], inner_place)
            else:
                yield f"{inner_place}: this key is unknown. {choices(key, understood)}"
    elif isinstance(written, list):
        for number, pair in enumerate(zip(written, understood, strict=True), start=1):
            yield from _value_problems(*pair, f"{place} > item {number}")
    elif isinstance(written, float) and not math.isfinite(written):
        yield f"{place}: {written} is not a finite number"
    elif isinstance(written, int | float):
        for pattern, (least, most) in _BOUNDS.items():
            if re.fullmatch(pattern, place) and not least <= written <= most:
                yield f"{place}: {written} is not between {least} and {most}"


def _label_problems(description: Description) -> Iterator[str]:
    job = description.job
    if not isinstance(
        job, Conversations
    ):  # Its thresholds are checked against its grammar, once that is read.
        yield from _schema_problems(job.labels) if job.labels else ()
        if not (job.labels or job.recogniser) or bool(job.recogniser) != bool(job.verdict):
            yield "job: it needs labels, or a recogniser with its verdict"
        layout = job.recogniser
        if isinstance(layout, ParakeetLayout) and not 0 <= layout.blank < layout.vocabulary_size:
            yield f"job > recogniser > blank: {layout.blank} is not a token of the vocabulary"
        return
    yield from _repeats("job > acts", job.acts)
    yield from _repeats("job > roles", job.roles)
    yield from _repeats("job > reasons", job.reasons)
    for name, check in job.checks.items():
        if check.act not in job.acts:
            yield f"job > checks > {name}: the model has no act '{check.act}'. {choices(check.act, job.acts)}"
    for place, by_act in {
        "thresholds": description.thresholds,
        "job > tuned_thresholds": job.tuned_thresholds,
    }.items():
        for name in by_act.keys() - job.acts:
            yield f"{place}: the model has no label '{name}'. {choices(name, job.acts)}"


def _schema_problems(schema: Schema) -> Iterator[str]:
    if not schema.slots or not schema.combinations:
        yield "job > labels: it needs slots and combinations"
    yield from _repeats("job > labels > slots", [slot.name for slot in schema.slots[1:]])
    for slot in schema.slots:
        yield from _repeats(f"job > labels > slots > {slot.name}", slot.values)
        if not all(0 < numbers.count <= MAX_RANGE_COUNT for numbers in slot.ranges):
            yield f"job > labels > slots > {slot.name}: a range is empty or too large"
    last_options = [len(slot.values) + len(slot.ranges) for slot in schema.slots]
    for number, row in enumerate(schema.combinations, start=1):
        fits = len(row) == len(last_options) and all(
            options and min(options) >= 0 and max(options) <= last
            for options, last in zip(row, last_options, strict=True)
        )
        if not fits or 0 in row[0]:  # Option 0 is "absent", and a command has an intent.
            yield f"job > labels > combinations > item {number}: it does not fit the slots and their values"


def _repeats(place: str, labels: Sequence[Any]) -> Iterator[str]:
    for label, times in Counter(map(fold, labels)).items():
        if times > 1:
            yield f"{place}: '{label}' is there {times} times"
