"""Files, bytes and arrays as 16 kHz float samples."""

import hashlib
import io
import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from earwise.errors import AudioError

SAMPLE_RATE = 16_000  # Hz
CHUNK_SAMPLES = 4 * SAMPLE_RATE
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


def chunks(audio: Audio, sample_rate: int | None = None, place: str | None = None) -> Iterator[np.ndarray]:
    """Decode a few seconds at a time, each chunk [channels, samples]. `place` is where the user named it."""
    name = (f"{place}: " if place else "") + (path_of(audio) or "audio")
    empty = True
    try:
        for chunk in (
            _array_chunks(audio, sample_rate) if isinstance(audio, np.ndarray) else _file_chunks(audio)
        ):
            if not np.isfinite(chunk).all():
                raise ValueError("it holds NaN or infinite samples")
            empty = False
            yield chunk
    except av.FFmpegError as error:
        raise AudioError(f"{name}: cannot be decoded as audio ({error.strerror}).") from None
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}.") from None
    except ValueError as error:
        raise AudioError(f"{name}: {error}.") from None
    if empty:
        raise AudioError(f"{name}: it holds no samples.")


def read(audio: Audio, sample_rate: int | None = None, *, max_seconds: float) -> np.ndarray:
    """The whole of a clip, mixed down to one channel."""
    parts, length = [], 0
    for chunk in chunks(audio, sample_rate):
        parts.append(chunk.mean(axis=0) if len(chunk) > 1 else chunk[0])
        length += chunk.shape[1]
        if length > max_seconds * SAMPLE_RATE:
            name = path_of(audio) or "audio"
            raise AudioError(
                f"{name}: longer than the limit of {max_seconds:g} s. Cut it into shorter clips."
            )
    return np.concatenate(parts)


def fingerprint(samples: np.ndarray) -> str:
    """Names a sound, whatever file holds it."""
    return hashlib.sha256(np.ascontiguousarray(samples).data).hexdigest()[:16]


def _file_chunks(audio: str | os.PathLike[str] | bytes | BinaryIO) -> Iterator[np.ndarray]:
    with ExitStack() as stack:
        file: BinaryIO
        if isinstance(audio, str | os.PathLike):
            file = stack.enter_context(Path(audio).open("rb"))
        elif isinstance(audio, bytes | bytearray | memoryview):
            file = io.BytesIO(audio)
        elif hasattr(audio, "read"):
            file = audio if audio.seekable() else io.BytesIO(audio.read())
        else:
            raise ValueError(f"expected a path, bytes, a binary file or an array, not {type(audio).__name__}")
        # With no protocol allowed, a playlist cannot make FFmpeg open other files or URLs.
        options = {"protocol_whitelist": "none"}
        if file.seekable():
            magic = file.read(12)
            if not magic:
                raise ValueError("the file is empty")
            if magic.startswith(b"RIFX"):  # FFmpeg reads these samples in the wrong byte order.
                raise ValueError("big-endian (RIFX) WAV is not supported; save it as ordinary WAV")
            if magic.endswith(b"WAVE"):
                # Larger packets halve the time, if FFmpeg does not search dozens of them for another codec.
                options |= {"max_size": "16384", "max_probe_packets": "1"}
            file.seek(-len(magic), io.SEEK_CUR)
        container = stack.enter_context(av.open(file, "r", container_options=options))
        if not container.streams.audio:
            raise ValueError("it has no audio track")
        yield from _resample(container.decode(audio=0))


def _array_chunks(array: np.ndarray, sample_rate: int | None) -> Iterator[np.ndarray]:
    if sample_rate is None or not 4_000 <= sample_rate <= 768_000:
        raise ValueError("an array needs sample_rate=, between 4,000 and 768,000 Hz")
    if array.ndim not in (1, 2) or array.dtype.kind not in "iuf":
        raise ValueError("expected an array of numbers, shaped [samples] or [samples, channels]")
    if not array.size:
        return
    array = np.atleast_2d(array)
    if len(array) > array.shape[1]:
        array = array.T
    if len(array) > 8:
        raise ValueError(f"an array may have up to 8 channels, not {len(array)}")
    full_scale = 1.0 if array.dtype.kind == "f" else 2.0 ** (8 * array.itemsize - 1)
    blocks = (
        array[:, start : start + CHUNK_SAMPLES].astype(np.float32) / full_scale - (array.dtype.kind == "u")
        for start in range(0, array.shape[1], CHUNK_SAMPLES)
    )
    if sample_rate == SAMPLE_RATE:
        yield from blocks
    else:
        yield from _resample(_frame(block, int(sample_rate)) for block in blocks)


def _frame(block: np.ndarray, sample_rate: int) -> av.AudioFrame:
    interleaved = np.ascontiguousarray(block.T).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=f"{len(block)}c")
    frame.sample_rate = sample_rate
    return frame


def _resample(frames: Iterator[av.AudioFrame]) -> Iterator[np.ndarray]:
    resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=CHUNK_SAMPLES)
    for frame in itertools.chain(frames, [None]):
        for done in resampler.resample(frame):
            yield done.to_ndarray().reshape(-1, done.layout.nb_channels).T
