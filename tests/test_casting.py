"""Roles on a shared channel whose voices change."""

import numpy as np

from earwise.audio.voiceprints import Voiceprint
from earwise.conversations.casting import Cast

ROLES, BLOCKS, CEPSTRA = ["agent", "caller"], 40, 21


def test_two_like_voices_keep_their_roles_among_the_voices_of_other_calls():
    rng, sides, prints = np.random.default_rng(0), [0, 1] * 5 * 12, []
    for _ in range(12):
        line, voices = rng.normal(0, 0.7, CEPSTRA), rng.normal(0, 0.5, (2, CEPSTRA))
        means = [line + voices[side] + rng.normal(0, 0.2, CEPSTRA) for side in sides[:10]]
        prints += [Voiceprint(BLOCKS, BLOCKS * mean, BLOCKS * np.eye(CEPSTRA)) for mean in means]
    evidence = np.array([4.0 * np.eye(2)[side] * (n % 10 < 4) for n, side in enumerate(sides)])
    found = Cast(ROLES, infers=True).of_call([None] * len(sides), evidence, prints)
    assert np.mean([role == ROLES[side] for role, side in zip(found, sides, strict=True)]) > 0.9
