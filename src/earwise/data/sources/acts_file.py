"""An acts file, which describes calls by example sentences: their acts, reasons and checks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator, model_validator

from earwise.core.documents import Record, read_yaml, validate
from earwise.core.errors import SourceError, choices, some
from earwise.core.labels import letters, loosely
from earwise.core.settings import language_tag, primary
from earwise.data.sources.turns import NO_ACT, LabelledCall, all_turns, with_turns
from earwise.grammar.syntaxes.other_formats import YAML_SUFFIXES

SECTIONS = ("acts", "reasons", "checks")
MAX_EXAMPLES, MAX_EXAMPLE_CHARACTERS = 5_000, 500


class Examples(Record):
    examples: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_bare_examples(cls, given: Any) -> Any:
        """`thanks: [Thank you]` and `thanks: Thank you` are short for `thanks: {examples: [Thank you]}`."""
        given = {"examples": given} if given is None or isinstance(given, list | str) else given
        if isinstance(given, dict) and isinstance(given.get("examples"), str):
            return given | {"examples": [given["examples"]]}
        return given

    @field_validator("examples")
    @classmethod
    def _check_examples(cls, examples: list[str]) -> list[str]:
        for example in examples:
            if not letters(example):
                raise ValueError(f"the example '{example}' has no words")
            if len(example) > MAX_EXAMPLE_CHARACTERS:
                raise ValueError(f"an example is over the limit of {MAX_EXAMPLE_CHARACTERS} characters")
        return [" ".join(example.split()) for example in examples]


class Act(Examples):
    speaker: str | None = None  # By default, anyone.
    place: Literal["start", "end", "anywhere"] | None = None  # By default, where such words are usually said.


class Check(Record):
    """It passes if some turn has the act."""

    act: str
    speaker: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_act(cls, given: Any) -> Any:
        return {"act": given} if isinstance(given, str) else given


class ActsFile(Record):
    language: str | None = None
    acts: dict[str, Act] = {}
    reasons: dict[str, Examples] = {}
    checks: dict[str, Check] = {}

    @property
    def speakers(self) -> list[str]:
        named = [entry.speaker for entry in self.acts.values()] + [c.speaker for c in self.checks.values()]
        return list(dict.fromkeys(filter(None, named)))


def is_acts_file(path: Path) -> bool:
    """A commands file has none of these sections. If the file cannot be read, its reader will say why."""
    if path.suffix.lower() not in YAML_SUFFIXES:
        return False
    try:
        opening = path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return False
    if not re.search(
        "|".join(SECTIONS), opening, re.IGNORECASE
    ):  # This spares parsing a large grammar twice.
        return False
    keys = {key.lower() for key in read_yaml(path)}
    return not keys.isdisjoint(SECTIONS) and keys.isdisjoint({"intents", "context", "devices"})


def read(paths: Sequence[Path], language: str | None = None, calls: Sequence[LabelledCall] = ()) -> ActsFile:
    """Several files make one, in which acts and speakers that are only typed differently have one spelling.

    The labels of the `calls` may stand in for examples.
    """
    files, place = [validate(ActsFile, read_yaml(path), path) for path in paths], some(paths)
    stated = [language_tag(code) for code in [language, *(file.language for file in files)] if code]
    if not language and len(set(map(primary, stated))) > 1:
        raise SourceError(f"{place}: the files are in different languages, {some(stated)}.")
    acts = _joined((file.acts for file in files), f"{place}: acts")
    reasons = _joined((file.reasons for file in files), f"{place}: reasons")
    checks = _joined((file.checks for file in files), f"{place}: checks")
    for name in acts:
        if "|" in name or letters(name) == letters(NO_ACT):
            raise SourceError(
                f"{place}: an act cannot be named '{name}', which tables use for several or none."
            )
    if sum(len(entry.examples) for entry in [*acts.values(), *reasons.values()]) > MAX_EXAMPLES:
        raise SourceError(
            f"{place}: there are over {MAX_EXAMPLES:,} examples. Label calls, and train on them."
        )
    spellings: dict[str, str] = {}

    def respelled(speaker: str | None) -> dict[str, str | None]:
        name = (speaker or "").strip()
        return {"speaker": spellings.setdefault(loosely(name), name) or None}

    joined = ActsFile(
        language=stated[0] if stated else None,
        acts={name: act.model_copy(update=respelled(act.speaker)) for name, act in acts.items()},
        reasons=reasons,
        checks={name: check.model_copy(update=respelled(check.speaker)) for name, check in checks.items()},
    )
    return _checked(joined, calls, place)


def spelled_as_in(file: ActsFile, calls: list[LabelledCall]) -> list[LabelledCall]:
    """The calls, with the file's spelling of its acts, reasons and speakers."""
    acts, reasons, speakers = (
        {loosely(n): n for n in names} for names in (file.acts, file.reasons, file.speakers)
    )
    changed = {
        turn: replace(
            turn,
            acts=turn.acts and tuple(acts.get(loosely(act), act) for act in turn.acts),
            speaker=turn.speaker and speakers.get(loosely(turn.speaker), turn.speaker),
        )
        for turn in all_turns(calls)
    }
    return [
        replace(call, reason=call.reason and reasons.get(loosely(call.reason), call.reason))
        for call in with_turns(calls, changed)
    ]


def _checked(file: ActsFile, calls: Sequence[LabelledCall], place: str) -> ActsFile:
    """Each act and reason needs examples or labels, and each check must be able to pass."""
    acts = {loosely(act): act for call in calls for act in call.acts}
    reasons = {loosely(call.reason) for call in calls if call.reason}
    for section, entries, labelled in (("acts", file.acts, acts), ("reasons", file.reasons, reasons)):
        for name, entry in entries.items():
            if not entry.examples and loosely(name) not in labelled:
                raise SourceError(f"{place}: {section} > {name}: it has no examples. Add a sentence or two.")
    acts |= {loosely(act): act for act in file.acts}
    if not acts:
        raise SourceError(f"{place}: it has no acts. Under 'acts', name each with a few examples.")
    checks = {}
    for name, check in file.checks.items():
        if not (act := acts.get(loosely(check.act))):
            hint = choices(check.act, acts.values())
            raise SourceError(f"{place}: checks > {name}: there is no act '{check.act}'. {hint}")
        if check.speaker and (speaker := file.acts.get(act, Act()).speaker) and speaker != check.speaker:
            raise SourceError(
                f"{place}: checks > {name}: its speaker is '{check.speaker}', and that of the act is "
                f"'{speaker}', so it could never pass. Make them the same."
            )
        checks[name] = Check(act=act, speaker=check.speaker)
    return file.model_copy(update={"checks": checks})


def _joined[T](sections: Iterable[dict[str, T]], place: str) -> dict[str, T]:
    joined: dict[str, T] = {}
    spellings: dict[str, str] = {}
    for name, entry in (item for section in sections for item in section.items()):
        if not name.strip():
            raise SourceError(f"{place}: a name is empty.")
        if loosely(name) in spellings:
            raise SourceError(f"{place}: '{spellings[loosely(name)]}' and '{name}' are one name. Rename one.")
        spellings[loosely(name)], joined[name.strip()] = name, entry
    return joined
