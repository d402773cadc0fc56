"""Scores as the papers do: the float network, with no rejection or grammar, and acts at 0.5."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from earwise.apps.papers import spoken
from earwise.apps.papers.correlation import Correlation, object_first, value_in
from earwise.apps.papers.figures import Tally, tally
from earwise.apps.papers.folds import group_of
from earwise.commands.examples import Example, checked
from earwise.commands.train import Item, TrainedSlots, encode
from earwise.conversations import completion, evaluate
from earwise.conversations.batches import stretches_of
from earwise.conversations.train import TrainedHierarchy, true_acts
from earwise.core.labels import Meaning, Value, fold
from earwise.core.seeding import stable_hash
from earwise.core.settings import Augmentation, Pdse, Settings
from earwise.data.sources import CommandData, ConversationData
from earwise.data.synthesis.voices import Speech, VariantSpeech
from earwise.engine.training import trainer
from earwise.engine.training.encoders import count
from earwise.grammar.schema import IGNORED, Slot

BATCH_SIZE = 64
PROBE_FOLDS = 4
NOISY_CLIPS, MOST_NOISY_COPIES = 2_000, 4  # A small test set gets more noisy copies of each clip.
NOISE_RATIO_DB = 0, 20


@dataclass(frozen=True)
class Clip:
    example: Example
    meaning: Meaning
    name: str
    group: str  # its speaker, where that is known


@dataclass(frozen=True)
class Scored:
    tallies: dict[str, Tally]  # by figure
    predictions: list[dict[str, Any]]
    parameters: int  # that prediction uses
    synthetic_voices: bool


def clips_of(test: CommandData, settings: Settings, as_published: bool) -> list[Clip]:
    if not test.grammar:
        return [
            Clip(Example(checked(r), r.meaning, True), r.meaning, str(r.path), group_of(r))
            for r in test.recordings
            if r.meaning
        ]
    return [
        Clip(e, e.meaning, s.text, s.variant if isinstance(s, VariantSpeech) else str(s.seed))
        for e in spoken.for_testing(test.grammar, settings, as_published)
        if e.meaning and isinstance(s := e.sound, Speech)
    ]


def score_commands(
    trained: TrainedSlots, clips: list[Clip], correlation: Correlation | None, device: torch.device
) -> Scored:
    copies = min(max(NOISY_CLIPS // len(clips), 1), MOST_NOISY_COPIES)
    items = encode([clip.example for clip in clips], trained.encoder, (), _for_test(trained.settings, copies))
    embeddings, logits = _outputs(trained, items, device)
    slots, versions = trained.network.slots, copies + 1  # Each clip as it is comes before its noisy copies.
    found = [{slot.name: _likeliest(slot, x) for slot, x in zip(slots, row, strict=True)} for row in logits]
    is_right = [
        all(_folded(value) == value_in(clips[index // versions].meaning, name) for name, value in one.items())
        for index, one in enumerate(found)
    ]
    wrong = ~np.reshape(is_right, (len(clips), versions))

    def errors(chosen: list[bool], columns: slice) -> Tally:
        rows = zip(clips, wrong[:, columns], chosen, strict=True)
        return tally((clip.group, "", row.sum(), len(row)) for clip, row, is_chosen in rows if is_chosen)

    every, as_it_is, noisy = [True] * len(clips), slice(1), slice(1, None)
    tallies = {"error rate": errors(every, as_it_is), "in noise": errors(every, noisy)}
    if correlation:
        rare = [correlation.is_rare(clip.meaning) for clip in clips]
        tallies |= {"rare pairs": errors(rare, as_it_is), "rare pairs in noise": errors(rare, noisy)}
    tallies["probe"] = _probe(trained, embeddings[::versions], clips)
    predictions = [
        {"clip": clip.name, "expected": str(clip.meaning), "found": values, "right": right}
        for clip, values, right in zip(clips, found[::versions], is_right[::versions], strict=True)
    ]
    parameters = count(trained.network) + trained.encoder.frozen_parameters
    return Scored(tallies, predictions, parameters, isinstance(clips[0].example.sound, Speech))


def score_conversations(trained: TrainedHierarchy, test: ConversationData, device: torch.device) -> Scored:
    settings, calls = _for_test(trained.settings, 0), test.calls
    is_heard = trained.kind == "speech" or settings.text.cascade
    is_voiced = is_heard and any(turn.audio is None for call in calls for turn in call.turns)
    if is_voiced:
        calls = completion.with_audio(calls, settings)
    if trained.kind == "text":
        calls = completion.with_text(calls, settings, settings.text.cascade)[0]
    encoder = trained.encoders[trained.kind]
    stretches = stretches_of(calls, {trained.kind: encoder}, settings)
    turns, found = [turn for call in calls for turn in call.labelled], trained.acts(stretches, device)
    trained_parameters = sum(
        count(member.utterance[trained.kind]) + count(member.conversation) for member in trained.members
    )
    return Scored(
        f1_tallies([call.key for call in test.calls for _ in call.labelled], true_acts(stretches), found),
        [{"turn": t.place, "expected": t.acts, "found": acts} for t, acts in zip(turns, found, strict=True)],
        trained_parameters + encoder.frozen_parameters,
        is_voiced,
    )


def f1_tallies(calls: list[str], labels: list[tuple[str, ...]], found: list[list[str]]) -> dict[str, Tally]:
    """The arguments have an entry for each turn."""
    acts = sorted({fold(act) for turn_acts in [*labels, *found] for act in turn_acts})
    rows = zip(calls, evaluate.table(labels, acts), evaluate.table(found, acts), strict=True)
    counts = [
        (call, act, 2 * (is_true & is_found), int(is_true) + int(is_found))
        for call, *row in rows
        for act, is_true, is_found in zip(acts, *row, strict=True)
    ]
    return {"macro-F1": tally(counts), "micro-F1": tally((call, "", n, d) for call, _, n, d in counts)}


@torch.no_grad()
def _outputs(
    trained: TrainedSlots, items: list[Item], device: torch.device
) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
    """The embeddings [clips, slots, width], and each clip's logits for each slot."""
    network, embeddings = trained.network.to(device), []
    logits: list[tuple[np.ndarray, ...]] = []
    for start in range(0, len(items), BATCH_SIZE):
        batch = trainer.pad(
            [torch.from_numpy(item.frames.load()) for item in items[start : start + BATCH_SIZE]]
        )
        e = network.embed(*(tensor.to(device) for tensor in batch))
        embeddings.append(torch.stack(e, dim=1).cpu().numpy())
        logits += zip(*(part.cpu().numpy() for part in network.classify(e)), strict=True)
    return np.concatenate(embeddings), logits


