"""An ONNX graph."""

import os
from pathlib import Path

import numpy as np

# Left to itself, ONNX Runtime keeps a device id and sends usage events. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime  # noqa: E402


class Graph:
    def __init__(self, graph: bytes | Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Each graph has its own threads. Spinning, they would take cores from the next graph and from others.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3  # errors
        options.enable_mem_pattern = False  # It pays only where input shapes repeat.
        slower = ["SkipLayerNormFusion"]  # Its kernel takes several times as long as the two that it joins.
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower
        )
        # The session keeps the graph's bytes, in case it must start again on another provider. There is none.
        self._session.disable_fallback()
        self._session._model_bytes = None

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        return self.outputs(**inputs)[0]

    def outputs(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)
