"""What people say, or a recogniser writes, that Home Assistant's templates lack.

Home Assistant never sees these: a returned sentence has no skip words, and has each value's first wording.
"""

import json
import re
from dataclasses import replace
from typing import Any

from earwise.core.settings import primary
from earwise.grammar import tree
from earwise.grammar.syntaxes.home_assistant import Name

SHORTEST_PART = 3  # letters of a compound

_SKIP_WORDS = {
    "en": ["thank you", "thanks", "hey", "okay"],
    "fr": ["s'il vous plaît"],
    "nl": ["dank je", "bedankt"],
}
_COMPOUNDING_LANGUAGES = ("da", "de", "nb", "nl", "sv")
_ARTICLES = {"en": {"timer_hours": "an", "timer_minutes": "a"}}  # by language and list
_WORD = re.compile(r"[^\W\d_]+")


def more_skip_words(language: str) -> list[str]:
    return _SKIP_WORDS.get(primary(language), [])


def with_other_forms(
    lists: dict[str, list[Name]], shipped: dict[str, Any], language: str
) -> dict[str, list[Name]]:
    """With "Garagen Tor" for "Garagentor", and with "Küchen" for "Küche", as in "Küchenlicht"."""
    if primary(language) not in _COMPOUNDING_LANGUAGES:
        return lists
    taken = {name.spoken.lower() for names in lists.values() for name in names}
    templates = json.dumps(shipped, ensure_ascii=False)
    known = set(_WORD.findall(" ".join([templates.lower(), *taken])))

    def forms(text: str, list_name: str) -> list[str]:
        is_linked = primary(language) == "de" and list_name == "area" and text.endswith("e")
        found = [*_split_compounds(text, known), *[f"{text}n"] * is_linked]
        return [form for form in found if form.lower() not in taken]

    return {
        list_name: names
        + [
            name.model_copy(update={"spoken": form})
            for name in names
            for form in forms(name.spoken, list_name)
        ]
        for list_name, names in lists.items()
    }


def _split_compounds(text: str, known: set[str]) -> list[str]:
    """The text with one more space, at each place where a word starts or ends with a known word."""
    return [
        f"{text[:cut]} {text[cut:]}"
        for word in _WORD.finditer(text)
        for cut in range(word.start() + SHORTEST_PART, word.end() - SHORTEST_PART + 1)
        if text[word.start() : cut].lower() in known or text[cut : word.end()].lower() in known
    ]


def with_articles_for_one(templates: list[tree.Template], language: str) -> list[tree.Template]:
    """With "an hour" for "1 hour"."""
    if not (articles := _ARTICLES.get(primary(language))):
        return templates

    def widened(blank: tree.Blank) -> tree.Blank:
        if blank.list_name not in articles:
            return blank
        return replace(blank, entries=(*blank.entries, tree.Entry(1, tree.Text(articles[blank.list_name]))))

    return list(tree.with_blanks(tree.Grammar(language, tuple(templates)), widened).templates)
