"""The first half of the rival cascade: Whisper in CTranslate2, with int8 weights and greedy search."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

import earwise
from earwise.audio import activity, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import hub

WHISPER = "openai/whisper-tiny.en"
PROMPT = ["<|startoftranscript|>", "<|notimestamps|>"]


class FastWhisper:
    """`silence_s` is added to each turn. Whisper expects 30 s in all, but is much faster with less."""

    def __init__(self, work: Path, silence_s: int, batch_size: int, threads: int) -> None:
        if not (converted := work / "whisper-ctranslate2").exists():
            ctranslate2.converters.TransformersConverter(WHISPER).convert(str(converted), quantization="int8")
        self.whisper = ctranslate2.models.Whisper(str(converted), compute_type="int8", intra_threads=threads)
        self.tokenizer = Tokenizer.from_file(str(hub.fetch(WHISPER, "tokenizer.json")))
        self.silence_s, self.batch_size = silence_s, batch_size

    def __call__(self, turns: Sequence[earwise.Segment]) -> list[earwise.Segment]:
        clips = sorted(segments.cut(turns), key=lambda clip: len(clip[1]))
        texts = {}
        for start in range(0, len(clips), self.batch_size):
            indexes, sounds = zip(*clips[start : start + self.batch_size], strict=True)
            texts |= zip(indexes, self._transcribe(sounds), strict=True)
        return [replace(turn, text=texts[number]) for number, turn in enumerate(turns)]

    def _transcribe(self, sounds: Sequence[np.ndarray]) -> list[str]:
        size = min(len(sounds[-1]) + self.silence_s * SAMPLE_RATE, 30 * SAMPLE_RATE)
        features = np.stack([log_mel(np.pad(activity.normalise(s), (0, size))[:size], 80).T for s in sounds])
        results = self.whisper.generate(
            ctranslate2.StorageView.from_array(np.ascontiguousarray(features)),
            [PROMPT] * len(sounds),
            beam_size=1,
            max_length=2 * (10 + 5 * len(sounds[-1]) // SAMPLE_RATE),  # It generates half as many.
        )
        return [self.tokenizer.decode(result.sequences_ids[0]).strip() for result in results]
