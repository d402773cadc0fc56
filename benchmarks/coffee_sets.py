"""The sounds that a model of the coffee grammar is tested on."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from earwise.audio import activity, decoding, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.commands import wording
from earwise.core.seeding import generator, one_of
from earwise.core.settings import Synthesis
from earwise.data import sources
from earwise.data.synthesis.augmentation import babble, loudest, mix, stretch
from earwise.data.synthesis.voices import Cast
from earwise.engine.training.clips import synthesise
from earwise.grammar import combinations
from earwise.grammar.sampling import sample

RATIOS_DB = range(6, 25, 3)
READERS = 6
NEAR_MISSES = 60  # of each kind
UNLISTED = {
    "coffeeDrink": ["hot chocolate", "green tea", "macchiato", "smoothie", "orange juice"],
    "size": ["huge", "tiny", "regular", "forty ounce"],
    "roast": ["french roast", "blonde roast"],
    "numberOfShots": ["quadruple shot", "decaf"],
    "milkAmount": ["oat milk", "coconut milk", "some foam"],
    "sugarAmount": ["honey", "some maple syrup", "a bit of cinnamon"],
}
NEGATED = ["I don't want", "don't get me", "do not make me", "I wouldn't like", "never give me", "don't brew"]


def read(path: Path) -> np.ndarray:
    return decoding.read(path, max_seconds=600)


def read_folder(folder: Path) -> Iterator[np.ndarray]:
    return map(read, decoding.files_in(folder))


def talk(data: Path) -> list[np.ndarray]:
    """Every turn of the calls."""
    calls = sources.read([data / "harper-valley"]).calls
    return [samples for call in calls for _, samples in segments.cut(call.turns)]


class Coffee:
    def __init__(self, data: Path) -> None:
        recordings = sources.read([data / "coffee" / "recordings.csv"]).recordings
        self.data, self.paths = data, [recording.path for recording in recordings]
        self.meanings, self.clean = [r.meaning for r in recordings], list(map(read, self.paths))

    def in_noise(self, kind: str, ratio_db: int, clips: list[np.ndarray] | None = None) -> list[np.ndarray]:
        rng, noise = generator(kind, ratio_db), self._noise(kind)
        return [mix(clip, noise(len(clip), rng), ratio_db) for clip in clips or self.clean]

    def in_one_noise(
        self, kind: str, ratio_db: int, seconds: int = 0, count: int | None = None
    ) -> list[np.ndarray]:
        """Orders, each of at least `seconds`, that join into a stream with unbroken noise."""
        clips = [np.pad(clip, (0, max(seconds * SAMPLE_RATE - len(clip), 0))) for clip in self.clean[:count]]
        ends = np.cumsum([len(clip) for clip in clips])
        noises = np.split(self._noise(kind)(ends[-1], generator(kind, ratio_db)), ends[:-1])
        mixed = [
            clip * np.float32(np.sqrt(loudest(noise) / loudest(clip) * 10 ** (ratio_db / 10))) + noise
            for clip, noise in zip(clips, noises, strict=True)
        ]
        peak = max(np.abs(clip).max() for clip in mixed)
        return [clip / (2 * peak) for clip in mixed]

    def _noise(self, kind: str) -> Callable[[int, np.random.Generator], np.ndarray]:
        if kind == "kitchen":
            return partial(stretch, read(self.data / "coffee" / "kitchen.flac"))
        return partial(babble, list(read_folder(self.data / "not-commands")), READERS)

    def cut_short(self) -> list[np.ndarray]:
        """The first half of the real orders that name the drink last, and two things before it."""
        return [
            (trimmed := activity.trim(clip))[: len(trimmed) // 2]
            for clip, meaning in zip(self.clean, self.meanings, strict=True)
            if len(meaning.slots) > 2 and not {"milkAmount", "sugarAmount"} & set(meaning.slots)
        ]

    def near_misses(self) -> dict[str, list[np.ndarray]]:
        """Spoken by the voice that training never uses, and made without training's own near misses."""
        grammar = sources.read([self.data / "coffee" / "commands.rhino.yaml"]).grammar
        rng, texts = generator("near misses"), {"unlisted value": [], "half a command": [], "negated": []}
        sentences = sample(grammar, 3 * NEAR_MISSES, 1)
        for number in rng.permutation(len(sentences)):
            pieces, words = sentences[number].pieces, sentences[number].spoken.split()
            filled = [index for index, piece in enumerate(pieces) if piece.blank]
            said, changed = [piece.spoken for piece in pieces], one_of(filled, rng)
            texts["negated"].append(f"{one_of(NEGATED, rng)} a {''.join(said[filled[0] :])}")
            said[changed] = one_of(UNLISTED[pieces[changed].blank.slot], rng)
            texts["unlisted value"].append("".join(said))
            texts["half a command"].append(" ".join(words[: len(words) // 2]))
        cast, sounds = Cast.for_scoring("en", Synthesis()), {}
        phrasebook = wording.phrasebook(grammar, combinations.schema(combinations.of_grammar(grammar)))
        for kind, own in texts.items():
            wrong = [text for text in own if not phrasebook.meanings(text)][:NEAR_MISSES]
            spoken = synthesise([cast.speech(text, seed) for seed, text in enumerate(wrong)])
            sounds[kind] = [np.pad(np.load(path), SAMPLE_RATE // 2) for path in spoken.values()]
        return sounds
