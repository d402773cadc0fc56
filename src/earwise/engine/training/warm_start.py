"""Starts a network from the weights that `encoder.weights` names: an encoder's, or a whole model's."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from earwise.core.errors import SettingsError
from earwise.core.settings import Job, Settings
from earwise.engine import description
from earwise.engine.folder import Folder
from earwise.engine.recognisers import pretrained
from earwise.engine.sentence_checkpoint import default_name
from earwise.engine.training import encoders

log = logging.getLogger(__name__)

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class SavedModel:
    """A saved model of the run's job and width, whose layers after the encoder can be loaded too."""

    path: Path
    about: description.Description
    weights: Weights


def load_encoder(
    settings: Settings, job: Job, split_encoders: Mapping[str, encoders.SplitEncoder]
) -> SavedModel | None:
    """Load the encoder's weights into `split_encoders`, which is keyed by "speech" and "text".

    Returns the saved model if its later layers fit too, for the job's `warm_start` module to load. If nothing
    fits, the error is raised here, before the slow preparation of the data.
    """
    if not settings.encoder.weights:
        return None
    path = Path(settings.encoder.weights)
    if not path.is_dir():
        _load_whole(_encoder_for(split_encoders, "speech", path), _read_file(path), path)
        return None
    folder = Folder(path)
    if "weights.safetensors" not in folder.description.files:
        raise _refusal(path, "it was built, so it has no trained weights")
    about, weights = folder.description, safetensors.torch.load(folder.read("weights.safetensors"))
    kind = input_kind(about)
    encoder = _encoder_for(split_encoders, kind, path)
    _check_same_encoder(about, settings, kind, path)
    tuned = without_prefix(weights, "encoder." if about.job.kind == "commands" else "utterance.0.encoder.")
    if tuned:
        _load_whole(encoder, tuned, path)
    section = "slots" if job == "commands" else "conversation"
    saved_width, width = about.settings[section]["width"], getattr(settings, section).width
    if about.job.kind != job:
        misfit = f"it is a model of {about.job.kind}, and the source holds {job}"
    elif saved_width != width:
        misfit = f"its {section}.width is {saved_width}, and this run's is {width}"
    else:
        return SavedModel(path, about, weights)
    if not tuned:
        raise _refusal(path, f"its encoder was frozen, and its other layers do not fit, because {misfit}")
    log.info("Only the encoder starts from %s, because %s.", path, misfit)
    return None


def trained_on(settings: Settings) -> set[str]:
    """The fingerprints of the starting model's training data, which is no fair test of the new model."""
    path = settings.encoder.weights
    return Folder(Path(path)).trained_on() if path and Path(path).is_dir() else set()


def _refusal(path: Path, cause: str) -> SettingsError:
    return SettingsError(
        f"encoder.weights: training cannot start from {path}: {cause}. "
        "Use the settings that made those weights, or leave encoder.weights out."
    )


def input_kind(about: description.Description) -> str:
    return "text" if isinstance(about.features, description.TextFeatures) else "speech"


def _encoder_for(
    split_encoders: Mapping[str, encoders.SplitEncoder], kind: str, path: Path
) -> encoders.SplitEncoder:
    if kind not in split_encoders:
        raise _refusal(path, f"its weights are for {kind}, and this run has no {kind} encoder")
    return split_encoders[kind]


def _read_file(path: Path) -> Weights:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise SettingsError(
            f"encoder.weights: {path} must be a model folder or a .safetensors file ({error})."
        ) from None


def _check_same_encoder(about: description.Description, settings: Settings, kind: str, path: Path) -> None:
    """Compare the encoders by name, because two pretrained ones can have the same shapes and other frames."""
    if about.features.kind == "filterbanks" and not settings.encoder.is_whisper:
        return  # These encoders have no frozen part, so matching shapes are enough.
    section = "encoder" if kind == "speech" else "text"
    saved = _pretrained(about.settings[section], about.language, kind)
    current = _pretrained(getattr(settings, section).model_dump(), settings.language, kind)
    # A frozen encoder is a good start for a tuned one, but tuned layers cannot move to other places.
    for key in ["name", "layers", *["tuned_layers"] * bool(saved["tuned_layers"])]:
        if saved[key] != current[key]:
            raise _refusal(path, f"its {section}.{key} is {saved[key]}, and this run's is {current[key]}")


def _pretrained(section: dict[str, Any], language: str | None, kind: str) -> dict[str, Any]:
    """An encoder's settings with the defaults spelled out, and without the folder that holds it."""
    name = section["name"]
    name = pretrained.full_name(name, language) if kind == "speech" else name or default_name(language)
    return section | {"name": Path(name).name, "layers": section["layers"] or "all"}


def without_prefix(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def _load_whole(encoder: encoders.SplitEncoder, weights: Weights, path: Path) -> None:
    if not encoder.trained.state_dict():
        raise _refusal(path, "it is read as an encoder's weights, and this run's encoder is frozen")
    try:
        encoder.trained.load_state_dict(weights)
    except RuntimeError as error:
        raise _refusal(path, f"it does not fit the encoder ({' '.join(str(error).split())[:300]})") from None


def relabelled(
    saved: Weights,
    module: nn.Module,
    layer: str,
    saved_labels: Sequence[Hashable],
    labels: Sequence[Hashable],
) -> Weights:
    """The tensors of a layer that has a row for each label, with the saved rows of the labels that remain."""
    saved_rows = {label: row for row, label in enumerate(saved_labels)}
    rows = [row for row, label in enumerate(labels) if label in saved_rows]
    tensors = {
        layer + name: tensor.clone() for name, tensor in without_prefix(module.state_dict(), layer).items()
    }
    for name, tensor in tensors.items():
        tensor[rows] = saved[name][[saved_rows[labels[row]] for row in rows]]
    return tensors


def load_fitting(network: nn.Module, weights: Weights, path: Path) -> None:
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if tensor.shape == shapes.get(name)}
    network.load_state_dict(fitting, strict=False)
    log.info("%d of the network's %d tensors start from %s.", len(fitting), len(shapes), path)
