"""The ways in which people say and write a number."""

import re
from contextlib import suppress
from functools import cache

from unicode_rbnf import FormatPurpose, RbnfEngine

from earwise.core.labels import plain
from earwise.core.settings import primary

_BEFORE_AND = re.compile(r"(?:hundred |thousand (?!.*hundred))(?!thousand|million|point|and)")
# Other spellings of number words, by language: a pattern, and what may be written in its place.
_VARIANTS = {
    "de": [("ß", "ss")],
    "fr": [("vingts$", "vingt")],
    "it": [("^una$", "un'"), ("tré$", "tre")],
    "nl": [("^een$", "één"), ("ë", "e")],
}


def spoken_forms(number: float, language: str, ordinal: bool = False) -> list[str]:
    number = plain(number)  # type: ignore[assignment]
    try:
        engine = _engine(language)
        result = engine.format_number(number, FormatPurpose.ORDINAL if ordinal else FormatPurpose.CARDINAL)
    except ValueError:  # No spelling rules for this language: the synthesiser reads the digits.
        return [str(number)]
    # The plain form counts twice, so that rare genders and cases do not crowd it out.
    forms = [result.text, *sorted(set(result.text_by_ruleset.values()))]
    if language.startswith("en") and not ordinal:
        forms += [re.sub(r"^one (?=hundred|thousand)", "a ", form) for form in forms[1:]]
        if 1_100 <= number < 10_000 and number % 100 == 0 and number % 1_000:
            forms += [f"{engine.format_number(number // 100).text} hundred"] * 3
        if number > 1 and number % 1 == 0.5:
            forms += [f"{engine.format_number(int(number)).text} and a half"] * 2
    return [form.replace("\N{SOFT HYPHEN}", "") for form in forms]


def mixed_forms(number: float, language: str) -> list[str]:
    """Further ways in which a transcript has a number: "minus 5", "2 and a half", "two hundred and five"."""
    forms, is_english = [], language.startswith("en")
    if number < 0:
        digits, words = digit_forms(-number, language), spoken_forms(-number, language)
        if (sign := spoken_forms(number, language)[0].removesuffix(words[0])).endswith(" "):
            forms += [sign + form for form in digits]
        if is_english:
            forms += [f"negative {form}" for form in digits + words]
    if is_english and number > 1 and number % 1 == 0.5:
        forms.append(f"{int(number)} and a half")
    for pattern, variant in _VARIANTS.get(primary(language), []):
        forms += [re.sub(pattern, variant, form) for form in spoken_forms(number, language)]
    if is_english and abs(number) > 100:
        forms += [_BEFORE_AND.sub(r"\g<0>and ", form) for form in spoken_forms(number, language)]
    return forms


def digit_forms(number: float, language: str, ordinal: bool = False) -> list[str]:
    """The ways in which people write a number in digits."""
    bare, grouped = str(plain(number)), f"{plain(number):,}"
    if not language.startswith("en"):
        return list(
            dict.fromkeys([bare, bare.replace(".", ","), grouped.translate(str.maketrans(".,", ",."))])
        )
    suffix = spoken_forms(number, language, ordinal=True)[0][-2:] if ordinal else ""
    return list(dict.fromkeys([bare, grouped, bare + suffix]))


def in_english_words(text: str) -> str:
    """With its digits and percent signs as they are most often said."""
    spelled = re.sub(r"\d{1,9}(?:\.\d{1,3})?", lambda digits: spoken_forms(float(digits[0]), "en")[0], text)
    return spelled.replace("%", " percent")


@cache
def _engine(language: str) -> RbnfEngine:
    """The rules of the region, as for "de-ch", or else those of the language."""
    name, _, region = language.partition("-")
    with suppress(ValueError):
        return RbnfEngine.for_language(f"{name}_{region.upper() if len(region) == 2 else region.title()}")
    return RbnfEngine.for_language(name)
