"""One try at a command, and why it failed if it did."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earwise.audio import activity, detector, spans
from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command
from earwise.core.labels import NO_INTENT, Meaning
from earwise.engine.frontend import WINDOW_SECONDS


@dataclass(frozen=True)
class Attempt:
    route: str  # "http", "stream" or "wyoming"
    model: CommandModel  # with the thresholds that judged the clip
    result: Command
    samples: np.ndarray | None  # Mono, at SAMPLE_RATE. A stream has them only if clips are kept.

    @property
    def closest(self) -> Command | Alternative | None:
        """The result itself, if it was understood."""
        return self.result if self.result.understood else next(iter(self.result.alternatives), None)

    @cached_property
    def has_speech(self) -> bool:
        """A stream reports only speech, but a clip may hold what followed a false wake word."""
        if self.result.understood or self.samples is None:
            return True
        if not len(self._trimmed):
            return False
        scores = detector.scores_of(detector.spectra(self.samples)[None], is_one_clip=True)[0]
        return bool(spans.find(scores, activity.MARGIN_BLOCKS))

    @property
    def is_too_long(self) -> bool:
        return not self.closest and len(self._trimmed) > WINDOW_SECONDS * SAMPLE_RATE

    @property
    def reason(self) -> str:
        """Why a clip that was not understood was rejected."""
        if not self.has_speech:
            return "no speech was found"
        if self.is_too_long:
            return f"the speech is longer than {WINDOW_SECONDS} s"
        if not self.closest:
            return "no sentence fits"
        threshold = self.model.thresholds.of(self.closest.intent or NO_INTENT)
        return f"the confidence {self.closest.confidence:g} is under the threshold {threshold:g}"

    @cached_property
    def _trimmed(self) -> np.ndarray:
        return np.zeros(0) if self.samples is None else activity.trim(self.samples)


def meaning_of(found: Command | Alternative) -> Meaning:
    return Meaning(found.intent or NO_INTENT, found.slots)
