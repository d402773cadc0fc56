"""Gathers the evidence for the sentence that a search has found, which the verdict then weighs."""

from functools import cache
from itertools import compress

import numpy as np

from earwise.commands import transcript_match
from earwise.commands.letter_check import LetterCheck
from earwise.commands.rivals import Rivals
from earwise.commands.search import Sentence
from earwise.commands.transcript_match import TranscriptScores
from earwise.commands.verdict import Evidence, TokenScores
from earwise.core.settings import primary
from earwise.engine.recognisers.interface import Decoding, Recogniser, greedy_tokens
from earwise.grammar.spelling import spell
from earwise.grammar.tree import Grammar, Template, Text, nodes

CONTRADICTED_LOG_SHARE = -3


class Examiner:
    def __init__(self, recogniser: Recogniser, grammar: Grammar) -> None:
        self._vocabulary, self._is_peaked = recogniser.vocabulary, recogniser.is_peaked
        self._grammar = grammar
        self._rivals = Rivals(recogniser.vocabulary, grammar.language)
        self._own_words = cache(self._find_own_words)

    def evidence(
        self, sentence: Sentence, decoding: Decoding, log_share: float, slot_log_odds: float | None
    ) -> Evidence:
        """`log_share` is that of the sentence's meaning among those that the search found."""
        transcript = self._transcript_scores(sentence, decoding) if self._is_peaked else None
        if transcript and transcript.is_contradicted:
            log_share += CONTRADICTED_LOG_SHARE
        letter_log_probs = decoding.letter_log_probs
        letters = None if letter_log_probs is None else LetterCheck(sentence.reading, letter_log_probs)
        tokens = self._token_scores(sentence, decoding, letters, log_share)
        return Evidence(tokens, letters.scores if letters else None, slot_log_odds, transcript)

    def _transcript_scores(self, sentence: Sentence, decoding: Decoding) -> TranscriptScores:
        vocabulary = self._vocabulary
        heard = vocabulary.text(greedy_tokens(decoding, vocabulary))
        return transcript_match.compare(sentence.reading.text, heard, primary(self._grammar.language))

    def _token_scores(
        self, sentence: Sentence, decoding: Decoding, letters: LetterCheck | None, log_share: float
    ) -> TokenScores:
        vocabulary = self._vocabulary
        tokens = (*sentence.tokens, vocabulary.end)
        rows = decoding.log_probs([tokens[:length] for length in range(len(tokens))])
        log_probs = np.array([row[token] for row, token in zip(rows, tokens, strict=True)])
        best_log_probs = np.array([row.max() for row in rows])
        # Free text is whatever was heard, so how hard it was to spell says nothing against the sentence.
        is_judged = np.ones(len(tokens), bool)
        for start, end in sentence.reading.free_spans:
            ends = np.array([len(vocabulary.text(tokens[: length + 1])) for length in range(len(tokens) - 1)])
            is_judged[:-1] &= (ends <= start) | (ends > end)
        unrivalled = self._rivals.log_share_of_words(
            decoding, sentence.reading.text, tokens, is_judged, letters
        )
        unrivalled += self._rivals.log_share_of_values(sentence.reading.meaning.slots.values(), tokens, rows)
        if is_judged[0]:
            unrivalled += self._rivals.log_share_of_start(decoding, tokens[0])
        log_share = min(log_share, unrivalled)
        words, is_value = self._words(sentence)
        return TokenScores(
            log_probs[is_judged], best_log_probs[is_judged], words[is_judged], is_value[is_judged], log_share
        )

    def _words(self, sentence: Sentence) -> tuple[np.ndarray, np.ndarray]:
        """For each token and the end: the number of its word, and whether that word is from a list."""
        assert sentence.reading.template
        vocabulary = self._vocabulary
        if not vocabulary.is_open:
            return np.arange(len(sentence.tokens) + 1), np.zeros(len(sentence.tokens) + 1, bool)
        pieces = [vocabulary.text((token,)) for token in sentence.tokens]
        words = np.cumsum([False, *(piece.startswith(" ") for piece in pieces[1:]), True])
        own_words = self._own_words(sentence.reading.template)
        texts = ("".join(compress(pieces, (words == word).tolist())) for word in range(int(words[-1]) + 1))
        return words, np.array([not own_words.issuperset(spell(text).split()) for text in texts])[words]

    def _find_own_words(self, template: Template) -> frozenset[str]:
        """Those that a sentence may have outside its lists."""
        texts = (node.text for node in nodes([template.body], in_lists=False) if isinstance(node, Text))
        return frozenset(spell(" ".join([*texts, *self._grammar.skip_words])).split())
