"""Grammars in formats that Earwise does not read, recognised so that a refusal can name them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earwise.core.errors import SourceError

OPENING_CHARACTERS = 4_096
YAML_SUFFIXES = (".yaml", ".yml", ".json")

# Each format's name, its suffixes, and a pattern that the opening of such a file contains.
_FORMATS = [
    ("a JSGF grammar", (".jsgf", ".gram", ".jgram"), r"^#JSGF|^\s*public\s+<[^>]+>\s*="),
    ("an SRGS grammar", (".grxml", ".srgs", ".abnf"), r"^#ABNF|^\s*<grammar\b"),
    ("a Rhasspy sentences.ini", (".ini",), r"\A([#;].*\n|[ \t]*\n)*\[\w+\]\s*\n[^,;\t\n]+$"),
]


@contextmanager
def named_on_failure(path: Path) -> Iterator[None]:
    """If the block cannot read the file and its format is a known one, give that as the cause."""
    try:
        yield
    except SourceError:
        _refuse_known_format(path)
        raise


def _refuse_known_format(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".rhn":
        raise SourceError(f"{path}: this is a compiled Rhino context. Export the context as YAML instead.")
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            opening = file.read(OPENING_CHARACTERS)
    except OSError:
        return
    for name, suffixes, pattern in _FORMATS:
        if suffix in suffixes or re.search(pattern, opening, re.MULTILINE):
            raise SourceError(
                f"{path}: this looks like {name}, which Earwise does not read. Write its sentences in a "
                "YAML commands file, as Home Assistant's templates or Rhino's (see docs/formats.md)."
            ) from None
    if suffix not in YAML_SUFFIXES and re.search(r"^(intents|context|devices):\s*$", opening, re.MULTILINE):
        raise SourceError(f"{path}: this looks like a commands file. End its name with .yaml.") from None
