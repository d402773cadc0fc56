"""Asks a Home Assistant for all that Assist can be told about, in the form of a home file."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from earwise.apps.home.connection import CommandFailed, Connection, Unreachable
from earwise.grammar.syntaxes import home_features, home_templates

_ASK_QUESTION = "assist_satellite.ask_question"

Json = dict[str, Any]


def read(connection: Connection, language: str | None) -> Json:
    """Everything is sorted, so the same home always gives the same file."""
    config = connection.ask("get_config")
    if config["state"] != "RUNNING":  # Some of its devices would be missing.
        raise Unreachable(f"Home Assistant at {connection.url} is starting or stopping.")
    language = language or config["language"]
    # Whether a new entity is exposed is settled only once Assist has looked at it.
    connection.ask("conversation/prepare", language=language)
    states = {state["entity_id"]: state["attributes"] for state in connection.ask("get_states")}
    triggers = _if_known(connection, "conversation/sentences/list").get("trigger_sentences", [])
    return {
        "language": language,
        "intents_version": _intents_version(connection),
        "devices": _devices(connection, states),
        "areas": _places(connection.ask("config/area_registry/list")),
        "floors": _places(connection.ask("config/floor_registry/list")),
        "sentence_triggers": sorted(set(triggers)),
        "answers": sorted(set(_answers(connection, states))),
    }


def _if_known(connection: Connection, command: str, **arguments: Any) -> Json:
    """Empty if this release lacks the command, or what it names has just been removed."""
    try:
        return connection.ask(command, **arguments)
    except CommandFailed as error:
        if error.code not in ("unknown_command", "not_found"):
            raise
        return {}


def _intents_version(connection: Connection) -> str | None:
    requirements = _if_known(connection, "manifest/get", integration="conversation").get("requirements", [])
    return dict(requirement.partition("==")[::2] for requirement in requirements).get(home_templates.PACKAGE)


def _devices(connection: Connection, states: dict[str, Json]) -> Json:
    settings = connection.ask("homeassistant/expose_entity/list")["exposed_entities"]
    exposed = sorted(entity_id for entity_id in states if settings.get(entity_id, {}).get("conversation"))
    entries = connection.ask("config/entity_registry/get_entries", entity_ids=exposed)
    devices = {device["id"]: device for device in connection.ask("config/device_registry/list")}
    by_domain = defaultdict(list)
    for entity_id in exposed:
        (domain, object_id), attributes = entity_id.split("."), states[entity_id]
        state_name = attributes.get("friendly_name") or object_id.replace("_", " ")
        details = {
            "device_class": attributes.get("device_class"),
            "features": home_features.of_entity(domain, attributes),
        }
        if item := _item(_entity_names(entries[entity_id], str(state_name), devices), details):
            by_domain[domain].append(item)
    return dict(by_domain)


def _entity_names(entry: Json | None, state_name: str, devices: dict[str, Json]) -> list[str]:
    """Assist knows a registered entity by its aliases alone, among which None is its computed name."""
    if entry is None or "next_name_part" not in entry:  # In older releases, it knows the state's name too.
        return [state_name, *filter(None, entry["aliases"] if entry else [])]
    parts, owner = [entry["original_name"] if entry["name"] is None else entry["name"]], entry
    for link in ("device", "parent_device"):
        if owner.get("next_name_part") == link and (device := devices.get(owner[f"{link}_id"])):
            parts, owner = [device["name_by_user"] or device["name"], *parts], device
    computed = " ".join(filter(None, parts))
    return [computed if alias is None else alias for alias in entry["aliases"]]


def _places(registry: list[Json]) -> list[str | Json]:
    places = sorted(registry, key=lambda place: place["name"])
    return [item for place in places if (item := _item([place["name"], *sorted(place["aliases"])], {}))]


def _item(names: list[str], details: Json) -> str | Json | None:
    if not (names := list(dict.fromkeys(filter(None, map(str.strip, names))))):
        return None
    details = {"aliases": names[1:] or None, **details}
    details = {key: value for key, value in details.items() if value is not None}
    return {"name": names[0], **details} if details else names[0]


def _answers(connection: Connection, states: dict[str, Json]) -> Iterator[str]:
    for entity_id in states:
        if (domain := entity_id.partition(".")[0]) in ("automation", "script"):
            yield from _answers_in(_if_known(connection, f"{domain}/config", entity_id=entity_id))


def _answers_in(config: Any) -> Iterator[str]:
    """A question may be at any depth of an automation. Answers that Jinja makes are unknown until it runs."""
    if isinstance(config, dict) and _ASK_QUESTION in (config.get("action"), config.get("service")):
        for answer in _as_list(config["data"].get("answers") if isinstance(config.get("data"), dict) else []):
            for sentence in _as_list(answer.get("sentences") if isinstance(answer, dict) else []):
                if isinstance(sentence, str) and "{{" not in sentence and "{%" not in sentence:
                    yield sentence
    elif isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _answers_in(part)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
