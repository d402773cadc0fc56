"""Wyoming's intent service: a text becomes an intent, with the words that Home Assistant answers it in."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import home_assistant_intents
from wyoming.event import Event
from wyoming.intent import Entity, Intent, NotRecognized

from earwise.apps.server.history import History
from earwise.core.labels import FROM_CONTEXT, RESPONSE_SLOT, Meaning, Value
from earwise.core.settings import primary
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.reading import VERBATIM_INTENT

MAX_TEXT_CHARACTERS = 2_000


def answer(phrasebook: Phrasebook, text: str, context: dict[str, Any], history: History) -> Event:
    language, found = phrasebook.grammar.language, _meaning(phrasebook, text, context)
    history.add_text("wyoming intent", text, found)
    if isinstance(found, str):
        return NotRecognized(_responses(language)["errors"]["no_intent"], context).event()
    entities = [Entity(name, _as_home_assistant_takes(name, value)) for name, value in found.slots.items()]
    return Intent(found.intent, entities, _speech(phrasebook, text, found.intent), context).event()


def _as_home_assistant_takes(slot: str, value: Value) -> Value | list[str]:
    """A word such as "blinds" stands for several device classes, which the grammar joins into one value."""
    return value.split(", ") if slot == "device_class" and isinstance(value, str) and ", " in value else value


def _meaning(phrasebook: Phrasebook, text: str, context: dict[str, Any]) -> Meaning | str:
    """What the text means, or else the reason why it is refused."""
    if len(text) > MAX_TEXT_CHARACTERS:
        return f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters"
    meanings = [meaning.with_response(None) for meaning in phrasebook.meanings(text)]
    if len({meaning.key for meaning in meanings}) != 1:
        return "the text has several meanings" if meanings else "no sentence fits"
    if meanings[0].intent == VERBATIM_INTENT:
        return "the sentence is a trigger or an answer, which has no intent in Home Assistant"
    needed = [name for name, value in meanings[0].slots.items() if value == FROM_CONTEXT]
    for name in needed:
        if context.get(name) is None:  # Without its area, "the lights in here" would switch every light.
            return f"the sentence needs the {name}, and the event's context has none"
    return replace(meanings[0], slots={**meanings[0].slots, **{name: context[name] for name in needed}})


def _speech(phrasebook: Phrasebook, text: str, intent: str) -> str | None:
    """A template, which Home Assistant fills in once it has acted. Only its built-in intents have one."""
    if not (templates := _responses(phrasebook.grammar.language)["intents"].get(intent)):
        return None
    keys = (meaning.response for meaning in _with_every_response(phrasebook).meanings(text))
    return next((templates[key] for key in keys if key in templates), None)


@lru_cache(1)
def _with_every_response(phrasebook: Phrasebook) -> Phrasebook:
    """A model's meanings have their template's response only where nothing else tells them apart."""
    grammar = phrasebook.grammar
    marked = (replace(t, fixed={**t.fixed, RESPONSE_SLOT: t.response}) for t in grammar.templates)
    return Phrasebook(replace(grammar, templates=tuple(marked)))


@cache
def _responses(language: str) -> dict[str, Any]:
    by_name = {name.lower(): name for name in home_assistant_intents.get_languages()}
    name = by_name.get(language.lower().replace("_", "-")) or by_name.get(primary(language), "en")
    return {"intents": {}} | (home_assistant_intents.get_intents(name) or {})["responses"]
