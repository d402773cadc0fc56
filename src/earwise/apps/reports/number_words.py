"""Finds the numbers in a text, whether they are written in digits or spelled out."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, product
from typing import NamedTuple

from unicode_rbnf import RbnfEngine

from earwise.grammar.numbers import mixed_forms, spoken_forms

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which no space need stand between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af"

CLUES = 3  # number words that show a language to be in a text

_ROUND = [*range(100, 1_000, 100), *range(1_000, 10_000, 1_000), 10_000, 1_000_000]
# What people say, and the spelling rules lack. "Double" stands for one more digit, and "triple" for two.
_COLLOQUIAL: dict[str, dict[str, int]] = {
    "ar": {"اثنين": 2, "اتنين": 2, "تلاتة": 3, "تمانية": 8, "ثمان": 8, "زيرو": 0, "دبل": 1},
    "de": {"zwo": 2, "doppel": 1, "zweimal": 1, "dreimal": 11, "viermal": 111},
    "en": {"oh": 0, "o": 0, "nought": 0, "naught": 0, "double": 1, "triple": 11, "treble": 11},
    "es": {"doble": 1, "triple": 11},
    "fr": {"double": 1, "triple": 11},
    "it": {"doppio": 1, "triplo": 11},
    "ja": {"ゼロ": 0, "まる": 0},
    "nl": {"dubbel": 1},
    "pt": {"meia": 6},
    "zh": {"幺": 1},
}
_ATTACHED_AND = {"ar": "و", "he": "ו"}


class Numeral(NamedTuple):
    """One string of digits or one number word, at text[start:end]."""

    start: int
    end: int
    digits: str
    is_spelled: bool


class NumberWords:
    def __init__(self, languages: Sequence[str]) -> None:
        self._values = {word: value for language in languages for word, value in _words(language).items()}
        self._prefixes = {word[:end] for word in self._values for end in range(1, len(word) + 1)}

    def find(self, text: str) -> list[Numeral]:
        written = (Numeral(*match.span(), match[0], False) for match in re.finditer(r"\d+", text))
        return sorted([*written, *self._spelled(text)])

    def _spelled(self, text: str) -> Iterator[Numeral]:
        """Case, accents and spacing do not count, so "ein und zwanzig" is "Einundzwanzig"."""
        letters, spans, breaks = _letters(text)
        # The end of the longest number word at each position that leaves the rest of its word a number too.
        ends: dict[int, int] = {}
        for start in reversed(range(len(letters))):
            end = start + 1
            while end <= len(letters) and letters[start:end] in self._prefixes:
                if letters[start:end] in self._values and (end in breaks or end in ends):
                    ends[start] = end
                end += 1
        position = 0
        for start in sorted(breaks):
            if start >= position and start in ends:
                position = start
                while position == start or position not in breaks:
                    end = ends[position]
                    value = self._values[letters[position:end]]
                    yield Numeral(spans[position][0], spans[end - 1][1], str(value), True)
                    position = end


def languages_in(text: str, known: Sequence[str]) -> list[str]:
    """The further languages of which the text has several different number words, or several in a row."""
    letters, _, breaks = _letters(text)
    clues = _clues(tuple(known))
    words = [letters[start:end] for start, end in pairwise(sorted(breaks))]
    if re.search(f"[{UNSPACED}]", text):
        words += [word for word in clues if not word.isascii() and word in letters]
    places = defaultdict(set)
    for place, word in enumerate(words):
        for language in clues.get(word, ()):
            places[language].add(place)
    return sorted(
        language
        for language, found in places.items()
        if len({words[place] for place in found}) >= CLUES
        or any(found.issuperset(range(place, place + CLUES)) for place in found)
    )


@cache
def _clues(known: tuple[str, ...]) -> dict[str, set[str]]:
    """The languages of each word for a number under 100 that the known languages lack."""
    clues = defaultdict(set)
    for code in RbnfEngine.get_supported_languages():
        language = code.lower().replace("_", "-")
        for number in range(100):
            for word in _forms(number, language):
                clues[word].add(language)
    familiar = {word for language in known for word in _words(language)}
    return {word: languages for word, languages in clues.items() if word not in familiar}


@cache
def _forms(number: int, language: str) -> set[str]:
    """Empty where the language has no spelling rules."""
    forms = spoken_forms(number, language) + mixed_forms(number, language)
    return {_letters(form)[0] for form in set(forms) if not form.isdecimal()}


@cache
def _words(language: str) -> dict[str, int]:
    """The numbers under 100, the round ones, and the parts from which the language makes the others."""
    forms = partial(_forms, language=language)
    # A round number may change its form before the rest, as "cien" does in "ciento uno".
    stems = {
        number: forms(number)
        | {
            whole.removesuffix(tail)
            for rest in (1, 47, 80)
            for whole, tail in product(forms(number + rest), forms(rest))
            if whole.endswith(tail)
        }
        for number in _ROUND
    }
    words = {
        stem.removeprefix(head): scale
        for scale, times in product((100, 1_000), (2, 3, 5))
        for stem, head in product(stems[times * scale], forms(times))
        if stem.startswith(head)
    }
    words |= {stem: number for number, number_stems in stems.items() for stem in number_stems}
    words |= {form: number for number in reversed(range(100)) for form in forms(number)}
    name = language.partition("-")[0]
    words |= {_letters(word)[0]: value for word, value in _COLLOQUIAL.get(name, {}).items()}
    words |= {_ATTACHED_AND.get(name, "") + word: value for word, value in words.items()}
    return {word: value for word, value in words.items() if word}


def _letters(text: str) -> tuple[str, list[tuple[int, int]], set[int]]:
    """The text's bare letters, the span of each with its accents, and the positions where a word may end."""
    letters: list[str] = []
    spans: list[tuple[int, int]] = []
    breaks = {0}
    for offset, character in enumerate(text):
        bare, is_break = _bare(character)
        if is_break:
            breaks.update((len(letters), len(letters) + len(bare)))
        if spans and spans[-1][1] == offset and unicodedata.combining(character):
            spans[-1] = spans[-1][0], offset + 1
        letters += bare
        spans += [(offset, offset + 1)] * len(bare)
    return "".join(letters), spans, breaks | {len(letters)}


@cache
def _bare(character: str) -> tuple[str, bool]:
    if character.isdecimal():
        return character, True
    if unicodedata.category(character)[0] not in "LM" and character != "〇":
        return "", character != "\N{SOFT HYPHEN}"
    parts = unicodedata.normalize("NFKD", character.casefold().replace("ı", "i"))
    bare = "".join(part for part in parts if not unicodedata.combining(part))
    return bare, bool(re.match(f"[{UNSPACED}]", character))
