"""The model that gives the dialog acts of every turn of a call."""

import logging
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from earwise.audio import activity, decoding, segments, turn_finding
from earwise.audio.segments import Segment
from earwise.conversations.results import Call, Turn
from earwise.conversations.stream import CallStream
from earwise.core.errors import AudioError, SettingsError, SourceError, some
from earwise.core.graph import Graph
from earwise.core.labels import fold
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.frontend import Frontend, TextFrontend
from earwise.engine.thresholds import Thresholds

log = logging.getLogger(__name__)

MAX_TEXT_CHARACTERS = 100_000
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


def _check_times(turn: Segment, place: str) -> None:
    """Check times that only label a turn. They cut no audio, so the limit on its length does not apply."""
    start = turn.start or 0
    if not 0 <= start < math.inf:
        raise SourceError(f"{place}: its start, {start:g} s, is not a time in the call.")
    if turn.end is not None and not start < turn.end < math.inf:
        raise SourceError(f"{place}: it ends at {turn.end:g} s, which is not after its start at {start:g} s.")


class ConversationModel:
    """Safe to share between threads. Each open conversation belongs to one."""

    def __init__(
        self,
        folder: Folder,
        threads: int = 1,
        threshold: float | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> None:
        self.folder, about = folder, folder.description
        assert isinstance(about.job, description.Conversations)
        self.acts, self.roles, self.history = about.job.acts, about.job.roles, about.job.history
        self.reasons: list[str] = []  # the names that a call's `reason` can take
        self.checks: list[str] = []  # the keys of a call's `checks`
        saved = Thresholds(self.acts, about.threshold, about.thresholds, about.job.tuned_thresholds)
        self.thresholds = saved.changed(threshold, thresholds)
        self._frontend = folder.frontend(threads)
        self._utterance = Graph(folder.read("utterance.onnx"), threads)
        self._conversation = Graph(folder.read("conversation.onnx"), 1)

    @property
    def reads_text(self) -> bool:
        """Whether the model predicts from text, and not from speech."""
        return isinstance(self._frontend, TextFrontend)

    def open(self) -> "Conversation":
        """Start a live conversation, to add turns to as they come."""
        return Conversation(self)

    def stream(
        self,
        sample_rate: int = decoding.SAMPLE_RATE,
        *,
        channels: int | None = None,
        speakers: Sequence[str] | None = None,
        pause_seconds: float | None = None,
    ) -> CallStream:
        """Listen to a live call. `speakers` names its channels. A turn ends at a pause of `pause_seconds`."""
        if self.reads_text:
            raise SettingsError(f"{self.folder.path} predicts from text, so it cannot listen.")
        self._check_speakers(speakers)
        return CallStream(lambda: self.open().add, sample_rate, channels, pause_seconds, speakers)

    def predict(
        self,
        audio: decoding.Audio | Sequence[decoding.Audio] | None = None,
        sample_rate: int | None = None,
        *,
        speakers: Sequence[str] | None = None,
        turns: Sequence[Segment] | None = None,
        max_seconds: float = turn_finding.MAX_SECONDS,
    ) -> Call:
        """The acts of one call: a recording, or a list with a recording of each speaker.

        `speakers` names the channels or recordings. `turns` are used as they are; without them, the turns
        are found by voice activity, in a call of up to `max_seconds`.
        """
        several: Any = audio if isinstance(audio, list | tuple) else [] if audio is None else [audio]
        recordings = [decoding.repeatable(recording) for recording in several]
        if turns is None:
            turns = self.find_turns(recordings, sample_rate, speakers, max_seconds)
        elif speakers or len(recordings) > 1:
            raise SettingsError(
                "Given turns name their own speakers, and their own audio if there are several."
            )
        elif recordings:
            turns = [replace(turn, audio=recordings[0]) if turn.audio is None else turn for turn in turns]
        path = decoding.path_of(recordings[0]) if recordings else None
        return Call(path, self._run(turns, sample_rate))

    def find_turns(
        self,
        recordings: Sequence[decoding.Audio],
        sample_rate: int | None = None,
        speakers: Sequence[str] | None = None,
        max_seconds: float = turn_finding.MAX_SECONDS,
    ) -> list[Segment]:
        """The turns that `predict` finds in the recordings of one call, each with its audio and channel."""
        if self.reads_text or not recordings:
            needs = "text: give it a turns table, or turns=" if self.reads_text else "speech: give it audio"
            raise SourceError(f"{self.folder.path} predicts from {needs}.")
        self._check_speakers(speakers)
        return turn_finding.find(recordings, sample_rate, speakers, max_seconds)

    def _run(self, turns: Sequence[Segment], sample_rate: int | None) -> list[Turn]:
        live = self.open()
        if self.reads_text:
            for number, turn in enumerate(turns, start=1):
                _check_times(turn, turn.place or f"Turn {number}")
            return [live._add_text(turn) for turn in turns]
        vectors = {index: self._hear(samples) for index, samples in segments.cut(turns, sample_rate)}
        return [live._append(vectors.pop(index), turn) for index, turn in enumerate(turns)]

    def _check_speakers(self, speakers: Sequence[str] | None) -> None:
        if isinstance(speakers, str):
            raise SettingsError(f"speakers must be a list of names, such as {speakers.split(',')}.")
        strangers = [name for name in speakers or [] if fold(name) not in map(fold, self.roles)]
        if strangers and self.roles:
            names, roles = some(strangers), some(self.roles)
            log.warning("The model knows the roles %s. It takes %s as a name and no more.", roles, names)

    def _hear(self, samples: np.ndarray) -> np.ndarray:
        assert isinstance(self._frontend, Frontend)
        return self._utterance(frames=self._frontend(activity.normalise(samples))[None])[0]

    def _read(self, texts: Sequence[str]) -> np.ndarray:
        assert isinstance(self._frontend, TextFrontend)
        return self._utterance(frames=self._frontend(texts)[None])[0]


class Conversation:
    """A call in progress. It keeps only the turns that the next one can see, so every turn costs the same."""

    def __init__(self, model: ConversationModel) -> None:
        self._model = model
        self._vectors: deque[np.ndarray] = deque(maxlen=model.history + 1)
        self._speakers: deque[str | None] = deque(maxlen=model.history + 1)
        self._texts: deque[str] = deque(maxlen=getattr(model.folder.description.features, "joined_turns", 0))

    def add(
        self,
        audio: decoding.Audio | None = None,
        sample_rate: int | None = None,
        *,
        text: str | None = None,
        speaker: str | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Turn:
        """The acts of the next turn, from its whole audio or, for a text model, its text.

        `start` and `end` are only passed on to the result. A turn must end after it starts.
        """
        turn = Segment(start, end, speaker, text=text)
        _check_times(turn, "The turn")
        if self._model.reads_text:
            return self._add_text(turn)
        if audio is None:
            raise AudioError(f"{self._model.folder.path} predicts from speech, and the turn has no audio.")
        samples = decoding.read(audio, sample_rate, max_seconds=segments.MAX_TURN_SECONDS)
        return self._append(self._model._hear(samples), turn)

    def _add_text(self, turn: Segment) -> Turn:
        place = turn.place or str(self._model.folder.path)
        if turn.text is None:
            raise SourceError(f"{place}: the model predicts from text, and the turn has none.")
        if len(turn.text) > MAX_TEXT_CHARACTERS:
            raise SourceError(f"{place}: the text is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
        vector = self._model._read([*self._texts, turn.text])
        self._texts.append(turn.text)
        return self._append(vector, turn)

    def _append(self, vector: np.ndarray, turn: Segment) -> Turn:
        model, size = self._model, self._model.history + 1
        self._vectors.append(vector)
        self._speakers.append(turn.speaker)
        window = np.zeros((1, size, len(vector)), np.float32)
        window[0, -len(self._vectors) :] = self._vectors
        roles, relations = who_speaks(self._speakers, model.roles, size)[:, None]
        logits = model._conversation(turns=window, roles=roles, relations=relations)[0]
        chances = (0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)).round(4).tolist()
        scores = dict(zip(model.acts, chances, strict=True))
        acts = [act for act in model.acts if scores[act] >= model.thresholds.of(act)]
        acts.sort(key=lambda act: -scores[act])
        return Turn(turn.speaker, turn.start, turn.end, acts, scores, turn.text)
