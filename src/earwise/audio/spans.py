"""The one rule from the detector's scores to spans of speech, for clips, streams and calls."""

from dataclasses import dataclass

import numpy as np

THRESHOLD = -0.5  # Blocks in a row with higher log-odds are a run.
MIN_EVIDENCE = 4.0  # A run is speech, from its first block, once its excesses over THRESHOLD sum to this.
LIKELY_SPEECH = 3.0  # A run that stays under these log-odds may be a soft word, or a clatter.


@dataclass
class Span:
    """Speech, in blocks from the start of the audio."""

    start: int
    end: int
    peak: float  # its highest score
    gap: range = range(0)  # its longest pause
    likely_end: int | None = None  # of its last run that is likely speech


class Tracker:
    """Follows the scores of one track. `span` grows with each run of speech, until it is taken."""

    def __init__(self) -> None:
        self.span: Span | None = None
        self._run_blocks, self._run_peak, self._evidence = 0, THRESHOLD, 0.0

    def step(self, block: int, score: float) -> None:
        if score <= THRESHOLD:
            self._run_blocks, self._run_peak, self._evidence = 0, THRESHOLD, 0.0
            return
        self._run_blocks, self._run_peak = self._run_blocks + 1, max(self._run_peak, score)
        self._evidence += score - THRESHOLD
        if self._evidence >= MIN_EVIDENCE:
            start = block + 1 - self._run_blocks
            self.span = self.span or Span(start, start, score)
            self.span.gap = max(self.span.gap, range(self.span.end, start), key=len)
            self.span.end, self.span.peak = block + 1, max(self.span.peak, score)
            if self._run_peak >= LIKELY_SPEECH:
                self.span.likely_end = self.span.end

    def take(self) -> Span | None:
        span, self.span = self.span, None
        if self._evidence >= MIN_EVIDENCE:  # The run goes on, and its rest is the next span.
            self._run_blocks = 0
        return span


def find(scores: np.ndarray, pause_blocks: int) -> list[Span]:
    """The spans of a whole track. A pause of `pause_blocks` ends one."""
    tracker, found = Tracker(), []
    for block, score in enumerate(scores.tolist()):
        tracker.step(block, score)
        if tracker.span and block + 1 - tracker.span.end >= pause_blocks:
            found.append(tracker.take())
    return [span for span in [*found, tracker.take()] if span]
