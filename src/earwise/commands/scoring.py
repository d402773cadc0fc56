"""Ranks the meanings of a clip, by the recogniser held to the grammar and by the slot decoders of a trained model."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from earwise.audio import activity
from earwise.commands import verdict
from earwise.commands.search import Search, SearchOptions, Sentence
from earwise.commands.slot_decoders import SlotDecoders, SlotScores
from earwise.commands.token_automaton import TokenAutomaton
from earwise.core.labels import Meaning, fold
from earwise.engine.description import Commands
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers.interface import Decoding, Recogniser, greedy_tokens
from earwise.grammar import lists
from earwise.grammar.phrasebook import Phrasebook

RANKED = 4  # meanings
INTENT_SETS_KEPT = 256


@dataclass(frozen=True)
class Candidate:
    meaning: Meaning
    confidence: float
    text: str | None = None  # as the recogniser heard it
    recognised: verdict.Recognised | None = None  # with `slot_log_odds`, the evidence behind the confidence
    slot_log_odds: float | None = None


class Scorer:
    """For one grammar. Safe to share between threads."""

    def __init__(
        self,
        job: Commands,
        phrasebook: Phrasebook,
        frontend: Frontend,
        recogniser: Recogniser | None,
        slot_decoders: SlotDecoders | None,
    ) -> None:
        self._job, self._phrasebook, self._frontend = job, phrasebook, frontend
        self._recogniser = recogniser and recogniser.expecting(lists.word_groups(phrasebook.grammar))
        self._tokens = recogniser and TokenAutomaton(phrasebook.automaton, recogniser.vocabulary)
        self._slot_decoders = slot_decoders and slot_decoders.for_grammar(phrasebook.grammar)
        self._start = lru_cache(INTENT_SETS_KEPT)(phrasebook.automaton.start)
        self._recorded = {meaning.key for meaning in job.recorded_meanings}

    def rank(self, samples: np.ndarray, intents: frozenset[str] | None) -> list[Candidate]:
        """The closest meanings among those of `intents`, the most confident first."""
        if not self._slot_decoders:
            return self._recognised(samples, None, None, intents)
        frames = self._frontend(samples)
        scores = self._slot_decoders.score(frames, intents)
        decoded = [
            Candidate(meaning, verdict.sigmoid(log_odds), slot_log_odds=log_odds)
            for meaning, log_odds in scores.best(RANKED)
        ]
        is_sure = (
            decoded
            and decoded[0].confidence > self._job.second_pass
            and not self._slot_decoders.untaught_intents
        )
        if not self._recogniser or (is_sure and self._is_allowed(decoded[0].meaning)):
            return [candidate for candidate in decoded if self._is_allowed(candidate.meaning)]
        # The grammar has no wording for what these recordings say, so the recogniser cannot judge them.
        taught = [candidate for candidate in decoded if candidate.meaning.key in self._recorded]
        found = {
            c.meaning.key: c
            for c in sorted([*taught, *self._recognised(samples, frames, scores, intents)], key=_confidence)
        }
        return sorted(found.values(), key=_confidence, reverse=True)[:RANKED]

    def transcribe(self, pieces: list[np.ndarray]) -> str | None:
        """What the recogniser hears when no grammar holds it. None if the model has none that can write freely."""
        if not self._recogniser or not self._recogniser.vocabulary.is_open:
            return None
        vocabulary = self._recogniser.vocabulary
        tokens = (greedy_tokens(self._recogniser.start(piece, None), vocabulary) for piece in pieces)
        return " ".join(" ".join(map(vocabulary.text, tokens)).split())

    def unrecognisable(self, list_names: Collection[str]) -> list[str]:
        """Those of the lists that hold values which nothing in this model can hear."""
        if not self._slot_decoders or (self._recogniser and self._recogniser.vocabulary.is_open):
            return []
        untaught = (
            blank
            for blank in self._phrasebook.grammar.blanks
            if fold(blank.slot) in self._slot_decoders.untaught_slots
        )
        return sorted({blank.list_name for blank in untaught if blank.list_name in list_names})

    def _is_allowed(self, meaning: Meaning) -> bool:
        """The slot decoders still know a value that has been taken off its list."""
        assert self._slot_decoders
        is_listed = not self._slot_decoders.knows_unlisted or self._phrasebook.sentence(meaning) is not None
        return is_listed or meaning.key in self._recorded

    def _recognised(
        self,
        samples: np.ndarray,
        frames: np.ndarray | None,
        scores: SlotScores | None,
        intents: frozenset[str] | None,
    ) -> list[Candidate]:
        assert self._recogniser and self._tokens and self._job.verdict
        decoding = self._recogniser.start(samples, frames)
        prior = scores.prior(self._phrasebook.automaton) if scores else lambda _: 0.0
        draft = (
            tuple(token for word in scores.draft for token in self._tokens.tokens_of(word)) if scores else ()
        )
        by_meaning: dict[object, list[Sentence]] = defaultdict(list)
        for sentence in Search(self._tokens, decoding, prior, SearchOptions()).run(
            self._start(intents), draft
        ):
            by_meaning[sentence.reading.meaning.with_response(None).key].append(sentence)
        if not by_meaning:
            return []
        totals = np.array(
            [np.logaddexp.reduce([s.score for s in sentences]) for sentences in by_meaning.values()]
        )
        shares, order = (
            np.exp(totals - np.logaddexp.reduce(totals)),
            np.argsort(-totals, kind="stable")[:RANKED],
        )
        ranked = [
            (wordings[0], shares[index]) for index in order for wordings in [list(by_meaning.values())[index]]
        ]
        best = ranked[0][0]
        recognised = self._evidence(best, decoding, activity.noisiness(samples))
        slot_log_odds = scores.log_odds(best.reading.meaning) if scores else None
        # The verdict is the chance that the clip is a sentence of the grammar at all. The shares divide that.
        chance = verdict.confidence(self._job.verdict, recognised, slot_log_odds)
        return [
            Candidate(
                sentence.reading.meaning,
                chance * share,
                sentence.reading.text.strip(),
                recognised,
                slot_log_odds,
            )
            for sentence, share in ranked
        ]

    def _evidence(self, sentence: Sentence, decoding: Decoding, noisiness: float) -> verdict.Recognised:
        assert self._recogniser
        vocabulary = self._recogniser.vocabulary
        tokens = (*sentence.tokens, vocabulary.end)
        rows = decoding.log_probs([tokens[:length] for length in range(len(tokens))])
        log_probs = np.array([row[token] for row, token in zip(rows, tokens, strict=True)])
        best_log_probs = np.array([row.max() for row in rows])
        # Free text is whatever was heard, so how hard it was to spell says nothing against the sentence.
        is_judged = np.ones(len(tokens), bool)
        for start, end in sentence.reading.free_spans:
            ends = np.array([len(vocabulary.text(tokens[: length + 1])) for length in range(len(tokens) - 1)])
            is_judged[:-1] &= (ends <= start) | (ends > end)
        return verdict.Recognised(log_probs[is_judged], best_log_probs[is_judged], noisiness)


def _confidence(candidate: Candidate) -> float:
    return candidate.confidence
