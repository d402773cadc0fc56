"""How the time of a call is spent."""

from collections.abc import Sequence

import numpy as np

from earwise.audio.detector import BLOCK_RATE
from earwise.conversations.results import UNKNOWN_SPEAKER, SpeakerTimes, Times, Turn


def measure(turns: Sequence[Turn], is_hold: np.ndarray, speakers: Sequence[str]) -> Times:
    """`is_hold` has a value for each block of the call. The `speakers` are listed even if they never talk."""
    talks = {speaker: np.zeros_like(is_hold) for speaker in speakers}
    anyone = np.zeros_like(is_hold)
    for turn in turns:
        blocks = slice(round((turn.start or 0) * BLOCK_RATE), round((turn.end or 0) * BLOCK_RATE))
        if (speaker := turn.speaker or UNKNOWN_SPEAKER) not in talks:
            talks[speaker] = np.zeros_like(is_hold)
        talks[speaker][blocks] = anyone[blocks] = True

    def spent(is_talk: np.ndarray) -> SpeakerTimes:
        return SpeakerTimes(*map(_seconds, (is_talk, is_hold & ~is_talk, ~is_hold & ~is_talk)))

    whole = spent(anyone)
    by_speaker = {speaker: spent(is_talk) for speaker, is_talk in talks.items()}
    return Times(_seconds(np.ones_like(is_hold)), whole.hold, whole.silence, by_speaker)


def _seconds(flags: np.ndarray) -> float:
    return round(int(flags.sum()) / BLOCK_RATE, 2)
