"""A home's sentence triggers, and the answers that its questions expect.

An automation can look at the words that set it off, so each wording is a meaning of its own. Otherwise
"turn (on|off) party mode" would always come back as "turn on party mode".
"""

import logging
import re
from dataclasses import replace
from typing import Any

from earwise.core.labels import letters
from earwise.grammar import tree
from earwise.grammar.reading import VERBATIM_INTENT
from earwise.grammar.spelling import alternatives
from earwise.grammar.syntaxes.home_assistant import MAX_SPELLINGS, wordings

log = logging.getLogger(__name__)

SLOT = "sentence"
_LIST_NAME = re.compile(r"\{([^{}:]+)")


def as_intents(sentences: list[str]) -> dict[str, Any]:
    """For a commands file. As in Home Assistant, every list in these sentences is free text."""
    blocks = [
        {"sentences": [text], "lists": {name: {"wildcard": True} for name in _LIST_NAME.findall(text)}}
        for text in sentences
    ]
    return {VERBATIM_INTENT: {"data": blocks}} if blocks else {}


def spelled_out(templates: list[tree.Template], language: str) -> list[tree.Template]:
    """With a template for each wording of the home's own sentences. Of those that sound alike, the first."""
    by_sound: dict[str, tree.Template] = {}
    for template in (template for template in templates if template.intent == VERBATIM_INTENT):
        found = wordings(template.body)
        if len(found) > MAX_SPELLINGS or template.body.longest > tree.MAX_SENTENCE_CHARACTERS:
            message = "%s: it is skipped, since it has over %d wordings or is too long. Split it."
            log.warning(message, template.place, MAX_SPELLINGS)
            continue
        for parts in found:
            body = tree.Sequence(_with_numbered_slots(parts))
            if not body.can_be_empty:
                text = " ".join(_written(parts).split())
                sound = _sound(_written(body.items), language)
                by_sound.setdefault(sound, replace(template, body=body, fixed={SLOT: text}))
    return [template for template in templates if template.intent != VERBATIM_INTENT] + [*by_sound.values()]


def texts(templates: list[tree.Template]) -> set[str]:
    """The home's own sentences among templates that `spelled_out` gave."""
    return {str(template.fixed[SLOT]) for template in templates if template.intent == VERBATIM_INTENT}


def _with_numbered_slots(parts: tuple[tree.Node, ...]) -> tuple[tree.Node, ...]:
    """The user's names could be those of Home Assistant's slots, or be more than a grammar may have."""
    blanks = [part for part in parts if isinstance(part, tree.Blank)]
    names = {blank: f"part_{number}" for number, blank in enumerate(blanks, start=1)}
    return tuple(
        replace(part, slot=names[part], list_name=names[part]) if isinstance(part, tree.Blank) else part
        for part in parts
    )


def _written(parts: tuple[tree.Node, ...]) -> str:
    leaves = (part for part in parts if not isinstance(part, tree.Group))
    return "".join(leaf.text if isinstance(leaf, tree.Text) else f"{{{leaf.slot}}}" for leaf in leaves)


def _sound(text: str, language: str) -> str:
    """The same for "Mode 2!" and "mode two"."""
    return letters("".join(min(map(str.strip, piece)) for piece in alternatives(text, language)))
