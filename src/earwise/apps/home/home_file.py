"""A home file in two parts: the user's settings, and under a marker what was read from Home Assistant."""

import hashlib
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from earwise.core import destinations
from earwise.core.documents import read_text
from earwise.core.errors import SettingsError, some
from earwise.grammar.syntaxes.home import KEYS, Home

log = logging.getLogger(__name__)

_NEW_SETTINGS = "# Your own settings, such as only_intents, go above the next line, where they are kept.\n"
_MARKER = "# --- Read from Home Assistant, and replaced at each reading. Checksum: "
_MARKER_LINE = re.compile(rf"^{_MARKER}(\w*) *\n?", re.MULTILINE)


class HomeFile:
    def __init__(self, path: Path) -> None:
        """It refuses a path that cannot be written, or where writing would lose something."""
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise SettingsError(f"{path}: a home is written to a YAML file, such as home.yaml.")
        destinations.check_file(path)
        self.path = path
        settings_text, written = self._parts()
        self.has_home = written is not None
        if lists := sorted(KEYS & self._settings(settings_text).keys()):
            message = "%s has your own %s, which are kept. Delete them to use those of Home Assistant."
            log.warning(message, path, some(lists))

    @property
    def language(self) -> str | None:
        """The one that the user's settings name."""
        return self._settings(self._parts()[0]).get("language")

    def write(self, home: dict[str, Any]) -> bool:
        """A key in the user's settings wins over the one that was read. Tells whether the file changed."""
        settings_text, earlier = self._parts()
        settings = self._settings(settings_text)
        kept = {key: value for key, value in home.items() if key not in settings and value is not None}
        text = yaml.dump(kept, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1_000)
        if text == earlier:
            return False
        content = f"{settings_text}{_MARKER}{_checksum(text)}\n{text}"
        try:
            destinations.replace_file(self.path.resolve(), content.encode())
        except OSError as error:
            raise SettingsError(f"{self.path} cannot be written: {error.strerror}.") from None
        self.has_home = True
        return True

    def _parts(self) -> tuple[str, str | None]:
        """The user's text, and the text that was last written, if any."""
        if not self.path.exists():
            return _NEW_SETTINGS, None
        text = read_text(self.path)
        if marker := _MARKER_LINE.search(text):
            if marker[1] != _checksum(written := text[marker.end() :]):
                raise SettingsError(
                    f"{self.path} was edited under its '---' line, and that edit would be lost. Move the key "
                    "that you changed above that line, and delete the line with all that is under it."
                )
            return text[: marker.start()], written
        if others := self._settings(text).keys() - Home.model_fields.keys():
            raise SettingsError(f"{self.path} is no home file: it has {some(sorted(others))}. Name another.")
        return text + "\n" * (text[-1:] not in ("", "\n")), None

    def _settings(self, text: str) -> dict[str, Any]:
        """Each value is text, so that the language `no` is not read as false."""
        with suppress(yaml.YAMLError):
            settings = yaml.load(text.replace("\N{NO-BREAK SPACE}", " "), yaml.BaseLoader) or {}
            if isinstance(settings, dict) and not text.lstrip().startswith("{"):
                if empty := [key for key, value in settings.items() if value == ""]:
                    raise SettingsError(f"{self.path}: {some(empty)} has no value. Give one, or delete it.")
                return settings
        raise SettingsError(f"{self.path}: its settings are not valid 'key: value' lines. Mend them first.")


class _Dumper(yaml.SafeDumper):
    """Writes each device on one line, and no YAML aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        return super().represent_mapping(tag, mapping, flow_style="name" in mapping)


def _checksum(text: str) -> str:
    """White space is left out, because editors change it unasked."""
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]
