"""Trains a conversations model, from its sources to the files of its folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import safetensors.torch
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor

from earwise.draws import stable_hash
from earwise.evaluation import acts as scoring
from earwise.labels import fold
from earwise.models.hierarchy import Batch, Hierarchy, UtteranceEncoder, drop_frame
from earwise.runtime import description
from earwise.runtime.conversations import ConversationModel, who_speaks
from earwise.runtime.thresholds import Thresholds
from earwise.settings import Conversation, Settings
from earwise.sources import Conversations
from earwise.sources.turns import LabelledCall
from earwise.training import call_examples, encoders, export, trainer
from earwise.training.calibration import tune_thresholds
from earwise.training.clips import Frames

log = logging.getLogger(__name__)

STRETCH_TURNS = 24  # labelled turns of one call, in one item of a batch
GROUP_WASTE = 1.6  # Turns are encoded in groups, in which the longest is at most this much longer.


@dataclass(frozen=True)
class Stretch:
    call: LabelledCall
    current: list[int]  # the labelled turns that it predicts
    frames: dict[str, list[list[Frames]]]  # for speech and text, the versions of each turn of the call


@dataclass(frozen=True)
class Learned:
    settings: Settings
    network: Hierarchy
    parts: dict[str, encoders.Parts]
    acts: list[str]
    roles: list[str]
    heard: list[LabelledCall]
    held_out: list[Stretch]
    outcome: trainer.Outcome

    @property
    def kind(self) -> str:
        """What the model predicts from."""
        return "speech" if "speech" in self.parts else "text"


def learn(sources: Conversations, settings: Settings, accelerator: Accelerator) -> Learned:
    size = settings.conversation
    taught, held_out = call_examples.split(sources.calls, settings)
    acts, roles = sorted(set().union(*(call.acts for call in taught))), call_examples.roles(taught)
    Thresholds(acts, settings.threshold, {}).changed(None, settings.thresholds)
    scoring.warn_of_unknown_acts(held_out, acts)
    calls, parts = taught + held_out, {}
    language = settings.language or call_examples.written_language(calls)
    settings = settings.model_copy(update={"language": language})
    with accelerator.local_main_process_first():
        if size.inputs != "text":
            call_examples.check_audio(sources.calls)
        if size.inputs != "speech":
            calls, language = call_examples.with_text(
                calls, settings, accelerator.device, settings.text.recognised
            )
            settings = settings.model_copy(update={"language": language})
        torch.manual_seed(settings.seed)
        for kind, build in (("speech", encoders.speech), ("text", encoders.text)):
            if size.inputs in (kind, "both"):
                parts[kind] = build(settings)
        stretches = stretches_of(calls, parts, settings)
    torch.manual_seed(settings.seed)
    utterance = {
        kind: UtteranceEncoder(part.trained, part.width, size, kind == "speech")
        for kind, part in parts.items()
    }
    network = Hierarchy(utterance, size, len(roles), len(acts))
    train, valid = (
        [stretch for own in group for stretch in own]
        for group in (stretches[: len(taught)], stretches[len(taught) :])
    )
    outcome = trainer.fit(
        network,
        _data(train, partial(collate, size=size, acts=acts, roles=roles, kinds=list(parts), varied=True)),
        _data(valid, partial(collate, size=size, acts=acts, roles=roles, kinds=list(parts)[:1])),
        settings,
        accelerator,
        pretrained=[parameter for part in parts.values() for parameter in part.pretrained_parameters],
    )
    return Learned(settings, network, parts, acts, roles, taught + held_out, valid, outcome)


def stretches_of(
    calls: list[LabelledCall], parts: dict[str, encoders.Parts], settings: Settings
) -> list[list[Stretch]]:
    """The stretches of each call."""
    frames = {}
    if "speech" in parts:
        frames["speech"] = call_examples.speech_frames(calls, parts["speech"], settings)
    if "text" in parts:
        frames["text"] = call_examples.text_frames(calls, parts["text"], torch.get_num_threads())
    stretches = []
    for call, (start, end) in zip(
        calls, pairwise(np.cumsum([0] + [len(c.turns) for c in calls])), strict=True
    ):
        own = {kind: versions[start:end] for kind, versions in frames.items()}
        labelled = [index for index, turn in enumerate(call.turns) if turn.acts is not None]
        pieces = np.array_split(labelled, -(-len(labelled) // STRETCH_TURNS))
        stretches.append([Stretch(call, piece.tolist(), own) for piece in pieces])
    return stretches


def collate(
    stretches: Sequence[Stretch],
    size: Conversation,
    acts: list[str],
    roles: list[str],
    kinds: list[str],
    varied: bool = False,
) -> Batch:
    """`varied` draws a version of each turn, drops frames, and hides the speakers of some calls."""
    numbers: dict[tuple[int, int], int] = {}
    windows, who, wording, targets = [], [], [], []
    for position, stretch in enumerate(stretches):
        turns = stretch.call.turns
        draw = float(torch.rand(())) if varied else 1
        speakers = [None if draw < size.hidden_speakers / 2 else turn.speaker for turn in turns]
        for current in stretch.current:
            seen = range(max(current - size.history, 0), current + 1)
            window = [numbers.setdefault((position, index), len(numbers)) for index in seen]
            windows.append([-1] * (size.history + 1 - len(window)) + window)
            known = [] if draw < size.hidden_speakers else roles
            who.append(who_speaks([speakers[index] for index in seen], known, size.history + 1))
            wording.append(stable_hash("".join(filter(str.isalnum, fold(turns[current].text or "")))) >> 1)
            targets.append([act in (turns[current].acts or ()) for act in acts])
    inputs = {}
    for kind in kinds:
        versions = [stretches[position].frames[kind][index] for position, index in numbers]
        chosen = [torch.from_numpy(own[int(torch.randint(len(own), ())) * varied].load()) for own in versions]
        limit = size.drop_frame if varied and kind == "speech" else 0
        inputs[kind] = _in_groups([drop_frame(frames, limit) for frames in chosen])
    codes = torch.from_numpy(np.stack(who, axis=1))
    return Batch(
        inputs,
        torch.tensor(windows),
        codes[0],
        codes[1],
        torch.tensor(wording),
        torch.tensor(targets).float(),
    )


@torch.no_grad()
def scores(learned: Learned, stretches: Sequence[Stretch], device: torch.device | str = "cpu") -> np.ndarray:
    """The float network's scores for the stretches' labelled turns: [turns, acts]."""
    network, size, rows = learned.network.to(device), learned.settings.conversation, []
    for stretch in stretches:
        batch = send_to_device(collate([stretch], size, learned.acts, learned.roles, [learned.kind]), device)
        rows.append(network.conversation(network.windows(batch, learned.kind), batch.roles, batch.relations))
    network.cpu()
    return torch.cat(rows).sigmoid().cpu().numpy()


def package(learned: Learned) -> tuple[description.Description, dict[str, bytes]]:
    settings, size, part = learned.settings, learned.settings.conversation, learned.parts[learned.kind]
    utterance = export.to_onnx(
        learned.network.utterance[learned.kind], frames=torch.zeros(1, 101, part.input_width)
    )
    codes = torch.zeros(1, size.history + 1, dtype=torch.long)
    window = {"turns": torch.zeros(*codes.shape, size.width), "roles": codes, "relations": codes.clone()}
    tuned = {}
    if size.tune_thresholds and learned.held_out:
        truth = scoring.table(
            [s.call.turns[n].acts or () for s in learned.held_out for n in s.current], learned.acts
        )
        calls = [stretch.call.key for stretch in learned.held_out for _ in stretch.current]
        if (
            found := tune_thresholds(scores(learned, learned.held_out), truth, calls, settings.threshold)
        ) is not None:
            log.info("Thresholds for each act did better on validation calls, and are kept.")
            tuned = dict(zip(learned.acts, found.tolist(), strict=True))
    given = Thresholds(learned.acts, settings.threshold, {}).changed(None, settings.thresholds)
    about = description.Description(
        language=settings.language,
        features=part.features,
        job=description.Conversations(
            acts=learned.acts, roles=learned.roles, history=size.history, tuned_thresholds=tuned
        ),
        threshold=given.default,
        thresholds=dict(given.by_label),
        settings=settings.model_dump(),
    )
    weights = {
        name: tensor.clone()
        for name, tensor in learned.network.state_dict().items()
        if name.startswith(("conversation.", f"utterance.{learned.kind}."))
    }
    return about, {role: path.read_bytes() for role, path in part.files.items()} | {
        "utterance.onnx": export.to_int8(utterance)
        if settings.int8 and len(utterance) > export.LARGE_BYTES
        else utterance,
        "conversation.onnx": export.to_onnx(learned.network.conversation, any_length=False, **window),
        "weights.safetensors": safetensors.torch.save(weights),
        "trained-on.txt": "\n".join(
            sorted({key for call in learned.heard for key in (call.key, call.text_key)})
        ).encode(),
    }


def summarise(model: ConversationModel, learned: Learned, sources: Conversations) -> None:
    names = {stretch.call.turns[0].place for stretch in learned.held_out}
    held_out = [call for call in learned.heard if call.turns[0].place in names]
    tests = [call for call in sources.calls if call.split == "test" and call.labelled]
    for title, calls in (("Validation", held_out), ("Test split", tests)):
        if calls:
            log.info("%s: %s", title, scoring.score(model, calls, warns=title != "Validation").headline())


def _data(stretches: list[Stretch], make: partial[Batch]) -> trainer.Data:
    key = stable_hash(
        [(s.call.key, s.current, s.call.turns) for s in stretches],
        [f for s in stretches for f in s.frames.values() if not s.current[0]],
    )
    return trainer.Data([0] * len(stretches), lambda batch: (make([stretches[n] for n in batch]),), key)


def _in_groups(turns: list[Tensor]) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
    order = sorted(range(len(turns)), key=lambda index: len(turns[index]))
    groups: list[list[Tensor]] = []
    for index in order:
        if not groups or len(turns[index]) > GROUP_WASTE * len(groups[-1][0]) + 32:
            groups.append([])
        groups[-1].append(turns[index])
    return [trainer.pad(group) for group in groups], torch.tensor(order).argsort()
