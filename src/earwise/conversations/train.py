"""Trains a conversations model, from its sources to the files of its folder."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from earwise.conversations import build, completion, evaluate, examples, teaching, turn_head
from earwise.conversations.batches import Batcher, Stretch, stretches_of
from earwise.conversations.calibration import tune_thresholds
from earwise.conversations.model import ConversationModel
from earwise.conversations.network import (
    Hierarchy,
    JointConversation,
    JointUtterance,
    UtteranceEncoder,
    WithHead,
)
from earwise.conversations.warm_start import load_hierarchy
from earwise.core.settings import Settings
from earwise.data.sources import ConversationData
from earwise.data.sources.turns import NO_REASON, LabelledCall
from earwise.engine import description
from earwise.engine.thresholds import Thresholds
from earwise.engine.training import encoders, export, trainer, warm_start
from earwise.engine.training.encoders import SplitEncoder

log = logging.getLogger(__name__)

MEMBERS_FOR_FEW_CALLS = 3


@dataclass(frozen=True)
class TrainedHierarchy:
    settings: Settings
    members: list[Hierarchy]  # trained apart, and averaged
    encoders: dict[str, SplitEncoder]  # by the kind of input: "speech" or "text"
    batcher: Batcher  # for prediction
    heard: list[LabelledCall]
    held_out: list[Stretch]
    outcome: trainer.TrainingState
    trial: evaluate.ActScores | None = None
    taught: Sequence[Stretch] = ()
    head: turn_head.TurnHead | None = None
    checks: dict[str, description.Check] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """What the model predicts from: speech or text."""
        return self.batcher.kinds[0]

    @torch.no_grad()
    def scores(self, stretches: Sequence[Stretch], device: torch.device | str = "cpu") -> np.ndarray:
        """The float network's scores for the stretches' labelled turns: [turns, acts]."""
        logits = []
        for member in self.members:
            member.to(device)
            batches = (send_to_device(self.batcher([stretch]), device) for stretch in stretches)
            logits.append(torch.cat([member.logits(batch, self.kind) for batch in batches]))
            member.cpu()
        return torch.stack(logits).mean(dim=0).sigmoid().cpu().numpy()

    def acts(self, stretches: Sequence[Stretch], device: torch.device | str = "cpu") -> list[list[str]]:
        found = self.scores(stretches, device) >= self.settings.threshold
        return [[self.batcher.acts[index] for index in np.flatnonzero(row)] for row in found]


def learn_with_head(
    sources: ConversationData, settings: Settings, accelerator: Accelerator
) -> TrainedHierarchy:
    """All that a saved model needs: the hierarchy, the turn head and the checks."""
    file, learned = sources.acts_file, learn(sources, settings, accelerator)
    settings, kind, roles, taught = (
        learned.settings,
        learned.kind,
        learned.batcher.roles,
        list(learned.taught),
    )
    named = {stretch.call.reason for stretch in taught if stretch.call.reason} - {NO_REASON}
    reasons = list(dict.fromkeys([*(file.reasons if file else ()), *sorted(named)]))
    with accelerator.local_main_process_first():
        if named:  # The turns that give a reason are found by their text.
            calls = list({id(stretch.call): stretch.call for stretch in taught}.values())
            written = dict(zip(map(id, calls), completion.with_text(calls, settings, False)[0], strict=True))
            taught = [replace(stretch, call=written[id(stretch.call)]) for stretch in taught]
        if file and (spoken := teaching.reason_examples(file)):
            taught += stretches_of(spoken, {kind: learned.encoders[kind]}, settings)
        noises = examples.noise_frames(learned.encoders[kind], settings) if kind == "speech" else []
    if noises or reasons or len(roles) > 1:
        learned = replace(
            learned, head=turn_head.learn(taught, noises, kind, roles, reasons, settings, accelerator)
        )
    return replace(learned, checks=build.checks_of(file, learned.batcher.acts) if file else {})


def learn(sources: ConversationData, settings: Settings, accelerator: Accelerator) -> TrainedHierarchy:
    """The second paper's model."""
    of_examples: list[LabelledCall] = []
    if sources.acts_file:
        with accelerator.local_main_process_first():
            sources, of_examples = teaching.label(sources, settings)
    calls, held_out, is_few = examples.split(sources.calls, settings)
    acts = set().union(*(call.acts for call in [*calls, *of_examples] if call.key not in held_out))
    Thresholds(sorted(acts), settings.threshold, {}).changed(None, settings.thresholds)
    evaluate.warn_of_unknown_acts(calls, sorted(acts))
    inputs, language = (
        settings.conversation.inputs,
        settings.language or examples.written_language(calls),
    )
    settings = settings.model_copy(update={"language": language})
    with accelerator.local_main_process_first():
        if inputs != "text":
            examples.check_audio(sources.calls)
        written = calls
        if inputs != "speech":
            written, settings = completion.with_text(calls, settings, settings.text.recognised)
        torch.manual_seed(settings.seed)
        builders = {"speech": encoders.speech, "text": encoders.text}
        split_encoders = {kind: make(settings) for kind, make in builders.items() if inputs in (kind, "both")}
        start = warm_start.load_encoder(settings, "conversations", split_encoders)
        stretches = stretches_of(written, split_encoders, settings)
        stretches += stretches_of(of_examples, split_encoders, settings) if of_examples else []
    held = {id(transcribed) for call, transcribed in zip(calls, written, strict=True) if call.key in held_out}
    train, valid = ([s for s in stretches if (id(s.call) in held) == side] for side in (False, True))
    size, trial = settings.conversation, None
    if is_few and valid and size.trial:
        log.info("With so few calls, a trial model is scored on some, and the real one learns from all.")
        found = _fit(train, [], copy.deepcopy(split_encoders), calls, settings, accelerator, 1, start).acts(
            valid
        )
        trial = evaluate.compare(true_acts(valid), found, len(held))
    if is_few:
        train, valid = stretches, []
    is_frozen = not any(encoders.count(encoder.trained) for encoder in split_encoders.values())
    members = size.members or (MEMBERS_FOR_FEW_CALLS if is_few and is_frozen else 1)
    return replace(
        _fit(train, valid, split_encoders, calls, settings, accelerator, members, start), trial=trial
    )


