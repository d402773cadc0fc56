"""Files, bytes and arrays as 16 kHz float samples."""

import hashlib
import io
import itertools
import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from earwise.audio import containers
from earwise.core.errors import AudioError, TooLong

SAMPLE_RATE = 16_000  # Hz
CHUNK_SAMPLES = 4 * SAMPLE_RATE
MAX_CLIP_SECONDS = 600  # of a clip that holds one command
MAX_CHANNELS = 8  # of raw samples
SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".mp4"}
    | {".oga", ".ogg", ".opus", ".sph", ".wav", ".webm", ".wma"}
)

Audio = str | os.PathLike[str] | bytes | BinaryIO | np.ndarray


def path_of(audio: Audio | None) -> str | None:
    return os.fspath(audio) if isinstance(audio, str | os.PathLike) else None


def files_in(folder: Path) -> list[Path]:
    """The audio files at any depth of a folder, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def repeatable(audio: Audio) -> Audio:
    """Audio that can be decoded twice. An open file may be a pipe, so it is read into memory."""
    return audio.read() if hasattr(audio, "read") else audio


def chunks(
    audio: Audio, sample_rate: int | None = None, place: str | None = None, max_seconds: float = math.inf
) -> Iterator[np.ndarray]:
    """Decode a few seconds at a time, each chunk [channels, samples]. `place` is where the user named it."""
    name, length = (f"{place}: " if place else "") + (path_of(audio) or "audio"), 0

    def check_seconds(seconds: float) -> None:
        if seconds > max_seconds:
            limit = f"{max_seconds / 3600:g} hours" if max_seconds >= 7200 else f"{max_seconds:g} s"
            raise TooLong(f"{name}: longer than the limit of {limit}. Cut it into shorter clips.")

    with explained(name):
        for chunk in (
            _array_chunks(audio, sample_rate)
            if isinstance(audio, np.ndarray)
            else _file_chunks(audio, check_seconds)
        ):
            check_finite(chunk)
            length += chunk.shape[1]
            check_seconds(length / SAMPLE_RATE)
            yield chunk
        if not length:
            raise ValueError("it holds no samples")


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise AudioError(f"{name}: cannot be decoded as audio ({error.strerror}).") from None
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}.") from None
    except ValueError as error:
        raise AudioError(f"{name}: {error}.") from None


def check_finite(samples: np.ndarray) -> None:
    if not np.isfinite(samples).all():
        raise ValueError("it holds NaN or infinite samples")


def read(audio: Audio, sample_rate: int | None = None, *, max_seconds: float) -> np.ndarray:
    """The whole of a clip, mixed down to one channel."""
    decoded = chunks(audio, sample_rate, max_seconds=max_seconds)
    return np.concatenate([chunk.mean(axis=0) if len(chunk) > 1 else chunk[0] for chunk in decoded])


def fingerprint(samples: np.ndarray) -> str:
    """Names a sound, whatever file holds it."""
    return hashlib.sha256(np.ascontiguousarray(samples).data).hexdigest()[:16]


def _file_chunks(
    audio: str | os.PathLike[str] | bytes | BinaryIO, check_seconds: Callable[[float], None]
) -> Iterator[np.ndarray]:
    with ExitStack() as stack:
        file: BinaryIO
        if isinstance(audio, str | os.PathLike):
            file = stack.enter_context(Path(audio).open("rb"))
        elif isinstance(audio, bytes | bytearray | memoryview):
            file = io.BytesIO(audio)
        elif hasattr(audio, "read"):
            file = audio
        else:
            raise ValueError(f"expected a path, bytes, a binary file or an array, not {type(audio).__name__}")
        if isinstance(file, io.TextIOBase):
            raise ValueError("the file is open as text; open it with 'rb'")
        if not file.seekable():
            file = io.BytesIO(file.read())
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=CHUNK_SAMPLES)
        frames = stack.enter_context(closing(containers.frames(file, check_seconds)))
        for frame in itertools.chain(frames, [None]):
            yield from map(_samples, resampler.resample(frame))


def _array_chunks(array: np.ndarray, sample_rate: int | None) -> Iterator[np.ndarray]:
    if array.ndim == 2 and array.shape[0] <= array.shape[1]:
        array = array.T
    resampler, array = Resampler(sample_rate, CHUNK_SAMPLES), np.atleast_1d(array)
    for start in range(0, len(array), CHUNK_SAMPLES):
        yield from resampler(as_floats(array[start : start + CHUNK_SAMPLES]))
    yield from resampler(None)


def as_floats(array: np.ndarray) -> np.ndarray:
    """[samples] or [samples, channels], of any type of sample -> [channels, samples], from -1 to 1."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "iuf":
        raise ValueError("expected an array of numbers, shaped [samples] or [samples, channels]")
    if array.dtype.kind != "f" and array.itemsize > 4:
        raise ValueError(f"the full scale of {array.dtype} samples is unknown; give int16 or floats")
    array = np.atleast_2d(array.T)
    if len(array) > MAX_CHANNELS:
        raise ValueError(f"an array may have up to {MAX_CHANNELS} channels, not {len(array)}")
    full_scale = 1.0 if array.dtype.kind == "f" else 2.0 ** (8 * array.itemsize - 1)
    return array.astype(np.float32) / full_scale - (array.dtype.kind == "u")


class Resampler:
    """Takes one block [channels, samples] after another, then None, and gives them at 16 kHz."""

    def __init__(self, sample_rate: int | None, size: int | None = None) -> None:
        if sample_rate is None or not 4_000 <= sample_rate <= 768_000:
            raise ValueError("raw samples need sample_rate=, between 4,000 and 768,000 Hz")
        self.sample_rate = int(sample_rate)
        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=size)

    def __call__(self, block: np.ndarray | None) -> list[np.ndarray]:
        if block is not None and not block.size:
            return []
        if self.sample_rate == SAMPLE_RATE:
            return [] if block is None else [block]
        frame = None if block is None else as_frame(block, self.sample_rate)
        return list(map(_samples, self._resampler.resample(frame)))


def as_frame(block: np.ndarray, sample_rate: int) -> av.AudioFrame:
    interleaved = np.ascontiguousarray(block.T).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=f"{len(block)}c")
    frame.sample_rate = sample_rate
    return frame


def _samples(frame: av.AudioFrame) -> np.ndarray:
    return frame.to_ndarray().reshape(-1, frame.layout.nb_channels).T
