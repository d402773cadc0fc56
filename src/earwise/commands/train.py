"""Trains a commands model, from its sources to the files of its folder."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator

from earwise.commands import evaluate as evaluation
from earwise.commands import examples as command_examples
from earwise.commands import second_pass_files as second_pass
from earwise.commands import wording
from earwise.commands.calibration import calibrate
from earwise.commands.examples import Example
from earwise.commands.model import CommandModel, decide
from earwise.commands.network import SlotModel
from earwise.commands.pdse import SlotObjective
from earwise.commands.second_pass import Wording
from earwise.commands.slot_decoders import Decoder, Picks
from earwise.core.cores import cores
from earwise.core.errors import SettingsError, SourceError, choices, some
from earwise.core.graph import Graph
from earwise.core.labels import Meaning, fold
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources import Commands
from earwise.data.synthesis.voices import Speech
from earwise.engine import description
from earwise.engine.thresholds import Thresholds
from earwise.engine.training import clips, encoders, export, trainer, warm_start
from earwise.engine.training.clips import Frames, Recorded
from earwise.grammar import combinations
from earwise.grammar.schema import Schema
from earwise.grammar.tree import Grammar

log = logging.getLogger(__name__)

T = TypeVar("T")

COPIES_WANTED = 2_000  # in all: few recordings get more copies each
EXAMPLES_KEPT = 12


@dataclass(frozen=True)
class Item:
    example: Example
    frames: Frames
    augmented: bool


@dataclass(frozen=True)
class Learned:
    settings: Settings
    network: SlotModel
    encoder: encoders.Parts
    schema: Schema
    grammar: Grammar | None
    examples: list[Example]
    held_out: list[Item]
    outcome: trainer.Outcome


def learn(sources: Commands, settings: Settings, accelerator: Accelerator) -> Learned:
    schema, is_complete = _schema(sources)
    level = second_pass.level(settings, schema, is_complete)
    settings = settings.model_copy(update={"second_pass": level})
    Thresholds(schema.intents, settings.threshold, {}).changed(None, settings.thresholds)
    settings = command_examples.with_counts(_with_slot_names(settings, schema), sources.grammar is not None)
    recordings = [recording for recording in sources.recordings if recording.split != "test"]
    with accelerator.local_main_process_first():
        noises = clips.read_noise_folder(settings.augmentation.noise_folder)
        examples = command_examples.from_recordings(recordings, settings) if recordings else []
        phrasebook = None
        if sources.grammar:
            phrasebook = wording.phrasebook(sources.grammar, schema)
            examples += command_examples.from_grammar(sources.grammar, phrasebook, settings)
        torch.manual_seed(settings.seed)
        encoder = encoders.speech(settings)
        start = warm_start.load_encoder(settings, "commands", {"speech": encoder})
        examples += command_examples.other_sounds(phrasebook, schema.intents, settings)
        items = encode(examples, encoder, noises, settings)
    taught = [item for item in items if not item.example.held_out]
    held_out = [item for item in items if item.example.held_out]
    if not any(item.example.is_command for item in held_out):
        log.warning("No commands can be spared to validate on, so confidence is not calibrated.")
        held_out = []
    torch.manual_seed(settings.seed)
    decodes_intent = len({example.meaning and fold(example.meaning.intent) for example in examples}) > 1
    network = SlotModel(encoder.trained, encoder.width, schema, settings.slots, decodes_intent)
    warm_start.load_slot_model(network, start)
    targets = torch.tensor([schema.targets(example.meaning) for example in examples if example.meaning])
    objective = SlotObjective(network, settings.pdse, targets)
    outcome = trainer.fit(
        objective,
        data(taught, schema),
        data(held_out, schema),
        settings,
        accelerator,
        pretrained=encoder.pretrained_parameters,
        clipped_apart=objective.clipped_apart(),
    )
    return Learned(settings, network, encoder, schema, sources.grammar, examples, held_out, outcome)


def package(learned: Learned) -> tuple[description.Description, dict[str, bytes]]:
    settings, examples = learned.settings, learned.examples
    graph, calibration = _export(learned)
    thresholds = Thresholds(learned.schema.intents, settings.threshold, {}).changed(None, settings.thresholds)
    about = description.Description(
        language=settings.language,
        features=learned.encoder.features,
        job=description.Commands(
            labels=learned.schema,
            calibration=calibration,
            trim_silence=settings.trim_silence,
            second_pass=settings.second_pass or 0,
            verdict=second_pass.VERDICT,
            examples=_sample_sentences(examples),
        ),
        threshold=thresholds.default,
        thresholds=dict(thresholds.by_label),
        settings=settings.model_dump(),
    )
    heard = sorted({example.sound.fingerprint for example in examples if isinstance(example.sound, Recorded)})
    files = {role: path.read_bytes() for role, path in learned.encoder.files.items()}
    if learned.grammar and settings.second_pass:
        files |= second_pass.files(learned.grammar, learned.schema, settings)
    elif learned.grammar:
        written = Wording(parts=wording.parts(learned.grammar, learned.schema))
        files["wording.json"] = written.model_dump_json(exclude_defaults=True).encode()
    return about, files | {
        "slots.onnx": graph,
        "weights.safetensors": export.to_safetensors(learned.network.state_dict()),
        "trained-on.txt": "\n".join(heard).encode(),
    }


def _schema(sources: Commands) -> tuple[Schema, bool]:
    """Also tells whether a commands file allows every meaning."""
    recorded = [r.meaning for r in sources.recordings if r.meaning and r.split != "test"]
    places = some(dict.fromkeys(recording.source for recording in sources.recordings))
    if sources.grammar:
        written = combinations.of_grammar(sources.grammar)
        allows = Decoder(combinations.schema(written)).allows
        if extra := [meaning for meaning in recorded if not allows(meaning)]:
            names = some(dict.fromkeys(map(str, extra)), 3)
            log.warning(
                "%s: these labels are not in the commands file, and are added to it: %s.", places, names
            )
        return combinations.schema(written + [combinations.exactly(meaning) for meaning in extra]), not extra
    if not recorded:
        raise SourceError(f"{places}: there are no commands outside the test split to train on.")
    if len({meaning.key for meaning in recorded}) < 2:
        raise SourceError(f"{places}: there is only one class, '{recorded[0]}'. Training needs at least two.")
    return combinations.schema(combinations.of_recordings(recorded)), False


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

    pairs = {own: actual[other] for own, other in renamed(pdse.adversaries).items() if other in actual}
    slots = settings.slots.model_copy(update={"decoders": renamed(settings.slots.decoders)})
    pdse = pdse.model_copy(update={"fractions": renamed(pdse.fractions), "adversaries": pairs})
    return settings.model_copy(update={"slots": slots, "pdse": pdse})


def encode(
    examples: list[Example], encoder: encoders.Parts, noises: Sequence[Path], settings: Settings
) -> list[Item]:
    talkers = command_examples.talkers(settings)
    spoken = clips.synthesise([*talkers, *(e.sound for e in examples if isinstance(e.sound, Speech))])
    recipe = clips.Recipe.of(encoder, settings, settings.trim_silence, [spoken[t] for t in talkers], noises)
    recorded = sum(isinstance(example.sound, Recorded) for example in examples)

    def copies(example: Example) -> int:
        if settings.augmentation.copies is not None:
            return settings.augmentation.copies
        return min(max(COPIES_WANTED // recorded, 1), 12) if isinstance(example.sound, Recorded) else 2

    encoded = clips.encode([(example.sound, copies(example)) for example in examples], recipe)
    return [
        Item(example, frames, augmented=copy > 0)
        for example, versions in zip(examples, encoded, strict=True)
        for copy, frames in enumerate(versions)
    ]


def data(items: list[Item], schema: Schema) -> trainer.Data:
    targets = torch.tensor([schema.targets(item.example.meaning) for item in items])

    def collate(batch: Sequence[int]) -> tuple[torch.Tensor, ...]:
        return *trainer.pad([torch.from_numpy(items[index].frames.load()) for index in batch]), targets[batch]

    key = stable_hash([item.frames.path.name for item in items], targets.tolist())
    return trainer.Data([item.frames.length for item in items], collate, key)


def _truth(item: Item) -> Meaning | None:
    return item.example.meaning if item.example.is_command else None


def _on_every_core(work: Callable[[np.ndarray], T], items: list[Item]) -> list[T]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda item: work(item.frames.load().astype(np.float32)), items))


def _export(learned: Learned) -> tuple[bytes, description.Calibration]:
    """The int8 graph, unless it loses accuracy on validation, and its calibration."""
    schema, held_out = learned.schema, learned.held_out
    graphs = [export.to_onnx(learned.network, frames=torch.zeros(1, 101, learned.encoder.input_width))]
    if learned.settings.int8:
        graphs.append(export.to_int8(graphs[0]))
    decoder, outcomes = Decoder(schema), []

    def closest(run: Graph, frames: np.ndarray) -> tuple[Picks, float]:
        return decoder.best(decoder.scores(run(frames=frames[None])[0]), 1).popitem()

    for graph in graphs:
        best = _on_every_core(partial(closest, Graph(graph, threads=1)), held_out)
        truths = map(_truth, held_out)
        correct = [
            truth is not None and truth.key == decoder.meaning(picks).key
            for truth, (picks, _) in zip(truths, best, strict=True)
        ]
        outcomes.append(([log_p for _, log_p in best], correct))
    # A clip or two either way is chance.
    chosen = -1 if sum(outcomes[0][1]) - sum(outcomes[-1][1]) <= 1 + len(held_out) // 500 else 0
    return graphs[chosen], calibrate(*outcomes[chosen])


def _sample_sentences(examples: list[Example]) -> list[str]:
    """A few of each intent."""
    by_intent: dict[str, dict[str, None]] = {}
    for example in examples:
        if example.is_command and example.meaning and isinstance(example.sound, Speech):
            by_intent.setdefault(example.meaning.intent, {})[example.sound.text] = None
    return [
        text
        for texts in by_intent.values()
        for text in list(texts)[: max(EXAMPLES_KEPT // len(by_intent), 2)]
    ]


def summarise(model: CommandModel, learned: Learned, sources: Commands) -> None:
    """Score the exported model. The cached frames came from its own encoder, so they are not made again."""
    groups: dict[str, list[bool]] = {}
    for item, ranking in zip(learned.held_out, _on_every_core(model.rank, learned.held_out), strict=True):
        result, sound = decide(ranking, model.thresholds), item.example.sound
        is_real = isinstance(sound, Recorded) and not sound.scrambled
        if item.example.is_command:
            title = "Validation accuracy" + (", with added noise" if item.augmented else "")
        else:
            title = "Other sounds and near misses rejected"
        origin = "recordings" if is_real else "synthetic voices"
        groups.setdefault(f"{title} ({origin})", []).append(evaluation.is_right(_truth(item), result))
    for title, right in groups.items():
        log.info("%s: %.1f%% of %d clips", title, 100 * np.mean(right), len(right))
    if tests := [recording for recording in sources.recordings if recording.split == "test"]:
        log.info("Test split: %s", evaluation.score_recordings(model, tests).headline())
