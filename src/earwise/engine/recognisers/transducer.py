"""Prefix scoring for a token-and-duration transducer (TDT; Xu et al., 2023).

At each frame, the joint network gives a token or the blank, and the number of frames to move on by. The
probability of a prefix is the sum over all such alignments, so speech that it passes over counts against it.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from earwise.core.graph import Graph
from earwise.engine.description import TransducerLayout
from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Tokens

FRAMES_AT_ONCE = 6
NEGLIGIBLE = 1e-5  # Frames that a prefix reaches with less probability than this are not computed.
LEAST_PROB = 1e-30
TOKENS_A_FRAME = 2  # at most, over a whole clip


class _Prefix(NamedTuple):
    """The arrays have a row for each frame at which the next token can come."""

    state: np.ndarray  # of the prediction network
    frames: np.ndarray  # their indices
    token_probs: np.ndarray  # [rows, vocabulary]: of reaching the frame and giving the token there
    duration_probs: np.ndarray  # [rows, durations]
    log_probs: np.ndarray  # [vocabulary]


class TransducerDecoding(Decoding):
    """A sentence holds no blanks, so the blank stands for the end of the sentence."""

    def __init__(self, frames: np.ndarray, layout: TransducerLayout, predictor: Graph, joint: Graph) -> None:
        """`frames` [time, width] are the encoder's."""
        self._frames, self._layout, self._predictor, self._joint = frames, layout, predictor, joint
        self._durations = np.array(layout.durations)
        self._prefixes: dict[Tokens, _Prefix] = {}
        self.max_tokens = TOKENS_A_FRAME * len(frames)

    def __contains__(self, prefix: Tokens) -> bool:
        return prefix in self._prefixes

    def extend(self, prefixes: Iterable[Tokens]) -> None:
        missing = {prefix[:length] for prefix in prefixes for length in range(len(prefix) + 1)}
        missing -= self._prefixes.keys()
        while ready := sorted(prefix for prefix in missing if not prefix or prefix[:-1] in self):
            no_state = np.zeros((2 * self._layout.layers, self._frames.shape[1]), np.float32)
            predictions, states = self._predictor.outputs(
                tokens=np.array([prefix[-1] if prefix else self._layout.blank for prefix in ready]),
                states=np.stack(
                    [self._prefixes[prefix[:-1]].state if prefix else no_state for prefix in ready]
                ),
            )
            for prefix, prediction, state in zip(ready, predictions, states, strict=True):
                self._prefixes[prefix] = self._forward(self._arrivals(prefix), prediction, state)
            missing -= set(ready)

    def log_probs(self, prefixes: Sequence[Tokens]) -> list[np.ndarray]:
        return [self._prefixes[prefix].log_probs for prefix in prefixes]

    def _arrivals(self, prefix: Tokens) -> np.ndarray:
        """The probability of each frame just after the prefix's last token. The last is the clip's end."""
        end = len(self._frames)
        if not prefix or not len((shorter := self._prefixes[prefix[:-1]]).frames):
            return np.bincount([end if prefix else 0], minlength=end + 1).astype(np.float64)
        weights = np.maximum(shorter.token_probs[:, prefix[-1], None], LEAST_PROB) * shorter.duration_probs
        targets = np.minimum(shorter.frames[:, None] + self._durations, end)
        arrivals = np.bincount(targets.ravel(), weights.ravel(), end + 1)
        return arrivals / arrivals.sum()

    def _forward(self, reached: np.ndarray, prediction: np.ndarray, state: np.ndarray) -> _Prefix:
        """Follows the blanks from the frames that are `reached`, for as long as they are likely."""
        end, blank, start = len(self._frames), self._layout.blank, 0
        steps = np.maximum(self._durations, 1)  # A blank always moves on.
        frames: list[int] = []
        tokens = [np.zeros((0, self._layout.vocabulary_size), np.float32)]
        durations = [np.zeros((0, len(steps)), np.float32)]
        while len(likely := np.flatnonzero(reached[start:end] > NEGLIGIBLE)):
            batch = range(start + likely.item(0), end)[:FRAMES_AT_ONCE]
            start = batch.stop
            token_probs, duration_probs = self._joint.outputs(inputs=self._frames[batch] + prediction)
            for frame, blank_prob, by_duration in zip(
                batch, token_probs[:, blank], duration_probs, strict=True
            ):
                np.add.at(reached, np.minimum(frame + steps, end), reached[frame] * blank_prob * by_duration)
            frames += batch
            tokens.append(token_probs * reached[batch, None].astype(np.float32))
            durations.append(duration_probs)
        totals = (token_probs := np.concatenate(tokens)).sum(axis=0)
        totals[blank] = reached[end]
        log_probs = np.log(np.maximum(totals, LEAST_PROB))
        return _Prefix(state, np.array(frames), token_probs, np.concatenate(durations), log_probs)
