"""Starts the slot decoders, and the layers that they share, from a saved commands model."""

from earwise.commands.network import SlotModel, output_labels
from earwise.core.labels import fold
from earwise.engine import description
from earwise.engine.training.warm_start import SavedModel, load_fitting, relabelled, without_prefix


def load_slot_model(network: SlotModel, source: SavedModel | None) -> None:
    """Decoders are matched by their slot's name and outputs by their value, so the labels may change."""
    if source is None:
        return
    assert isinstance(source.about.job, description.Commands) and source.about.job.labels
    weights = {name: tensor for name, tensor in source.weights.items() if not name.startswith("decoders.")}
    count = len({name.split(".")[1] for name in source.weights.keys() - weights.keys()})
    saved_slots = source.about.job.labels.slots[-count:]  # The intent, which is first, may have no decoder.
    saved_numbers = {fold(slot.name): number for number, slot in enumerate(saved_slots)}
    for number, slot in enumerate(network.slots):
        if (saved_number := saved_numbers.get(fold(slot.name))) is not None:
            decoder = without_prefix(source.weights, f"decoders.{saved_number}.")
            labels = output_labels(saved_slots[saved_number]), output_labels(slot)
            decoder |= relabelled(decoder, network.decoders[number], "classifier.3.linear.", *labels)
            weights |= {f"decoders.{number}.{name}": tensor for name, tensor in decoder.items()}
    load_fitting(network, weights, source.path)
