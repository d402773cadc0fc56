"""Runs a Home Assistant with a small home on loopback. Its own Python runs this: FOLDER PORT TOKEN_FILE."""

import asyncio
import signal
import sys
from datetime import timedelta
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import http, light, tts
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import area_registry, device_registry, entity_registry, floor_registry
from homeassistant.setup import async_setup_component

QUESTION = {
    "action": "assist_satellite.ask_question",
    "data": {
        "entity_id": "assist_satellite.hall",
        "question": "Shall I lock up?",
        "answers": [
            {"id": "yes", "sentences": ["yes [please]", "{{ secret }}"]},
            {"id": "no", "sentences": "no"},
        ],
    },
}
CONFIG = {
    "ffmpeg": {"ffmpeg_bin": "true"},  # No audio needs converting.
    "automation": [
        {
            "id": "party",
            "triggers": [{"trigger": "conversation", "command": "(start|finish) the party"}],
            "actions": [{"set_conversation_response": "You said {{ trigger.sentence }}"}],
        }
    ],
    "script": {"lock_up": {"alias": "Lock up", "sequence": [{"if": "{{ true }}", "then": [QUESTION]}]}},
}
COMPONENTS = "homeassistant http websocket_api api config light todo shopping_list wyoming automation script"


class Lamp(light.LightEntity):
    _attr_is_on, _attr_should_poll, _attr_has_entity_name = False, False, True

    def __init__(self, key, name, mode):
        self.entity_id, self._attr_unique_id, self._attr_name = f"light.{key}", key, name
        self._attr_color_mode, self._attr_supported_color_modes = mode, {mode}

    async def async_turn_on(self, **options):
        self._attr_is_on, self._attr_rgb_color = True, options.get("rgb_color")
        self.async_write_ha_state()


class Voice(tts.TextToSpeechEntity):
    """Its audio is the text that it was asked to say."""

    entity_id, _attr_name = "tts.voice", "Voice"
    _attr_default_language, _attr_supported_languages = "en", ["en"]

    async def async_get_tts_audio(self, message, language, options):
        return "mp3", message.encode()


def keep_on_loopback(port):
    """Home Assistant would probe the network, and fall back to every address if its port were taken."""

    async def source_ip(hass):
        return "127.0.0.1"

    make_server, address = http.make_server, {"server_host": ["127.0.0.1"], "server_port": port}
    http.async_get_source_ip = source_ip
    http.make_server = lambda hass, conf, *more: make_server(hass, {**conf, **address}, *more)


async def furnish(hass):
    floor = floor_registry.async_get(hass).async_create("Upstairs")
    area_registry.async_get(hass).async_create("Living room", aliases={"lounge"}, floor_id=floor.floor_id)
    await hass.config_entries.flow.async_init("shopping_list", context={"source": "user"}, data={})
    [owner] = hass.config_entries.async_entries("shopping_list")
    desk = device_registry.async_get(hass).async_get_or_create(
        config_entry_id=owner.entry_id, identifiers={("test", "desk")}, name="Desk"
    )
    entities = entity_registry.async_get(hass)
    entities.async_update_entity("light.desk", config_entry_id=owner.entry_id, device_id=desk.id)
    entities.async_update_entity("light.odd", aliases=[entity_registry.COMPUTED_NAME, "reading light"])
    entities.async_update_entity("light.cellar", hidden_by=entity_registry.RegistryEntryHider.USER)
    user = await hass.auth.async_create_user("Owner", group_ids=["system-admin"])
    token = await hass.auth.async_create_refresh_token(
        user,
        client_name="Earwise",
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(token)


async def main(folder, port, token_file):
    keep_on_loopback(port)
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await async_process_ha_core_config(hass, {"internal_url": f"http://127.0.0.1:{port}", "language": "en"})
    for component in COMPONENTS.split():
        assert await async_setup_component(hass, component, CONFIG), component
    await hass.data[tts.DATA_COMPONENT].async_add_entities([Voice()])
    modes = light.ColorMode
    lamps = [
        ("desk", "lamp", modes.RGB),
        ("odd", "Lamp {left} [2|3]", modes.ONOFF),
        ("cellar", "Cellar", modes.ONOFF),
    ]
    await hass.data[light.DATA_COMPONENT].async_add_entities([Lamp(*lamp) for lamp in lamps])
    if not token_file.exists():
        token_file.write_text(await furnish(hass))
    await hass.async_start()
    await hass.async_block_till_done()
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    print("Ready", flush=True)
    await stopping.wait()
    await hass.async_stop()


asyncio.run(main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
