"""Trains a commands model, from its sources to the files of its folder."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands import build, draft
from earwise.commands.calibration import calibrate
from earwise.commands.evaluate import is_right, score_recordings
from earwise.commands.examples import (
    Example,
    from_grammar,
    from_recordings,
    other_sounds,
    talkers,
    with_counts,
)
from earwise.commands.model import CommandModel
from earwise.commands.network import SlotModel
from earwise.commands.pdse import SlotObjective
from earwise.commands.slot_classes import ClassDecoder, Picks
from earwise.commands.slot_decoders import FIRST_WORD
from earwise.commands.warm_start import load_slot_model
from earwise.core.cores import cores
from earwise.core.errors import SettingsError, SourceError, choices, some
from earwise.core.graph import Graph
from earwise.core.labels import Meaning, fold
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources import CommandData
from earwise.data.synthesis.voices import Speech
from earwise.engine import description
from earwise.engine.folder import Contents, Folder
from earwise.engine.recognisers import pretrained
from earwise.engine.thresholds import Thresholds
from earwise.engine.training import clips, encoders, export, trainer, warm_start
from earwise.engine.training.clips import Frames, Recorded
from earwise.grammar import combinations
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.schema import Schema
from earwise.grammar.tree import Grammar, Wildcard

log = logging.getLogger(__name__)


COPIES_WANTED = 2_000  # in all: few recordings get more copies each
WORDED_SHARE = 0.8
VALIDATION_CLIPS = 400  # for the figures at the end


@dataclass(frozen=True)
class Item:
    example: Example
    frames: Frames
    augmented: bool
    hear: Callable[[], np.ndarray]  # makes its samples again


@dataclass(frozen=True)
class TrainedSlots:
    settings: Settings
    network: SlotModel
    encoder: encoders.SplitEncoder
    recogniser: pretrained.Pretrained | None
    schema: Schema
    draft_words: list[str]
    grammar: Grammar | None
    examples: list[Example]
    held_out: list[Item]
    outcome: trainer.TrainingState


def learn(
    sources: CommandData, settings: Settings, accelerator: Accelerator, spoken: list[Example] | None = None
) -> TrainedSlots:
    """`spoken` takes the place of the sentences that would be drawn from the grammar."""
    schema, recogniser = _schema(sources), _recogniser(sources.grammar, settings)
    Thresholds(schema.intents, settings.threshold, {}).changed(None, settings.thresholds)
    settings = with_counts(_with_slot_names(settings, schema), sources.grammar is not None)
    recordings = [recording for recording in sources.recordings if recording.split != "test"]
    with accelerator.local_main_process_first():
        noises = clips.read_noise_folder(settings.augmentation.noise_folder)
        examples = from_recordings(recordings, settings) if recordings else []
        phrasebook = None
        if sources.grammar:
            phrasebook = Phrasebook(sources.grammar)
            examples += spoken or from_grammar(sources.grammar, phrasebook, settings)
        torch.manual_seed(settings.seed)
        encoder = encoders.speech(settings)
        start = warm_start.load_encoder(settings, "commands", {"speech": encoder})
        examples += other_sounds(phrasebook, schema.intents, settings)
        items = encode(examples, encoder, noises, settings)
    taught = [item for item in items if not item.example.held_out]
    held_out = [item for item in items if item.example.held_out]
    if not any(item.example.is_command for item in held_out):
        log.warning("No commands can be spared to validate on, so confidence is not calibrated.")
        held_out = []
    torch.manual_seed(settings.seed)
    decodes_intent = len({example.meaning and fold(example.meaning.intent) for example in examples}) > 1
    words = draft.vocabulary(examples) if recogniser else []
    draft_labels = FIRST_WORD + len(words) if words else 0
    network = SlotModel(encoder.trained, encoder.width, schema, settings.slots, decodes_intent, draft_labels)
    load_slot_model(network, start)
    targets = torch.tensor([schema.targets(example.meaning) for example in examples if example.meaning])
    objective = (draft.DraftingObjective if words else SlotObjective)(network, settings.pdse, targets)
    outcome = trainer.fit(
        objective,
        data(taught, schema, words),
        data(held_out, schema, words),
        settings,
        accelerator,
        pretrained=encoder.pretrained_parameters,
        clipped_apart=objective.clipped_apart(),
    )
    return TrainedSlots(
        settings, network, encoder, recogniser, schema, words, sources.grammar, examples, held_out, outcome
    )


def package(trained: TrainedSlots) -> tuple[description.Description, Contents]:
    graph, calibration = _export(trained)
    heard = {example.sound.fingerprint for example in trained.examples if isinstance(example.sound, Recorded)}
    files: Contents = {
        **trained.encoder.files,
        "slots.onnx": graph,
        "weights.safetensors": export.to_safetensors(trained.network.state_dict()),
        "trained-on.txt": "\n".join(sorted(heard)).encode(),
    }
    assert isinstance(features := trained.encoder.features, description.Features)
    sources = trained.grammar, trained.recogniser, trained.settings, trained.schema.intents
    packaged = partial(
        build.package,
        *sources,
        files,
        features,
        labels=trained.schema,
        calibration=calibration,
        draft_words=trained.draft_words,
    )
    if not trained.grammar or not heard:
        return packaged()
    model = CommandModel(Folder.unsaved(Path("the new model"), *packaged()))
    return packaged(recorded_meanings=_unworded(model, trained.examples))


def _recogniser(grammar: Grammar | None, settings: Settings) -> pretrained.Pretrained | None:
    """By default, a model has one if it has a grammar and all of a Whisper's encoder, or if it needs one."""
    if not grammar:
        if settings.second_pass:
            raise SettingsError("A second pass needs a commands file. Set second_pass to 0.")
        return None
    encoder = settings.encoder
    is_whole = encoder.is_whisper and not encoder.layers and not encoder.tuned_layers
    has_free_text = any(isinstance(entry, Wildcard) for blank in grammar.blanks for entry in blank.entries)
    is_wanted = is_whole if settings.second_pass is None else settings.second_pass > 0
    return build.recogniser(grammar, settings) if is_wanted or has_free_text else None


