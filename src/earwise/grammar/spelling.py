"""The one spelling in which a grammar's text is compared with what was typed or heard."""

import re
import unicodedata
from functools import cache, lru_cache

from earwise.core.settings import primary
from earwise.grammar.numbers import digit_forms, mixed_forms, spoken_forms

SEPARATORS = " '"  # Text that leaves them out still matches.
LARGEST_IN_DIGITS, LARGEST_ORDINAL = 100, 31  # A grammar's words for such numbers also match digits.

_SYMBOLS = "%°&"  # Each is a word.
_LOOKALIKES = str.maketrans({"\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{MASCULINE ORDINAL INDICATOR}": "°"})
_SAMPLE_THOUSANDS = 23_000  # What follows these in a number follows any other thousands too.
_MINUS = re.compile(r"\N{MINUS SIGN} ?|[\N{HYPHEN}-\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}]")
_BARE_POINT = re.compile(r"(?<![\w.,])(?=[.,]\d)")  # as in ".5"
_NUMBER = r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*"
# Thai, Lao, Burmese, Khmer, kana and Han are written with no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD_OR_CHARACTER = re.compile(rf"({_NUMBER}|[{_SYMBOLS}{_UNSPACED}])|(.)", re.DOTALL)
_INSIDE_A_WORD = re.compile(rf"[^\W{_UNSPACED}](?:[^\W{_UNSPACED}]|'[^\W\d])")
_AND = {"en": "and", "de": "und", "es": "y", "fr": "et", "it": "e", "nl": "en"}
_SYNONYMS: dict[str, list[tuple[str, ...]]] = {
    "en": [
        ("percent", "%"),
        ("degrees", "°"),
        ("ounce", "oz"),
        ("okay", "ok"),
        ("mister", "mr"),
        ("doctor", "dr"),
    ],
    "de": [("prozent", "%"), ("grad", "°", "° c")],
    "es": [("por ciento", "%", "porciento"), ("grados", "°", "° c")],
    "fr": [
        ("pour cent", "%", "pourcent", "pourcents", "pour 100"),
        ("degrés", "°", "° c"),
        ("premier", "1 er"),
        ("deuxième", "2 e"),
    ],
    "it": [("per cento", "%", "percento"), ("gradi", "°", "° c")],
    "nl": [("procent", "%"), ("graden", "°", "° c"), ("eerste", "1 e"), ("tweede", "2 e")],
}
# Before a vowel these words lose their own, which a template cannot know of a name or a number.
_ELISIONS = {"fr": {"de": "d'", "la": "l'", "le": "l'"}, "it": {"di": "d'", "la": "l'", "lo": "l'"}}
# In French, "fermez" sounds like "fermer". A template may have the ending alone, as in "ferme[r]".
_FRENCH_INFINITIVE = re.compile(r"(?:(?<=\w\we)|^)r$")


@lru_cache(50_000)
def spell(text: str) -> str:
    """Lower case, with a space for any punctuation and around each number, which keeps its sign and point."""
    text = unicodedata.normalize("NFC", text).lower().translate(_LOOKALIKES)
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
        elif primary(language) == "fr" and _FRENCH_INFINITIVE.search(phrase):
            pieces += [[phrase, f"{phrase[:-1]}z"], [""]]
        else:
            pieces[-1][0] += phrase
        pieces[-1][0] += " " * (end < len(words))
        start = end
    return pieces


def splits_a_word(before: str, after: str) -> bool:
    """Whether the place between the two texts is inside a word."""
    return bool(before and _INSIDE_A_WORD.match(before[-1] + after))


def without_accents(word: str) -> str:
    plain = (letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(plain))


@lru_cache(50_000)
def number_spellings(number: float, language: str, ordinal: bool) -> list[str]:
    forms = [*digit_forms(number, language, ordinal), *spoken_forms(number, language, ordinal)]
    return list(dict.fromkeys(map(spell, forms if ordinal else forms + mixed_forms(number, language))))


def thousands_spellings(thousands: int, language: str, in_digits: bool) -> list[str]:
    """How a number with these whole thousands begins: for 21,000, "21" or "twenty one thousand"."""
    spellings = number_spellings(thousands, language, False)
    if in_digits:
        return [text.removesuffix("000 ") for text in spellings if re.search(r" -?\d+000 $", text)]
    return [f"{text} " for text in spellings if not re.search(r"\d", text)]


@lru_cache(50_000)
def remainder_spellings(remainder: float, language: str, ordinal: bool, in_digits: bool) -> list[str]:
    """How a number goes on after its thousands: for 5, "005" and ",005", or "five" and "and five"."""
    starts = [text.rstrip() for text in thousands_spellings(_SAMPLE_THOUSANDS, language, in_digits)]
    texts = number_spellings(_SAMPLE_THOUSANDS + remainder, language, ordinal)
    found = (text.removeprefix(start) for text in texts for start in starts if text.startswith(start))
    return list(dict.fromkeys(found))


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
        word = spell(spoken_forms(number, language, True)[0])
        short = spell(digit_forms(number, language, True)[-1]).strip()
        found[word], found[short] = [short], [word]
    if word := _AND.get(primary(language), ""):
        found["&"] = [word]
    for synonyms in _SYNONYMS.get(primary(language), []):
        found |= {word: [other for other in synonyms if other != word] for word in synonyms}
    found |= {word: [elided] for word, elided in _ELISIONS.get(primary(language), {}).items()}
    for symbol in _SYMBOLS:  # People leave a symbol unsaid, too.
        found[symbol] = [*found.get(symbol, []), ""]
    return {phrase: others for phrase, others in found.items() if others != [phrase]}
