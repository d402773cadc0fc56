"""Free transcripts of turns, by the recognisers that also hear commands."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earwise.audio import activity, detector
from earwise.audio.spans import LIKELY_SPEECH
from earwise.core.labels import letters
from earwise.core.settings import Settings, primary
from earwise.engine.description import (
    Conversations,
    Description,
    Features,
    RecogniserLayout,
    WhisperLayout,
)
from earwise.engine.folder import Folder
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers.checkpoint import Pretrained, read_json
from earwise.engine.recognisers.interface import Recogniser, greedy_tokens
from earwise.engine.recognisers.loading import open_recogniser

log = logging.getLogger(__name__)

REVISION = 3  # Raise it with any change to the transcripts.
DEFAULT_SIZE = "base"  # of Whisper
PIECE_SECONDS = 24  # With its padding, a piece fills Whisper's window.
LANGUAGE_SAMPLE = 6  # turns
LONGEST_LOOP = 30  # in words
# Over a noise, a recogniser writes few tokens, and is unsure of the first.
FEW_TOKENS, LEAST_FIRST_LOG_PROB = 8, -2.0

_CHARACTER_LOOP = re.compile(r"(\S{1,12}?)\1{15,}")


class Transcriber:
    """Safe to share between threads."""

    def __init__(self, folder: Folder, layout: RecogniserLayout, threads: int) -> None:
        no_shared_encoder = Frontend(Features(bands=layout.bands), None)
        self.recogniser: Recogniser = open_recogniser(folder, layout, no_shared_encoder, threads)

    @classmethod
    def of(cls, pretrained: Pretrained, threads: int) -> Transcriber:
        """From the cache, for a model that holds no recogniser."""
        job = Conversations(acts=[], roles=[], history=0, tuned_thresholds={})
        features = Features(bands=pretrained.layout.bands)
        about = Description(
            language=None, features=features, job=job, threshold=0, thresholds={}, settings={}
        )
        return cls(Folder.unsaved(Path("recogniser"), about, pretrained.files), pretrained.layout, threads)

    def __call__(self, samples: np.ndarray) -> str:
        """Sound of any length. Where there is no speech, Whisper would make some up, so it is not asked."""
        pieces = map(activity.normalise, activity.split(samples, PIECE_SECONDS))
        texts = [self._text(piece) for piece in pieces if _holds_speech(piece)]
        text = " ".join(filter(None, map(without_loops, texts)))
        return text if letters(text) else ""

    def _text(self, piece: np.ndarray) -> str:
        vocabulary, decoding = self.recogniser.vocabulary, self.recogniser.start(piece, None)
        tokens = greedy_tokens(decoding, vocabulary)
        if (
            0 < len(set(tokens)) <= FEW_TOKENS
            and decoding.log_probs([()])[0][tokens[0]] < LEAST_FIRST_LOG_PROB
        ):
            return ""
        return vocabulary.text(tokens)


def recogniser_name(settings: Settings) -> str | None:
    """The one that the settings name for calls."""
    chosen = settings.recogniser
    for_language = chosen.english if primary(settings.language or "") == "en" else chosen.multilingual
    return settings.text.recogniser or for_language


def pretrained_for(settings: Settings) -> Pretrained:
    from earwise.engine.recognisers import pretrained  # A built model starts sooner without it.

    name = recogniser_name(settings) or DEFAULT_SIZE
    return pretrained.recogniser(name, settings.language or "en", adapts=False, int8=settings.int8)


def with_language(settings: Settings, clips: Sequence[np.ndarray], threads: int) -> Settings:
    """The settings with the language that the clips are in, unless they name one already."""
    if settings.language:
        return settings
    from earwise.engine.recognisers import pretrained

    name, language = pretrained.full_name(recogniser_name(settings) or "tiny", None), "en"
    found = pretrained.recogniser(name, language, adapts=False, int8=settings.int8)
    if isinstance(layout := found.layout, WhisperLayout) and len(layout.start) > 2:
        # A multilingual Whisper names the language in the token after its first.
        opening = replace(found, layout=layout.model_copy(update={"start": layout.start[:1]}))
        whisper = Transcriber.of(opening, threads).recogniser
        tokens = read_json(name, "generation_config.json")["lang_to_id"]
        totals: Counter[str] = Counter()
        for clip in sorted(clips, key=len)[-LANGUAGE_SAMPLE:]:
            decoding = whisper.start(activity.normalise(activity.split(clip, PIECE_SECONDS)[0]), None)
            decoding.extend([()])
            [log_probs] = decoding.log_probs([()])
            totals.update({code.strip("<|>"): log_probs[token] for code, token in tokens.items()})
        language = totals.most_common(1)[0][0] if totals else language
        log.info("The language sounds like '%s'. If it is another, use --language.", language)
    return settings.model_copy(update={"language": language})


def without_loops(text: str) -> str:
    """Whisper may say a phrase over and over. People say a word or a number twice, so that much is kept."""
    words = _CHARACTER_LOOP.sub(r"\1", text).split()
    start = 0
    while start < len(words):
        plain = [letters(word) for word in words[start:]]
        for length in range(1, min(LONGEST_LOOP, len(plain) // 2) + 1):
            repeated = next(
                (n for n in range(length, len(plain)) if plain[n] != plain[n - length]), len(plain)
            )
            is_number = all(map(str.isdigit, plain[:length]))
            if repeated >= (9 if is_number else max(2 * length, 5)) and repeated >= (2 + is_number) * length:
                ends_loop = start + repeated >= len(words) - 1  # The last round may be cut off anywhere.
                del words[start + length : len(words) if ends_loop else start + repeated // length * length]
                break
        start += 1
    return " ".join(words)


def _holds_speech(samples: np.ndarray) -> bool:
    if len(samples) < detector.BLOCK_SAMPLES:
        return False
    scores = detector.scores_of(detector.spectra(samples)[None], is_one_clip=True)
    return bool(scores.max() >= LIKELY_SPEECH)
