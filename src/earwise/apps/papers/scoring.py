"""Scores as the papers do: the float network, with no trimming, rejection or grammar, and acts at 0.5."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from earwise.commands.examples import Example, checked
from earwise.commands.train import TrainedSlots, encode
from earwise.conversations import completion
from earwise.conversations.batches import stretches_of
from earwise.conversations.evaluate import compare
from earwise.conversations.train import TrainedHierarchy, true_acts
from earwise.core.labels import Meaning, Value, fold
from earwise.core.seeding import stable_hash
from earwise.core.settings import Pdse, Settings
from earwise.data.sources import CommandData, ConversationData
from earwise.data.synthesis.voices import Cast
from earwise.engine.training import trainer
from earwise.engine.training.encoders import count
from earwise.grammar.sampling import sample
from earwise.grammar.schema import IGNORED, Slot

TEST_SENTENCES = 1_000
BATCH_SIZE = 64
PROBE_FOLDS = 4


@dataclass(frozen=True)
class Scored:
    figures: dict[str, float | None]  # in per cent
    predictions: list[dict[str, Any]]
    parameters: int  # that prediction uses
    synthetic_voices: bool


@torch.no_grad()
def score_commands(trained: TrainedSlots, test: CommandData, device: torch.device) -> Scored:
    examples, names = _test_examples(test, trained.settings)
    # Synthetic voices are too clean to tell systems apart, so they are scored in noise.
    is_voiced = test.grammar is not None
    encoded = encode(examples, trained.encoder, (), _with_copies(trained.settings, int(is_voiced)))
    items = [item for item in encoded if item.augmented == is_voiced]
    network, embeddings = trained.network.to(device), []
    logits: list[tuple[np.ndarray, ...]] = []
    for start in range(0, len(items), BATCH_SIZE):
        batch = trainer.pad(
            [torch.from_numpy(item.frames.load()) for item in items[start : start + BATCH_SIZE]]
        )
        e = network.embed(*(tensor.to(device) for tensor in batch))
        embeddings.append(torch.stack(e, dim=1).cpu().numpy())
        logits += zip(*(part.cpu().numpy() for part in network.classify(e)), strict=True)
    predictions = []
    for example, name, clip_logits in zip(examples, names, logits, strict=True):
        assert example.meaning
        expected = {fold(slot): value for slot, value in example.meaning.slots.items()}
        wanted = [expected.get(fold(slot.name)) for slot in trained.schema.slots[1:]]
        wanted = [example.meaning.intent] * network.decodes_intent + wanted
        found = {slot.name: _likeliest(slot, x) for slot, x in zip(network.slots, clip_logits, strict=True)}
        is_right = [_folded(value) for value in wanted] == [_folded(value) for value in found.values()]
        predictions.append(
            {"clip": name, "expected": str(example.meaning), "found": found, "right": is_right}
        )
    figures = {
        "error rate": 100 * float(np.mean([not prediction["right"] for prediction in predictions])),
        "probe": _probe(trained, np.concatenate(embeddings), [example.meaning for example in examples]),
    }
    return Scored(figures, predictions, count(network) + trained.encoder.frozen_parameters, is_voiced)


def score_conversations(trained: TrainedHierarchy, test: ConversationData, device: torch.device) -> Scored:
    settings, calls = _with_copies(trained.settings, 0), test.calls
    is_heard = trained.kind == "speech" or settings.text.cascade
    is_voiced = is_heard and any(turn.audio is None for call in calls for turn in call.turns)
    if is_voiced:
        calls = completion.with_audio(calls, settings)
    if trained.kind == "text":
        calls = completion.with_text(calls, settings, settings.text.cascade)[0]
    encoder = trained.encoders[trained.kind]
    stretches = stretches_of(calls, {trained.kind: encoder}, settings)
    turns, found = [turn for call in calls for turn in call.labelled], trained.acts(stretches, device)
    scores = compare(true_acts(stretches), found, len(calls))
    trained_parameters = sum(
        count(member.utterance[trained.kind]) + count(member.conversation) for member in trained.members
    )
    return Scored(
        {"macro-F1": 100 * scores.macro_f1, "micro-F1": 100 * scores.micro_f1},
        [{"turn": t.place, "expected": t.acts, "found": acts} for t, acts in zip(turns, found, strict=True)],
        trained_parameters + encoder.frozen_parameters,
        is_voiced,
    )


def _test_examples(test: CommandData, settings: Settings) -> tuple[list[Example], list[str]]:
    if test.grammar:
        cast = Cast.for_scoring(test.grammar.language, settings.synthesis)
        most = min(settings.synthesis.sentences or TEST_SENTENCES, TEST_SENTENCES)
        sentences = sample(test.grammar, most, stable_hash("evaluation"))
        examples = [Example(cast.speech(s.spoken, s.seed), s.meaning, True) for s in sentences]
        return examples, [sentence.written for sentence in sentences]
    recordings = [recording for recording in test.recordings if recording.meaning]
    examples = [Example(checked(r), r.meaning, True) for r in recordings]
    return examples, [str(recording.path) for recording in recordings]


def _with_copies(settings: Settings, copies: int) -> Settings:
    """The test set is the same whatever the seed of the run."""
    augmentation = settings.augmentation.model_copy(update={"copies": copies, "noise_folder": None})
    return settings.model_copy(update={"augmentation": augmentation, "data_seed": 0})


def _likeliest(slot: Slot, logits: np.ndarray) -> Value | None:
    """Any value of the slot, whatever the other slots have. A number's parts add up."""
    parts = np.split(logits, np.cumsum(slot.part_sizes)[:-1])
    log_p = [part - np.logaddexp.reduce(part) for part in parts]
    values = [
        value for option in range(1 + len(slot.values) + len(slot.ranges)) for value in slot.option(option)
    ]
    return max(
        values, key=lambda v: sum(p[c] for p, c in zip(log_p, slot.code(v), strict=True) if c != IGNORED)
    )


def _folded(value: Value | None) -> str | None:
    return None if value is None else fold(value)


def _probe(trained: TrainedSlots, embeddings: np.ndarray, meanings: list[Meaning | None]) -> float | None:
    """How often a fresh classifier gets the other slot from e_D. Without PDSE, e_D is the first quarter.

    The slot is the paper's object, or else the largest. `embeddings` is [clips, slots, width].
    """
    slots, pdse = trained.network.slots, trained.settings.pdse
    by_size = sorted(
        slots, key=lambda slot: (slot.name != "object", slot.name != "action", -sum(slot.part_sizes))
    )
    if len(by_size) < 2 or len(meanings) < 10 * PROBE_FOLDS:
        return None
    probed = by_size[0]
    other = pdse.adversaries.get(probed.name, by_size[1].name)
    labels = [str(m.intent if other == "intent" else m.slots.get(other)) for m in meanings if m]
    fraction = pdse.fractions.get(probed.name, pdse.fraction) or Pdse().fraction
    e_d = embeddings[:, slots.index(probed), : int(fraction * embeddings.shape[2])]
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    folds = KFold(PROBE_FOLDS, shuffle=True, random_state=0)
    return 100 * float(cross_val_score(probe, e_d, labels, cv=folds).mean()) if len(set(labels)) > 1 else None
