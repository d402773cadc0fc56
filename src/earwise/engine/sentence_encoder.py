"""A pretrained sentence encoder of the BERT family, as an ONNX graph that is made without PyTorch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earwise.core.graph import Graph

GRAPH, TOKENIZER = "sentence-encoder.onnx", "sentence-tokenizer.json"  # their roles in a model folder
MOST_TOKENS = 128
TOKENS_AT_A_TIME = 2_048


class SentenceEncoder:
    """Safe to share between threads."""

    def __init__(self, graph: bytes | Path, tokenizer: bytes, threads: int) -> None:
        from tokenizers import Tokenizer  # Speech models start sooner without it.

        self._graph, self._tokenizer = Graph(graph, threads), Tokenizer.from_buffer(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors [texts, width]. Texts of one length run together, so that none is padded."""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        by_length, vectors = defaultdict(list), dict[int, np.ndarray]()
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        for length, indexes in by_length.items():
            size = TOKENS_AT_A_TIME // length
            for batch in (indexes[start : start + size] for start in range(0, len(indexes), size)):
                states = self._graph(tokens=np.array([tokens[index] for index in batch]))
                vectors.update(zip(batch, states.mean(axis=1), strict=True))
        return unit(np.stack([vectors[index] for index in range(len(texts))]))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
