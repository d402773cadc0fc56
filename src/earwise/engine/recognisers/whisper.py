"""Whisper's decoder at run time. All hypotheses of a clip form one tree, and share one cache of keys and values."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel

from earwise.core.graph import Graph
from earwise.engine.recognisers.interface import Decoding, Recogniser
from earwise.engine.recognisers.vocabulary import Tokenized, Tokens, Vocabulary

PROMPT_TOKENS = 96
FRAMES_A_TOKEN, MOST_TOKENS = 5, 200
HIDDEN = np.float32(-1e4)  # in an attention mask

Past = list[np.ndarray]  # each layer's keys and then its values, as [1, heads, tokens, head width]


class Layout(BaseModel):
    """What the graphs do not say of themselves."""

    layers: int
    heads: int
    width: int
    vocabulary_size: int
    start: list[int]  # the tokens that open a transcript
    end: int
    start_of_prompt: int | None = None
    suppressed: list[int] = []


class Whisper(Recogniser):
    def __init__(
        self,
        layout: Layout,
        vocabulary: Vocabulary,
        memory: Graph,
        decoder: Graph,
        output: Graph,
        prompt: Past | None = None,
    ) -> None:
        self.layout, self.vocabulary = layout, vocabulary
        self.memory, self.decoder, self.output = memory, decoder, output
        empty = np.zeros((1, layout.heads, 0, layout.width // layout.heads), np.float32)
        self.prompt = prompt or [empty] * 2 * layout.layers
        # Pages of zeros take no memory until they are written.
        self._embeddings = np.zeros((layout.vocabulary_size, layout.width), np.float32)
        self._is_embedded = np.zeros(layout.vocabulary_size, bool)

    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        assert frames is not None
        return _Tree(self, frames, tuple(self.layout.start))

    def expecting(self, sentences: Iterable[str]) -> Recogniser:
        """The sentences become the text before the clip. It is read once, here, over silence."""
        if self.layout.start_of_prompt is None or not isinstance(self.vocabulary, Tokenized):
            return self
        tokens: Tokens = ()
        for sentence in sentences:
            tokens += self.vocabulary.encode(f" {sentence[0].upper()}{sentence[1:]}.")
            if len(tokens) >= PROMPT_TOKENS:
                break
        prompted = copy.copy(self)
        prompted.prompt = [layer[:, :, :0] for layer in self.prompt]
        if tokens:
            silence = np.zeros((0, self.layout.width), np.float32)
            tree = _Tree(prompted, silence, (self.layout.start_of_prompt, *tokens[-PROMPT_TOKENS:]))
            tree.extend([()])
            prompted.prompt = tree.past
        return prompted

    def embeddings(self, tokens: np.ndarray) -> np.ndarray:
        if len(missing := tokens[~self._is_embedded[tokens]]):
            self._embeddings[missing] = self.output.outputs(states=self._embeddings[:0], tokens=missing)[1]
            self._is_embedded[missing] = True
        return self._embeddings[tokens]


class _Tree(Decoding):
    def __init__(self, whisper: Whisper, frames: np.ndarray, start: Tokens) -> None:
        self._whisper, self._start, self.past = whisper, start, whisper.prompt
        self._memory = {
            f"memory{index}": part[None] for index, part in enumerate(whisper.memory(frames=frames[None]))
        }
        self._prompt_length = self.past[0].shape[2]
        self.max_tokens = min(8 + len(frames) // FRAMES_A_TOKEN, MOST_TOKENS)
        self._columns: dict[Tokens, list[int]] = {(): []}  # where the tokens of a path lie in `past`
        self._outputs: dict[
            Tokens, tuple[np.ndarray, np.ndarray, float]
        ] = {}  # state, logits, their logsumexp
        self._log_probs: dict[Tokens, np.ndarray] = {}

    def __contains__(self, prefix: Tokens) -> bool:
        return self._start + prefix in self._outputs

    def extend(self, prefixes: Iterable[Tokens]) -> None:
        known, paths = self.past[0].shape[2], []
        for path in (self._start + prefix for prefix in prefixes):
            length = len(path)
            while path[:length] not in self._columns:
                length -= 1
            for end in range(length + 1, len(path) + 1):
                self._columns[path[:end]] = [*self._columns[path[: end - 1]], known + len(paths)]
                paths.append(path[:end])
        if not paths:
            return
        mask = np.full((len(paths), known + len(paths)), HIDDEN)
        mask[:, : self._prompt_length] = 0
        for row, path in zip(mask, paths, strict=True):
            row[self._columns[path]] = 0
        states, logits, *self.past = self._whisper.decoder.outputs(
            embeddings=self._whisper.embeddings(np.array([path[-1] for path in paths]))[None],
            positions=np.array([[self._prompt_length + len(path) - 1 for path in paths]]),
            mask=mask[None, None],
            **{f"past{index}": layer for index, layer in enumerate(self.past)},
            **self._memory,
        )
        peaks = logits[0].max(axis=1)
        totals = peaks + np.log(np.exp(logits[0] - peaks[:, None]).sum(axis=1))
        self._outputs.update(zip(paths, zip(states[0], logits[0], totals, strict=True), strict=True))

    def log_probs(self, prefixes: Sequence[Tokens]) -> list[np.ndarray]:
        if missing := [prefix for prefix in dict.fromkeys(prefixes) if prefix not in self._log_probs]:
            states = np.stack([self._outputs[self._start + prefix][0] for prefix in missing])
            rows = self._whisper.output(states=states, tokens=np.zeros(0, np.int64))
            self._log_probs.update(zip(missing, rows, strict=True))
        return [self._log_probs[prefix] for prefix in prefixes]

    def quick_log_probs(self, prefix: Tokens, tokens: np.ndarray) -> np.ndarray:
        """Normalised over the common tokens and these, which spares three quarters of the output layer."""
        state, common_logits, total = self._outputs[self._start + prefix]
        logits, is_rare = common_logits.take(tokens, mode="clip"), tokens >= len(common_logits)
        logits[is_rare] = rare_logits = self._whisper.embeddings(tokens[is_rare]) @ state
        return logits - np.logaddexp.reduce(rare_logits, initial=total)
