"""Compares a sentence with what the recogniser writes when no grammar holds it.

A recogniser that is sure of its spelling gives "Ekobi" for "EcoBee" as little probability as another word.
The letters show how near the two are.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from earwise.core.labels import letters
from earwise.grammar.near_misses import negating_words, opposites
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.spelling import LARGEST_IN_DIGITS, alternatives, spell, without_accents

SHORTEST_MATCH = 2  # One letter in common does not end a mismatch.
OPENING_LETTERS = 4
MOST_UNHEARD_SHARE = 0.7  # of a sentence's letters

_ALIKE = str.maketrans("cqzywh", "kksiv ")
_DOUBLED = re.compile(r"(\D)\1+")


@dataclass(frozen=True)
class TranscriptScores:
    written: int  # letters in the sentence
    mismatches: list[tuple[int, int]]  # where the two differ: the letters heard, and the letters written
    is_contradicted: bool  # by most of its letters, or by a number, a negation or an opposite


def compare(sentence: str, transcript: str, language: str) -> TranscriptScores:
    written, heard = (spell(text).split() for text in (sentence, transcript))
    written_sounds, heard_sounds = sounds(written, language), sounds(heard, language)
    mismatches = list(_mismatches(heard_sounds, written_sounds))
    is_contradicted = (
        # Over a noise, the transcript is empty or another word, and a short sentence still costs little.
        sum(unheard for _, unheard in mismatches) > MOST_UNHEARD_SHARE * len(written_sounds)
        or _contradicts(heard, written, written_sounds, language)
        or _contradicts(written, heard, heard_sounds, language)
        # What comes before the first word may be a prefix or a negation: "in lock" for "unlock".
        or 0 < heard_sounds.find(written_sounds[:OPENING_LETTERS]) <= OPENING_LETTERS
    )
    return TranscriptScores(len(written_sounds), mismatches, is_contradicted)


def sounds(words: list[str], language: str) -> str:
    """With numbers and symbols in words, and without the differences of spelling that seldom sound."""
    said = (word if letters(word).isalpha() else _in_words(word, language) for word in words)
    return _DOUBLED.sub(r"\1", letters(without_accents("".join(said)).translate(_ALIKE)))


def _in_words(word: str, language: str) -> str:
    return "".join(piece[1] if piece[1:] else piece[0] for piece in alternatives(word, language))


def _mismatches(heard: str, written: str) -> Iterator[tuple[int, int]]:
    heard_end = written_end = 0
    for i, j, size in SequenceMatcher(None, heard, written, autojunk=False).get_matching_blocks():
        is_at_an_end = i == j == 0 or (i + size, j + size) == (len(heard), len(written))
        if size >= SHORTEST_MATCH or is_at_an_end:
            if (i, j) != (heard_end, written_end):
                yield i - heard_end, j - written_end
            heard_end, written_end = i + size, j + size


def _contradicts(words: list[str], others: list[str], other_sounds: str, language: str) -> bool:
    """Whether one of the words makes the meaning differ from that of the others."""
    for word in set(words) - set(others):
        if word in negating_words(language) or set(opposites(word, language)) & (set(others) - set(words)):
            return True
        forms = _number_forms(language).get(word, [word] if word[-1].isdigit() else [])
        if forms and not any(sounds([form], language) in other_sounds for form in forms):
            return True
    return False


@cache
def _number_forms(language: str) -> dict[str, list[str]]:
    """For a number in digits or in one word, the ways to say it. A word for 1 may be an article."""
    found: dict[str, list[str]] = {}
    for number in range(LARGEST_IN_DIGITS + 1):
        forms = [spell(form).strip() for form in spoken_forms(number, language)]
        found |= dict.fromkeys([str(number), *(forms if number != 1 else [])], forms)
    return found
