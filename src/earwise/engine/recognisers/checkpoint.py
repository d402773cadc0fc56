"""What all pretrained recognisers share: their files are made once, and kept in the cache."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earwise.core import hub
from earwise.core.cache import Cache
from earwise.engine.description import RecogniserLayout


@dataclass(frozen=True)
class Pretrained:
    layout: RecogniserLayout
    files: dict[str, Path]  # by role


def read_json(name: str, filename: str) -> dict[str, Any]:
    return dict(json.loads(hub.fetch(name, filename).read_bytes()))


def compact_tokenizer(name: str) -> bytes:
    return json.dumps(read_json(name, "tokenizer.json"), separators=(",", ":")).encode()


def cached(key: object, make: Callable[[], bytes]) -> Path:
    return Cache().file(key, lambda path: path.write_bytes(make()))
