"""Listens again to an unsure clip, with Whisper's own decoder held to the sentences of the grammar.

Whisper knows real voices and noise better than slot decoders that heard only synthetic ones. Its evidence
against a sentence is the doubt: how far each token lies under the one that it would have chosen freely.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from earwise.commands.slot_decoders import Decoder, Picks, Scores
from earwise.core.graph import Graph
from earwise.engine.description import Verdict
from earwise.grammar.automaton import DONE, Part, Place, Speller, Tokens, Way

BEAM = 4
OPENINGS = 16  # The search tries this many of the likeliest intents.
MARGIN = 5.0  # A hypothesis that scores this far under the best is dropped.
SEARCH_WEIGHT = 3.0  # of the slot decoders' log-probabilities, beside Whisper's
END = -1  # in place of a token
FRAMES_A_TOKEN, MOST_TOKENS = 5, 200

# The slot decoders are good at telling a command from other speech, and too unsure of values in noise.
INTENT_DOUBT, SLOT_DOUBT = 1.25, 0.75
GUESSING = 0.5  # Where Whisper is unsure of its own choice, to differ from it counts for less.
HOPELESS = 11.0  # a doubt
LOG_ODDS_A_DOUBT = 0.8
# A short sentence fits almost any sound with little doubt. So the shorter it is, the more the slot decoders
# count, and Whisper must also find its tokens likely.
SHORT_INTENT_DOUBT = 4.0
# In noise Whisper mishears, so some of its doubt is excused where the slot decoders heard the same.
EXCUSED_A_TOKEN = 0.25
EVEN_LOG_P, LOG_ODDS_A_LOG_P = -1.2, 5.0
LEAST_SUPPORT = -1.0  # the slot decoders' log-odds, from which their agreement counts
LOG_P_A_SUPPORT = 0.1


class Wording(BaseModel):
    """The grammar, and for a second pass, tokens as the decoder's graph numbers them."""

    parts: list[Part]
    words: dict[str, list[Tokens]] = {}
    pauses: list[int] = []  # may stand between any two words
    first: list[int] = []
    ends: list[int] = []  # After a short sentence's full stop, Whisper would often say it all again.


Reading = tuple[tuple[tuple[int, int], ...], Place]  # the slots filled so far, with their picks


@dataclass(frozen=True, slots=True)
class _Hypothesis:
    token: int
    row: int  # of the hypothesis that it grew from, in the beam
    log_p: float
    length: int  # in tokens, without pauses
    doubt: float
    readings: dict[Reading, float]  # each with what it costs by the slot decoders
    score: float

    def fit(self, log_p_command: float, even_doubt: float, noisiness: float, support: float) -> float:
        """The chance that this is what was said, as against no sentence of the grammar."""
        excused = EXCUSED_A_TOKEN * noisiness * self.length + support
        doubt = self.doubt - SHORT_INTENT_DOUBT * log_p_command / self.length - excused
        mean = self.log_p / (self.length + 1) + LOG_P_A_SUPPORT * support
        against = LOG_ODDS_A_DOUBT * (doubt - even_doubt), LOG_ODDS_A_LOG_P * (EVEN_LOG_P - mean)
        return float(np.exp(-np.logaddexp(0, against).sum()))