def _unworded(model: CommandModel, examples: list[Example]) -> list[Meaning]:
    """The meanings of recordings that the grammar has no words for, which the slot decoders judge alone."""

    def is_worded(example: Example) -> bool:
        assert example.meaning and isinstance(example.sound, Recorded)
        if model.phrasebook.sentence(example.meaning) is None:
            return False
        return not model.has_recogniser or is_right(example.meaning, model.predict(example.sound.path))

    recorded = [example for example in examples if example.is_command and isinstance(example.sound, Recorded)]
    by_meaning = defaultdict(list)
    for example, worded in zip(recorded, _on_every_core(is_worded, recorded), strict=True):
        assert example.meaning
        by_meaning[example.meaning.key].append((example.meaning, worded))
    # Among many recordings of a meaning, a few that are misheard show no other wording.
    return [
        found[0][0]
        for found in by_meaning.values()
        if np.mean([worded for _, worded in found]) < WORDED_SHARE
    ]


def _schema(sources: CommandData) -> Schema:
    recorded = [r.meaning for r in sources.recordings if r.meaning and r.split != "test"]
    places = some(dict.fromkeys(recording.source for recording in sources.recordings))
    if sources.grammar:
        if not (written := combinations.of_grammar(sources.grammar)):
            raise SourceError(
                "Every sentence needs a list that is empty. "
                "Give some values to train on, or use 'earwise build'."
            )
        allows = ClassDecoder(combinations.schema(written)).allows
        if extra := [meaning for meaning in recorded if not allows(meaning)]:
            names = some(dict.fromkeys(map(str, extra)), 3)
            log.warning(
                "%s: these labels are not in the commands file, and are added to it: %s.", places, names
            )
        return combinations.schema(written + [combinations.exactly(meaning) for meaning in extra])
    if not recorded:
        raise SourceError(f"{places}: there are no commands outside the test split to train on.")
    if len({meaning.key for meaning in recorded}) < 2:
        raise SourceError(f"{places}: there is only one class, '{recorded[0]}'. Training needs at least two.")
    return combinations.schema(combinations.of_recordings(recorded))


def _with_slot_names(settings: Settings, schema: Schema) -> Settings:
    """Check the slots that the settings name. The paper's action and object stand for the two largest."""
    names, pdse = [slot.name for slot in schema.slots], settings.pdse
    named = {*settings.slots.decoders, *pdse.fractions, *pdse.adversaries, *pdse.adversaries.values()}
    largest = sorted(schema.slots, key=lambda slot: -sum(slot.part_sizes))
    free = [slot.name for slot in largest if slot.name not in named and (slot.ranges or slot.values[1:])]
    actual = {name: name for name in names}
    for name in sorted(named - set(names), reverse=True):
        if name not in ("object", "action"):
            raise SettingsError(
                f"The settings name a slot '{name}' that the source lacks. {choices(name, names)}"
            )
        if free:
            actual[name] = free.pop(0)
            log.info("The slot %s takes the place of the paper's %s.", actual[name], name)

    def renamed(by_name: dict[str, Any]) -> dict[str, Any]:
        return {actual[name]: value for name, value in by_name.items() if name in actual}

    pairs = {name: actual[other] for name, other in renamed(pdse.adversaries).items() if other in actual}
    slots = settings.slots.model_copy(update={"decoders": renamed(settings.slots.decoders)})
    pdse = pdse.model_copy(update={"fractions": renamed(pdse.fractions), "adversaries": pairs})
    return settings.model_copy(update={"slots": slots, "pdse": pdse})


