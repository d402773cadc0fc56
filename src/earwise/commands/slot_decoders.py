"""The trained slot decoders as a scorer of meanings. They have no say on what training never taught them."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache
from itertools import groupby

import numpy as np

from earwise.commands.slot_classes import ClassDecoder, Scores
from earwise.core.graph import Graph
from earwise.core.labels import FREE_TEXT, Meaning, Value, fold
from earwise.engine.description import Calibration
from earwise.grammar import tree
from earwise.grammar.automaton import Automaton, State
from earwise.grammar.reading import Reading
from earwise.grammar.schema import Schema

SEARCH_WEIGHT = 1.0  # of their log-probabilities in the search, beside the recogniser's
BLANK, UNKNOWN_WORD, FIRST_WORD = range(3)  # the labels of the CTC head
EXCLUDED = -1e4  # the log-probability of an intent that was not asked for


def log_odds(log_prob: float) -> float:
    log_prob = min(log_prob, -1e-7)
    return log_prob - math.log(-math.expm1(log_prob))


class SlotDecoders:
    def __init__(self, network: Graph, schema: Schema, calibration: Calibration, words: list[str]) -> None:
        self.network, self.classes, self.calibration = network, ClassDecoder(schema), calibration
        self.words = words  # that the network's CTC head can draft, if it has one
        self.slot_numbers = {fold(slot.name): number for number, slot in enumerate(schema.slots) if number}
        self.untaught_slots: set[str] = set()  # that can take free text, or values that training never heard
        self.untaught_intents: set[str] = set()  # that have such a slot, or are new themselves
        self.knows_unlisted = False  # whether they know a value that the grammar lacks

    def for_grammar(self, grammar: tree.Grammar) -> SlotDecoders:
        """The same decoders, beside a grammar whose lists may have changed since training."""
        decoders, listed = copy.copy(self), defaultdict[str, set[Value]](set)
        for blank in grammar.blanks:
            listed[fold(blank.slot)].update(value for entry in blank.entries for value in _values(entry))
        decoders.untaught_slots = {
            slot
            for slot, values in listed.items()
            if FREE_TEXT in values or any(self.pick(slot, v) < 0 for v in values)
        }
        decoders.untaught_intents = {
            template.intent
            for template in grammar.templates
            if self.classes.pick(0, template.intent) < 0
            or any(fold(blank.slot) in decoders.untaught_slots for blank in template.body.blanks)
        }
        for template in grammar.templates:
            for slot, value in template.fixed.items():
                listed[fold(slot)].add(value)
        decoders.knows_unlisted = any(
            not {fold(value) for value in self.classes.values(number) if value is not None}
            <= set(map(fold, listed[slot]))
            for slot, number in self.slot_numbers.items()
        )
        return decoders

    def pick(self, slot: str, value: Value | None) -> int:
        """The value's position in the slot's scores, or -1 if it has none."""
        number = self.slot_numbers.get(fold(slot))
        return -1 if number is None else self.classes.pick(number, value)

    def score(self, frames: np.ndarray, intents: Collection[str] | None) -> SlotScores:
        logits, *by_frame = self.network.outputs(frames=frames[None])
        scores = self.classes.scores(logits[0])
        labels = (label for label, _ in groupby(by_frame[0][0].argmax(axis=1).tolist())) if self.words else ()
        draft = [self.words[label - FIRST_WORD] for label in labels if label >= FIRST_WORD]
        if intents is not None:
            is_wanted = [fold(str(intent)) in set(map(fold, intents)) for intent in self.classes.values(0)]
            scores[0] = np.where(is_wanted, scores[0], EXCLUDED)
        return SlotScores(self, scores, draft)


class SlotScores:
    """What the slot decoders make of one clip."""

    def __init__(self, decoders: SlotDecoders, scores: Scores, draft: list[str]) -> None:
        self._decoders, self._scores = decoders, scores
        self.draft = draft  # a guess at the words

    def best(self, count: int) -> list[tuple[Meaning, float]]:
        """The likeliest meanings that training allowed, with their calibrated log-odds."""
        classes = self._decoders.classes
        found = classes.best(self._scores, count).items()
        return [
            (classes.meaning(picks), self._calibrated(total)) for picks, total in found if total > EXCLUDED
        ]

    def log_odds(self, meaning: Meaning) -> float | None:
        """Calibrated. None for a meaning that they cannot tell from its rivals."""
        decoders, filled = self._decoders, {fold(name): value for name, value in meaning.slots.items()}
        picks = [
            decoders.classes.pick(0, meaning.intent),
            *(decoders.pick(s, filled.get(s)) for s in decoders.slot_numbers),
        ]
        if min(picks) < 0 or filled.keys() & decoders.untaught_slots:
            return None
        return self._calibrated(
            sum(scores.item(pick) for scores, pick in zip(self._scores, picks, strict=True))
        )

    def prior(self, automaton: Automaton) -> Callable[[Reading], float]:
        """Steers a search: how far a reading's intent and values lie under the likeliest ones."""
        decoders, relative = self._decoders, [scores - scores.max() for scores in self._scores]

        @cache
        def of_intent(intent: str) -> float:
            return (
                0
                if intent in decoders.untaught_intents
                else relative[0].item(decoders.classes.pick(0, intent))
            )

        @cache
        def of_state(state: State) -> float:
            return max(map(of_intent, automaton.intents(state)), default=0)

        @cache
        def of_value(slot: str, value: Value | None) -> float:
            pick = -1 if fold(slot) in decoders.untaught_slots else decoders.pick(slot, value)
            return 0 if pick < 0 else relative[decoders.slot_numbers[fold(slot)]].item(pick)

        def of_reading(reading: Reading) -> float:
            if not reading.template:
                return SEARCH_WEIGHT * (
                    of_state(reading.place.state) + sum(of_value(*fill) for fill in reading.fills)
                )
            values = dict.fromkeys(decoders.slot_numbers) | {
                fold(name): v for name, v in reading.meaning.slots.items()
            }
            return SEARCH_WEIGHT * (
                of_intent(reading.template.intent) + sum(map(of_value, values, values.values(), strict=True))
            )

        return of_reading

    def _calibrated(self, log_prob: float) -> float:
        return self._decoders.calibration.slope * log_odds(log_prob) + self._decoders.calibration.bias


def _values(entry: tree.Filler) -> list[Value]:
    if isinstance(entry, tree.Range):
        return [entry.numbers.value(index) for index in range(entry.numbers.count)]
    return [entry.value if isinstance(entry, tree.Entry) else FREE_TEXT]
