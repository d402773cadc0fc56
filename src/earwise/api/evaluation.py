"""Scores a model of either job on labelled data."""

import os
from collections.abc import Callable, Sequence

from earwise.api.loading import Model, job_of
from earwise.commands.evaluate import CommandScores, score_grammar, score_recordings
from earwise.commands.model import CommandModel
from earwise.conversations.evaluate import ActScores, score
from earwise.conversations.model import ConversationModel
from earwise.core.errors import SourceError
from earwise.data import sources

Location = str | os.PathLike[str]
Scores = CommandScores | ActScores


def evaluate(model: Model, source: Location, split: str | None, slots: Sequence[str] | None) -> Scores:
    data = sources.read([source], model.folder.description.language, slots, getattr(model, "slots", None))
    if data.job != job_of(model):
        raise SourceError(
            f"{source} holds {data.job}, and {model.folder.path} is a model of {job_of(model)}."
        )
    return _SCORERS[data.job](model, data, split, source)


def _on_commands(
    model: CommandModel, data: sources.CommandData, split: str | None, source: Location
) -> Scores:
    recordings = sources.in_split(data.recordings, split, source)
    return score_grammar(model, data.grammar) if data.grammar else score_recordings(model, recordings)


def _on_calls(
    model: ConversationModel, data: sources.ConversationData, split: str | None, source: Location
) -> Scores:
    calls = sources.in_split(data.calls, split, source)
    if not any(call.labelled for call in calls):
        raise SourceError(f"{source}: no turn is labelled, so there is nothing to score.")
    return score(model, calls)


_SCORERS: dict[str, Callable[..., Scores]] = {"commands": _on_commands, "conversations": _on_calls}
