"""The model that gives the dialog acts of every turn of a call, with the call's reason and checks."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from earwise.audio import decoding, segments, turn_finding
from earwise.audio.segments import Segment, is_placeholder
from earwise.audio.voiceprints import Voiceprint
from earwise.conversations import times
from earwise.conversations.casting import Cast
from earwise.conversations.conversation import Conversation, check_times
from earwise.conversations.results import Call
from earwise.conversations.stream import CallStream
from earwise.conversations.tagging import Encoded, Tagger
from earwise.conversations.trained_tagger import TrainedTagger
from earwise.core.errors import SettingsError, SourceError, some
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.thresholds import Thresholds

if TYPE_CHECKING:
    from earwise.engine.transcriber import Transcriber

log = logging.getLogger(__name__)


class _EncodedTurn(NamedTuple):
    segment: Segment
    encoded: Encoded
    voice: Voiceprint | None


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
        assert isinstance(job := about.job, description.Conversations)
        self.job, self.acts, self.roles, self.history = job, job.acts, job.roles, job.history
        self.reasons, self.checks = job.reasons, list(job.checks)
        saved = Thresholds(self.acts, about.threshold, about.thresholds, job.tuned_thresholds)
        self.thresholds = saved.changed(threshold, thresholds)
        self.tagger = _tagger(folder, job, threads)
        self._transcriber = cache(partial(_pretrained_transcriber, about, threads))

    @property
    def reads_text(self) -> bool:
        """Whether the model predicts from text, and not from speech."""
        return not self.tagger.hears

    def open(self, *, transcribe: bool = False) -> Conversation:
        """Start a live conversation, to add turns to as they come."""
        transcriber = self._transcriber() if transcribe and not self.tagger.reads else None
        return Conversation(self, transcriber)

    def stream(
        self,
        sample_rate: int = decoding.SAMPLE_RATE,
        *,
        channels: int | None = None,
        speakers: Sequence[str] | None = None,
        pause_seconds: float | None = None,
        transcribe: bool = False,
    ) -> CallStream:
        """Listen to a live call. `speakers` names its channels. A turn ends at a pause of `pause_seconds`."""
        if self.reads_text:
            raise SettingsError(f"{self.folder.path} predicts from text, so it cannot listen.")
        self._check_speakers(speakers)
        return CallStream(
            partial(self.open, transcribe=transcribe), sample_rate, channels, pause_seconds, speakers
        )

    def predict(
        self,
        audio: decoding.Audio | Sequence[decoding.Audio] | None = None,
        sample_rate: int | None = None,
        *,
        speakers: Sequence[str] | None = None,
        turns: Sequence[Segment] | None = None,
        max_seconds: float = turn_finding.MAX_SECONDS,
        transcribe: bool = False,
    ) -> Call:
        """The acts of one call: a recording, or a list with a recording of each speaker.

        `speakers` names the channels or recordings. `turns` are used as they are; without them, the turns
        are found by voice activity, in a call of up to `max_seconds`. With `transcribe`, a trained model
        gives each turn's text too, as a built one always does.
        """
        several: Any = audio if isinstance(audio, list | tuple) else [] if audio is None else [audio]
        recordings = [decoding.repeatable(recording) for recording in several]
        if turns is None:
            return self.find_and_predict(recordings, sample_rate, speakers, max_seconds, transcribe)[1]
        if speakers or len(recordings) > 1:
            raise SettingsError(
                "Given turns name their own speakers, and their own audio if there are several."
            )
        if recordings:
            turns = [replace(turn, audio=recordings[0]) if turn.audio is None else turn for turn in turns]
        path = decoding.path_of(recordings[0]) if recordings else None
        live = self.open(transcribe=transcribe)
        return _tag(live, path, self._encode(live, turns, sample_rate))

    def find_turns(
        self,
        recordings: Sequence[decoding.Audio],
        sample_rate: int | None = None,
        speakers: Sequence[str] | None = None,
        max_seconds: float = turn_finding.MAX_SECONDS,
    ) -> list[Segment]:
        """The turns that `predict` finds in the recordings of one call, each with its audio and channel."""
        return self.find_and_predict(recordings, sample_rate, speakers, max_seconds)[0]

    def find_and_predict(
        self,
        recordings: Sequence[decoding.Audio],
        sample_rate: int | None = None,
        speakers: Sequence[str] | None = None,
        max_seconds: float = turn_finding.MAX_SECONDS,
        transcribe: bool = False,
    ) -> tuple[list[Segment], Call]:
        """What `find_turns` and `predict` give, in one go."""
        if self.reads_text or not recordings:
            needs = "text: give it a turns table, or turns=" if self.reads_text else "speech: give it audio"
            raise SourceError(f"{self.folder.path} predicts from {needs}.")
        self._check_speakers(speakers)
        scan = turn_finding.scan(recordings, sample_rate, speakers, max_seconds)
        path, live = decoding.path_of(recordings[0]), self.open(transcribe=transcribe)
        if scan.voiceprints and speakers and not self.tagger.tells_roles:
            log.warning("%s is mono, and this model cannot tell who speaks.", path or "audio")
        heard = self._encode(live, scan.turns, sample_rate, scan.voiceprints)
        spoken = [turn for turn in heard if not turn.encoded.is_noise]
        call, listed = _tag(live, path, spoken), [] if scan.voiceprints else speakers or []
        found = [replace(s.segment, speaker=turn.speaker) for s, turn in zip(spoken, call.turns, strict=True)]
        return found, replace(call, times=times.measure(call.turns, scan.is_hold, listed))

    def _encode(
        self,
        live: Conversation,
        turns: Sequence[Segment],
        sample_rate: int | None,
        voiceprints: Sequence[Voiceprint] | None = None,
    ) -> list[_EncodedTurn]:
        encoded: dict[int, Encoded] = {}
        for index, turn in enumerate(turns):
            if live.reads(turn):
                check_times(turn, turn.place or f"Turn {index + 1}")
                encoded[index] = live.read(turn)
        # A voice is needed only to tell who speaks, so a turn that is read may still have to be cut.
        voices = dict(enumerate(voiceprints or []))
        needs_voice = self.tagger.tells_roles and self.tagger.hears and not voices
        heard = [
            index
            for index, turn in enumerate(turns)
            if index not in encoded or (needs_voice and not turn.speaker and turn.audio is not None)
        ]
        for position, samples in segments.cut([turns[index] for index in heard], sample_rate):
            turn = turns[index := heard[position]]
            encoded[index] = encoded.get(index) or live.hear(turn, samples)
            if needs_voice and not turn.speaker:
                voices[index] = Voiceprint.of(samples)
        return [_EncodedTurn(turn, encoded[index], voices.get(index)) for index, turn in enumerate(turns)]

    def _check_speakers(self, speakers: Sequence[str] | None) -> None:
        if isinstance(speakers, str):
            raise SettingsError(f"speakers must be a list of names, such as {speakers.split(',')}.")
        cast = Cast(self.roles, self.tagger.tells_roles)
        if self.roles and (strangers := [name for name in speakers or [] if not cast.role_named(name)]):
            taken = "It infers the role of %s." if cast.infers else "It takes %s as a name and no more."
            log.warning(f"The model knows the roles %s. {taken}", some(self.roles), some(strangers))


def _tag(live: Conversation, path: str | None, turns: Sequence[_EncodedTurn]) -> Call:
    """Roles are settled over the whole call, before any turn is scored."""
    names, evidence = (
        [turn.segment.speaker for turn in turns],
        np.array([turn.encoded.roles for turn in turns]),
    )
    roles = live.cast.of_call(names, evidence, [turn.voice for turn in turns])
    if swapped := live.cast.swapped():
        place = path or turns[0].segment.place or "The call"
        log.warning("%s: the speakers look swapped: %s. Check their order.", place, some(swapped))
    results = [
        live.append(turn.encoded, replace(turn.segment, speaker=speaker), role)
        for turn, speaker, role in zip(turns, _shown(names, roles), roles, strict=True)
    ]
    return Call(path, results, live.reason, live.checks)


def _shown(names: Sequence[str | None], roles: Sequence[str | None]) -> list[str | None]:
    """A role stands in for no name, and for a placeholder unless two speakers would then look like one."""
    named = {name: role for name, role in zip(names, roles, strict=True) if name}
    are_distinct = len(set(named.values())) == len(named)
    return [
        role if role and (not name or (are_distinct and is_placeholder(name))) else name
        for name, role in zip(names, roles, strict=True)
    ]


def _tagger(folder: Folder, job: description.Conversations, threads: int) -> Tagger:
    if not job.recogniser:
        return TrainedTagger(folder, job, threads)
    from earwise.conversations.built_tagger import BuiltTagger  # A trained model starts sooner without it.

    return BuiltTagger(folder, job, threads)


def _pretrained_transcriber(about: description.Description, threads: int) -> Transcriber:
    from earwise.core.settings import for_scoring
    from earwise.engine import transcriber

    return transcriber.Transcriber.of(transcriber.pretrained_for(for_scoring(about.settings)), threads)