def _for_test(settings: Settings, copies: int) -> Settings:
    """Every run is tested in the same noise, and none has trained in it or on its talkers."""
    return settings.model_copy(
        update={
            "augmentation": Augmentation(copies=copies, noise_ratio_db=NOISE_RATIO_DB),
            "synthesis": settings.synthesis.model_copy(update={"other_speech": 0}),
            "data_seed": stable_hash("test noise"),
        }
    )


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


def _probe(trained: TrainedSlots, embeddings: np.ndarray, clips: list[Clip]) -> Tally:
    """How often a fresh classifier gets the action from the object's e_D. Without PDSE, that is a quarter."""
    slots, pdse = trained.network.slots, trained.settings.pdse
    if len(slots) < 2 or len(clips) < 10 * PROBE_FOLDS:
        return {}
    probed, action, *_ = object_first(slots)
    labels = [str(value_in(clip.meaning, pdse.adversaries.get(probed.name, action.name))) for clip in clips]
    folds = list(KFold(PROBE_FOLDS, shuffle=True, random_state=0).split(labels))
    if any(len({labels[index] for index in taught}) < 2 for taught, _ in folds):
        return {}
    fraction = pdse.fractions.get(probed.name, pdse.fraction) or Pdse().fraction
    e_d = embeddings[:, slots.index(probed), : int(fraction * embeddings.shape[2])]
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    guesses = zip(clips, cross_val_predict(probe, e_d, labels, cv=folds), labels, strict=True)
    return tally((clip.group, "", guess == label, 1) for clip, guess, label in guesses)
