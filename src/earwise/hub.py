"""Pretrained files, from the local Hugging Face cache or else from the hub."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from earwise.errors import ModelError


def fetch(repository: str, filename: str) -> Path:
    """One file of a hub repository or of a local folder. Once downloaded, it needs no network."""
    if Path(repository).is_dir():
        if not (path := Path(repository, filename)).is_file():
            raise ModelError(f"{repository}: the folder has no {filename}.")
        return path
    try:
        cached = try_to_load_from_cache(repository, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, filename))
    except Exception as error:  # The hub's errors share no base class with those of its HTTP client.
        raise ModelError(
            f"Could not download {filename} of '{repository}' from huggingface.co ({type(error).__name__}). "
            "Check the name and the network. Each file is downloaded once; after that, training is offline."
        ) from error


def pretrained(kind: Any, folder: Path, **options: Any) -> Any:
    """Load a Transformers model, without its report on the weights that Earwise has no use for."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return kind.from_pretrained(folder, dtype=torch.float32, **options).eval()


def version(folder: Path) -> tuple[str, int, int]:
    """Names a model's weights, for cache keys."""
    weights = (folder / "model.safetensors").resolve()
    return str(weights), weights.stat().st_size, weights.stat().st_mtime_ns
