"""Whisper at run time. All hypotheses of a clip form one tree, with one cache of keys and values."""

import copy
import mmap
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from earwise.audio.decoding import SAMPLE_RATE
from earwise.core.graph import Graph
from earwise.core.seeding import stable_hash
from earwise.engine.description import WhisperLayout
from earwise.engine.frontend import WINDOW_SECONDS, Frontend
from earwise.engine.recognisers.interface import Decoding, Recogniser
from earwise.engine.recognisers.vocabulary import Tokenized, Tokens, Vocabulary

PROMPT_TOKENS = 128
PADDING_SECONDS = 6
TOKENS_A_SECOND, MOST_TOKENS = 10, 200
HIDDEN = np.float32(-1e4)  # in an attention mask

Past = list[np.ndarray]  # each layer's keys and then its values, as [1, heads, tokens, head width]


class Whisper(Recogniser):
    """`shares_frames` says that `frontend` is the one whose frames `start` is given."""

    def __init__(
        self,
        layout: WhisperLayout,
        vocabulary: Vocabulary,
        frontend: Frontend,
        shares_frames: bool,
        memory: Graph,
        decoder: Graph,
        output: Graph,
        prompt: Past | None = None,
        letter_head: Graph | None = None,
    ) -> None:
        self.layout, self.vocabulary = layout, vocabulary
        self._frontend, self._shares_frames = frontend, shares_frames
        self.memory, self.decoder, self.output, self.letter_head = memory, decoder, output, letter_head
        empty = np.zeros((1, layout.heads, 0, layout.width // layout.heads), np.float32)
        self.prompt = prompt or [empty] * 2 * layout.layers  # one that is already read
        self.prompt_tokens: Tokens = ()  # one that is read with each clip
        # A page takes no memory until it is written. NumPy would ask for huge pages, of 1,000 tokens each.
        pages = mmap.mmap(-1, layout.vocabulary_size * layout.width * np.float32().nbytes)
        self._embeddings = np.frombuffer(pages, np.float32).reshape(-1, layout.width)
        self._is_embedded = np.zeros(layout.vocabulary_size, bool)

    def start(self, samples: np.ndarray, frames: np.ndarray | None) -> Decoding:
        max_tokens = min(8 + int(TOKENS_A_SECOND * len(samples) / SAMPLE_RATE), MOST_TOKENS)
        if not self.layout.is_adapted:
            # Stock Whisper learned from clips padded to 30 s, and repeats itself where a clip ends too soon.
            padding = min(PADDING_SECONDS * SAMPLE_RATE, WINDOW_SECONDS * SAMPLE_RATE - len(samples))
            frames = self._frontend(np.pad(samples, (0, padding)))
        elif frames is None or not self._shares_frames:
            frames = self._frontend(samples)
        return _Tree(self, frames, max_tokens)

    def expecting(self, word_groups: Iterable[list[str]]) -> Recogniser:
        """The words become Whisper's prompt, the text before the clip.

        A group that does not fit is left out whole, so that no value of a list is favoured over the others.
        """
        if self.layout.start_of_prompt is None or not isinstance(self.vocabulary, Tokenized):
            return self
        words: dict[str, None] = {}
        tokens: Tokens = ()
        for group in word_groups:
            if len(longer := words | dict.fromkeys(group)) <= PROMPT_TOKENS:
                # Shuffled, since Whisper would expect the words again in the order of the prompt.
                encoded = self.vocabulary.encode(
                    "".join(f" {word}" for word in sorted(longer, key=stable_hash))
                )
                words, tokens = (longer, encoded) if len(encoded) <= PROMPT_TOKENS else (words, tokens)
        prompted = copy.copy(self)
        prompted.prompt_tokens = (self.layout.start_of_prompt, *tokens) if tokens else ()
        if self.layout.is_adapted:
            # It has learned to read the prompt over silence, so once is enough. A stock multilingual Whisper
            # that does so takes the clip for silence too.
            prompted.prompt = _Tree(prompted, self._embeddings[:0], max_tokens=0).past
            prompted.prompt_tokens = ()
        return prompted

    def embeddings(self, tokens: np.ndarray) -> np.ndarray:
        if not self._is_embedded[tokens].all():
            missing = tokens[~self._is_embedded[tokens]]
            self._embeddings[missing] = self.output.outputs(states=self._embeddings[:0], tokens=missing)[1]
            self._is_embedded[missing] = True
        return self._embeddings[tokens]


class _Tree(Decoding):
    def __init__(self, whisper: Whisper, frames: np.ndarray, max_tokens: int) -> None:
        self._whisper, self._start, self.max_tokens = whisper, tuple(whisper.layout.start), max_tokens
        self._frames = frames[None]
        parts = whisper.memory(frames=self._frames)
        self._memory, self.past = (
            {f"memory{index}": part[None] for index, part in enumerate(parts)},
            whisper.prompt,
        )
        if count := len(whisper.prompt_tokens):
            self._run(whisper.prompt_tokens, range(count), np.triu(np.full((count, count), HIDDEN), 1))
        self._prompt_length = self.past[0].shape[2]
        self._columns: dict[Tokens, list[int]] = {(): []}  # where the tokens of a path lie in `past`
        self._outputs: dict[Tokens, tuple[np.ndarray, np.ndarray, float]] = {}  # state, logits, logsumexp
        self._log_probs: dict[Tokens, np.ndarray] = {}

    def __contains__(self, prefix: Tokens) -> bool:
        return self._start + prefix in self._outputs

    def extend(self, prefixes: Iterable[Tokens]) -> None:
        known, paths = self.past[0].shape[2], list[Tokens]()
        for path in (self._start + prefix[: self.max_tokens] for prefix in prefixes):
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
        positions = [self._prompt_length + len(path) - 1 for path in paths]
        states, logits = self._run([path[-1] for path in paths], positions, mask)
        peaks = logits.max(axis=1)
        totals = peaks + np.log(np.exp(logits - peaks[:, None]).sum(axis=1))
        self._outputs.update(zip(paths, zip(states, logits, totals, strict=True), strict=True))

    def log_probs(self, prefixes: Sequence[Tokens]) -> list[np.ndarray]:
        if missing := [prefix for prefix in dict.fromkeys(prefixes) if prefix not in self._log_probs]:
            states = np.stack([self._outputs[self._start + prefix][0] for prefix in missing])
            rows = self._whisper.output(states=states, tokens=np.zeros(0, np.int64))
            self._log_probs.update(zip(missing, rows, strict=True))
        return [self._log_probs[prefix] for prefix in prefixes]

    def quick_log_probs(self, prefix: Tokens, tokens: np.ndarray) -> np.ndarray:
        """Normalised over the common tokens and these, which spares most of the output layer."""
        state, common_logits, total = self._outputs[self._start + prefix]
        logits, is_rare = common_logits.take(tokens, mode="clip"), tokens >= len(common_logits)
        logits[is_rare] = rare_logits = self._whisper.embeddings(tokens[is_rare]) @ state
        peak = rare_logits.max(initial=total)
        return logits - (peak + np.log(np.exp(rare_logits - peak).sum() + np.exp(total - peak)))

    @cached_property
    def letter_log_probs(self) -> np.ndarray | None:
        head = self._whisper.letter_head
        return head(frames=self._frames)[0] if head else None

    def _run(
        self, tokens: Sequence[int], positions: Sequence[int], mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add the tokens to `past`, and give their states and the logits of the common tokens."""
        states, logits, *self.past = self._whisper.decoder.outputs(
            embeddings=self._whisper.embeddings(np.array(tokens))[None],
            positions=np.array([positions]),
            mask=mask[None, None],
            **{f"past{index}": layer for index, layer in enumerate(self.past)},
            **self._memory,
        )
        return states[0], logits[0]
