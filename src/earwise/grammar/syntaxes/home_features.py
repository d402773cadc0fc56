"""What a device can do, and which of Home Assistant's sentences need that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_COLOR_MODES = {"hs", "xy", "rgb", "rgbw", "rgbww"}


class Feature(NamedTuple):
    intents: set[str]
    domains: set[str]
    bits: int = 0  # A device has the feature if its `supported_features` has any of these.
    color_modes: set[str] = set()  # A light has it if it supports any of these.
    slot: str = ""  # If it is given, only the sentences that fill this slot need the feature.


def _of_lights(slot: str, color_modes: set[str]) -> Feature:
    return Feature({"HassLightSet"}, {"light"}, color_modes=color_modes, slot=slot)


FEATURES = {
    "brightness": _of_lights("brightness", _COLOR_MODES | {"brightness", "color_temp", "white"}),
    "color": _of_lights("color", _COLOR_MODES),
    "color_temperature": _of_lights("temperature", _COLOR_MODES | {"color_temp"}),
    "position": Feature({"HassSetPosition"}, {"cover", "valve"}, 4),
    "speed": Feature({"HassFanSetSpeed"}, {"fan"}, 1),
    "temperature": Feature({"HassClimateSetTemperature"}, {"climate"}, 1),
    "fan_mode": Feature({"HassClimateSetFanMode"}, {"climate"}, 8),
    "pause": Feature({"HassMediaPause"}, {"media_player"}, 1),
    "volume": Feature({"HassSetVolume"}, {"media_player"}, 4),
    "volume_step": Feature({"HassSetVolumeRelative"}, {"media_player"}, 4 | 1_024),
    "mute": Feature({"HassMediaPlayerMute", "HassMediaPlayerUnmute"}, {"media_player"}, 8),
    "previous": Feature({"HassMediaPrevious"}, {"media_player"}, 16),
    "next": Feature({"HassMediaNext"}, {"media_player"}, 32),
    "search": Feature({"HassMediaSearchAndPlay"}, {"media_player"}, 4_194_304),
    "start": Feature({"HassVacuumStart"}, {"vacuum"}, 8_192),
    "return_home": Feature({"HassVacuumReturnToBase"}, {"vacuum"}, 16),
    "clean_area": Feature({"HassVacuumCleanArea"}, {"vacuum"}, 16_384),
    "mow": Feature({"HassLawnMowerStartMowing"}, {"lawn_mower"}, 1),
    "dock": Feature({"HassLawnMowerDock"}, {"lawn_mower"}, 4),
}


def of_entity(domain: str, attributes: Mapping[str, Any]) -> list[str] | None:
    """From the attributes of an entity's state. None if they do not say, or no sentence asks."""
    possible = {name: feature for name, feature in FEATURES.items() if domain in feature.domains}
    bits, color_modes = attributes.get("supported_features"), attributes.get("supported_color_modes")
    if not possible or (color_modes if domain == "light" else bits) is None:
        return None
    return [
        name
        for name, feature in possible.items()
        if feature.bits & (bits or 0) or feature.color_modes.intersection(color_modes or ())
    ]


def as_context(domain: str, features: list[str] | None) -> dict[str, bool]:
    """The context of a device's names, by which the blocks that `restricted` gives exclude it."""
    if features is None:
        return {}
    return {name: name in features for name, feature in FEATURES.items() if domain in feature.domains}


def restricted(intent: str, block: dict[str, Any]) -> dict[str, Any]:
    """The block of sentences, closed to the devices that lack a feature which it needs."""
    slots = block.get("metadata", {}).get("slot_combination", "").split("_")
    needed = {
        name: False
        for name, feature in FEATURES.items()
        if intent in feature.intents and (not feature.slot or feature.slot in slots)
    }
    return block | {"excludes_context": block.get("excludes_context", {}) | needed}
