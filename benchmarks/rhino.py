"""Picovoice Rhino, fed as its own benchmark feeds it."""

import time
from pathlib import Path

import numpy as np
import pvrhino

from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.labels import Meaning


def hear(context: Path, samples: np.ndarray) -> tuple[Meaning | None, float]:
    """What Rhino understood, and the seconds of its `process` calls.

    Each clip gets a new engine. One that has heard other clips makes twice the errors in noise.
    """
    engine = pvrhino.create(context_path=str(context), sensitivity=0.75)
    pcm = (np.pad(samples, (0, 2 * SAMPLE_RATE)) * 32767).astype(np.int16)
    frames = pcm[: len(pcm) - len(pcm) % engine.frame_length].reshape(-1, engine.frame_length).tolist()
    started = time.process_time()
    is_done = any(map(engine.process, frames))
    seconds = time.process_time() - started
    found = engine.get_inference() if is_done else None
    engine.delete()
    return Meaning(found.intent, found.slots) if found and found.is_understood else None, seconds
