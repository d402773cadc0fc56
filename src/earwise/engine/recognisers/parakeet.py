"""Parakeet at run time: one pass over the clip, and then its head scores any sentence from the frames."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import normalised_log_mel
from earwise.core.graph import Graph
from earwise.engine.description import ParakeetLayout, TransducerLayout
from earwise.engine.frontend import FEWEST_SAMPLES
from earwise.engine.recognisers.ctc import CtcDecoding
from earwise.engine.recognisers.interface import Decoding, Recogniser
from earwise.engine.recognisers.transducer import TransducerDecoding
from earwise.engine.recognisers.vocabulary import Vocabulary

# On either side. Without it, the transducer may write nothing, or guess at the words that come next.
PADDING_SAMPLES = SAMPLE_RATE // 4


def roles(layout: ParakeetLayout) -> list[str]:
    """The names of its encoder's graphs in a model folder, in the order in which they run."""
    return [f"recogniser-{letter}.onnx" for letter in ascii_lowercase[: layout.graphs]]


class Parakeet(Recogniser):
    """With a CTC head."""

    def __init__(self, layout: ParakeetLayout, vocabulary: Vocabulary, graphs: Sequence[Graph]) -> None:
        self.layout, self.vocabulary, self._graphs = layout, vocabulary, graphs

    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        return CtcDecoding(self.encode(samples), self.layout.blank)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """[samples] -> [frames, width]. With a CTC head, these are the log-probabilities of the tokens."""
        samples = np.pad(samples, (0, max(FEWEST_SAMPLES - len(samples), 0)))
        x = normalised_log_mel(samples, self.layout.bands)[None]
        for graph in self._graphs:
            x = graph(inputs=x)
        return x[0]


class TransducerParakeet(Parakeet):
    layout: TransducerLayout
    is_peaked = True

    def __init__(
        self,
        layout: TransducerLayout,
        vocabulary: Vocabulary,
        graphs: Sequence[Graph],
        predictor: Graph,
        joint: Graph,
    ) -> None:
        super().__init__(layout, vocabulary, graphs)
        self._predictor, self._joint = predictor, joint

    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        encoded = self.encode(np.pad(samples, PADDING_SAMPLES))
        return TransducerDecoding(encoded, self.layout, self._predictor, self._joint)
