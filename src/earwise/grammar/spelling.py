"""The one spelling in which a grammar's text is compared with what was typed or heard."""

import re
import unicodedata
from functools import cache, lru_cache

from earwise.core.settings import primary
from earwise.grammar.numbers import digit_forms, spoken_forms

SEPARATORS = " '"  # Text that leaves them out still matches.
LARGEST_IN_DIGITS, LARGEST_ORDINAL = 100, 31  # A grammar's words for such numbers also match digits.

_MINUS = re.compile(r"\N{MINUS SIGN} ?|[\N{HYPHEN}-\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}]")
_BARE_POINT = re.compile(r"(?<![\w.,])(?=[.,]\d)")  # as in ".5"
_NUMBER = r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*"
# Thai, Lao, Burmese, Khmer, kana and Han are written with no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD_OR_CHARACTER = re.compile(rf"({_NUMBER}|[%°{_UNSPACED}])|(.)", re.DOTALL)
_SYNONYMS = {
    "en": [
        ("percent", "%"),
        ("degrees", "°"),
        ("ounce", "oz"),
        ("okay", "ok"),
        ("mister", "mr"),
        ("doctor", "dr"),
    ],
    "de": [("prozent", "%"), ("grad", "°")],
    "es": [("por ciento", "%"), ("grados", "°")],
    "fr": [("pour cent", "%"), ("degrés", "°")],
    "it": [("per cento", "%"), ("gradi", "°")],
    "nl": [("procent", "%"), ("graden", "°")],
}


@lru_cache(50_000)
def spell(text: str) -> str:
    """Lower case, with a space for any punctuation and around each number, which keeps its sign and point."""
    text = unicodedata.normalize("NFC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    pieces = (
        f" {word} "
        if word
        else character
        if character == "'" or unicodedata.category(character)[0] in "LMN"
        else " "
        for word, character in _WORD_OR_CHARACTER.findall(_BARE_POINT.sub("0", _MINUS.sub("-", text)))
    )
    return re.sub(" +", " ", "".join(pieces))


def alternatives(text: str, language: str) -> list[list[str]]:
    """The text in pieces, each with the spellings that it may have: "lamp 2" is also "lamp two"."""
    known, words = _equivalents(language), spell(text).split(" ")
    pieces, start = [[""]], 0
    while start < len(words):
        end = next(
            (
                end
                for end in range(min(start + 4, len(words)), start, -1)
                if " ".join(words[start:end]) in known
            ),
            start + 1,
        )
        phrase = " ".join(words[start:end])
        if others := known.get(phrase) or _in_words(phrase, language):
            pieces += [[phrase, *(f" {other} " for other in others)], [""]]
        else:
            pieces[-1][0] += phrase
        pieces[-1][0] += " " * (end < len(words))
        start = end
    return pieces


def number_spellings(number: float, language: str, ordinal: bool) -> list[str]:
    forms = [*digit_forms(number, language, ordinal), *spoken_forms(number, language, ordinal)]
    return list(dict.fromkeys(map(spell, forms)))


def _in_words(phrase: str, language: str) -> list[str]:
    if not re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]{1,3})?", phrase):
        return []
    forms = [] if re.match("0[0-9]", phrase) else spoken_forms(float(phrase), language)
    if phrase.isdigit():
        forms.append(" ".join(spoken_forms(int(digit), language)[0] for digit in phrase))
    return list(dict.fromkeys(map(spell, forms)))


@cache
def _equivalents(language: str) -> dict[str, list[str]]:
    found = {"oh": ["0"]} if primary(language) == "en" else {}
    for number in range(LARGEST_IN_DIGITS + 1):
        found |= {spell(form).strip(): [str(number)] for form in spoken_forms(number, language)}
    for number in range(1, LARGEST_ORDINAL + 1) if primary(language) == "en" else ():
        found[spell(spoken_forms(number, language, True)[0])] = [
            spell(digit_forms(number, language, True)[-1])
        ]
    for word, short in _SYNONYMS.get(primary(language), []):
        found[word], found[short] = [short], [word]
    for symbol in "%°":  # People leave a symbol unsaid, too.
        found[symbol] = [*found.get(symbol, []), ""]
    return {phrase: others for phrase, others in found.items() if others != [phrase]}
