"""Pretrained models in PyTorch."""

from pathlib import Path
from typing import Any

import torch
import transformers


def load_pretrained(kind: Any, folder: Path, **options: Any) -> Any:
    """Load a Transformers model, without its report on the weights that Earwise has no use for."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return kind.from_pretrained(folder, dtype=torch.float32, **options).eval()
