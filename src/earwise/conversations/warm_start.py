"""Starts the utterance and conversation encoders from a saved conversations model."""

from collections.abc import Sequence

from earwise.conversations.network import Hierarchy
from earwise.core.labels import fold
from earwise.engine import description
from earwise.engine.training.warm_start import (
    SavedModel,
    input_kind,
    load_fitting,
    relabelled,
    without_prefix,
)


def load_hierarchy(
    network: Hierarchy, member: int, acts: Sequence[str], roles: Sequence[str], source: SavedModel | None
) -> None:
    """Each member of an ensemble starts from a saved one. Acts and roles are matched by name."""
    if source is None:
        return
    job = source.about.job
    assert isinstance(job, description.Conversations)
    member %= len({name.split(".")[1] for name in source.weights})
    utterance = without_prefix(source.weights, f"utterance.{member}.")
    conversation = without_prefix(source.weights, f"conversation.{member}.")
    for layer, saved_labels, labels in (
        ("classifier.2.", job.acts, acts),
        ("roles.", ["", *job.roles], ["", *roles]),  # The first row is for an unknown speaker.
    ):
        folded = list(map(fold, saved_labels)), list(map(fold, labels))
        conversation |= relabelled(conversation, network.conversation, layer, *folded)
    weights = {f"utterance.{input_kind(source.about)}.{name}": tensor for name, tensor in utterance.items()}
    weights |= {f"conversation.{name}": tensor for name, tensor in conversation.items()}
    load_fitting(network, weights, source.path)
