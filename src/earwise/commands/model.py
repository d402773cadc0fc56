"""The model that turns a spoken command into an intent and slots."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from earwise.audio import activity, decoding
from earwise.audio.features import HOP_SAMPLES
from earwise.commands.results import Alternative, Command
from earwise.commands.second_pass import SecondPass, Wording
from earwise.commands.slot_decoders import Decoder
from earwise.commands.stream import CommandStream
from earwise.core.graph import Graph
from earwise.core.labels import NO_INTENT, RESPONSE_SLOT, Meaning
from earwise.engine import description
from earwise.engine.description import Calibration
from earwise.engine.folder import Folder
from earwise.engine.frontend import WINDOW_SECONDS, Frontend
from earwise.engine.thresholds import Thresholds
from earwise.grammar.phrasebook import Phrasebook, label_parts
from earwise.grammar.schema import Schema

ALTERNATIVES = 3
UNCONFIRMED = 0.02  # what is left of a meaning's confidence if the second pass does not find it


def log_odds(log_p: float) -> float:
    log_p = min(log_p, -1e-7)
    return log_p - math.log(-math.expm1(log_p))


def confidence(log_p: float, calibration: Calibration) -> float:
    return 0.5 + 0.5 * math.tanh((calibration.slope * log_odds(log_p) + calibration.bias) / 2)


class CommandModel:
    """Safe to share between threads."""

    def __init__(
        self,
        folder: Folder,
        threads: int = 1,
        threshold: float | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> None:
        self.folder, about = folder, folder.description
        frontend = folder.frontend(threads)
        assert isinstance(about.job, description.Commands) and isinstance(frontend, Frontend)
        self._job, self._frontend = about.job, frontend
        saved = Thresholds(self.intents, about.threshold, about.thresholds)
        self.thresholds = saved.changed(threshold, thresholds)
        self._network = Graph(folder.read("slots.onnx"), threads)
        self._decoder, self._second_pass = Decoder(about.job.labels), None
        has_wording = "wording.json" in about.files or about.job.second_pass
        self._wording_json = folder.read("wording.json") if has_wording else None
        if about.job.second_pass and self._wording:
            memory, step = (Graph(folder.read(role), threads) for role in ("memory.onnx", "decoder.onnx"))
            self._second_pass = SecondPass(self._wording, memory, step, self._decoder, about.job.verdict)

    @property
    def schema(self) -> Schema:
        return self._job.labels

    @property
    def intents(self) -> list[str]:
        return self._job.labels.intents

    @property
    def slots(self) -> list[str]:
        return [slot.name for slot in self._job.labels.slots[1:] if slot.name != RESPONSE_SLOT]

    @property
    def examples(self) -> list[str]:
        """Some sentences that the model can be asked, if it was trained from a commands file."""
        return self._job.examples

    def predict(
        self,
        audio: decoding.Audio,
        sample_rate: int | None = None,
        *,
        threshold: float | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Command:
        """Understand one command, given as a path, a file's bytes, a binary file or an array."""
        wanted = self.thresholds.changed(threshold, thresholds)
        samples = decoding.read(audio, sample_rate, max_seconds=decoding.MAX_CLIP_SECONDS)
        sound = activity.trim(samples) if self._job.trim_silence else activity.normalise(samples)
        pieces = activity.split(sound, WINDOW_SECONDS) if len(sound) else []
        rankings = (self.rank(self._frontend(piece), piece) for piece in pieces)
        ranking = max(rankings, key=lambda ranking: ranking[0].confidence, default=[])
        return decide(ranking, wanted, decoding.path_of(audio))

    def stream(
        self,
        sample_rate: int = decoding.SAMPLE_RATE,
        *,
        channels: int = 1,
        pause_seconds: float | None = None,
    ) -> CommandStream:
        """Listen to live audio. A command ends at a pause of `pause_seconds`."""
        return CommandStream(self.predict, sample_rate, channels, pause_seconds)

    @cached_property
    def _wording(self) -> Wording | None:
        """With no second pass, only the phrasebook needs it, and a large grammar is slow to parse."""
        return Wording.model_validate_json(self._wording_json) if self._wording_json else None

    @cached_property
    def phrasebook(self) -> Phrasebook:
        """Turns meanings into sentences and back."""
        return Phrasebook(self._wording.parts if self._wording else label_parts(self.schema), self.schema)

    def rank(self, frames: np.ndarray, sound: np.ndarray | None = None) -> list[Alternative]:
        """The closest meanings, from the frontend's output. Without its `sound`, a clip counts as quiet."""
        logits = self._network(frames=frames[None])[0]
        scores = self._decoder.scores(logits)
        best = self._decoder.best(scores, ALTERNATIVES + 1)
        chances = {picks: confidence(log_p, self._job.calibration) for picks, log_p in best.items()}
        first, chance = next(iter(chances.items()))
        if self._second_pass and chance < self._job.second_pass:
            noisiness = activity.noisiness(sound) if sound is not None and len(sound) >= HOP_SAMPLES else 0
            if chance < self._job.second_pass - self._job.verdict.noise_allowance * noisiness:
                chances = {picks: UNCONFIRMED * own for picks, own in chances.items()}
                chances |= self._second_pass(
                    frames, scores, first, log_odds(math.log(chance + 1e-12)), noisiness
                )
        ranked = sorted(chances, key=lambda picks: -chances[picks])[: ALTERNATIVES + 1]
        return [_alternative(self._decoder.meaning(picks), chances[picks]) for picks in ranked]


def decide(ranking: list[Alternative], thresholds: Thresholds, path: str | None = None) -> Command:
    if not ranking:
        return Command(path, False, None, {}, 0.0, [])
    best, *others = ranking
    if best.confidence >= thresholds.of(best.intent or NO_INTENT):
        return Command(path, True, best.intent, best.slots, best.confidence, others, response=best.response)
    return Command(path, False, None, {}, best.confidence, ranking[:ALTERNATIVES])


def _alternative(meaning: Meaning, chance: float) -> Alternative:
    slots = meaning.with_response(None).slots
    return Alternative(meaning.intent or None, slots, min(round(chance, 4), 0.9999), meaning.response)
