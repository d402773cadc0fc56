"""What a conversations model learns from: each turn's sound and text, made where the source lacks them."""

import logging
import re
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch

from earwise.audio import segments
from earwise.core.cache import Cache
from earwise.core.errors import SourceError, some
from earwise.core.graph import Graph
from earwise.core.labels import fold
from earwise.core.progress import track
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources.turns import LabelledCall, LabelledTurn
from earwise.data.splits import hold_out
from earwise.data.synthesis.voices import Cast, Speech
from earwise.engine.description import Tokens
from earwise.engine.frontend import TextFrontend
from earwise.engine.training import clips
from earwise.engine.training.clips import Frames, Noise, Sound
from earwise.engine.training.encoders import Parts
from earwise.engine.training.recogniser import Recogniser

log = logging.getLogger(__name__)

ROLE_SHARE = 0.3  # A speaker who is in fewer of the calls is a person, and not a role.
FEW_TURNS = 1_500
TRIAL_SHARE = 0.25
CLIPS_WANTED = 2_000  # Fewer turns than this get more voices, or more augmented copies, each.
MOST_VERSIONS = 6
MAX_SPOKEN_CHARACTERS = 5_000
_ENGLISH_WORDS = frozenset(
    {"the", "you", "your", "and", "that", "this", "with", "what", "have", "can", "would", "please"}
    | {"thank", "thanks", "yes", "it", "my", "how", "are"}
)


def split(calls: list[LabelledCall], settings: Settings) -> tuple[list[LabelledCall], set[str], bool]:
    """The calls to learn from, the keys of those to validate on, and whether they are too few for that.

    A few dozen turns can choose neither a checkpoint nor thresholds, and training would miss them.
    """
    places = some(dict.fromkeys(call.source for call in calls))
    usable = [call for call in calls if call.split != "test" and call.labelled]
    if not any(call.acts for call in usable):
        raise SourceError(f"{places}: no turn to train on has an act. Fill in the 'acts' column.")
    if bare := [call.name for call in calls if call.split != "test" and not call.labelled]:
        log.warning("These calls have no labelled turn, and are left out: %s.", some(bare))
    # A call may be listed twice under two names. Then test wins over valid, and valid over train.
    split_of = {c.key: name for name in ("valid", "test") for c in calls if c.split == name}
    if twice := [call.name for call in usable if split_of.get(call.key, call.split) != call.split]:
        log.warning("These calls are also in a held-out split, and are left out here: %s.", some(twice))
        usable = [call for call in usable if split_of.get(call.key, call.split) == call.split]
    held = [call.split == "valid" for call in usable]
    share, turns = settings.training.validation_share, sum(len(call.labelled) for call in usable)
    is_few = not any(held) and turns < FEW_TURNS
    if not any(held):
        keys, acts = [call.key for call in usable], [call.acts for call in usable]
        held = hold_out(keys, acts, TRIAL_SHARE if is_few and share else share, settings.draws)
    taught = [call for call, is_held in zip(usable, held, strict=True) if not is_held]
    if len({frozenset(turn.acts or ()) for call in taught for turn in call.labelled}) < 2:
        raise SourceError(f"{places}: the turns to train on all have the same acts. Label some others.")
    return (
        usable,
        {call.key for call, is_held in zip(usable, held, strict=True) if is_held},
        is_few,
    )


def roles(calls: list[LabelledCall]) -> list[str]:
    """The stand-in names of a drafted table are no roles, or the model would go by the order of channels."""
    counts = Counter(name for call in calls for name in {turn.speaker for turn in call.turns} if name)
    common = (name for name, count in counts.items() if count >= ROLE_SHARE * len(calls))
    return sorted(name for name in common if not re.fullmatch(r"(channel|file) \d+", fold(name)))


def written_language(calls: list[LabelledCall]) -> str | None:
    """English, if that is plainly what the text is in."""
    words = [word for turn in _turns(calls) for word in re.findall(r"\w+", fold(turn.text or ""))]
    return "en" if words and sum(word in _ENGLISH_WORDS for word in words) > 0.08 * len(words) else None


def check_audio(calls: list[LabelledCall]) -> None:
    """Find a bad time or channel before the long work starts."""
    for call in track(calls, "Checking", len(calls)):
        deque(segments.cut([turn for turn in call.turns if turn.audio is not None]), maxlen=0)


def with_text(
    calls: list[LabelledCall], settings: Settings, device: torch.device | str, everywhere: bool
) -> tuple[list[LabelledCall], str | None]:
    """Recognise the turns that have no text, or all of them. Also gives the language that was heard."""
    turns = [turn for turn in _turns(calls) if everywhere or turn.text is None]
    if not turns:
        return calls, settings.language
    recogniser = Recogniser(settings.text.recogniser, settings.language, device)
    sounds = [clips.cached_samples(own[0]) for own in _sounds(turns, settings, 1)]
    texts = recogniser.transcribe(sounds)
    return _changed(
        calls, {t: replace(t, text=text) for t, text in zip(turns, texts, strict=True)}
    ), recogniser.language


