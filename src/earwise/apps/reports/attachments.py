"""What a report carries inside itself, as data URLs."""

import base64
import csv
import io
import zipfile
from collections.abc import Iterable, Sequence

import av
import numpy as np

from earwise.audio import decoding, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.errors import AudioError
from earwise.data.sources.table import as_text

AUDIO_SECONDS = 3_600  # in one report, which is about 10 MB
BIT_RATE = 16_000


def zipped_csv(name: str, rows: Iterable[Sequence[object]]) -> str:
    text, packed = io.StringIO(), io.BytesIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text.getvalue().encode("utf-8-sig", "backslashreplace"))
    return _url("application/zip", packed.getvalue())


class Recorder:
    """Gives audio as Opus, or None where it cannot be read or the report is full."""

    def __init__(self) -> None:
        self._seconds_left = float(AUDIO_SECONDS)

    def __call__(self, audio: str | segments.Segment | Sequence[str | segments.Segment] | None) -> str | None:
        """Several recordings are mixed. Several turns are too, each at its time since the first began."""
        if not audio:
            return None
        parts = [audio] if isinstance(audio, str | segments.Segment) else audio
        turns = [part for part in parts if isinstance(part, segments.Segment)]
        first = min((turn.start or 0 for turn in turns), default=0)
        if any((turn.end or 0) - first > self._seconds_left for turn in turns):
            return None
        samples = np.zeros(0, np.float32)
        try:
            for path in (part for part in parts if isinstance(part, str)):
                samples = _mixed(samples, decoding.read(path, max_seconds=self._seconds_left), 0)
            for index, sound in segments.cut(turns, SAMPLE_RATE):
                samples = _mixed(samples, sound, round(((turns[index].start or 0) - first) * SAMPLE_RATE))
        except AudioError:
            return None
        samples /= max(np.abs(samples).max(), 1)
        if len(samples) > self._seconds_left * SAMPLE_RATE:
            return None
        self._seconds_left -= len(samples) / SAMPLE_RATE
        packed = io.BytesIO()
        with av.open(packed, "w", format="ogg") as container:
            track = container.add_stream("libopus", SAMPLE_RATE, layout="mono", bit_rate=BIT_RATE)
            for block in (decoding.as_frame(samples[None], SAMPLE_RATE), None):
                container.mux(track.encode(block))
        return _url("audio/ogg", packed.getvalue())


def _mixed(samples: np.ndarray, sound: np.ndarray, offset: int) -> np.ndarray:
    if (missing := offset + len(sound) - len(samples)) > 0:
        samples = np.pad(samples, (0, missing))
    samples[offset : offset + len(sound)] += sound
    return samples


def _url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
