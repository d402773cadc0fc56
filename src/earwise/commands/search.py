"""A beam search through a recogniser, held to the sentences of a grammar."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from earwise.commands.token_automaton import Path, TokenAutomaton
from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Tokens
from earwise.grammar import reading as readings
from earwise.grammar.automaton import Place
from earwise.grammar.reading import Reading

Prior = Callable[[Reading], float]  # a log-probability from outside the recogniser, at most 0


@dataclass(frozen=True)
class SearchOptions:
    """Scores and penalties are natural logarithms of probabilities."""

    beam_size: int = 4
    beam_margin: float = 5  # A hypothesis that scores this far under the best is dropped.
    max_paths: int = 48  # readings of one hypothesis
    max_tries: int = 24  # tokens tried after one hypothesis, of which numerals may not fit
    give_up_score: float = -40  # No sentence under this could be accepted.
    wildcard_penalty: float = (
        3  # for each free text, so that a listed value wins over one that sounds like it
    )
    wildcard_character_penalty: float = 0.02  # so that the grammar's own words are not taken into free text
    joined_number_penalty: float = 1


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: Tokens
    log_prob: float  # by the recogniser
    paths: dict[Path, float]  # each with its prior and penalties
    score: float


@dataclass(frozen=True, eq=False)
class Sentence:
    """A whole sentence of the grammar, in one of the ways that it can be read."""

    tokens: Tokens
    reading: Reading
    score: float


class Search:
    def __init__(
        self, grammar: TokenAutomaton, decoding: Decoding, prior: Prior, options: SearchOptions
    ) -> None:
        self._grammar, self._decoding, self._prior, self._options = grammar, decoding, prior, options
        self._vocabulary = grammar.vocabulary

    def run(self, start: Place, draft: Tokens = ()) -> list[Sentence]:
        """The sentences that were found, best first.

        `draft` is a guess at the tokens. It changes no score. The recogniser reads it in one pass, and the
        search follows it as far as it is right without a pass for each token.
        """
        options, found = self._options, list[Sentence]()
        by_length: dict[int, list[float]] = defaultdict(list)  # the best scores of the hypotheses so far
        waiting, floor = [Hypothesis((), 0, {Path(Reading(start)): 0}, 0)], options.give_up_score

        def least_score(length: int) -> float:
            scores = by_length[length]
            in_beam = scores[-1] if len(scores) == options.beam_size else floor
            return max(floor, in_beam, scores[0] - options.beam_margin) if scores else floor

        while ready := [kept for kept in waiting if kept.score >= least_score(len(kept.tokens))]:
            best = max(ready, key=lambda hypothesis: hypothesis.score)
            self._decoding.extend(
                [_continued(best.tokens, draft), *(hypothesis.tokens for hypothesis in ready)]
            )
            waiting = []
            for hypothesis in ready:  # The list grows while the recogniser has already read what comes next.
                length = len(hypothesis.tokens) + 1
                for longer in self._grow(hypothesis, least_score(length)):
                    if isinstance(longer, Sentence):
                        found.append(longer)
                        floor = max(floor, longer.score - options.beam_margin)
                    elif length < self._decoding.max_tokens:
                        by_length[length] = heapq.nlargest(
                            options.beam_size, [*by_length[length], longer.score]
                        )
                        (ready if longer.tokens in self._decoding else waiting).append(longer)
        return sorted(found, key=lambda sentence: -sentence.score)

    def _grow(self, hypothesis: Hypothesis, least: float) -> Iterator[Hypothesis | Sentence]:
        """The best ways to go on with one more token, while they can score over `least`."""
        count = 0
        for token, log_prob in self._next_tokens(hypothesis):
            if hypothesis.score + log_prob < least or count == self._options.beam_size:
                return
            total = hypothesis.log_prob + log_prob
            if token == self._vocabulary.end:
                is_home = self._grammar.automaton.grammar.is_home
                for reading in readings.preferred(self._grammar.finished(hypothesis.paths), is_home):
                    yield Sentence(hypothesis.tokens, reading, total + self._cost(reading))
            elif not self._is_idle(hypothesis.tokens, token):
                following = (
                    longer for path in hypothesis.paths for longer in self._grammar.after(path, token)
                )
                if paths := {path: self._cost(path.reading) for path in following}:
                    if len(paths) > self._options.max_paths:
                        paths = dict(
                            heapq.nlargest(self._options.max_paths, paths.items(), key=lambda item: item[1])
                        )
                    score, count = total + max(paths.values()), count + 1
                    least = max(least, score - self._options.beam_margin)
                    yield Hypothesis((*hypothesis.tokens, token), total, paths, score)

    def _next_tokens(self, hypothesis: Hypothesis) -> Iterator[tuple[int, float]]:
        """With their log-probabilities, likeliest first."""
        tokens = self._grammar.candidates(hypothesis.paths)
        if self._grammar.takes_free_text(hypothesis.paths):
            [everything] = self._decoding.log_probs([hypothesis.tokens])
            likeliest = np.argpartition(-everything - self._vocabulary.suppression, self._options.beam_size)
            tokens = np.union1d(tokens, likeliest[: self._options.beam_size])
            log_probs = everything[tokens]
        else:
            log_probs = self._decoding.quick_log_probs(hypothesis.tokens, tokens)
        order = np.argsort(-log_probs)[: self._options.max_tries]
        return zip(tokens[order].tolist(), log_probs[order].tolist(), strict=True)

    def _is_idle(self, tokens: Tokens, token: int) -> bool:
        """Punctuation alone would fill the beam without saying anything."""
        punctuation = self._vocabulary.punctuation
        return (
            token in punctuation and punctuation[token] != " -" and (not tokens or tokens[-1] in punctuation)
        )

    def _cost(self, reading: Reading) -> float:
        options, wildcards = self._options, len(reading.free_spans) + (reading.open_slot is not None)
        penalty = options.joined_number_penalty * reading.joined_numbers
        if wildcards:
            penalty += (
                options.wildcard_penalty * wildcards
                + options.wildcard_character_penalty * reading.free_characters
            )
        return self._prior(reading) - penalty


def _continued(tokens: Tokens, draft: Tokens) -> Tokens:
    """The tokens, and then the draft from the nearest place at which it has their last one."""
    places = [index + 1 for index, token in enumerate(draft) if tokens[-1:] == (token,)] if tokens else [0]
    return tokens + draft[min(places, key=lambda place: abs(place - len(tokens)), default=len(draft)) :]
