"""Where training runs: the device, its precision, and the processes that torchrun or Accelerate started."""

import os
from datetime import timedelta

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import AcceleratorState

from earwise.core.errors import SettingsError
from earwise.core.settings import Settings

WAIT = timedelta(days=1)  # The other processes wait this long for the first to prepare the data.


def start(settings: Settings) -> Accelerator:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise SettingsError("--device cuda: PyTorch sees no GPU here. Use --device auto.")
    on_gpu = settings.device != "cpu" and torch.cuda.is_available()
    if on_gpu:
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # A processor that only emulates bfloat16 would be slower with it.
        has_bf16 = settings.training.cpu_mixed_precision and torch.cpu._is_avx512_bf16_supported()
    # oneDNN compiles a kernel for each batch shape, and its default cache of 1,024 is too small for them.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    AcceleratorState._reset_state(reset_partial_state=True)  # Otherwise an earlier run's device is kept.
    # Accelerate assumes several processes whenever it gets this handler, so a single process omits it.
    group = InitProcessGroupKwargs("nccl" if on_gpu else "gloo", timeout=WAIT)
    return Accelerator(
        cpu=not on_gpu,
        mixed_precision="bf16" if has_bf16 and settings.training.mixed_precision else "no",
        kwargs_handlers=[group] if int(os.environ.get("WORLD_SIZE", 1)) > 1 else [],
    )
