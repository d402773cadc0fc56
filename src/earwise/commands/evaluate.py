"""Scores a commands model on labelled audio, by running it as users do."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earwise.audio import decoding
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command
from earwise.core.errors import AudioError, needs_extra, some
from earwise.core.labels import NO_INTENT, RESPONSE_SLOT, Meaning, Value, fold
from earwise.core.progress import track
from earwise.core.seeding import stable_hash
from earwise.core.settings import for_scoring
from earwise.data.sources.recordings import Recording, spelled_as_in
from earwise.grammar.sampling import sample
from earwise.grammar.tree import Grammar

log = logging.getLogger(__name__)

SYNTHETIC_SENTENCES = 300


@dataclass(frozen=True)
class Mistake:
    clip: str
    expected: str
    got: str
    confidence: float


class Clip(NamedTuple):
    name: str
    truth: Meaning | None
    result: Command
    synthesised: Path | None = None  # the samples of a clip that has no file, as NumPy saves them


@dataclass(frozen=True)
class CommandScores:
    """Accuracy is over the clips that are commands. A rejection or an extra slot is an error.

    A slot's accuracy, which is also its recall, is over the `count` commands whose label has the slot. Its
    precision is over the `predicted` ones whose answer has it.
    """

    accuracy: float | None
    commands: int
    rejected: int
    intent_accuracy: float | None
    slots: dict[str, dict[str, float | None]]
    intents: dict[str, dict[str, float | None]]
    not_commands: int
    false_accepts: int
    synthetic_voices: bool
    seen_in_training: int = 0
    unreadable: list[str] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    clips: list[Clip] = field(default_factory=list, repr=False)  # for reports

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(replace(self, clips=[])).items() if key != "clips"}

    def headline(self) -> str:
        parts = []
        if self.accuracy is not None:
            parts.append(
                f"{self.accuracy:.1%} of {self.commands} commands exactly right ({self.rejected} rejected)"
            )
        if self.not_commands:
            parts.append(f"{self.false_accepts} of {self.not_commands} other sounds accepted")
        return "; ".join(parts) + (" (synthetic voices)" if self.synthetic_voices else "")


def is_right(truth: Meaning | None, result: Command) -> bool:
    """The response counts only where the truth has one, as the sentences of a commands file can."""
    found = _meaning(result)
    if found and truth and truth.response:
        found = found.with_response(result.response)
    return (truth and truth.key) == (found and found.key)


def score_recordings(model: CommandModel, recordings: Sequence[Recording]) -> CommandScores:
    heard = model.folder.trained_on()
    clips, unreadable, seen = [], [], 0
    for recording in track(spelled_as_in(model.schema, recordings), "Scoring", len(recordings)):
        try:
            samples = decoding.read(recording.path, max_seconds=decoding.MAX_CLIP_SECONDS)
        except AudioError as error:
            log.warning("%s It counts as not understood.", error)
            unreadable.append(str(error))
            samples = np.zeros(1, np.float32)
        seen += decoding.fingerprint(samples) in heard
        truth = recording.meaning and recording.meaning.with_response(None)
        clips.append(Clip(str(recording.path), truth, model.predict(samples, decoding.SAMPLE_RATE)))
    if seen:
        log.warning(
            "The model was trained on %d of these %d clips, so the scores flatter it.", seen, len(recordings)
        )
    return _scores(model, clips, synthetic_voices=False, seen_in_training=seen, unreadable=unreadable)


def score_grammar(model: CommandModel, grammar: Grammar) -> CommandScores:
    """Speak new samples of a commands file."""
    with needs_extra("train"):
        from earwise.data.synthesis.voices import Cast
        from earwise.engine.training.clips import synthesise
    cast = Cast.for_scoring(grammar.language, for_scoring(model.folder.description.settings).synthesis)
    sentences = sample(grammar, SYNTHETIC_SENTENCES, stable_hash("evaluation"))
    speeches = [cast.speech(sentence.spoken, sentence.seed) for sentence in sentences]
    spoken = synthesise(speeches)
    log.warning("These voices are synthetic. Only recordings tell how people will fare.")

    def predicted(path: Path) -> Command:
        """With the response among the slots, as it is in the sentence's meaning."""
        result = model.predict(np.load(path), decoding.SAMPLE_RATE)
        alternatives = [replace(other, slots=_with_response(other)) for other in result.alternatives]
        return replace(result, slots=_with_response(result), alternatives=alternatives)

    clips = [
        Clip(speech.text, sentence.meaning, predicted(spoken[speech]), spoken[speech])
        for sentence, speech in track(zip(sentences, speeches, strict=True), "Scoring", len(sentences))
    ]
    return _scores(model, clips, synthetic_voices=True)


def _meaning(result: Command) -> Meaning | None:
    return Meaning(result.intent or NO_INTENT, result.slots) if result.understood else None


def _with_response(result: Command | Alternative) -> dict[str, Value]:
    return Meaning(NO_INTENT, result.slots).with_response(result.response).slots


def _share(flags: Iterable[bool]) -> float | None:
    values = list(flags)
    return sum(values) / len(values) if values else None


def _value(meaning: Meaning | None, slot: str) -> Value | None:
    return dict(meaning.key[1]).get(fold(slot)) if meaning else None


def _scores(model: CommandModel, clips: list[Clip], **rest: Any) -> CommandScores:
    pairs = [(clip.truth, _meaning(clip.result)) for clip in clips if clip.truth]
    others = [clip.result for clip in clips if not clip.truth]
    if unknown := {truth.intent for truth, _ in pairs if truth.key[0] not in map(fold, model.intents)}:
        log.warning(
            "The model has no intent %s. Those clips count as errors.", some(map(repr, sorted(unknown)))
        )
    labelled = {
        fold(name): name for name in [*(name for truth, _ in pairs for name in truth.slots), *model.slots]
    }
    labelled.pop(RESPONSE_SLOT, None)
    slots = {}
    for name in labelled.values():
        values = [(_value(truth, name), _value(found, name)) for truth, found in pairs]
        of_labels = [want == got for want, got in values if want is not None]
        of_answers = [want == got for want, got in values if got is not None]
        slots[name] = {
            "accuracy": _share(of_labels),
            "precision": _share(of_answers),
            "recall": _share(of_labels),
            "count": len(of_labels),
            "predicted": len(of_answers),
        }
    by_intent = defaultdict(list)
    for truth, found in pairs:
        by_intent[truth.intent].append(found is not None and truth.key == found.key)
    return CommandScores(
        accuracy=_share(right for rights in by_intent.values() for right in rights),
        commands=len(pairs),
        rejected=sum(found is None for _, found in pairs),
        intent_accuracy=_share(found is not None and truth.key[0] == found.key[0] for truth, found in pairs),
        slots=slots,
        intents={
            name: {"accuracy": _share(right), "count": len(right)}
            for name, right in by_intent.items()
            if name
        },
        not_commands=len(others),
        false_accepts=sum(result.understood for result in others),
        mistakes=[
            Mistake(
                clip,
                str(truth or "not a command"),
                str(_meaning(result) or "not understood"),
                result.confidence,
            )
            for clip, truth, result, _ in clips
            if not is_right(truth, result)
        ],
        clips=clips,
        **rest,
    )
