"""Harper Valley's calls as whole recordings."""

import numpy as np

from earwise.audio import decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.data.sources.harper_valley import turns_in
from earwise.data.sources.turns import LabelledCall

ROLES = ["agent", "caller"]


def on_one_clock(call: LabelledCall) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """The call as one stereo recording [samples, 2], and the times of its turns in it."""
    entries = [entry for _, entry in turns_in(call.source / "data" / "transcript" / f"{call.name}.json")]
    shifts, channels = {}, []
    for role in ROLES:
        shifts[role] = np.median([e.offset_ms - e.start_ms for e in entries if e.speaker_role == role]) / 1000
    shifts = {role: shift - min(shifts.values()) for role, shift in shifts.items()}
    for role in ROLES:
        samples = decoding.read(call.source / "data" / "audio" / role / f"{call.name}.wav", max_seconds=3600)
        channels.append(np.pad(samples, (round(shifts[role] * SAMPLE_RATE), 0)))
    length = max(map(len, channels))
    stereo = np.stack([np.pad(channel, (0, length - len(channel))) for channel in channels], axis=1)
    return stereo, [
        (turn.start + shifts[turn.speaker], turn.end + shifts[turn.speaker]) for turn in call.turns
    ]
