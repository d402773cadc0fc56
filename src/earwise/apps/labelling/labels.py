"""What turns and clips have in common, for labelling."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from earwise.audio.segments import Segment
from earwise.core.documents import Record
from earwise.core.errors import SourceError
from earwise.core.labels import loosely
from earwise.data.sources.table import Row, as_text, cleaned

MAX_CHARACTERS = 1_000


class Label(Record):
    """A turn's acts, or a clip's meaning. A slot with an empty value is absent."""

    acts: list[str] = []
    intent: str = ""
    slots: dict[str, str] = {}

    @property
    def key(self) -> tuple[object, ...]:
        """The same for labels that training takes for one."""
        slots = sorted((loosely(name), loosely(value)) for name, value in self.slots.items() if value)
        return tuple(sorted(map(loosely, self.acts))), loosely(self.intent), tuple(slots)


@dataclass(frozen=True)
class Suggestion:
    label: Label
    sureness: float  # It only orders rows: the lowest is labelled first.
    scores: dict[str, float] = field(default_factory=dict)  # of each act
    meanings: list[tuple[Label, float]] = field(default_factory=list)  # the closest, with their confidence
    text: str | None = None  # what the model heard


class Kind(Protocol):
    """The rows of one kind of table. A group is what a model hears together: a call, or one clip."""

    group_column: str
    label_columns: list[str]

    def label(self, row: Row) -> Label | None:
        """None if the row is unlabelled."""

    def cells(self, row: Row, label: Label | None) -> dict[str, str]:
        """What gives the row this label, or takes its label away."""

    def segment(self, row: Row) -> Segment: ...

    def in_order(self, rows: Sequence[Row]) -> list[Row]: ...

    def suggest(self, rows: Sequence[Row]) -> list[Suggestion]:
        """For the rows of a group, which are in order."""

    def about(self) -> dict[str, Any]:
        """What the page must know besides the acts or intents."""


class Names:
    """Acts or intents, each in its first spelling. A new one goes last, so the others keep their keys."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._spellings.values()))

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self._spellings.setdefault(loosely(name), name)

    def spelled(self, name: str) -> str:
        return self._spellings.get(loosely(name), name)


def tidied(text: str) -> str:
    """As the table's reader will give it back."""
    if len(text) > MAX_CHARACTERS:
        raise SourceError(f"A label may have up to {MAX_CHARACTERS:,} characters.")
    return cleaned(str(as_text(text)))
