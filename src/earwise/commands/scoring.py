"""Ranks the meanings of a clip, by the recogniser held to the grammar and by any slot decoders."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from earwise.commands import verdict
from earwise.commands.examiner import Examiner
from earwise.commands.respelling import Respeller
from earwise.commands.search import Search, SearchOptions, Sentence
from earwise.commands.slot_decoders import SlotDecoders, SlotScores
from earwise.commands.token_automaton import TokenAutomaton
from earwise.commands.verdict import Evidence
from earwise.core.labels import Meaning, fold
from earwise.engine.description import Commands
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers.interface import Decoding, Recogniser, greedy_tokens
from earwise.grammar import lists
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.reading import Reading

RANKED = 4  # meanings
INTENT_SETS_KEPT = 256
# A narrow search is enough if its answer is sure. The wide one then reuses what the recogniser has computed.
NARROW_SEARCH = SearchOptions(beam_size=2, beam_margin=3)
WIDE_SEARCHES = {
    "whisper": SearchOptions(),
    "parakeet": SearchOptions(beam_size=16, beam_margin=20),  # With CTC, one more hypothesis costs little.
    "parakeet-tdt": SearchOptions(beam_margin=13, give_up_score=-28),
}
SURE_CONFIDENCE = 0.85


@dataclass(frozen=True)
class Candidate:
    meaning: Meaning
    confidence: float
    evidence: Evidence
    text: str | None = None  # as the recogniser heard it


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
        self._examiner = recogniser and Examiner(recogniser, phrasebook.grammar)
        self._respeller = Respeller(phrasebook.grammar) if recogniser and recogniser.is_peaked else None
        self._slot_decoders = slot_decoders and slot_decoders.for_grammar(phrasebook.grammar)
        self._start = lru_cache(INTENT_SETS_KEPT)(phrasebook.automaton.start)
        self._recorded = {meaning.key for meaning in job.recorded_meanings}

    def rank(self, samples: np.ndarray, intents: frozenset[str] | None) -> list[Candidate]:
        """The closest meanings among those of `intents`, the most confident first."""
        if not self._slot_decoders:
            return self._recognised(samples, None, None, intents)
        frames = self._frontend(samples)
        scores = self._slot_decoders.score(frames, intents)
        if not self._recogniser:
            return self._decoded(scores)
        decoded = self._decoded(scores) if self._recorded or self._job.second_pass < 1 else []
        if (
            decoded
            and decoded[0].confidence > self._job.second_pass
            and not self._slot_decoders.untaught_intents
        ):
            return decoded
        # The grammar has no wording for what some recordings say, so the recogniser cannot judge those.
        found = [candidate for candidate in decoded if candidate.meaning.key in self._recorded]
        found += self._recognised(samples, frames, scores, intents)
        if not found:  # They still say what came closest.
            return [replace(candidate, confidence=0) for candidate in decoded or self._decoded(scores)]
        best = {candidate.meaning.key: candidate for candidate in sorted(found, key=_confidence)}
        return sorted(best.values(), key=_confidence, reverse=True)[:RANKED]

    def transcribe(self, pieces: list[np.ndarray]) -> str | None:
        """What the recogniser hears when no grammar holds it. None if the model cannot write freely."""
        if not self._recogniser or not self._recogniser.vocabulary.is_open:
            return None
        vocabulary = self._recogniser.vocabulary
        tokens = (greedy_tokens(self._recogniser.start(piece, None), vocabulary) for piece in pieces)
        return " ".join(" ".join(map(vocabulary.text, tokens)).split())

    def unrecognisable(self, list_names: Collection[str]) -> list[str]:
        """Those of the lists that hold values which nothing in this model can hear."""
        if not self._slot_decoders or (self._recogniser and self._recogniser.vocabulary.is_open):
            return []
        blanks, untaught = self._phrasebook.grammar.blanks, self._slot_decoders.untaught_slots
        return sorted({blank.list_name for blank in blanks if fold(blank.slot) in untaught} & set(list_names))

    def _decoded(self, scores: SlotScores) -> list[Candidate]:
        """By the slot decoders alone, without the values that have been taken off their lists."""
        assert self._slot_decoders
        is_listed = self._phrasebook.sentence if self._slot_decoders.knows_unlisted else bool
        found = ((meaning, Evidence(slot_log_odds=log_odds)) for meaning, log_odds in scores.best(RANKED))
        return [
            Candidate(meaning, verdict.confidence(self._job.verdict, evidence), evidence)
            for meaning, evidence in found
            if is_listed(meaning) or meaning.key in self._recorded
        ]

    def _recognised(
        self,
        samples: np.ndarray,
        frames: np.ndarray | None,
        scores: SlotScores | None,
        intents: frozenset[str] | None,
    ) -> list[Candidate]:
        assert self._recogniser and self._tokens and self._job.recogniser
        decoding = self._recogniser.start(samples, frames)
        prior = scores.prior(self._phrasebook.automaton) if scores else lambda _: 0.0
        draft = tuple(
            token for word in (scores.draft if scores else []) for token in self._tokens.tokens_of(word)
        )
        for options in NARROW_SEARCH, WIDE_SEARCHES[self._job.recogniser.kind]:
            sentences = Search(self._tokens, decoding, prior, options).run(self._start(intents), draft)
            candidates = self._judged(sentences, decoding, scores)
            if candidates and candidates[0].confidence >= SURE_CONFIDENCE:
                return candidates
        respelled = self._judged(self._respelled(decoding, intents), decoding, scores)
        return max(candidates, respelled, key=lambda found: found[0].confidence if found else -1)

    def _respelled(self, decoding: Decoding, intents: frozenset[str] | None) -> list[Sentence]:
        """The free transcript as a sentence of the grammar, if only the spelling of a name differs."""
        if not (self._recogniser and self._respeller):
            return []
        tokens = greedy_tokens(decoding, self._recogniser.vocabulary)
        if tokens not in decoding:  # The transcript has no end.
            return []
        return [
            Sentence(tokens, reading, 0)
            for text in self._respeller.respelled(self._recogniser.vocabulary.text(tokens))
            for reading in self._phrasebook.whole_readings(text, Reading(self._start(intents)))
            if not reading.free_spans
        ]

    def _judged(
        self, sentences: list[Sentence], decoding: Decoding, scores: SlotScores | None
    ) -> list[Candidate]:
        by_meaning: dict[object, list[Sentence]] = defaultdict(list)
        for sentence in sentences:
            by_meaning[sentence.reading.meaning.with_response(None).key].append(sentence)
        if not by_meaning:
            return []
        totals = {
            wordings[0]: np.logaddexp.reduce([sentence.score for sentence in wordings])
            for wordings in by_meaning.values()
        }
        ranked, overall = (
            sorted(totals, key=lambda sentence: -totals[sentence]),
            np.logaddexp.reduce(list(totals.values())),
        )
        slot_log_odds = scores.log_odds(ranked[0].reading.meaning) if scores else None
        assert self._examiner
        evidence = self._examiner.evidence(ranked[0], decoding, totals[ranked[0]] - overall, slot_log_odds)
        assert evidence.tokens
        # The verdict is the chance that the clip is a sentence of the grammar. Rival meanings share that.
        chance = verdict.confidence(self._job.verdict, evidence)
        return [
            Candidate(
                sentence.reading.meaning,
                chance * np.exp(evidence.tokens.log_share + totals[sentence] - totals[ranked[0]]),
                evidence,
                sentence.reading.text.strip(),
            )
            for sentence in ranked[:RANKED]
        ]


def _confidence(candidate: Candidate) -> float:
    return candidate.confidence
