"""Makes one slot's value predict another's in training, which is where PDSE is meant to help."""

from collections.abc import Sequence

from earwise.commands.examples import Example
from earwise.core.errors import SourceError
from earwise.core.labels import Meaning, fold
from earwise.core.seeding import generator, stable_hash
from earwise.data.sources import CommandData
from earwise.data.sources.recordings import Recording
from earwise.grammar import combinations
from earwise.grammar.schema import Slot

USUAL_PARTNERS = 2  # for each value of the larger slot, as most objects of Fluent Speech Commands have


def object_first(slots: Sequence[Slot]) -> list[Slot]:
    """The slots that stand for the paper's object and action, then the rest."""
    largest = sorted(slots, key=lambda slot: -sum(slot.part_sizes))
    others = [slot for slot in largest if slot.name not in ("object", "action")]
    named = {slot.name: slot for slot in slots}
    pair = [named.get(name) or (others.pop(0) if others else None) for name in ("object", "action")]
    return [*filter(None, pair), *others]


def value_in(meaning: Meaning, slot: str) -> str | None:
    if slot == "intent":
        return fold(meaning.intent)
    return dict(meaning.key[1]).get(fold(slot))


class Correlation:
    """Deals the values of the object and of the action into groups. A pair from two groups is rare."""

    def __init__(self, data: CommandData, rare_share: float) -> None:
        allowed = combinations.of_grammar(data.grammar) if data.grammar else []
        allowed += combinations.of_recordings([r.meaning for r in data.recordings if r.meaning])
        varying = [slot for slot in combinations.schema(allowed).slots if len(_values(slot)) > 1]
        if len(varying) < 2:
            raise SourceError("--rare needs two slots, or an intent and a slot, that have several values.")
        pair = object_first(varying)[:2]
        self.rare_share, self.names = rare_share, [slot.name for slot in pair]
        self.groups = max(min(len(_values(slot)) for slot in pair) // USUAL_PARTNERS, 2)
        self._group_of = {
            (slot.name, value): rank % self.groups
            for slot in pair
            for rank, value in enumerate(sorted(_values(slot), key=stable_hash))
        }

    def fills_both(self, meaning: Meaning | None) -> bool:
        return len(self._groups_in(meaning)) == 2

    def is_rare(self, meaning: Meaning | None) -> bool:
        return len(set(self._groups_in(meaning))) == 2

    def thinned[Clip: (Example, Recording)](self, clips: list[Clip]) -> list[Clip]:
        """Of the clips that fill both slots, leave `rare_share` with a rare pair. Other clips all stay."""
        rare = [index for index, clip in enumerate(clips) if self.is_rare(clip.meaning)]
        usual = sum(self.fills_both(clip.meaning) for clip in clips) - len(rare)
        if not usual:
            raise SourceError(
                f"--rare cannot correlate {' and '.join(self.names)}, because too few of their values occur "
                "together."
            )
        kept = round(usual * self.rare_share / (1 - self.rare_share))
        dropped = set(generator("rare").permutation(rare)[kept:])
        return [clip for index, clip in enumerate(clips) if index not in dropped]

    def _groups_in(self, meaning: Meaning | None) -> list[int]:
        keys = [(name, value_in(meaning, name) or "") for name in self.names] if meaning else []
        return [self._group_of[key] for key in keys if key in self._group_of]


def _values(slot: Slot) -> set[str]:
    options = range(1, 1 + len(slot.values) + len(slot.ranges))
    return {fold(value) for option in options for value in slot.option(option)}
