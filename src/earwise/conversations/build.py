"""Makes a conversations model from an acts file, a pretrained recogniser and a sentence encoder."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from earwise.conversations import matching
from earwise.conversations.built_tagger import GROUPS
from earwise.conversations.matching import Group, Matcher
from earwise.core import plugins
from earwise.core.errors import SettingsError
from earwise.core.labels import loosely
from earwise.core.settings import Settings
from earwise.data.sources import acts_file
from earwise.data.sources.acts_file import Act, ActsFile
from earwise.engine import description, sentence_checkpoint, transcriber
from earwise.engine.folder import Contents
from earwise.engine.sentence_encoder import SentenceEncoder
from earwise.engine.thresholds import Thresholds

EVERYDAY = Path(__file__).with_name("everyday.yaml")
THRESHOLD = 0.5  # A match has this score where it just counts.
DEFAULTS = {"language": "en", "threshold": THRESHOLD}
SIDES = AGENT, CALLER = "agent", "caller"
_SIDE_OF_NAME = dict.fromkeys(
    [AGENT, "operator", "adviser", "advisor", "rep", "staff"], AGENT
) | dict.fromkeys([CALLER, "customer", "client", "patient", "user", "member", "guest"], CALLER)


def build(file: ActsFile, settings: Settings) -> tuple[description.Description, Contents]:
    """Acts and reasons that have no examples are left out, with their checks."""
    if plugins.is_function(settings.text.recogniser or ""):
        raise SettingsError("A built model holds its recogniser, so text.recogniser cannot be a function.")
    acts = {name: act for name, act in file.acts.items() if act.examples}
    reasons = {name: reason for name, reason in file.reasons.items() if reason.examples}
    thresholds = Thresholds(list(acts), settings.threshold, {}).changed(None, settings.thresholds)
    name = settings.text.name or sentence_checkpoint.default_name(settings.language)
    text_files, recogniser = (
        sentence_checkpoint.files(name, settings.int8),
        transcriber.pretrained_for(settings),
    )
    sides = _sides(file, sentence_checkpoint.encoder(name, settings.int8))
    groups = [
        *(
            Group(
                kind="act",
                name=name,
                roles=[act.speaker] if act.speaker else [],
                place=act.place,
                examples=act.examples,
            )
            for name, act in acts.items()
        ),
        *(
            Group(kind="reason", name=name, roles=_on(CALLER, sides), examples=reason.examples)
            for name, reason in reasons.items()
        ),
        *_everyday(sides),
    ]
    job = description.Conversations(
        acts=list(acts),
        roles=list(sides),
        history=0,
        tuned_thresholds={},
        reasons=list(reasons),
        checks=checks_of(file, acts),
        recogniser=recogniser.layout,
        tells_roles=True,
    )
    about = description.Description(
        language=settings.language,
        features=description.Features(bands=recogniser.layout.bands),
        job=job,
        threshold=thresholds.default,
        thresholds=dict(thresholds.by_label),
        settings=settings.model_dump(),
    )
    return about, {**recogniser.files, **text_files, matching.EXAMPLES: GROUPS.dump_json(groups)}


def checks_of(file: ActsFile, acts: Collection[str]) -> dict[str, description.Check]:
    """Those of the acts. A check that names no speaker takes its act's."""
    return {
        name: description.Check(
            act=check.act, speaker=check.speaker or file.acts.get(check.act, Act()).speaker
        )
        for name, check in file.checks.items()
        if check.act in acts
    }


def _everyday(sides: dict[str, str]) -> list[Group]:
    return [
        Group(
            kind="everyday", name=name, roles=_on(act.speaker, sides), place=act.place, examples=act.examples
        )
        for name, act in acts_file.read([EVERYDAY]).acts.items()
    ]


def _on(side: str | None, sides: dict[str, str]) -> list[str]:
    return [role for role in sides if sides[role] == side]


def _sides(file: ActsFile, encoder: SentenceEncoder) -> dict[str, str]:
    """Whether each role takes calls or makes them, by its name or else by its examples.

    A side for which the file names no speaker gets one, so that there are always two to tell apart.
    """
    sides = {role: _SIDE_OF_NAME.get(loosely(role), "") for role in file.speakers}
    if unknown := [role for role in sides if not sides[role]]:
        matcher, leanings = Matcher(_everyday(dict(zip(SIDES, SIDES, strict=True))), SIDES, encoder), {}
        for role in unknown:
            matches = [
                matcher(text) for act in file.acts.values() if act.speaker == role for text in act.examples
            ]
            leanings[role] = np.mean([match.roles[0] - match.roles[1] for match in matches if match] or [0])
            sides[role] = AGENT if leanings[role] >= 0 else CALLER
        if (
            len(sides) > 1 and len(set(sides.values())) == 1
        ):  # The one that fits that side least takes the other.
            has_agents = AGENT in sides.values()
            misfit = (min if has_agents else max)(leanings, key=leanings.__getitem__)
            sides[misfit] = CALLER if has_agents else AGENT
    return sides | {side: side for side in SIDES if side not in sides.values()}
