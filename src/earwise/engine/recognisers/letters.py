"""Checks a sentence against a CTC head that spells the clip.

Whisper's decoder can say a word twice or pass over one, since nothing ties its tokens to time. CTC must
account for every frame once and in order, so it notices.
"""

import re
import unicodedata

import numpy as np

BLANK, LABELS = 0, 27  # the blank, and a to z
ANYTHING = LABELS  # a label that fits any frames at no cost
FREE_TEXT = "\0"  # In a text, a run of this character has that label.
IMPOSSIBLE, MOST_COST = -1e4, 20


def labels_of(text: str) -> np.ndarray:
    spelled = re.sub(f"[^a-z{FREE_TEXT}]", "", unicodedata.normalize("NFKD", text).lower())
    codes = np.frombuffer(re.sub(f"{FREE_TEXT}+", FREE_TEXT, spelled).encode(), np.uint8).astype(np.int64)
    return np.where(codes == ord(FREE_TEXT), ANYTHING, codes - ord("a") + 1)


def count_heard(log_probs: np.ndarray) -> int:
    """The number of letters in the likeliest alignment."""
    labels = log_probs.argmax(axis=1)
    return int(np.count_nonzero((labels != BLANK) & (np.diff(labels, prepend=BLANK) != 0)))


def frame_costs(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How far the best alignment of the labels lies under each frame's likeliest label: [frames].

    `log_probs` is [frames, LABELS]. Labels that do not fit into the frames cost MOST_COST in each.
    """
    states = np.full(2 * len(labels) + 1, BLANK)
    states[1::2] = labels
    gains = np.zeros((len(log_probs), LABELS + 1), np.float32)
    gains[:, :LABELS] = log_probs - log_probs.max(axis=1, keepdims=True)
    gains = gains[:, states]
    # A blank may be skipped only between two different labels.
    skips = np.where((states == BLANK) | (states == np.roll(states, 2)), IMPOSSIBLE, 0).astype(np.float32)
    scores = np.full((len(gains) + 1, len(states) + 2), IMPOSSIBLE, np.float32)  # Two columns pad the left.
    scores[0, 2] = 0
    for before, now, gain in zip(scores, scores[1:, 2:], gains, strict=False):
        np.maximum(before[2:], before[1:-1], out=now)
        np.maximum(now, before[:-2] + skips, out=now)
        now += gain
    state, costs = len(states) - 1 - int(scores[-1, -2] > scores[-1, -1]), np.zeros(len(gains))
    if scores[-1, state + 2] <= IMPOSSIBLE:
        return costs + MOST_COST
    for frame in reversed(range(len(gains))):
        costs[frame] = -gains.item(frame, state)
        skip, step, stay = scores[frame, state : state + 3].tolist()
        skip += skips.item(state)
        state -= 0 if stay >= max(step, skip) else 1 if step >= skip else 2
    return np.minimum(costs, MOST_COST)
