"""What people say, or a recogniser writes, that Home Assistant's templates lack.

Home Assistant never sees these: a returned sentence is one of its own, with no skip words, and with each
value's first wording.
"""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from earwise.core.documents import read_yaml
from earwise.core.settings import primary
from earwise.grammar import tree
from earwise.grammar.syntaxes.home_assistant import PARAPHRASE, Name

SHORTEST_PART = 3  # letters of a compound

_SKIP_WORDS = {
    "en": ["thank you", "thanks", "hey", "okay"],
    "fr": ["s'il vous plaît"],
    "nl": ["dank je", "bedankt"],
}
_COMPOUNDING_LANGUAGES = ("da", "de", "nb", "nl", "sv")
_ARTICLES = {"en": {"timer_hours": "an", "timer_minutes": "a"}}  # by language and list
_HALF = {"en": "half", "fr": "demi[e]", "it": "mezz'"}
_WORD = re.compile(r"[^\W\d_]+")


def more_skip_words(language: str) -> list[str]:
    return _SKIP_WORDS.get(primary(language), [])


def paraphrases(intent: str, blocks: list[dict[str, Any]], language: str) -> list[dict[str, Any]]:
    """More blocks for the intent. Each has the slots, context rules and response of one of `blocks`."""
    by_combination = {block.get("metadata", {}).get("slot_combination"): block for block in reversed(blocks)}
    lists = {"half": {"values": [{"in": word, "out": 30}]}} if (word := _HALF.get(primary(language))) else {}
    return [
        by_combination[combination] | {"sentences": sentences, "lists": lists, "metadata": PARAPHRASE}
        for combination, sentences in _all_paraphrases().get(primary(language), {}).get(intent, {}).items()
        if combination in by_combination
    ]


@cache
def _all_paraphrases() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("home_paraphrases.yaml"))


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
    """For each word, the text with a space beside the longest known word that it starts or ends with."""
    forms = []
    for word in _WORD.finditer(text):
        cuts = [
            (len(part), cut)
            for cut in range(word.start() + SHORTEST_PART, word.end() - SHORTEST_PART + 1)
            for part in (text[word.start() : cut], text[cut : word.end()])
            if part.lower() in known
        ]
        if cuts:
            _, cut = max(cuts)
            forms.append(f"{text[:cut]} {text[cut:]}")
    return forms


def with_articles_for_one(templates: list[tree.Template], language: str) -> list[tree.Template]:
    """With "an hour" for "1 hour"."""
    if not (articles := _ARTICLES.get(primary(language))):
        return templates

    def widened(blank: tree.Blank) -> tree.Blank:
        if blank.list_name not in articles:
            return blank
        return replace(blank, entries=(*blank.entries, tree.Entry(1, tree.Text(articles[blank.list_name]))))

    return list(tree.with_blanks(tree.Grammar(language, tuple(templates)), widened).templates)