def with_audio(calls: list[LabelledCall], settings: Settings, is_test: bool = True) -> list[LabelledCall]:
    """Speak the turns that have no audio, for scoring."""
    silent = [turn for turn in _turns(calls) if turn.audio is None]
    if not silent:
        return calls
    cast = (Cast.for_scoring if is_test else Cast)(_language(silent, settings), settings.synthesis)
    spoken = {
        turn: replace(turn, audio=clips.as_wav(sound), start=None, end=None, channel=None)
        for turn, [sound] in zip(silent, _voiced(silent, cast, "scoring", 1), strict=True)
    }
    return _changed(calls, spoken)


def speech_frames(calls: list[LabelledCall], encoder: Parts, settings: Settings) -> list[list[Frames]]:
    """The versions of each turn. The first is its recording, or else its text in a clean voice."""
    turns, copies = _turns(calls), settings.augmentation.copies
    noises = clips.read_noise_folder(settings.augmentation.noise_folder)
    versions = min(max(CLIPS_WANTED // len(turns), 1), MOST_VERSIONS if copies is None else copies + 1)
    jobs = [
        (index, sound, copies if copies is not None else versions if isinstance(sound, clips.Stored) else 1)
        for index, own in enumerate(_sounds(turns, settings, versions))
        for sound in own
    ]
    recipe = clips.Recipe.of(encoder, settings, trims=False, talkers=(), noises=noises)
    frames: list[list[Frames]] = [[] for _ in turns]
    for (index, _, _), made in zip(jobs, clips.encode([job[1:] for job in jobs], recipe), strict=True):
        frames[index] += made
    return frames


def text_frames(calls: list[LabelledCall], encoder: Parts, threads: int) -> list[list[Frames]]:
    """One version of each turn of the calls."""
    assert isinstance(encoder.features, Tokens)
    graph, joined, cache = encoder.files["encoder.onnx"], encoder.features.joined_turns, Cache()
    tokenizer = encoder.files["tokenizer.json"].read_bytes()
    frontend = TextFrontend(encoder.features, Graph(graph, threads), tokenizer)
    contexts = [
        [turn.text or "" for turn in call.turns[max(index - joined, 0) : index + 1]]
        for call in calls
        for index in range(len(call.turns))
    ]
    return [
        [Frames.at(cache.array((graph, texts), partial(frontend, texts)))]
        for texts in track(contexts, "Reading", len(contexts))
    ]


def _turns(calls: list[LabelledCall]) -> list[LabelledTurn]:
    return [turn for call in calls for turn in call.turns]


def _changed(calls: list[LabelledCall], turns: Mapping[LabelledTurn, LabelledTurn]) -> list[LabelledCall]:
    return [replace(call, turns=tuple(turns.get(turn, turn) for turn in call.turns)) for call in calls]


def _sounds(turns: Sequence[LabelledTurn], settings: Settings, versions: int) -> list[list[Sound]]:
    """Each turn's recording, or else its text in several voices."""
    recorded, silent = ([turn for turn in turns if (turn.audio is None) == lacks] for lacks in (False, True))
    sounds: dict[LabelledTurn, list[Sound]] = {
        t: [s] for t, s in zip(recorded, clips.store(recorded), strict=True)
    }
    if silent:
        cast = Cast(_language(silent, settings), settings.synthesis)
        sounds |= zip(silent, _voiced(silent, cast, settings.draws, versions), strict=True)
    return [sounds[turn] for turn in turns]


def _language(silent: Sequence[LabelledTurn], settings: Settings) -> str:
    if not settings.language:
        raise SourceError(
            f"{silent[0].place}: the turn has no audio, and the text does not look like English. "
            "To have it spoken, train with --language."
        )
    log.info("%d turns have no audio, so synthetic voices speak their text.", len(silent))
    return settings.language


def _voiced(turns: Sequence[LabelledTurn], cast: Cast, seed: object, takes: int) -> list[list[Sound]]:
    """Seeds follow from the text, so an edit to the table leaves the other turns' speech in the cache."""
    said: Counter[str] = Counter()
    sounds: list[list[Sound]] = []
    for turn in turns:
        # Transcribers put what is not speech in brackets, as in [noise] and <unk>.
        words = re.sub(r"\[[^\]]*\]|<[^>]*>", " ", turn.text or "").strip()
        if len(words) > MAX_SPOKEN_CHARACTERS:
            limit = f"{MAX_SPOKEN_CHARACTERS:,} characters"
            raise SourceError(
                f"{turn.place}: the text is too long to be spoken. Cut it into turns of {limit}."
            )
        said[words] += 1
        seeds = [stable_hash(seed, words, said[words], take) for take in range(takes)]
        sounds.append([cast.speech(words, own) if re.search(r"\w", words) else Noise(own) for own in seeds])
    clips.synthesise([sound for own in sounds for sound in own if isinstance(sound, Speech)])
    return sounds
