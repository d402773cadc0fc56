"""Trains a commands model, from its sources to its folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from earwise import evaluation
from earwise.errors import SettingsError, SourceError, choices, some
from earwise.grammar import combinations
from earwise.labels import Meaning, Schema
from earwise.models.pdse import SlotObjective, choose_adversaries
from earwise.models.slots import SlotModel
from earwise.runtime import description, folder
from earwise.runtime.commands import CommandModel, Thresholds, decide
from earwise.runtime.decoding import Decoder
from earwise.runtime.graph import Graph
from earwise.settings import Settings
from earwise.sources import Commands
from earwise.synthesis.voices import Speech
from earwise.training import clips, command_examples, encoders, export, trainer
from earwise.training.calibration import calibrate
from earwise.training.clips import Frames, Recorded
from earwise.training.command_examples import Example

log = logging.getLogger(__name__)

FRAMES_WANTED = 8_000  # clips, counting copies: few recordings get more copies each
EXAMPLES_KEPT = 12


@dataclass(frozen=True)
class Item:
    example: Example
    frames: Frames
    augmented: bool


def train(sources: Commands, output: Path, settings: Settings) -> tuple[CommandModel, trainer.Outcome]:
    schema = _schema(sources)
    thresholds = _check_names(schema, settings)
    recordings = [recording for recording in sources.recordings if recording.split != "test"]
    noise_folder = settings.augmentation.noise_folder
    noises = clips.read_noise_folder(Path(noise_folder)) if noise_folder else ()
    examples = command_examples.from_recordings(recordings, settings) if recordings else []
    encoder = encoders.build(settings)
    if sources.grammar:
        examples += command_examples.from_grammar(sources.grammar, settings)
    examples += command_examples.other_sounds(sources.grammar, schema.intents, settings)
    items = _encode(examples, encoder, noises, settings)
    taught = [item for item in items if not item.example.held_out]
    held_out = [item for item in items if item.example.held_out]

    torch.manual_seed(settings.seed)
    network = SlotModel(encoder.trained, encoder.width, schema, settings.slots)
    commands = np.array([schema.targets(example.meaning) for example in examples if example.is_command])
    adversaries = choose_adversaries(
        schema, np.random.default_rng(0).permutation(commands), settings.pdse.adversaries
    )
    objective = SlotObjective(network, schema, settings.pdse, adversaries)
    can_validate = any(item.example.is_command for item in held_out)
    if not can_validate:
        log.warning("There are too few commands to validate on, so confidence is not calibrated.")
        held_out = []
    outcome = trainer.fit(
        objective,
        _data(taught, schema),
        _data(held_out, schema),
        settings,
        pretrained=list(encoder.trained.parameters()),
        clipped_apart=objective.clipped_apart(),
    )

    log.info("Exporting.")
    graph, calibration = _export(network, taught[0].frames, held_out, schema, settings)
    job = description.Commands(
        labels=schema,
        calibration=calibration,
        threshold=thresholds.default,
        intent_thresholds=thresholds.by_intent,
        examples=_sample_sentences(examples),
    )
    heard = sorted({example.sound.fingerprint for example in examples if isinstance(example.sound, Recorded)})
    folder.write(
        output,
        description.Description(
            language=settings.language, features=encoder.features, job=job, settings=settings.model_dump()
        ),
        {
            "encoder.onnx": encoder.frozen.read_bytes(),
            "slots.onnx": graph,
            "weights.safetensors": safetensors.torch.save(network.state_dict()),
            "trained-on.txt": "\n".join(heard).encode(),
        },
    )
    model = CommandModel(folder.Folder(output))
    _summarise(model, held_out, sources)
    return model, outcome


def _schema(sources: Commands) -> Schema:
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
        return combinations.schema(written + [combinations.exactly(meaning) for meaning in extra])
    if not recorded:
        raise SourceError(f"{places}: there are no commands outside the test split to train on.")
    if len({meaning.key for meaning in recorded}) < 2:
        raise SourceError(f"{places}: there is only one class, '{recorded[0]}'. Training needs at least two.")
    return combinations.schema(combinations.of_recordings(recorded))


def _check_names(schema: Schema, settings: Settings) -> Thresholds:
    names, pdse = [slot.name for slot in schema.slots], settings.pdse
    for name in [*settings.slots.decoders, *pdse.fractions, *pdse.adversaries, *pdse.adversaries.values()]:
        if name not in names:
            raise SettingsError(
                f"The settings name a slot '{name}' that the source lacks. {choices(name, names)}"
            )
    return Thresholds(settings.threshold, {}).changed(schema.intents, None, settings.intent_thresholds)


def _encode(
    examples: list[Example], encoder: encoders.SpeechEncoder, noises: tuple[Path, ...], settings: Settings
) -> list[Item]:
    talkers = command_examples.talkers(settings)
    spoken = clips.synthesise([*talkers, *(e.sound for e in examples if isinstance(e.sound, Speech))])
    ratio_db = settings.augmentation.noise_ratio_db
    recipe = clips.Recipe(
        encoder.features, encoder.frozen, settings.seed, ratio_db, tuple(spoken[t] for t in talkers), noises
    )
    recorded = sum(isinstance(example.sound, Recorded) for example in examples)

    def copies(example: Example) -> int:
        if settings.augmentation.copies is not None:
            return settings.augmentation.copies
        return min(max(FRAMES_WANTED // 2 // recorded, 1), 12) if isinstance(example.sound, Recorded) else 2

    encoded = clips.encode([(example.sound, copies(example)) for example in examples], recipe)
    return [
        Item(example, frames, augmented=copy > 0)
        for example, versions in zip(examples, encoded, strict=True)
        for copy, frames in enumerate(versions)
    ]


def _data(items: list[Item], schema: Schema) -> trainer.Data:
    targets = torch.tensor([schema.targets(item.example.meaning) for item in items])

    def collate(batch: Sequence[int]) -> tuple[torch.Tensor, ...]:
        return *trainer.pad([items[index].frames.load() for index in batch]), targets[batch]

    return trainer.Data([item.frames.length for item in items], collate)


def _truth(item: Item) -> Meaning | None:
    return item.example.meaning if item.example.is_command else None


def _export(
    network: SlotModel, sample: Frames, held_out: list[Item], schema: Schema, settings: Settings
) -> tuple[bytes, description.Calibration]:
    """The int8 graph, unless it loses accuracy on validation, and its calibration."""
    graphs = [export.to_onnx(network, frames=torch.zeros(1, 101, sample.load().shape[1]))]
    if settings.int8:
        graphs.append(export.to_int8(graphs[0]))
    decode, outcomes = Decoder(schema), []
    for graph in graphs:
        run = Graph(graph, torch.get_num_threads())
        best = [decode(run(frames=item.frames.load()[None].astype(np.float32))[0], 1)[0] for item in held_out]
        truths = map(_truth, held_out)
        correct = [
            truth is not None and truth.key == found.key
            for truth, (found, _) in zip(truths, best, strict=True)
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


def _summarise(model: CommandModel, held_out: list[Item], sources: Commands) -> None:
    """Score the exported model. The cached frames came from its own encoder, so they need not be made again."""
    groups: dict[str, list[bool]] = {}
    for item in held_out:
        result = decide(model.rank(item.frames.load().astype(np.float32)), model.thresholds)
        sound = item.example.sound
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
