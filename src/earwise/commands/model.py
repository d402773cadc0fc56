"""The model that turns a spoken command into an intent and slots."""

import copy
from collections.abc import Collection, Mapping
from functools import cached_property

from earwise.audio import activity, decoding
from earwise.commands.results import Alternative, Command
from earwise.commands.scoring import RANKED, Candidate, Scorer
from earwise.commands.slot_decoders import SlotDecoders
from earwise.commands.stream import CommandStream
from earwise.core.errors import SettingsError, choices, some
from earwise.core.graph import Graph
from earwise.core.labels import RESPONSE_SLOT, distinct, fold
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.frontend import WINDOW_SECONDS, Frontend
from earwise.engine.recognisers.loading import open_recogniser
from earwise.engine.thresholds import Thresholds
from earwise.grammar import combinations, storage, tree
from earwise.grammar.lists import Lists, with_lists
from earwise.grammar.phrasebook import Phrasebook, label_grammar
from earwise.grammar.schema import Schema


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
        frontend, job = folder.frontend(threads), about.job
        assert isinstance(job, description.Commands) and isinstance(frontend, Frontend)
        self._job, self._frontend = job, frontend
        self._recogniser = (
            open_recogniser(folder, job.recogniser, frontend, threads) if job.recogniser else None
        )
        self._slot_decoders = None
        if job.labels:
            self._slot_decoders = SlotDecoders(
                Graph(folder.read("slots.onnx"), threads), job.labels, job.calibration, job.draft_words
            )
        self.has_recogniser = bool(job.recogniser)
        self.has_grammar = "grammar.json" in about.files or not job.labels
        if self.has_grammar:
            self._use(storage.from_json(folder.read("grammar.json")))
        elif job.labels:
            self._use(label_grammar(job.labels, about.language or "en"))
        self.examples = job.examples  # some sentences that it can be asked, if it has a commands file
        for name in about.thresholds.keys() - self.intents:
            raise ValueError(f"thresholds: the model has no label '{name}'. {choices(name, self.intents)}")
        self.thresholds = Thresholds(self.intents, about.threshold, about.thresholds).changed(
            threshold, thresholds
        )

    def _use(self, grammar: tree.Grammar) -> None:
        self.phrasebook = Phrasebook(grammar)  # turns meanings into sentences and back
        self.scorer = Scorer(
            self._job, self.phrasebook, self._frontend, self._recogniser, self._slot_decoders
        )
        taught = self._job.labels
        self.intents = distinct([*(taught.intents if taught else []), *grammar.intents])
        slots = distinct([*(slot.name for slot in (taught.slots[1:] if taught else [])), *grammar.slots])
        self.slots = [name for name in slots if name != RESPONSE_SLOT]
        self.lists = list(dict.fromkeys(blank.list_name for blank in grammar.blanks))
        self._spellings = {fold(intent): intent for intent in self.intents}
        self._slot_spellings = {fold(slot): slot for slot in slots}

    @cached_property
    def schema(self) -> Schema:
        """The values that each slot can take."""
        allowed = combinations.of_grammar(self.phrasebook.grammar)
        return combinations.schema([*allowed, *map(combinations.exactly, self._job.recorded_meanings)])

    def with_lists(self, lists: Lists) -> CommandModel:
        """A new model in which these lists have these values. It shares its networks with this one."""
        model = self.with_grammar(with_lists(self.phrasebook.grammar, lists))
        if unknown := model.scorer.unrecognisable(lists):
            raise SettingsError(
                f"{self.folder.path} has no recogniser that can hear new values in {some(unknown)}. "
                "Build a model from the commands file, or train it again with the default preset."
            )
        model.examples = [sentence for sentence in self.examples if model.phrasebook.meanings(sentence)]
        return model

    def with_grammar(self, grammar: tree.Grammar) -> CommandModel:
        model = copy.copy(self)
        vars(model).pop("schema", None)
        # A recording must not bring back a meaning that has been taken out of the grammar.
        before, after = self.phrasebook.sentence, Phrasebook(grammar).sentence
        kept = [meaning for meaning in self._job.recorded_meanings if after(meaning) or not before(meaning)]
        model._job = self._job.model_copy(update={"recorded_meanings": kept})
        model._use(grammar)
        return model

    def predict(
        self,
        audio: decoding.Audio,
        sample_rate: int | None = None,
        *,
        intents: Collection[str] | None = None,
        transcribe: bool = False,
        threshold: float | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Command:
        """Understand one command, given as a path, a file's bytes, a binary file or an array.

        Only `intents` are understood, if they are given. With `transcribe`, a clip that is not understood has
        its `text` too.
        """
        wanted, limits = self.checked_intents(intents), self.thresholds.changed(threshold, thresholds)
        samples = decoding.read(audio, sample_rate, max_seconds=decoding.MAX_CLIP_SECONDS)
        speech = activity.trim(samples) if self._job.trim_silence else activity.normalise(samples)
        pieces = activity.split(speech, WINDOW_SECONDS) if len(speech) else []
        # More speech than one window holds is no single command, and acting on a part would ignore the rest.
        ranking = self.scorer.rank(speech, wanted) if len(pieces) == 1 else []
        path, alternatives = decoding.path_of(audio), list(map(self._alternative, ranking))
        is_understood = bool(ranking) and alternatives[0].confidence >= limits.of(
            alternatives[0].intent or ""
        )
        text = ranking[0].text if is_understood else None
        if transcribe and text is None:
            text = self.scorer.transcribe(pieces)
        if not is_understood:
            confidence = alternatives[0].confidence if ranking else 0.0
            return Command(path, False, None, {}, confidence, alternatives[: RANKED - 1], text=text)
        best, *others = alternatives
        return Command(
            path, True, best.intent, best.slots, best.confidence, others, text=text, response=best.response
        )

    def stream(
        self,
        sample_rate: int = decoding.SAMPLE_RATE,
        *,
        channels: int = 1,
        pause_seconds: float | None = None,
        intents: Collection[str] | None = None,
        transcribe: bool = False,
    ) -> CommandStream:
        """Listen to live audio. A command ends at a pause of `pause_seconds`."""
        return CommandStream(self, sample_rate, channels, pause_seconds, intents, transcribe)

    def checked_intents(self, intents: Collection[str] | None) -> frozenset[str] | None:
        """Every spelling that the grammar has for these intents. An unknown one is refused."""
        if intents is None:
            return None
        if isinstance(intents, str):
            raise SettingsError(f"intents must be a list of names, such as {intents.split(',')}.")
        wanted = {fold(name): name for name in intents}
        for name in wanted.keys() - self._spellings.keys():
            raise SettingsError(
                f"The model has no intent '{wanted[name]}'. {choices(str(wanted[name]), self.intents)}"
            )
        spellings = [*self.intents, *(template.intent for template in self.phrasebook.grammar.templates)]
        return frozenset(intent for intent in spellings if fold(intent) in wanted)

    def _alternative(self, candidate: Candidate) -> Alternative:
        meaning, confidence = candidate.meaning, min(round(float(candidate.confidence), 4), 0.9999)
        values = {self._slot_spellings[fold(name)]: value for name, value in meaning.slots.items()}
        slots = {name: values[name] for name in self.slots if name in values}
        return Alternative(self._spellings[fold(meaning.intent)] or None, slots, confidence, meaning.response)
