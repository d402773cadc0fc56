"""Searches calls in memory. With no index on disk, deleting an archive leaves no copy of its words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from earwise.apps.batch.jobs import TABLE_SUFFIXES
from earwise.apps.search import reading
from earwise.apps.search.reading import ArchivedCall, ArchivedTurn
from earwise.apps.search.words import Words, folded
from earwise.apps.stamps import stamp
from earwise.audio.segments import Segment
from earwise.core.errors import SettingsError, SourceError, choices
from earwise.core.labels import loosely
from earwise.data.sources import table

NO_REASON, ANY_CHECK = "none", "any"
_BETWEEN_TURNS = "\0"


@dataclass(frozen=True)
class Query:
    """The first three must hold for one turn, and the others for its call. What is empty holds for all."""

    words: str = ""
    act: str = ""
    speaker: str = ""
    reason: str = ""
    failed: str = ""  # a check


class Archive:
    def __init__(self, path: Path, audio_folder: Path | None = None) -> None:
        if audio_folder and not audio_folder.is_dir():
            raise SettingsError(f"--audio {audio_folder}: there is no such folder.")
        self.path, self.audio_folder, self.stamp = path, audio_folder, stamp(path)
        self.calls = reading.read(path)

    @cached_property
    def acts(self) -> Counter[str]:
        return Counter(act for turn in self._turns() for act in turn.acts or ())

    @cached_property
    def speakers(self) -> Counter[str]:
        return Counter(turn.speaker for turn in self._turns() if turn.speaker)

    @cached_property
    def reasons(self) -> Counter[str]:
        return Counter(call.reason for call in self.calls if call.reason)

    @cached_property
    def failures(self) -> Counter[str]:
        """For every check, how many calls fail it."""
        counts: Counter[str] = Counter()
        for call in self.calls:
            counts.update({name: int(not is_passed) for name, is_passed in call.checks.items()})
        return counts

    @cached_property
    def has_text(self) -> bool:
        return any(turn.text for turn in self._turns())

    @cached_property
    def folded_texts(self) -> list[str]:
        """Of each call, with a mark between its turns."""
        texts = (
            [(turn.text or "").replace(_BETWEEN_TURNS, " ") for turn in call.turns] for call in self.calls
        )
        return [folded(_BETWEEN_TURNS.join(parts)) for parts in texts]

    def has_sound(self, call: ArchivedCall, turn: ArchivedTurn) -> bool:
        """The result of a written call has its table for a path."""
        path = turn.path or call.path
        return path is not None and not path.lower().endswith(TABLE_SUFFIXES)

    def segment(self, call: ArchivedCall, turn: ArchivedTurn) -> Segment:
        """Results name files from the folder that `predict` ran in, which is usually one of these."""
        written, folder = turn.path or call.path or "", self.path.absolute().parent
        roots = [self.audio_folder] if self.audio_folder else [folder, Path(), *folder.parents]
        for root in roots:
            if path := table.located(root, written):
                return Segment(turn.start, turn.end, turn.speaker, turn.channel, audio=path, place=call.name)
        raise SourceError(
            f"There is no file {written}. Name the folder that this path starts at, with --audio."
        )

    def _turns(self) -> Iterator[ArchivedTurn]:
        return (turn for call in self.calls for turn in call.turns)


class Search:
    """One query on one archive. Calls and turns are known by their positions."""

    def __init__(self, archive: Archive, query: Query) -> None:
        self.archive, self.words = archive, Words(query.words) if query.words.strip() else None
        if self.words and not archive.has_text:
            raise SettingsError(
                f"{archive.path} has no text to search. Run 'earwise predict' with --transcribe."
            )
        self._acts = query.act and self._named(query.act, "act", archive.acts, {})
        self._speakers = query.speaker and self._named(query.speaker, "speaker", archive.speakers, {})
        self._reasons = query.reason and self._named(
            query.reason, "reason", archive.reasons, {NO_REASON: [None]}
        )
        self._checks = query.failed and self._named(
            query.failed, "check", archive.failures, {ANY_CHECK: list(archive.failures)}
        )
        self.is_for_turns = bool(self.words or self._acts or self._speakers)

    def calls(self) -> list[int]:
        return [
            number
            for number, call in enumerate(self.archive.calls)
            if (not self._reasons or call.reason in self._reasons)
            and (not self._checks or any(not call.checks[name] for name in call.checks.keys() & self._checks))
            and (not self.is_for_turns or next(self.hits(number), None) is not None)
        ]

    def hits(self, number: int) -> Iterator[int]:
        """The turns of a call that were searched for. A search for calls alone has none."""
        words, acts, speakers = self.words, self._acts, self._speakers
        if not self.is_for_turns or (words and not words.may_be_in(self.archive.folded_texts[number])):
            return
        texts = self.archive.folded_texts[number].split(_BETWEEN_TURNS) if words else []
        for index, turn in enumerate(self.archive.calls[number].turns):
            if (
                (not speakers or turn.speaker in speakers)
                and (not acts or not acts.isdisjoint(turn.acts or ()))
                and (not words or words.are_in(texts[index]))
            ):
                yield index

    def _named(
        self, name: str, kind: str, known: Counter[str], special: dict[str, Sequence[str | None]]
    ) -> set[str | None]:
        """Every spelling of it that the archive has. A misspelt name must not pass for one with no hits."""
        if not known:
            raise SettingsError(f"No call in {self.archive.path} has any {kind}.")
        spellings = [other for other in known if loosely(other) == loosely(name)] or special.get(
            loosely(name)
        )
        if not spellings:
            hint = choices(name, [*known, *special])
            raise SettingsError(f"No call in {self.archive.path} has the {kind} '{name}'. {hint}")
        return set(spellings)