def encode(
    examples: list[Example], encoder: encoders.SplitEncoder, noises: Sequence[Path], settings: Settings
) -> list[Item]:
    babblers = talkers(settings)
    spoken = clips.synthesise([*babblers, *(e.sound for e in examples if isinstance(e.sound, Speech))])
    recipe = clips.Recipe.of(encoder, settings, settings.trim_silence, [spoken[t] for t in babblers], noises)
    recorded = sum(isinstance(example.sound, Recorded) for example in examples)

    def copies(example: Example) -> int:
        if settings.augmentation.copies is not None:
            return settings.augmentation.copies
        return min(max(COPIES_WANTED // recorded, 1), 12) if isinstance(example.sound, Recorded) else 2

    encoded = clips.encode([(example.sound, copies(example)) for example in examples], recipe)
    return [
        Item(example, frames, copy > 0, partial(clips.version, example.sound, copy, recipe))
        for example, versions in zip(examples, encoded, strict=True)
        for copy, frames in enumerate(versions)
    ]


def data(items: list[Item], schema: Schema, words: list[str]) -> trainer.Data:
    targets = torch.tensor([schema.targets(item.example.meaning) for item in items])
    drafts = [draft.targets([item.example for item in items], words)] if words else []

    def collate(batch: Sequence[int]) -> tuple[torch.Tensor, ...]:
        frames = trainer.pad([torch.from_numpy(items[index].frames.load()) for index in batch])
        return *frames, *(labels[batch] for labels in [targets, *drafts])

    key = stable_hash([item.frames.path.name for item in items], targets.tolist())
    return trainer.Data([item.frames.length for item in items], collate, key)


def _truth(item: Item) -> Meaning | None:
    return item.example.meaning if item.example.is_command else None


def _on_every_core[U, T](work: Callable[[U], T], items: Sequence[U]) -> list[T]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


def _export(trained: TrainedSlots) -> tuple[bytes, description.Calibration]:
    """The int8 graph, unless it loses accuracy on validation, and its calibration."""
    schema, held_out = trained.schema, trained.held_out
    graphs = [export.to_onnx(trained.network, frames=torch.zeros(1, 101, trained.encoder.input_width))]
    if trained.settings.int8:
        graphs.append(export.to_int8(graphs[0]))
    decoder, outcomes = ClassDecoder(schema), []

    def closest(run: Graph, item: Item) -> tuple[Picks, float]:
        frames = item.frames.load().astype(np.float32)
        return decoder.best(decoder.scores(run(frames=frames[None])[0]), 1).popitem()

    for graph in graphs:
        best = _on_every_core(partial(closest, Graph(graph, threads=1)), held_out)
        truths = map(_truth, held_out)
        correct = [
            truth is not None and schema.targets(truth) == schema.targets(decoder.meaning(picks))
            for truth, (picks, _) in zip(truths, best, strict=True)
        ]
        outcomes.append(([log_p for _, log_p in best], correct))
    # A clip or two either way is chance.
    chosen = -1 if sum(outcomes[0][1]) - sum(outcomes[-1][1]) <= 1 + len(held_out) // 500 else 0
    return graphs[chosen], calibrate(*outcomes[chosen])


def summarise(model: CommandModel, trained: TrainedSlots, sources: CommandData) -> None:
    """Score the exported model through `predict`, as users will run it."""
    groups: dict[str, list[bool]] = {}
    items = trained.held_out[:: len(trained.held_out) // VALIDATION_CLIPS + 1]
    results = _on_every_core(lambda item: model.predict(item.hear(), SAMPLE_RATE), items)
    for item, result in zip(items, results, strict=True):
        sound = item.example.sound
        is_real = isinstance(sound, Recorded) and not sound.scrambled
        if item.example.is_command:
            title = "Validation accuracy" + (", with added noise" if item.augmented else "")
        else:
            title = "Other sounds and near misses rejected"
        origin = "recordings" if is_real else "synthetic voices"
        groups.setdefault(f"{title} ({origin})", []).append(is_right(_truth(item), result))
    for title, right in groups.items():
        log.info("%s: %.1f%% of %d clips", title, 100 * np.mean(right), len(right))
    if tests := [recording for recording in sources.recordings if recording.split == "test"]:
        log.info("Test split: %s", score_recordings(model, tests).headline())
