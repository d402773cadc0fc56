"""Gives speakers their roles: from what each turn says and, on a shared channel, from its voice."""

import itertools
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from earwise.audio.voiceprints import Comparer, Voiceprint
from earwise.core.labels import fold

MOST_EVIDENCE = 4.0  # in log-likelihood, that one turn can give for a role
NEIGHBOURS = 12  # Voices are compared among this many turns on either side, so a transfer does no harm.
VOICE_REACH = 6  # in turns. A pair's weight is exp(-distance / VOICE_REACH), since voices come and go.
MOST_VOICE_ODDS = 4.0
ALTERNATION = 0.5  # the log-odds that a turn has another speaker than the one before
ROUNDS = 20
SWAPPED = 6.0  # the gain in log-likelihood from which given roles look swapped
MOST_LIVE_SPEAKERS = 8  # whose evidence a live call keeps
MOST_ROLES = 6  # whose every order is tried


class Cast:
    """Who plays which role in one call. A speaker who is named for a role has it."""

    def __init__(self, roles: Sequence[str], infers: bool) -> None:
        self._roles, self.infers = roles, infers
        self._evidence: dict[str, np.ndarray] = {}  # for each named speaker, summed over their turns
        self._unnamed: deque[tuple[np.ndarray, Voiceprint | None]] = deque(maxlen=2 * NEIGHBOURS)

    def role_named(self, speaker: str | None) -> str | None:
        return next((role for role in self._roles if speaker and fold(role) == fold(speaker)), None)

    def of_call(
        self, speakers: Sequence[str | None], evidence: np.ndarray, voiceprints: Sequence[Voiceprint | None]
    ) -> list[str | None]:
        """The role of each turn of a whole call. `evidence` is [turns, roles], in log-likelihoods."""
        if not self.infers or not speakers:
            return list(map(self.role_named, speakers))
        evidence = _bounded(evidence)
        for speaker, row in zip(speakers, evidence, strict=True):
            if speaker:
                self._evidence[speaker] = self._evidence.get(speaker, 0) + row
        named = self._of_named()
        unnamed = [index for index, speaker in enumerate(speakers) if not speaker]
        found = iter(self._of_unnamed([(evidence[index], voiceprints[index]) for index in unnamed]))
        return [named[speaker] if speaker else next(found) for speaker in speakers]

    def of_next_turn(self, speaker: str | None, evidence: np.ndarray, voice: Voiceprint | None) -> str | None:
        """The role of a live turn, going by the turns so far."""
        if not self.infers:
            return self.role_named(speaker)
        if not speaker:
            self._unnamed.append((_bounded(evidence), voice))
            return self._of_unnamed(self._unnamed)[-1]
        self._evidence[speaker] = self._evidence.pop(speaker, 0) + _bounded(evidence)
        if len(self._evidence) > MOST_LIVE_SPEAKERS:
            del self._evidence[next(iter(self._evidence))]
        return self._of_named()[speaker]

    def swapped(self) -> list[str]:
        """Says how, if the speakers who are named for roles would fit each other's far better."""
        given = {name: self._roles.index(role) for name in self._evidence if (role := self.role_named(name))}
        best = _of_speakers({name: self._evidence[name] for name in given}, list(given.values()))
        gain = sum(self._evidence[name][best[name]] - self._evidence[name][given[name]] for name in given)
        moved = [name for name in given if best[name] != given[name]] if gain > SWAPPED else []
        return [f"'{name}' sounds like the {self._roles[best[name]]}" for name in moved]

    def _of_named(self) -> dict[str, str]:
        given = {name: role for name in self._evidence if (role := self.role_named(name))}
        free = [number for number, role in enumerate(self._roles) if role not in given.values()]
        strangers = {name: row for name, row in self._evidence.items() if name not in given}
        return given | {name: self._roles[role] for name, role in _of_speakers(strangers, free).items()}

    def _of_unnamed(self, turns: Sequence[tuple[np.ndarray, Voiceprint | None]]) -> list[str]:
        if not turns:
            return []
        voices = [voice for _, voice in turns if voice]
        found = _of_turns(np.array([row for row, _ in turns]), voices if len(voices) == len(turns) else None)
        return [self._roles[role] for role in found]


def _bounded(evidence: np.ndarray) -> np.ndarray:
    """Log-likelihoods [..., roles], relative to the likeliest role."""
    return np.maximum(evidence - evidence.max(axis=-1, keepdims=True), -MOST_EVIDENCE)


def _of_speakers(evidence: Mapping[str, np.ndarray], free_roles: Sequence[int]) -> dict[str, int]:
    """The likeliest role of each speaker. Each gets another one, if there are enough."""
    if not len(evidence) <= len(free_roles) <= MOST_ROLES:
        return {speaker: int(row.argmax()) for speaker, row in evidence.items()}
    best = max(
        itertools.permutations(free_roles, len(evidence)),
        key=lambda roles: sum(row[role] for row, role in zip(evidence.values(), roles, strict=True)),
    )
    return dict(zip(evidence, best, strict=True))


def _of_turns(evidence: np.ndarray, voiceprints: Sequence[Voiceprint] | None) -> list[int]:
    """The role of each turn, by mean-field inference in a model where like voices tend to share a role.

    `evidence` is [turns, roles].
    """
    count = len(evidence)
    offsets = np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    neighbours = np.arange(count)[:, None] + offsets
    exists = (neighbours >= 0) & (neighbours < count)
    neighbours, weights = neighbours.clip(0, count - 1), exists * np.exp(-abs(offsets) / VOICE_REACH)
    couplings = np.zeros(neighbours.shape)
    if voiceprints and count > 1:
        compare = Comparer(voiceprints)
        for turn, voice in enumerate(voiceprints):
            others = [voiceprints[other] for other in neighbours[turn, exists[turn]]]
            couplings[turn, exists[turn]] = compare(voice, others)
        # About half of a turn's pairs are one speaker's, however alike the voices around it are.
        usual = np.average(couplings, axis=1, weights=weights)
        couplings -= (usual[:, None] + usual[neighbours]) / 2
    couplings = weights * couplings.clip(-MOST_VOICE_ODDS, MOST_VOICE_ODDS)
    couplings -= ALTERNATION * (exists & (abs(offsets) == 1))
    chances = _softmax(evidence)
    # The couplings grow from nothing, so that the turns whose words are clear decide which voice is which.
    for strength in np.minimum(np.arange(1, ROUNDS + 1) / (ROUNDS / 2), 1):
        pull = np.einsum("tn,tnr->tr", couplings, chances[neighbours] - 1 / evidence.shape[1])
        chances = (chances + _softmax(evidence + strength * pull)) / 2
    return list(map(int, chances.argmax(axis=1)))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