class SecondPass:
    def __init__(
        self, wording: Wording, memory: Graph, step: Graph, decoder: Decoder, verdict: Verdict
    ) -> None:
        self._wording, self._memory, self._step, self._verdict = wording, memory, step, verdict
        self._speller = Speller(wording.parts, wording.words)
        self._absent = {slot: decoder.pick(slot, None) for slot in range(len(decoder.schema.slots))}
        self._fills = [[(slot, decoder.pick(slot, value)) for slot, value in p.fills] for p in wording.parts]

    def __call__(
        self, frames: np.ndarray, scores: Scores, first: Picks, log_odds: float, noisiness: float
    ) -> dict[Picks, float]:
        """The meanings that fit, with their confidence. The slot decoders gave `first`, at `log_odds`."""
        support = self._verdict.agreement * max(log_odds - LEAST_SUPPORT, 0)
        log_p_command = float(np.logaddexp.reduce(scores[0]))
        doubt = -INTENT_DOUBT * log_p_command - SLOT_DOUBT * sum(own.max() for own in scores[1:])
        found: dict[Picks, tuple[float, float]] = {}
        for ended in self._search(frames, [own - own.max() for own in scores], float(doubt)):
            for (filled, _), cost in ended.readings.items():
                picks = tuple(pick for _, pick in filled)
                excuses = (noisiness, support) if picks == first else (0, 0)
                own = ended.log_p + cost, ended.fit(log_p_command, self._verdict.even_doubt, *excuses)
                found[picks] = max(own, found.get(picks, own))
        totals, fits = np.reshape(list(found.values()), (-1, 2)).T
        shares = np.exp(totals - np.logaddexp.reduce(totals))
        return dict(zip(found, (fits * shares).tolist(), strict=True))

    def _search(self, frames: np.ndarray, scores: Scores, doubt: float) -> Iterator[_Hypothesis]:
        if doubt >= HOPELESS:
            return
        memory = self._memory(frames=frames[None])
        heard = {f"memory{index}": own for index, own in enumerate(memory.reshape(-1, *memory.shape[2:]))}

        def advance(tokens: list[int], past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            log_p, added = self._step.outputs(tokens=np.array(tokens), past=past, **heard)
            return log_p, np.concatenate([past, added], axis=4)

        past = np.zeros((1, *memory.shape[:3], 0, memory.shape[3]), np.float32)
        for token in self._wording.first:
            log_p, past = advance([token], past)
        openings = (self._read((), way, scores) for way in self._speller.starts)
        readings = dict(heapq.nlargest(OPENINGS, openings, key=lambda opening: opening[1]))
        beam, best_ended = [_Hypothesis(token, 0, 0, 0, doubt, readings, 0)], -np.inf
        for _ in range(min(8 + len(frames) // FRAMES_A_TOKEN, MOST_TOKENS)):
            grown = [new for row, old in enumerate(beam) for new in self._grow(old, row, log_p[row], scores)]
            for ended in (own for own in grown if own.token == END):
                best_ended = max(best_ended, ended.score)
                yield ended
            beam = heapq.nlargest(BEAM, (own for own in grown if own.token != END), key=lambda own: own.score)
            beam = [own for own in beam if own.score > max(best_ended, beam[0].score - MARGIN)]
            if not beam or beam[0].doubt >= HOPELESS:
                return
            log_p, past = advance([own.token for own in beam], past[[own.row for own in beam]])

    def _grow(self, old: _Hypothesis, row: int, log_p: np.ndarray, scores: Scores) -> Iterator[_Hypothesis]:
        pauses = self._wording.pauses
        onward = [(filled, self._speller.onward(place)) for filled, place in old.readings]
        between_words = {reading: cost for reading, cost in old.readings.items() if not reading[1][1]}
        tokens = set().union(*(ways for _, ways in onward))
        allowed = np.array([*tokens, *(pauses if between_words and old.token not in pauses else [])], int)
        free = float(log_p.max())
        for token in [*allowed[np.argsort(-log_p[allowed])[:BEAM]].tolist(), END]:
            if token in tokens:
                ways = ((filled, way) for filled, own in onward for way in own.get(token, ()))
                readings = dict(self._read(filled, way, scores) for filled, way in ways)
            else:
                readings = {r: cost for r, cost in between_words.items() if token != END or r[1][0] == DONE}
            if readings:
                own = float(np.logaddexp.reduce(log_p[self._wording.ends]) if token == END else log_p[token])
                doubt, total = old.doubt + max(free - own, 0) + GUESSING * free, old.log_p + own
                length = old.length + (token in tokens)
                yield _Hypothesis(token, row, total, length, doubt, readings, total + max(readings.values()))

    def _read(self, filled: tuple[tuple[int, int], ...], way: Way, scores: Scores) -> tuple[Reading, float]:
        marks, place = way
        for mark in marks:
            filled = (*self._fills[mark], *filled)
        if place[0] == DONE:  # What was said wins over a sentence's fixed slots, and those over absence.
            filled = tuple((self._absent | dict(filled)).items())
        return (filled, place), SEARCH_WEIGHT * sum(scores[slot].item(pick) for slot, pick in filled)
