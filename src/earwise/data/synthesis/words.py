"""Random words, for speech that is not a command. They come from Whisper's vocabulary."""

import re
from functools import cache

import numpy as np
from tokenizers import Tokenizer

from earwise.core import hub
from earwise.core.settings import primary

_VOCABULARY_SIZE = 12_000
_ALPHABETS = {
    **dict.fromkeys(["ar", "fa", "ur"], "\u0620-\u06d3"),
    **dict.fromkeys(["be", "bg", "kk", "mk", "ru", "sr", "uk"], "\u0430-\u045f"),
    **dict.fromkeys(["hi", "mr", "ne"], "\u0900-\u097f"),
    "el": "\u03ac-\u03ce",
    "he": "\u05d0-\u05ea",
    "ja": "\u3041-\u30fa",
    "ko": "\uac00-\ud7a3",
    "zh": "\u4e00-\u9fff",
}


class Vocabulary:
    """Words in the language's alphabet. For English, their frequencies are roughly natural."""

    def __init__(self, language: str) -> None:
        self.words = _words(primary(language))

    def __call__(self, count: int, rng: np.random.Generator) -> str:
        # Words are in order of frequency, so a log-uniform rank follows Zipf's law.
        ranks = 10 * (len(self.words) / 10 + 1) ** rng.random(count) - 10
        if count <= 2:
            ranks = rng.random(count) * len(self.words)
        return " ".join(self.words[int(rank)] for rank in ranks)

    def short(self, rng: np.random.Generator) -> str:
        """The kind of word that is most easily taken for a one-word command."""
        return min((self.words[int(len(self.words) * rng.random() ** 2)] for _ in range(5)), key=len)


@cache
def _words(language: str) -> list[str]:
    repository = "openai/whisper-tiny.en" if language == "en" else "openai/whisper-tiny"
    tokenizer = Tokenizer.from_file(str(hub.fetch(repository, "tokenizer.json")))
    tokens = tokenizer.decode_batch([[index] for index in range(tokenizer.get_vocab_size(False))])
    if language in _ALPHABETS:
        pattern = rf" ?[{_ALPHABETS[language]}]{{2,}}"
    else:
        pattern = r" (a|I|in|of|to|is|it|he|on|as|we|be|at|my|so|[a-zß-ÿ]{3,})"
    return [token.strip() for token in tokens if re.fullmatch(pattern, token)][:_VOCABULARY_SIZE]
