"""Turns recordings, sentences and noises into cached encoder frames, on every core.

The worker processes import this module, so it does without PyTorch.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.io import wavfile

from earwise.audio import activity, decoding, segments
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.segments import Segment
from earwise.core.cache import Cache
from earwise.core.errors import AudioError, SourceError
from earwise.core.graph import Graph
from earwise.core.progress import track
from earwise.core.seeding import generator, log_uniform, one_of
from earwise.core.settings import Settings
from earwise.data.synthesis import augmentation, noise, voices
from earwise.data.synthesis.voices import Speech
from earwise.engine.description import Features
from earwise.engine.frontend import Frontend

if TYPE_CHECKING:
    from earwise.engine.training.encoders import SplitEncoder


MAX_WORKERS = 8
NOISE_SECONDS = 1_800  # of the user's noise folder, shared among its files
_JOBS_AT_A_TIME = 16


@dataclass(frozen=True)
class Recorded:
    """A recording. Its cache key is its fingerprint and not its path, so an edited file is encoded again."""

    path: Path
    fingerprint: str
    scrambled: bool = False

    def __repr__(self) -> str:
        return f"Recorded({self.fingerprint}, {self.scrambled})"


@dataclass(frozen=True)
class Noise:
    seed: int


@dataclass(frozen=True)
class Stored:
    path: Path  # of samples in the cache, named by their content


Sound = Speech | Recorded | Noise | Stored


@dataclass(frozen=True)
class Recipe:
    """Everything but the sound that frames depend on. The paths are cache entries, named by their content."""

    features: Features
    graph: Path | None  # of the frozen encoder
    trims: bool
    seed: int
    noise_ratio_db: tuple[float, float]
    telephone_share: float
    talkers: tuple[Path, ...]
    noises: tuple[Path, ...]

    @classmethod
    def of(
        cls,
        encoder: SplitEncoder,
        settings: Settings,
        trims: bool,
        talkers: Sequence[Path],
        noises: Sequence[Path],
    ) -> Recipe:
        assert isinstance(encoder.features, Features)
        spoil = settings.augmentation
        ratio_db = spoil.noise_ratio_db or encoder.noise_ratio_db
        conditions = ratio_db, spoil.telephone_share, tuple(talkers), tuple(noises)
        return cls(
            encoder.features,
            encoder.files.get("encoder.onnx"),
            trims,
            settings.resolved_data_seed,
            *conditions,
        )


@dataclass(frozen=True)
class Frames:
    path: Path
    length: int

    @classmethod
    def at(cls, path: Path) -> Frames:
        return cls(path, len(np.load(path, mmap_mode="r")))

    def load(self) -> np.ndarray:
        return np.load(self.path)


def store(turns: Sequence[Segment]) -> list[Stored]:
    """Cut turns from their recordings into the cache."""
    cache, stored = Cache(), {}
    for index, samples in segments.cut(turns):
        key = "turn", decoding.fingerprint(samples)
        stored[index] = Stored(cache.array(key, partial(activity.normalise, samples)))
    return [stored[index] for index in range(len(turns))]


def synthesise(speeches: Sequence[Speech]) -> dict[Speech, Path]:
    by_voice = sorted(set(speeches), key=lambda speech: (speech.piper_voice, speech.seed, speech.text))
    return dict(zip(by_voice, _in_parallel(_spoken, by_voice, "Speaking", Cache()), strict=True))


def cached_samples(sound: Sound) -> Path:
    cache = Cache()
    if isinstance(sound, Speech | Stored):
        return sound.path if isinstance(sound, Stored) else _spoken(sound, cache)
    return cache.array((augmentation.REVISION, sound), lambda: _samples(sound, []))


def as_wav(sound: Sound) -> Path:
    def write(path: Path) -> None:
        wavfile.write(path, SAMPLE_RATE, (activity.normalise(_samples(sound, [])) * 2**15).astype(np.int16))

    return Cache().file(("wav", cached_samples(sound)), write)


def encode(sounds: Sequence[tuple[Sound, int]], recipe: Recipe) -> list[list[Frames]]:
    """For each sound and number of copies: the frames of the sound as it is, then of its augmented copies."""
    return list(_in_parallel(_encoded, sounds, "Encoding", Cache(), recipe))


def read_noise_folder(name: str | None) -> tuple[Path, ...]:
    if name is None:
        return ()
    paths = decoding.files_in(folder := Path(name))
    if not paths:
        raise SourceError(
            f"{folder}: " + ("it holds no audio files." if folder.is_dir() else "there is no such folder.")
        )
    cache, entries, most = Cache(), [], max(NOISE_SECONDS // len(paths), 5) * SAMPLE_RATE
    for path in paths[:: -(-len(paths) * 5 // NOISE_SECONDS)]:
        parts: list[np.ndarray] = []
        for chunk in decoding.chunks(path):
            parts.append(chunk.mean(axis=0))
            if sum(map(len, parts)) >= most:
                break
        samples = activity.normalise(np.concatenate(parts))
        entries.append(cache.array(("noise", decoding.fingerprint(samples)), samples.copy))
    return tuple(entries)


def _in_parallel[T](work: Callable[..., T], jobs: Sequence[Any], title: str, *shared: Any) -> Iterator[T]:
    groups = (jobs[start : start + _JOBS_AT_A_TIME] for start in range(0, len(jobs), _JOBS_AT_A_TIME))
    workers = min(joblib.cpu_count(), MAX_WORKERS) if len(jobs) > 4 * _JOBS_AT_A_TIME else 1
    with joblib.parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
        # loky mistakes a loaded voice's memory for a leak and restarts the worker. No result is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        run = joblib.Parallel(workers, return_as="generator", batch_size=1)
        done = run(joblib.delayed(_each)(work, group, shared) for group in groups)
        yield from track((result for results in done for result in results), title, len(jobs))
    if workers > 1:
        get_reusable_executor(reuse=True).shutdown()  # Idle workers would hold their memory through training.


def _each[T](work: Callable[..., T], jobs: Sequence[Any], shared: tuple[Any, ...]) -> list[T]:
    return [work(job, *shared) for job in jobs]


def _spoken(speech: Speech, cache: Cache) -> Path:
    return cache.array((voices.REVISION, speech), lambda: voices.speak(speech))


def version(sound: Sound, copy: int, recipe: Recipe, original: np.ndarray | None = None) -> np.ndarray:
    """The samples of a sound as it is, for copy 0, or else of an augmented copy."""
    (_, talkers, noises), rng = _tools(recipe), generator(sound, recipe.seed, copy)
    samples = _samples(sound, noises) if original is None else original
    if isinstance(sound, Recorded) and sound.scrambled:
        samples = augmentation.scramble(activity.trim(samples), rng)
    if copy:
        conditions = recipe.noise_ratio_db, recipe.telephone_share, talkers, noises
        samples = augmentation.augment(samples, *conditions, 2.0 if recipe.trims else 0.3, rng)
    return samples


def _encoded(job: tuple[Sound, int], cache: Cache, recipe: Recipe) -> list[Frames]:
    sound, copies = job
    frontend, _, noises = _tools(recipe)
    original = lru_cache(lambda: _samples(sound, noises))

    def frames(copy: int) -> np.ndarray:
        samples = version(sound, copy, recipe, original())
        return frontend(activity.trim(samples) if recipe.trims else activity.normalise(samples))

    def key(copy: int) -> object:
        """The key of an unaugmented clip leaves out the seed, so runs with other seeds share its frames."""
        is_plain = not copy and not isinstance(sound, Noise) and not getattr(sound, "scrambled", False)
        made = (recipe.features, recipe.graph, recipe.trims) if is_plain else (recipe, copy)
        return voices.REVISION, augmentation.REVISION, activity.REVISION, sound, made

    return [Frames.at(cache.array(key(copy), partial(frames, copy))) for copy in range(copies + 1)]


def _samples(sound: Sound, noises: list[np.ndarray]) -> np.ndarray:
    if isinstance(sound, Speech | Stored):
        return np.load(cached_samples(sound)).astype(np.float32)
    if isinstance(sound, Recorded):
        samples = decoding.read(sound.path, max_seconds=decoding.MAX_CLIP_SECONDS)
        if decoding.fingerprint(samples) != sound.fingerprint:
            raise AudioError(f"{sound.path}: the file changed during training.")
        return samples
    rng = generator(sound)
    length = int(log_uniform(0.1, 5, rng) * SAMPLE_RATE)  # Short noises most resemble words.
    if noises and rng.random() < 0.5:
        return augmentation.stretch(one_of(noises, rng), length, rng)
    return noise.generate(length, rng)


@lru_cache(maxsize=1)
def _tools(recipe: Recipe) -> tuple[Frontend, list[np.ndarray], list[np.ndarray]]:
    frontend = Frontend(recipe.features, Graph(recipe.graph, threads=1) if recipe.graph else None)
    return frontend, [np.load(path) for path in recipe.talkers], [np.load(path) for path in recipe.noises]
