"""Batches of calls: stretches of labelled turns, each with the window of turns that it sees."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earwise.conversations import examples
from earwise.conversations.network import WindowBatch, drop_frame
from earwise.conversations.trained_tagger import who_speaks
from earwise.core.labels import letters
from earwise.core.seeding import stable_hash
from earwise.core.settings import Conversation, Settings
from earwise.data.sources.turns import LabelledCall
from earwise.engine.training import trainer
from earwise.engine.training.clips import Frames
from earwise.engine.training.encoders import SplitEncoder

STRETCH_TURNS = 24  # labelled turns of one call, in one item of a batch
GROUP_WASTE = 1.6  # Turns are encoded in groups, in which the longest is at most this much longer.


@dataclass(frozen=True)
class Stretch:
    call: LabelledCall
    current: list[int]  # the labelled turns that it predicts
    frames: dict[str, list[list[Frames]]]  # for speech and text, the versions of each turn of the call


def stretches_of(
    calls: list[LabelledCall], split_encoders: dict[str, SplitEncoder], settings: Settings
) -> list[Stretch]:
    frames = {}
    if "speech" in split_encoders:
        frames["speech"] = iter(examples.speech_frames(calls, split_encoders["speech"], settings))
    if "text" in split_encoders:
        frames["text"] = iter(examples.text_frames(calls, split_encoders["text"], torch.get_num_threads()))
    stretches = []
    for call in calls:
        call_frames = {
            kind: list(itertools.islice(versions, len(call.turns))) for kind, versions in frames.items()
        }
        labelled = [index for index, turn in enumerate(call.turns) if turn.acts is not None]
        pieces = np.array_split(labelled, -(-len(labelled) // STRETCH_TURNS))
        stretches += [Stretch(call, piece.tolist(), call_frames) for piece in pieces]
    return stretches


@dataclass(frozen=True)
class Batcher:
    size: Conversation
    acts: list[str]
    roles: list[str]
    kinds: list[str]  # speech, text or both
    varied: bool = (
        False  # Draw a version of each turn, drop frames and turns, and hide the speakers of some calls.
    )

    def data(self, stretches: list[Stretch]) -> trainer.Data:
        def collate(batch: Sequence[int]) -> tuple[WindowBatch]:
            return (self([stretches[index] for index in batch]),)

        key = stable_hash(
            [
                (
                    turn.acts,
                    turn.act_weights,
                    turn.speaker,
                    [frames[index] for frames in stretch.frames.values()],
                )
                for stretch in stretches
                for index, turn in enumerate(stretch.call.turns)
                if stretch.current[0] - self.size.history <= index <= stretch.current[-1]
            ]
        )
        return trainer.Data([0] * len(stretches), collate, key)

    def __call__(self, stretches: Sequence[Stretch]) -> WindowBatch:
        numbers: dict[tuple[int, int], int] = {}
        windows, who, wording, targets, weights, size = [], [], [], [], [], self.size.history + 1
        for position, stretch in enumerate(stretches):
            turns = stretch.call.turns
            draw = float(torch.rand(())) if self.varied else 1
            roles = self.roles if draw >= self.size.hidden_speakers else []
            is_mono = draw < self.size.hidden_speakers / 2
            kept = self._kept(stretch)
            for current in sorted(set(stretch.current) & set(kept)):
                seen = kept[: kept.index(current) + 1][-size:]
                window = [numbers.setdefault((position, index), len(numbers)) for index in seen]
                windows.append([-1] * (size - len(window)) + window)
                who.append(who_speaks([None if is_mono else turns[n].speaker for n in seen], roles, size))
                wording.append(stable_hash(letters(turns[current].text or "")) >> 1)
                targets.append([act in (turns[current].acts or ()) for act in self.acts])
                doubted = dict(turns[current].act_weights)
                weights.append([doubted.get(act, 1.0) for act in self.acts])
        inputs = {
            kind: in_groups(
                [self._frames(stretches[position].frames[kind][index], kind) for position, index in numbers]
            )
            for kind in self.kinds
        }
        codes = torch.from_numpy(np.stack(who, axis=1))
        labels = torch.tensor(wording), torch.tensor(targets).float(), torch.tensor(weights)
        return WindowBatch(inputs, torch.tensor(windows), codes[0], codes[1], *labels)

    def _kept(self, stretch: Stretch) -> list[int]:
        """The turns that the stretch can see. Some are skipped, so no act is learned by its place alone."""
        turns = range(max(stretch.current[0] - self.size.history, 0), stretch.current[-1] + 1)
        if not self.varied or not self.size.skipped_turns:
            return list(turns)
        kept = list(itertools.compress(turns, torch.rand(len(turns)) >= self.size.skipped_turns))
        return kept if set(kept) & set(stretch.current) else list(turns)

    def _frames(self, versions: list[Frames], kind: str) -> Tensor:
        if not self.varied or kind == "text":
            return torch.from_numpy(versions[0].load())
        chosen = versions[int(torch.randint(len(versions), ()))]
        return drop_frame(torch.from_numpy(chosen.load()), self.size.drop_frame)


def in_groups(turns: list[Tensor]) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
    order = sorted(range(len(turns)), key=lambda index: len(turns[index]))
    groups: list[list[Tensor]] = []
    for index in order:
        if not groups or len(turns[index]) > GROUP_WASTE * len(groups[-1][0]) + 32:
            groups.append([])
        groups[-1].append(turns[index])
    return [trainer.pad(group) for group in groups], torch.tensor(order).argsort()
