"""Audio as WAV, which every browser plays."""

import io
import wave
from collections.abc import Iterable
from typing import IO

import numpy as np
from fastapi import Response

from earwise.audio import segments
from earwise.audio.decoding import SAMPLE_RATE

MEDIA_TYPE = "audio/wav"


def write_wav(file: IO[bytes], chunks: Iterable[np.ndarray]) -> None:
    """The chunks are mono, at SAMPLE_RATE."""
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for chunk in chunks:
            sound.writeframes((chunk.clip(-1, 1) * (2**15 - 1)).astype(np.int16).tobytes())


def of_segment(segment: segments.Segment) -> Response:
    write_wav(file := io.BytesIO(), (samples for _, samples in segments.cut([segment])))
    return Response(file.getvalue(), media_type=MEDIA_TYPE)