def true_acts(stretches: Sequence[Stretch]) -> list[tuple[str, ...]]:
    return [stretch.call.turns[index].acts or () for stretch in stretches for index in stretch.current]


def package(learned: TrainedHierarchy) -> tuple[description.Description, dict[str, bytes]]:
    settings, size, encoder = learned.settings, learned.settings.conversation, learned.encoders[learned.kind]
    acts, members, head = learned.batcher.acts, learned.members, learned.head
    given = Thresholds(acts, settings.threshold, {}).changed(None, settings.thresholds)
    about = description.Description(
        language=settings.language,
        features=encoder.features,
        job=description.Conversations(
            acts=acts,
            roles=learned.batcher.roles,
            history=size.history,
            tuned_thresholds=_tuned(learned),
            reasons=head.reasons if head else [],
            checks=learned.checks,
            tells_roles=bool(head and len(head.roles) > 1),
        ),
        threshold=given.default,
        thresholds=dict(given.by_label),
        settings=settings.model_dump(),
    )
    joint = JointUtterance(member.utterance[learned.kind] for member in members)
    conversation = JointConversation(member.conversation for member in members)
    utterance = export.to_onnx(
        WithHead(joint, head) if head else joint, frames=torch.zeros(1, 101, encoder.input_width)
    )
    if settings.int8 and len(utterance) > export.LARGE_BYTES:
        utterance = export.to_int8(utterance)
    roles, relations = torch.zeros(2, 1, size.history + 1, dtype=torch.long)
    window = {
        "turns": torch.zeros(*roles.shape, len(members) * size.width),
        "roles": roles,
        "relations": relations,
    }
    weights = joint.state_dict(prefix="utterance.") | conversation.state_dict(prefix="conversation.")
    heard = sorted({key for call in learned.heard for key in (call.key, call.text_key)})
    return about, {role: path.read_bytes() for role, path in encoder.files.items()} | {
        "utterance.onnx": utterance,
        "conversation.onnx": export.to_onnx(conversation, free=[[]] * len(window), **window),
        "weights.safetensors": export.to_safetensors(weights),
        "trained-on.txt": "\n".join(heard).encode(),
    }


