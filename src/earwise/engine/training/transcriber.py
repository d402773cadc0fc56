"""Draft transcripts from an off-the-shelf recogniser, for co-training, labelling and cascades."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.modeling_outputs import BaseModelOutput

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import hub, plugins
from earwise.core.cache import Cache
from earwise.core.graph import Graph
from earwise.core.progress import track
from earwise.engine.frontend import WINDOW_SECONDS
from earwise.engine.recognisers import pretrained
from earwise.engine.training import threads
from earwise.engine.training.pretrained import load_pretrained

log = logging.getLogger(__name__)

REVISION = 1  # Raise it with any change to the transcripts.
BATCH_SIZE = 8
# Whisper was trained on clips padded to 30 s, and repeats itself on much less. The stock English model does
# nearly as well with this much silence after a turn, in a quarter of the time.
SILENCE_SECONDS = {pretrained.full_name(None, "en"): 6}
MAX_TOKENS_PER_SECOND = 6
LANGUAGE_SAMPLE = 8  # turns


class Transcriber:
    """`name` is a Whisper model, or a `module:function` from a list of 16 kHz arrays to a list of texts."""

    def __init__(self, name: str | None, language: str | None, device: torch.device | str = "cpu") -> None:
        self.name, self.language, self.device = pretrained.full_name(name, language), language, device
        self._is_stock = name is None
        self._plugin: Callable[[list[np.ndarray]], list[str]] | None = plugins.function(self.name)
        if not self._plugin:
            self._checkpoint = pretrained.WhisperCheckpoint(self.name, language, int8=False)
            self.folder = self._checkpoint.folder
            for file in ("generation_config.json", "tokenizer.json"):
                hub.fetch(self.name, file)

    @threads.sharing_cores()  # Scoring a cascade transcribes outside a training run.
    def transcribe(self, clips: Sequence[Path]) -> list[str]:
        """Transcribe clips, given as paths of cached samples. If no language was given, it is detected."""
        by_length = sorted(set(clips), key=lambda clip: (-clip.stat().st_size, clip))
        if self._plugin:  # A plugin's code may change between runs, so its transcripts are not cached.
            return [text for batch in _batches(clips) for text in self._plugin(_load(batch))]
        if not self.language and clips:
            self.language = self._detect(by_length[:LANGUAGE_SAMPLE])
            log.info("The language sounds like '%s'. If it is another, use --language.", self.language)
            if self._is_stock and pretrained.full_name(None, self.language) != self.name:
                return Transcriber(None, self.language, self.device).transcribe(clips)
        log.info("Transcribing %d turns with %s.", len(clips), self.name)
        cache, version = Cache(), (REVISION, hub.version(self.folder), self.language)
        batches = _batches([clip for clip in by_length if not cache.has((version, clip.name))])
        for batch in track(batches, "Transcribing", len(batches)) if batches else []:
            for clip, text in zip(batch, self._decode(_load(batch)), strict=True):
                cache.put((version, clip.name), lambda path: path.write_bytes(text.encode()))  # noqa: B023
        return [cache.path((version, clip.name)).read_bytes().decode() for clip in clips]

    @cached_property
    def _model(self) -> Any:
        generation = transformers.GenerationConfig.from_pretrained(self.folder)
        model = load_pretrained(transformers.WhisperForConditionalGeneration, self.folder)
        model.generation_config = generation
        return model.to(self.device)

    @cached_property
    def _encoder(self) -> Graph:
        """The ONNX encoder takes any length, whereas that of Transformers takes only clips of 30 s."""
        return Graph(self._checkpoint.encoder(), torch.get_num_threads())

    @cached_property
    def _tokenizer(self) -> Any:
        return transformers.PreTrainedTokenizerFast(tokenizer_file=str(self.folder / "tokenizer.json"))

    @property
    def _is_multilingual(self) -> bool:
        return self._checkpoint.is_multilingual

    @torch.inference_mode()
    def _encode(self, pieces: list[np.ndarray]) -> BaseModelOutput:
        silence = SILENCE_SECONDS.get(self.name, WINDOW_SECONDS)
        seconds = min(math.ceil(max(map(len, pieces)) / SAMPLE_RATE) + silence, WINDOW_SECONDS)
        padded = (
            np.pad(activity.normalise(piece), (0, seconds * SAMPLE_RATE - len(piece))) for piece in pieces
        )
        bands = self._checkpoint.config["num_mel_bins"]
        frames = np.concatenate([self._encoder(features=log_mel(piece, bands)[None]) for piece in padded])
        return BaseModelOutput(torch.from_numpy(frames).to(self.device))

    def _detect(self, clips: Sequence[Path]) -> str:
        if not self._is_multilingual:
            return "en"
        heard = self._encode([activity.split(samples, WINDOW_SECONDS)[0] for samples in _load(clips)])
        names = {token: name.strip("<|>") for name, token in self._model.generation_config.lang_to_id.items()}
        return names[
            Counter(self._model.detect_language(encoder_outputs=heard).tolist()).most_common(1)[0][0]
        ]

    def _decode(self, clips: list[np.ndarray]) -> list[str]:
        pieces = [
            (n, piece) for n, clip in enumerate(clips) for piece in activity.split(clip, WINDOW_SECONDS)
        ]
        texts: list[list[str]] = [[] for _ in clips]
        for start in range(0, len(pieces), BATCH_SIZE):
            owners, sounds = zip(*pieces[start : start + BATCH_SIZE], strict=True)
            tokens = self._model.generate(
                encoder_outputs=self._encode(list(sounds)),
                language=pretrained.language_code(self.language or "") if self._is_multilingual else None,
                max_new_tokens=8 + MAX_TOKENS_PER_SECOND * max(map(len, sounds)) // SAMPLE_RATE,
                no_repeat_ngram_size=6,
            )
            for owner, text in zip(owners, self._tokenizer.batch_decode(tokens, True), strict=True):
                texts[owner] += text.split()
        return [" ".join(words) for words in texts]


def _batches(clips: Sequence[Path]) -> list[Sequence[Path]]:
    return [clips[start : start + BATCH_SIZE] for start in range(0, len(clips), BATCH_SIZE)]


def _load(clips: Sequence[Path]) -> list[np.ndarray]:
    return [np.load(clip).astype(np.float32) for clip in clips]
