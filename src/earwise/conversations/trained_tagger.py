"""The second paper's hierarchical model at run time."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from earwise.audio import activity
from earwise.conversations.tagging import Context, Encoded, Logits, Tagger
from earwise.core.graph import Graph
from earwise.core.labels import fold
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.frontend import Frontend, TextFrontend

SURE_NOISE = 2.0  # in log-odds
# The relation of each turn in the window to the current turn.
BEFORE_THE_CALL, UNKNOWN_SPEAKER, SAME_SPEAKER, OTHER_SPEAKER = range(RELATIONS := 4)


def who_speaks(speakers: Sequence[str | None], roles: Sequence[str], size: int) -> np.ndarray:
    """The role (0 if unknown) and relation of each turn up to the current one: [2, size]."""
    known = {fold(role): number for number, role in enumerate(roles, start=1)}
    names = [speaker and fold(speaker) for speaker in speakers]
    codes = [(0, BEFORE_THE_CALL)] * (size - len(names))
    for name in names:
        relation = SAME_SPEAKER if name == names[-1] else OTHER_SPEAKER
        codes.append((known.get(name or "", 0), relation if name and names[-1] else UNKNOWN_SPEAKER))
    return np.array(codes).T


class TrainedTagger(Tagger):
    def __init__(self, folder: Folder, job: description.Conversations, threads: int) -> None:
        self.job, self._frontend = job, folder.frontend(threads)
        self._utterance = Graph(folder.read("utterance.onnx"), threads)
        self.conversation = Graph(folder.read("conversation.onnx"), 1)
        self.reads = isinstance(self._frontend, TextFrontend)
        self.hears, self.tells_roles = not self.reads, job.tells_roles
        self.joined_turns = getattr(folder.description.features, "joined_turns", 0)

    def hear(self, samples: np.ndarray) -> Encoded:
        assert isinstance(self._frontend, Frontend)
        return self._encode(self._frontend(activity.normalise(samples)))

    def read(self, texts: Sequence[str]) -> Encoded:
        assert isinstance(self._frontend, TextFrontend)
        return self._encode(self._frontend(texts))

    def context(self) -> Context:
        return _Window(self)

    def _encode(self, frames: np.ndarray) -> Encoded:
        # A model with a turn head has a second output: the logits of noise, of the roles and of the reasons.
        (vectors, *of_head), count = self._utterance.outputs(frames=frames[None]), len(self.job.roles)
        logits = of_head[0][0] if of_head else np.zeros(1 + count)
        [noise], roles, reasons = np.split(logits.reshape(1 + count + len(self.job.reasons)), [1, 1 + count])
        return Encoded((vectors[0], reasons), roles, is_noise=bool(noise > SURE_NOISE))


class _Window(Context):
    def __init__(self, tagger: TrainedTagger) -> None:
        self._tagger, self._size = tagger, tagger.job.history + 1
        self._vectors: deque[np.ndarray] = deque(maxlen=self._size)
        self._speakers: deque[str | None] = deque(maxlen=self._size)

    def add(self, encoded: Encoded, speaker: str | None, role: str | None) -> Logits:
        vector, reasons = encoded.content
        self._vectors.append(vector)
        self._speakers.append(role or speaker)
        window = np.zeros((1, self._size, len(vector)), np.float32)
        window[0, -len(self._vectors) :] = self._vectors
        roles, relations = who_speaks(self._speakers, self._tagger.job.roles, self._size)[:, None]
        return Logits(self._tagger.conversation(turns=window, roles=roles, relations=relations)[0], reasons)