def summarise(model: ConversationModel, learned: TrainedHierarchy, sources: ConversationData) -> None:
    if sources.acts_file and (learned.trial or learned.held_out):
        log.info("Where turns have no labels, these scores measure agreement with the built model.")
    if learned.trial:
        is_voiced = not model.reads_text and any(t.audio is None for c in learned.heard for t in c.turns)
        log.info("The trial model: %s", replace(learned.trial, synthetic_voices=is_voiced).headline())
    if held_out := list({id(stretch.call): stretch.call for stretch in learned.held_out}.values()):
        voiced = held_out if model.reads_text else completion.with_audio(held_out, learned.settings, False)
        scores = replace(evaluate.score(model, voiced, warns=False), synthetic_voices=voiced != held_out)
        log.info("Validation: %s", scores.headline())
    if tests := [call for call in sources.calls if call.split == "test" and call.labelled]:
        log.info("Test split: %s", evaluate.score(model, tests).headline())


def _fit(
    train: list[Stretch],
    valid: list[Stretch],
    split_encoders: dict[str, SplitEncoder],
    heard: list[LabelledCall],
    settings: Settings,
    accelerator: Accelerator,
    count: int,
    start: warm_start.SavedModel | None,
) -> TrainedHierarchy:
    size, taught = settings.conversation, list({id(stretch.call): stretch.call for stretch in train}.values())
    acts, roles = sorted(set().union(*(call.acts for call in taught))), examples.roles(taught)
    batcher, members, outcomes = Batcher(size, acts, roles, list(split_encoders)[:1]), [], []
    data = replace(batcher, kinds=list(split_encoders), varied=True).data(train), batcher.data(valid)
    for number in range(count):
        member_encoders = split_encoders if number == count - 1 else copy.deepcopy(split_encoders)
        seeded = settings.model_copy(update={"seed": count * settings.seed + number})
        torch.manual_seed(seeded.seed)
        utterance = {
            kind: UtteranceEncoder(p.trained, p.width, size, kind == "speech")
            for kind, p in member_encoders.items()
        }
        members.append(Hierarchy(utterance, size, len(roles), len(acts)))
        load_hierarchy(members[-1], number, acts, roles, start)
        pretrained = [
            parameter for encoder in member_encoders.values() for parameter in encoder.pretrained_parameters
        ]
        outcomes.append(trainer.fit(members[-1], *data, seeded, accelerator, pretrained))
    outcome = replace(outcomes[-1], seconds=sum(state.seconds for state in outcomes))
    return TrainedHierarchy(settings, members, split_encoders, batcher, heard, valid, outcome, taught=train)


def _tuned(learned: TrainedHierarchy) -> dict[str, float]:
    held_out, acts = learned.held_out, learned.batcher.acts
    if not held_out or not learned.settings.conversation.tune_thresholds:
        return {}
    calls = [stretch.call.key for stretch in held_out for _ in stretch.current]
    truth = evaluate.table(true_acts(held_out), acts)
    found = tune_thresholds(learned.scores(held_out), truth, calls, learned.settings.threshold)
    if found is None:
        return {}
    log.info("Thresholds for each act did better on validation calls, and are kept.")
    return dict(zip(acts, found.tolist(), strict=True))
