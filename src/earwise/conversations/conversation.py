"""A call in progress: turns go in one by one, and their acts, the call's reason and its checks come out."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from earwise.audio import decoding, segments
from earwise.audio.segments import Segment
from earwise.audio.voiceprints import Voiceprint
from earwise.conversations.casting import Cast
from earwise.conversations.results import Turn
from earwise.conversations.tagging import Encoded, Tagger
from earwise.core.errors import AudioError, SourceError
from earwise.core.labels import fold
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.thresholds import Thresholds

MAX_TEXT_CHARACTERS = 100_000


class Model(Protocol):
    """What a conversation needs of its model."""

    folder: Folder
    job: description.Conversations
    tagger: Tagger
    thresholds: Thresholds


def check_times(turn: Segment, place: str) -> None:
    """Check times that only label a turn. They cut no audio, so the limit on its length does not apply."""
    start = turn.start or 0
    if not 0 <= start < math.inf:
        raise SourceError(f"{place}: its start, {start:g} s, is not a time in the call.")
    if turn.end is not None and not start < turn.end < math.inf:
        raise SourceError(f"{place}: it ends at {turn.end:g} s, which is not after its start at {start:g} s.")


class Conversation:
    """It keeps only the turns that the next one can see, so every turn costs the same."""

    def __init__(self, model: Model, transcriber: Callable[[np.ndarray], str] | None = None) -> None:
        self._model, self._context, self._transcriber = model, model.tagger.context(), transcriber
        self._texts: deque[str] = deque(maxlen=model.tagger.joined_turns)
        self._reasons = np.full(len(model.job.reasons), -np.inf)
        self._checks = dict.fromkeys(model.job.checks, False)
        self.cast = Cast(model.job.roles, model.tagger.tells_roles)

    @property
    def reason(self) -> str | None:
        """Why the call was made, going by the turns so far."""
        fits = self._reasons.max(initial=-np.inf) > 0
        return self._model.job.reasons[int(self._reasons.argmax())] if fits else None

    @property
    def checks(self) -> dict[str, bool]:
        """Whether the turns so far pass each check."""
        return dict(self._checks)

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
        """The acts of the next turn, from its whole audio or, if the model reads, its text.

        `start` and `end` are only passed on to the result. A turn must end after it starts.
        """
        turn = Segment(start, end, speaker, text=text, audio=audio)
        check_times(turn, "The turn")
        if self.reads(turn):
            return self._add_live(self.read(turn), turn, None)
        if audio is None:
            raise AudioError(f"{self._model.folder.path} predicts from speech, and the turn has no audio.")
        samples = decoding.read(audio, sample_rate, max_seconds=segments.MAX_TURN_SECONDS)
        return self._add_live(self.hear(turn, samples), turn, samples)

    def add_if_speech(self, turn: Segment, samples: np.ndarray) -> Turn | None:
        """For a sound that voice activity found."""
        encoded = self.hear(turn, samples)
        return None if encoded.is_noise else self._add_live(encoded, turn, samples)

    def _add_live(self, encoded: Encoded, turn: Segment, samples: np.ndarray | None) -> Turn:
        voice = (
            Voiceprint.of(samples) if samples is not None and self.cast.infers and not turn.speaker else None
        )
        role = self.cast.of_next_turn(turn.speaker, encoded.roles, voice)
        return self.append(encoded, replace(turn, speaker=turn.speaker or role), role)

    def reads(self, turn: Segment) -> bool:
        """Whether the turn is taken by its text, and not by its sound."""
        tagger = self._model.tagger
        return tagger.reads and (turn.text is not None or not tagger.hears)

    def read(self, turn: Segment) -> Encoded:
        """The turns of a call must be read in their order."""
        place = turn.place or str(self._model.folder.path)
        if turn.text is None:
            raise SourceError(f"{place}: the model predicts from text, and the turn has none.")
        if len(turn.text) > MAX_TEXT_CHARACTERS:
            raise SourceError(f"{place}: the text is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
        encoded = self._model.tagger.read([*self._texts, turn.text])
        self._texts.append(turn.text)
        return encoded

    def hear(self, turn: Segment, samples: np.ndarray) -> Encoded:
        encoded = self._model.tagger.hear(samples)
        if self._transcriber and turn.text is None:
            return replace(encoded, text=self._transcriber(samples))
        return encoded

    def append(self, encoded: Encoded, turn: Segment, role: str | None) -> Turn:
        model = self._model
        logits = self._context.add(encoded, turn.speaker, role)
        chances = (0.5 + 0.5 * np.tanh(logits.acts.astype(np.float64) / 2)).round(4).tolist()
        scores = dict(zip(model.job.acts, chances, strict=True))
        acts = [act for act in model.job.acts if scores[act] >= model.thresholds.of(act)]
        acts.sort(key=lambda act: -scores[act])
        self._reasons = np.maximum(self._reasons, logits.reasons)
        for name, check in model.job.checks.items():
            is_theirs = not check.speaker or fold(check.speaker) == fold(role or turn.speaker or "")
            self._checks[name] |= is_theirs and check.act in acts
        text = encoded.text if turn.text is None else turn.text
        return Turn(turn.speaker, turn.start, turn.end, acts, scores, text)
