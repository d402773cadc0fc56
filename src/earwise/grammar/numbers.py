"""The ways in which people say a number."""

import re

from hassil.numbers import get_rbnf_engine
from unicode_rbnf import FormatPurpose

from earwise.core.labels import plain


def spoken_forms(number: float, language: str, ordinal: bool = False) -> list[str]:
    number = plain(number)  # type: ignore[assignment]
    try:
        engine = get_rbnf_engine(language)
        purpose = FormatPurpose.ORDINAL if ordinal else FormatPurpose.CARDINAL
        result = engine.format_number(number, purpose)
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
