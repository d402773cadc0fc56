"""A home's devices and areas, joined to the sentence templates that Home Assistant ships."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from earwise.core.documents import Record
from earwise.core.errors import SourceError, choices, some
from earwise.core.labels import fold, letters
from earwise.core.settings import language_tag
from earwise.grammar.syntaxes import (
    home_features,
    home_free_text,
    home_sentences,
    home_templates,
    home_wordings,
)
from earwise.grammar.syntaxes.home_assistant import Name
from earwise.grammar.tree import HOME_LISTS, Entry, Template

log = logging.getLogger(__name__)

KEYS = set(HOME_LISTS.values())  # One of these marks a home file.


class _Named(Record):
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=1)

    name: str
    aliases: list[str] = []
    device_class: str | None = None
    features: list[str] | None = None  # None stands for all.

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"name": data}

    @field_validator("features")
    @classmethod
    def _check_features(cls, features: list[str]) -> list[str]:
        for name in features:
            if name not in home_features.FEATURES:
                raise ValueError(f"there is no feature '{name}'. {choices(name, home_features.FEATURES)}")
        return features


class Home(Record):
    language: str | None = None
    templates: Literal["lean", "full"] = "full"
    free_text: Literal["none", "guarded", "all"] = "guarded"
    only_intents: list[str] = []
    intents_version: str | None = Field(None, pattern=home_templates.VERSION_PATTERN)
    devices: dict[str, list[_Named]] = {}  # by domain
    areas: list[_Named] = []
    floors: list[_Named] = []
    sentence_triggers: list[str] = []
    answers: list[str] = []
    custom_sentences: list[str] = []  # commands files, from the home file's folder

    def has(self, domain: str, feature: str | None = None) -> bool:
        return any(
            feature is None or device.features is None or feature in device.features
            for name, devices in self.devices.items()
            if name.lower() == domain
            for device in devices
        )


def as_commands_file(path: Path, home: Home, language: str | None) -> dict[str, Any]:
    language = home.language or language or "en"
    shipped = home_templates.read(path, home.templates, language, home.intents_version)
    for name in home.only_intents:
        if name not in shipped["intents"]:
            raise SourceError(
                f"{path}: the templates have no intent {name}. {choices(name, shipped['intents'])}"
            )
    intents = {}
    for name in home.only_intents or shipped["intents"]:
        blocks = [home_features.restricted(name, block) for block in shipped["intents"][name]["data"]]
        if home.templates == "full":
            blocks += home_wordings.paraphrases(name, blocks, language_tag(language))
        intents[name] = {"data": blocks}
    intents |= home_sentences.as_intents([*home.sentence_triggers, *home.answers])
    devices = [
        (device, _context(domain.lower(), device))
        for domain, devices in home.devices.items()
        for device in devices
    ]
    lists = {
        "name": _names(devices),
        "area": _names([(area, {}) for area in home.areas]),
        "floor": _names([(floor, {}) for floor in home.floors]),
    }
    lists = home_wordings.with_other_forms(lists, shipped, language_tag(language))
    for item in (item for found in shipped.get("lists", {}).values() for item in found.get("values", [])):
        if isinstance(item, dict) and isinstance(item.get("out"), list):  # A slot has one value.
            item["out"] = ", ".join(item["out"])
    all_lists = shipped.get("lists", {}) | {key: {"values": names} for key, names in lists.items()}
    skip_words = [*shipped.get("skip_words", []), *home_wordings.more_skip_words(language_tag(language))]
    return shipped | {"language": language, "intents": intents, "lists": all_lists, "skip_words": skip_words}


def finished(path: Path, home: Home, templates: list[Template], language: str) -> list[Template]:
    """The home's compiled templates, with its own sentences spelled out and with only safe free text."""
    templates = home_wordings.with_articles_for_one(home_sentences.spelled_out(templates, language), language)
    if home.free_text != "guarded":
        return templates if home.free_text == "all" else home_free_text.without(templates)
    # Home Assistant would run a delayed command that no grammar has checked.
    is_wanted = {
        home_free_text.DELAYED_COMMAND: False,
        home_free_text.MEDIA_QUERY: home.has("media_player", "search"),
        home_free_text.ZONE: home.has("person"),
    }
    kept = home_free_text.without(templates, [name for name, wanted in is_wanted.items() if not wanted])
    kept = home_free_text.guarded(kept, language)
    if lost := sorted(home_sentences.texts(templates) - home_sentences.texts(kept)):
        message = "%s: these start with free text, so they need 'free_text: all' and are left out: %s."
        log.warning(message, path, some(lost))
    return kept


def _context(domain: str, device: _Named) -> dict[str, Any]:
    features = home_features.as_context(domain, device.features)
    return {"domain": domain, "device_class": device.device_class, **features}


def _names(items: list[tuple[_Named, dict[str, Any]]]) -> list[Name]:
    """An alias stands for its name, unless either is shared: the name might then mean another device."""
    uses = Counter(text for item, _ in items for text in {fold(item.name), *map(fold, item.aliases)})
    return [
        Name.model_validate(
            {
                "in": text,
                "out": item.name if uses[fold(text)] == uses[fold(item.name)] == 1 else text,
                "context": context,
            }
        )
        for item, context in items
        for text in [item.name, *item.aliases]
        if letters(text)  # A name such as "-" cannot be said.
    ]


def warn_of_unused_domains(path: Path, document: dict[str, Any], templates: list[Template]) -> None:
    """`document` is what `as_commands_file` gave for the home file at `path`."""
    known: set[str] = set()
    for block in (block for intent in document["intents"].values() for block in intent["data"]):
        domains = block.get("name_domains") or block.get("requires_context", {}).get("domain", [])
        known |= {domains} if isinstance(domains, str) else set(domains)
    blanks = {blank for template in templates for blank in template.body.blanks}
    named = {entry.value for blank in blanks for entry in blank.entries if isinstance(entry, Entry)}
    devices = document["lists"]["name"]["values"]
    known |= {device.context["domain"] for device in devices if device.out in named}
    for domain in sorted({device.context["domain"] for device in devices} - known):
        message = "%s: no template asks for the domain '%s', so its devices may be left out. %s"
        log.warning(message, path, domain, choices(domain, known))
