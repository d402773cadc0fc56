"""CTC prefix scoring, which turns each frame's probabilities into the next token's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Tokens

LEAST_LOG_PROB = -300  # of a token in a frame, so that its probability is far from underflow in float64


class _Forward(NamedTuple):
    """For t from 0 to all frames, the log-probability that the first t frames spell exactly a prefix."""

    ending_in_blank: np.ndarray
    total: np.ndarray


class CtcDecoding(Decoding):
    """A sentence holds no blanks, so the blank stands for the end of the sentence."""

    def __init__(self, frame_log_probs: np.ndarray, blank: int) -> None:
        """`frame_log_probs` is [frames, vocabulary]."""
        self._frame_log_probs = np.maximum(frame_log_probs, LEAST_LOG_PROB, dtype=np.float64)
        self._frame_probs, self._blank = np.exp(self._frame_log_probs), blank
        self.max_tokens = len(frame_log_probs) + 1  # one for each frame, and the end
        only_blanks = self._cumulative(blank)
        self._forward: dict[Tokens, _Forward] = {(): _Forward(only_blanks, only_blanks)}
        self._log_probs: dict[Tokens, np.ndarray] = {}

    def __contains__(self, prefix: Tokens) -> bool:
        return prefix in self._forward

    def extend(self, prefixes: Iterable[Tokens]) -> None:
        for prefix in prefixes:
            known = len(prefix)
            while prefix[:known] not in self._forward:
                known -= 1
            for length in range(known, len(prefix)):
                token = prefix[length]
                ending_in_token = self._run(token, self._before(prefix[:length], token))
                ending_in_blank = self._run(self._blank, ending_in_token)
                self._forward[prefix[: length + 1]] = _Forward(
                    ending_in_blank, np.logaddexp(ending_in_token, ending_in_blank)
                )

    def log_probs(self, prefixes: Sequence[Tokens]) -> list[np.ndarray]:
        for prefix in prefixes:
            if prefix not in self._log_probs:
                self._log_probs[prefix] = self._next_token(prefix)
        return [self._log_probs[prefix] for prefix in prefixes]

    def _next_token(self, prefix: Tokens) -> np.ndarray:
        """P(a transcript starts with prefix + token) = sum over t of forward[t] * frame_probs[t, token]."""
        forward = self._forward[prefix].total
        scores = np.full(self._frame_probs.shape[1], -np.inf)
        if (peak := forward[:-1].max()) > -np.inf:  # Otherwise no frame is left for another token.
            # Unlike `@`, this does not use BLAS, which would keep every core spinning.
            scores = peak + np.log(np.einsum("t,tv->v", np.exp(forward[:-1] - peak), self._frame_probs))
        for last in prefix[-1:]:
            scores[last] = np.logaddexp.reduce(
                self._before(prefix, last)[:-1] + self._frame_log_probs[:, last]
            )
        scores[self._blank] = forward[-1]
        if (best := scores.max()) == -np.inf:  # The prefix itself does not fit into the frames.
            return scores
        return scores - best - np.log(np.exp(scores - best).sum())

    def _before(self, prefix: Tokens, token: int) -> np.ndarray:
        """The alignments of the prefix that the token can follow. A repeated token needs a blank between."""
        forward = self._forward[prefix]
        return forward.ending_in_blank if prefix[-1:] == (token,) else forward.total

    def _run(self, token: int, before: np.ndarray) -> np.ndarray:
        """Solves run[t + 1] = (run[t] + before[t]) * frame_probs[t, token] in logarithms, with no loop."""
        cumulative = self._cumulative(token)
        return np.append(-np.inf, cumulative[1:] + np.logaddexp.accumulate((before - cumulative)[:-1]))

    def _cumulative(self, token: int) -> np.ndarray:
        return np.append(0, self._frame_log_probs[:, token].cumsum())
