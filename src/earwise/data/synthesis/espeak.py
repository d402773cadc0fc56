"""eSpeak NG, a formant synthesiser for over a hundred languages, through its C interface (speak_lib.h)."""

import _ctypes
import ctypes
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import PureWindowsPath

import espeakng_loader
import numpy as np

from earwise.audio import decoding
from earwise.core.errors import EarwiseError
from earwise.core.seeding import one_of
from earwise.core.settings import primary

_SYNCHRONOUS, _DONT_EXIT, _UTF8, _BY_CHARACTER = 2, 0x8000, 1, 1
_RATE, _PITCH, _PITCH_RANGE = 1, 3, 4
_OTHER_SCRIPT = re.compile("-(Shaw|Latn)")

# The variants that sound like people, not like robots or whispers.
_VARIANTS = (
    *(f"m{number}" for number in range(1, 9)),
    *(f"f{number}" for number in range(1, 6)),
    *("klatt", "klatt2", "klatt3", "klatt4", "Alex", "Alicia", "Andrea", "Andy", "Annie", "aunty", "belinda"),
    *("benjamin", "david", "ed", "edward", "grandma", "grandpa", "linda", "max", "Michael", "paul", "steph"),
)

_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)
_heard: list[np.ndarray] = []


class _Voice(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p)]


@_Callback
def _collect(samples: ctypes._Pointer[ctypes.c_short], count: int, events: int) -> int:
    if count > 0:
        _heard.append(np.ctypeslib.as_array(samples, (count,)).copy())
    return 0


@contextmanager
def _library() -> Iterator[tuple[ctypes.CDLL, int]]:
    """Load the library afresh. It keeps state that no call resets, so reuse would change a seed's sound."""
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data = espeakng_loader.get_data_path()
    sample_rate = library.espeak_Initialize(_SYNCHRONOUS, 0, data.encode(), _DONT_EXIT)
    if sample_rate <= 0:
        raise EarwiseError(
            f"eSpeak NG could not load its data from {data}. Install Earwise under a shorter path."
        )
    library.espeak_SetSynthCallback(_collect)
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    try:
        yield library, sample_rate
    finally:
        library.espeak_Terminate()
        getattr(_ctypes, "FreeLibrary" if os.name == "nt" else "dlclose")(library._handle)


@cache
def accents(language: str) -> list[str]:
    """The voices for a primary language code, the usual one first."""
    found = []
    with _library() as (library, _):
        for pointer in itertools.takewhile(bool, library.espeak_ListVoices(None)):
            # A voice's languages lie end to end, each a priority byte and a tag.
            address, name = (
                pointer.contents.languages,
                PureWindowsPath(pointer.contents.identifier.decode()).name,
            )
            while entry := ctypes.string_at(address):
                if primary(entry[1:].decode()) == language and not _OTHER_SCRIPT.search(name):
                    found.append((entry[0], name))
                address += len(entry) + 1
    names = list(dict.fromkeys(name for _, name in sorted(found)))
    return [name for name in names if primary(name) == primary(names[0])]


def speak(text: str, accent: str, rng: np.random.Generator) -> np.ndarray:
    with _library() as (library, sample_rate):
        if library.espeak_SetVoiceByName(f"{accent}+{one_of(_VARIANTS, rng)}".encode()):
            raise EarwiseError(f"eSpeak NG could not load its voice '{accent}'.")
        for parameter, low, high in ((_RATE, 125, 205), (_PITCH, 25, 75), (_PITCH_RANGE, 30, 90)):
            library.espeak_SetParameter(parameter, int(rng.integers(low, high)), 0)
        library.espeak_ng_SetRandSeed(ctypes.c_long(int(rng.integers(2**31))))
        _heard[:] = [np.zeros(sample_rate // 50, np.int16)]
        encoded = text.encode()
        library.espeak_Synth(
            encoded, ctypes.c_size_t(len(encoded) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None
        )
    return decoding.read(np.concatenate(_heard), sample_rate, max_seconds=np.inf)
