"""A home's devices and areas, joined to the sentence templates that Home Assistant ships."""

import logging
from pathlib import Path
from typing import Any, Literal

import home_assistant_intents as packaged
from pydantic import ConfigDict, model_validator

from earwise.core.documents import Record, validate
from earwise.core.errors import SourceError, choices
from earwise.core.settings import language_tag, primary
from earwise.grammar.syntaxes.home_assistant import Name
from earwise.grammar.tree import Entry, Template

log = logging.getLogger(__name__)

KEYS = {"devices", "areas", "floors"}  # One of these marks a home file.


class _Named(Record):
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=1)

    name: str
    aliases: list[str] = []
    device_class: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"name": data}

    def names(self, **context: str | None) -> list[Name]:
        spoken = [self.name, *self.aliases]
        return [Name.model_validate({"in": text, "out": self.name, "context": context}) for text in spoken]


class _Home(Record):
    language: str | None = None
    templates: Literal["lean", "full"] = "lean"
    only_intents: list[str] = []
    devices: dict[str, list[_Named]] = {}  # by domain
    areas: list[_Named] = []
    floors: list[_Named] = []


def as_commands_file(path: Path, document: dict[str, Any], language: str | None) -> dict[str, Any]:
    home = validate(_Home, document, path)
    shipped = _templates(path, home.templates, language := home.language or language or "en")
    for name in home.only_intents:
        if name not in shipped["intents"]:
            raise SourceError(
                f"{path}: the templates have no intent {name}. {choices(name, shipped['intents'])}"
            )
    wanted = home.only_intents or shipped["intents"]
    intents = {name: intent for name, intent in shipped["intents"].items() if name in wanted}
    lists = {
        "name": [
            name
            for domain, devices in home.devices.items()
            for device in devices
            for name in device.names(domain=domain.lower(), device_class=device.device_class)
        ],
        "area": [name for area in home.areas for name in area.names()],
        "floor": [name for floor in home.floors for name in floor.names()],
    }
    for item in (item for found in shipped.get("lists", {}).values() for item in found.get("values", [])):
        if isinstance(item, dict) and isinstance(item.get("out"), list):  # A slot has one value.
            item["out"] = ", ".join(item["out"])
    all_lists = shipped.get("lists", {}) | {key: {"values": names} for key, names in lists.items()}
    return shipped | {"language": language, "intents": intents, "lists": all_lists}


def _templates(path: Path, which: str, language: str) -> dict[str, Any]:
    is_lean = which == "lean"
    known = packaged.get_speech_to_phrase_languages() if is_lean else packaged.get_languages()
    codes = {language_tag(code): code for code in known}
    if code := codes.get(language_tag(language)) or codes.get(primary(language_tag(language))):
        return (packaged.get_speech_to_phrase_intents if is_lean else packaged.get_intents)(code) or {}
    hint = " Or try 'templates: full'." * is_lean
    raise SourceError(
        f"{path}: there are no {which} templates in '{language}'. {choices(language, known)}{hint}"
    )


def warn_of_unused_domains(path: Path, document: dict[str, Any], users_templates: list[Template]) -> None:
    """`document` is what `as_commands_file` gave for the home file at `path`."""
    known: set[str] = set()
    for block in (block for intent in document["intents"].values() for block in intent["data"]):
        domains = block.get("name_domains") or block.get("requires_context", {}).get("domain", [])
        known |= {domains} if isinstance(domains, str) else set(domains)
    blanks = {blank for template in users_templates for blank in template.body.blanks}
    named = {entry.value for blank in blanks for entry in blank.entries if isinstance(entry, Entry)}
    devices = document["lists"]["name"]["values"]
    known |= {device.context["domain"] for device in devices if device.out in named}
    for domain in sorted({device.context["domain"] for device in devices} - known):
        message = "%s: no template asks for the domain '%s', so its devices may be left out. %s"
        log.warning(message, path, domain, choices(domain, known))
