"""Scores a turn's text against example sentences. This is how a built model understands calls.

A phrase counts for an act if it is near one of the act's examples, and no rival explains it much better. The
rivals are the other acts, and the everyday sentences of calls that no act of the user resembles.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from earwise.conversations import phrases
from earwise.core.labels import loosely
from earwise.engine.sentence_encoder import SentenceEncoder

EXAMPLES = "examples.json"  # its role in a model folder

NEED = "state a need"  # the everyday group that stands for a reason of any kind
# An act with a usual name takes over these groups and their place, whatever its examples.
USUAL_NAMES = {
    r"(agent |call )?(greet(ing|ings|s|ed)?|welcome|opening|hello)": ("hello", "name the business"),
    r"(agent |call )?(clos(e|ing)|farewell|goodbye|sign ?off)": ("close the call",),
}
# A call's stage is 2 if both sides have spoken, plus 1 if the caller has stated a need. These are by stage.
EARLY_CLOSING = np.array([0.25, 0.05, 0, 0])  # the cost of a farewell
LATE_OPENING = np.array([0, 0, 0.05, 0.25])  # the cost of a greeting
LATE_REASON = np.array([0, 0.025, 0.025, 0.06])  # What is said later is more often a detail.

# All are cosine similarities, or differences of them.
KIN = 0.55  # An act takes over the everyday group that is nearest to an example of its own, from this near.
KIN_SLACK = 0.05  # It also takes over those that are less near by this.
ACT_FLOOR = 0.52  # that a phrase must reach with one of the act's own examples
PLACED_FLOOR = 0.15  # the same for an opening or a closing, whose wordings differ most and mean the same
PLACED_MATCH = 0.58  # that such a phrase must reach with those, or with the groups that the act took over
ACT_SLACK = 0.02  # by which a rival may be nearer
REASON_FLOOR, REASON_SLACK = 0.52, 0.05
FEW_WORDS, FEW_WORDS_COST = 3, 0.1  # A phrase such as "my savings account" names a topic, and no reason.
SLOPE = 20  # log-odds for each unit of similarity
ROLE_SLOPE = 15
KIN_WORDS = 2  # of the example, or half of them, for which that group must be the nearest


class Group(BaseModel):
    """Sentences that mean one thing."""

    kind: Literal["act", "reason", "everyday"]
    name: str
    roles: list[str] = []  # who says them; by default, anyone
    place: Literal["start", "end", "anywhere"] | None = None
    examples: list[str]


@dataclass(frozen=True)
class Match:
    """How near a turn comes to each act and reason, at each stage of a call."""

    acts: np.ndarray  # log-odds [stages, acts]
    reasons: np.ndarray  # log-odds [stages, reasons]
    roles: np.ndarray  # log-likelihoods [roles]
    states_need: bool


class Matcher:
    def __init__(self, groups: Sequence[Group], roles: Sequence[str], encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        texts = [_wordings(group) for group in groups]
        self._examples = encoder([text for group_texts in texts for text in group_texts])
        self._starts = np.cumsum([0, *map(len, texts)])
        kinds = np.array([group.kind for group in groups])
        self._acts, self._reasons = np.flatnonzero(kinds == "act"), np.flatnonzero(kinds == "reason")
        self._is_everyday = kinds == "everyday"
        self._is_need = np.array(
            [g.kind == "reason" or (g.kind, g.name) == ("everyday", NEED) for g in groups]
        )
        self._says = np.array(
            [[role in group.roles or not group.roles for group in groups] for role in roles], bool
        ).reshape(len(roles), len(groups))
        places = np.array([group.place or "anywhere" for group in groups])
        self._kin = np.eye(len(groups), dtype=bool)
        for act in self._acts.tolist():
            speaks_alike = [
                not g.roles or not groups[act].roles or g.roles == groups[act].roles for g in groups
            ]
            by_example = [self._by_word(text) * (self._is_everyday & speaks_alike) for text in texts[act]]
            named = self._is_everyday & np.isin([group.name for group in groups], _implied(groups[act].name))
            usual = places[named.argmax()] if named.any() else _usual_place(by_example, places)
            places[act], self._kin[act, named & speaks_alike] = groups[act].place or usual, True
            is_in_place = (places == places[act]) | (places[act] == "anywhere")
            for near in (near * is_in_place for near in by_example):
                is_nearest = near >= np.maximum(near.max(axis=1, keepdims=True) - KIN_SLACK, KIN)
                self._kin[act] |= is_nearest.sum(axis=0) >= min(KIN_WORDS, len(near) / 2)
        # Acts that took over one group overlap, as "greeting" and "give a name" do. A request may also give
        # the reason.
        self._rivals = {
            act: ~self._kin[:, self._kin[act]].any(axis=1) & (kinds != "reason") for act in self._acts
        }
        self._floors = np.where(places == "anywhere", ACT_FLOOR, PLACED_FLOOR)
        self._matches = np.where(places == "anywhere", ACT_FLOOR, PLACED_MATCH)
        self._costs = np.outer(EARLY_CLOSING, places == "end") + np.outer(LATE_OPENING, places == "start")

    def __call__(self, text: str) -> Match | None:
        """None if the text has no words."""
        found = phrases.find(text)
        if not found.texts:
            return None
        near = self._near(self._encoder(found.texts))
        starts, ends = found.bounds.T
        # A rival counts in any longer phrase that holds the phrase, too.
        around = np.stack(
            [near[(starts <= start) & (ends >= end)].max(axis=0) for start, end in found.bounds]
        )
        acts = np.stack([self._act_margins(near - cost, around - cost) for cost in self._costs])
        reasons = self._reason_margins(near, ends - starts) - LATE_REASON[:, None]
        states_need = bool((self._is_need[around.argmax(axis=1)] & (near.max(axis=1) >= KIN)).any())
        return Match(SLOPE * acts, SLOPE * reasons, self._role_evidence(near, found), states_need)

    def _near(self, vectors: np.ndarray) -> np.ndarray:
        """The similarity to the nearest example of each group: [vectors, groups]."""
        # Unlike `@`, this does not use BLAS, which would keep every core spinning.
        similarities = np.einsum("vw,ew->ve", vectors, self._examples)
        return np.maximum.reduceat(similarities, self._starts[:-1], axis=1)

    def _by_word(self, example: str) -> np.ndarray:
        found = phrases.find(example)
        if not found.texts:
            return np.zeros((1, len(self._is_everyday)))
        return found.best_by_word(self._near(self._encoder(found.texts)))

    def _act_margins(self, near: np.ndarray, around: np.ndarray) -> np.ndarray:
        """By how much the best phrase passes the hardest of an act's three conditions: [acts]."""
        margins = []
        for act in self._acts:
            with_kin, rival = near[:, self._kin[act]].max(axis=1), around[:, self._rivals[act]].max(axis=1)
            least = np.maximum(self._matches[act], rival - ACT_SLACK)
            margins.append(np.minimum(near[:, act] - self._floors[act], with_kin - least).max())
        return np.array(margins)

    def _reason_margins(self, near: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        rival = near[:, self._is_everyday].max(axis=1, keepdims=True)
        floors = REASON_FLOOR + FEW_WORDS_COST * (lengths[:, None] <= FEW_WORDS)
        return (near[:, self._reasons] - np.maximum(floors, rival - REASON_SLACK)).max(axis=0)

    def _role_evidence(self, near: np.ndarray, found: phrases.Phrases) -> np.ndarray:
        """Each word takes the best match that a role has among the phrases which hold it."""
        by_role = np.where(self._says, found.best_by_word(near)[:, None], 0).max(axis=2)  # [words, roles]
        return ROLE_SLOPE * by_role.sum(axis=0) / np.sqrt(4 * len(by_role))


def _implied(name: str) -> list[str]:
    return [
        group
        for usual, groups in USUAL_NAMES.items()
        if re.fullmatch(usual, loosely(name))
        for group in groups
    ]


def _usual_place(by_example: list[np.ndarray], places: np.ndarray) -> str:
    """The place of the groups that best match an act. Each example has similarities [words, groups]."""
    fits = {
        place: np.mean([near[:, places == place].max(axis=1).mean() for near in by_example])
        for place in ("anywhere", "start", "end")
    }
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= KIN else "anywhere"


def _wordings(group: Group) -> list[str]:
    """Each example whole, and each of its sentences that is long enough to mean the same alone."""
    texts = []
    for example in group.examples:
        sentences = phrases.sentences_of(example)
        texts += [phrases.words_of(example) or [example], *(words for words in sentences if len(words) >= 3)]
    return list(dict.fromkeys(" ".join(words) for words in texts))
