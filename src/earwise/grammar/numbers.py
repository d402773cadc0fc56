"""The ways in which people say and write a number."""

import re
from contextlib import suppress
from functools import cache

from unicode_rbnf import FormatPurpose, RbnfEngine

from earwise.core.labels import plain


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


def digit_forms(number: float, language: str, ordinal: bool = False) -> list[str]:
    """The ways in which people write a number in digits."""
    bare, grouped = str(plain(number)), f"{plain(number):,}"
    if not language.startswith("en"):
        return list(
            dict.fromkeys([bare, bare.replace(".", ","), grouped.translate(str.maketrans(".,", ",."))])
        )
    suffix = spoken_forms(number, language, ordinal=True)[0][-2:] if ordinal else ""
    return list(dict.fromkeys([bare, grouped, bare + suffix]))


@cache
def _engine(language: str) -> RbnfEngine:
    """The rules of the region, as for "de-ch", or else those of the language."""
    name, _, region = language.partition("-")
    with suppress(ValueError):
        return RbnfEngine.for_language(f"{name}_{region.upper() if len(region) == 2 else region.title()}")
    return RbnfEngine.for_language(name)
