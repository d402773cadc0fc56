"""From the slot decoders' logits to the likeliest meanings among those that training allowed."""

import numpy as np

from earwise.core.labels import Meaning, Value, fold
from earwise.grammar.schema import IGNORED, Schema, Slot

Scores = list[np.ndarray]  # for each slot, the log-probability of each of its values
Picks = tuple[int, ...]  # a meaning, as a position in each slot's scores


class ClassDecoder:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        sizes = [size for slot in schema.slots for size in slot.part_sizes]
        self._sizes, self._starts = np.array(sizes), np.cumsum([0, *sizes[:-1]])
        self._slots, first_part = [], 0
        for index, slot in enumerate(schema.slots):
            starts = self._starts[first_part : first_part + len(slot.part_sizes)]
            self._slots.append(_Candidates(slot, starts, [row[index] for row in schema.combinations]))
            first_part += len(slot.part_sizes)

    def scores(self, logits: np.ndarray) -> Scores:
        """Probabilities are not renormalised over what the grammar allows. What goes to "not a command", to
        an unlisted value or to an impossible combination is lost, and so a near miss scores low.
        """
        shifted = logits.astype(np.float64) - np.repeat(
            np.maximum.reduceat(logits, self._starts), self._sizes
        )
        log_p = shifted - np.repeat(np.log(np.add.reduceat(np.exp(shifted), self._starts)), self._sizes)
        log_p = np.append(log_p, 0)  # for the parts that a value does not use
        return [log_p[slot.positions].sum(axis=1) for slot in self._slots]

    def best(self, scores: Scores, count: int) -> dict[Picks, float]:
        """Up to `count` meanings with their log-probabilities, best first."""
        ranked = [
            slot.rank(slot_scores, count) for slot, slot_scores in zip(self._slots, scores, strict=True)
        ]
        totals = sum(
            np.array([best[0][0] for best in ranks])[slot.domain_of]
            for slot, ranks in zip(self._slots, ranked, strict=True)
        )
        found: dict[Picks, float] = {}
        for combination in np.argsort(-totals, kind="stable"):
            if sum(score > totals[combination] for score in found.values()) >= count:  # type: ignore[index]
                break
            beam: list[tuple[float, Picks]] = [(0.0, ())]
            for slot, ranks in zip(self._slots, ranked, strict=True):
                best = ranks[slot.domain_of[combination]]
                grown = [(total + score, (*picks, pick)) for total, picks in beam for score, pick in best]
                beam = sorted(grown, reverse=True)[:count]
            found |= {picks: total for total, picks in beam}
        return {picks: found[picks] for picks in sorted(found, key=lambda picks: -found[picks])[:count]}

    def pick(self, slot: int, value: Value | None) -> int:
        return self._slots[slot].index(value)

    def values(self, slot: int) -> list[Value | None]:
        """In the order of the slot's scores."""
        return self._slots[slot].values

    def allows(self, meaning: Meaning) -> bool:
        filled = {fold(name): value for name, value in meaning.slots.items()}
        values = [meaning.intent, *(filled.pop(fold(slot.name), None) for slot in self.schema.slots[1:])]
        fits = [slot.allows(value) for slot, value in zip(self._slots, values, strict=True)]
        return not filled and bool(np.all(fits, axis=0).any())

    def meaning(self, picks: Picks) -> Meaning:
        intent, *values = (slot.values[pick] for slot, pick in zip(self._slots, picks, strict=True))
        filled = zip(self.schema.slots[1:], values, strict=True)
        return Meaning(str(intent), {slot.name: value for slot, value in filled if value is not None})


class _Candidates:
    """Every value of one slot, and the distinct sets of them (domains) that the combinations allow."""

    def __init__(self, slot: Slot, starts: np.ndarray, allowed: list[list[int]]) -> None:
        domains = {options: index for index, options in enumerate(dict.fromkeys(map(tuple, allowed)))}
        self.domain_of = np.array([domains[tuple(options)] for options in allowed])
        self.values: list[Value | None] = []
        self._slot = slot
        self._index_of: dict[tuple[int, ...], int] = {}
        members: dict[int, list[int]] = {}
        for option in sorted(set().union(*domains)):
            members[option] = []
            for value in slot.option(option):
                index = self._index_of.setdefault(tuple(slot.code(value)), len(self.values))
                members[option].append(index)
                if index == len(self.values):
                    self.values.append(value)
        codes = np.array(list(self._index_of))
        self.positions = np.where(codes == IGNORED, -1, codes + starts)  # [values, parts]
        self._domains = [
            np.unique(np.concatenate([members[option] for option in options])) for options in domains
        ]

    def index(self, value: Value | None) -> int:
        """-1 for a value that no combination allows."""
        return self._index_of.get(tuple(self._slot.code(value)), -1) if self._slot.knows(value) else -1

    def allows(self, value: Value | None) -> np.ndarray:
        """Whether each combination allows the value."""
        index = self.index(value)
        return np.array([index in domain for domain in self._domains])[self.domain_of]

    def rank(self, scores: np.ndarray, count: int) -> list[list[tuple[float, int]]]:
        """The best values of each domain, with their scores."""
        tops = (domain[np.argsort(-scores[domain])[:count]] for domain in self._domains)
        return [list(zip(scores[top].tolist(), top.tolist(), strict=True)) for top in tops]
