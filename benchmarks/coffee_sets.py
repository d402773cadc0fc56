"""The sounds that a model of the coffee grammar is tested on."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np

from earwise.audio import decoding, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.seeding import generator
from earwise.data import sources
from earwise.data.synthesis.augmentation import babble, loudest, mix, stretch

RATIOS_DB = range(6, 25, 3)
READERS = 6


def read(path: Path) -> np.ndarray:
    return decoding.read(path, max_seconds=600)


def read_folder(folder: Path) -> Iterator[np.ndarray]:
    return map(read, decoding.files_in(folder))


def talk(data: Path) -> list[np.ndarray]:
    """Every turn of the calls."""
    calls = sources.read([data / "harper-valley"]).calls
    return [samples for call in calls for _, samples in sorted(segments.cut(call.turns), key=itemgetter(0))]


class Coffee:
    def __init__(self, data: Path) -> None:
        recordings = sources.read([data / "coffee" / "recordings.csv"]).recordings
        self.data, self.paths = data, [recording.path for recording in recordings]
        self.meanings, self.clean = [r.meaning for r in recordings], list(map(read, self.paths))

    def in_noise(self, kind: str, ratio_db: int, clips: list[np.ndarray] | None = None) -> list[np.ndarray]:
        rng, noise = generator(kind, ratio_db), self._noise(kind)
        return [mix(clip, noise(len(clip), rng), ratio_db) for clip in clips or self.clean]

    def in_one_noise(
        self, kind: str, ratio_db: int, seconds: int = 0, count: int | None = None
    ) -> list[np.ndarray]:
        """Orders, each of at least `seconds`, that join into a stream with unbroken noise."""
        clips = [np.pad(clip, (0, max(seconds * SAMPLE_RATE - len(clip), 0))) for clip in self.clean[:count]]
        ends = np.cumsum([len(clip) for clip in clips])
        noises = np.split(self._noise(kind)(ends[-1], generator(kind, ratio_db)), ends[:-1])
        mixed = [
            clip * np.float32(np.sqrt(loudest(noise) / loudest(clip) * 10 ** (ratio_db / 10))) + noise
            for clip, noise in zip(clips, noises, strict=True)
        ]
        peak = max(np.abs(clip).max() for clip in mixed)
        return [clip / (2 * peak) for clip in mixed]

    def _noise(self, kind: str) -> Callable[[int, np.random.Generator], np.ndarray]:
        if kind == "kitchen":
            return partial(stretch, read(self.data / "coffee" / "kitchen.flac"))
        return partial(babble, list(read_folder(self.data / "not-commands")), READERS)
