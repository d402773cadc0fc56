"""What a conversations model learns from: each turn's sound and text, made where the source lacks them."""

import logging
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from earwise.audio import segments
from earwise.cache import Cache
from earwise.draws import stable_hash
from earwise.errors import SourceError, some
from earwise.labels import fold
from earwise.progress import track
from earwise.runtime.description import Tokens
from earwise.runtime.frontend import TextFrontend
from earwise.runtime.graph import Graph
from earwise.settings import Settings
from earwise.sources.turns import LabelledCall, LabelledTurn
from earwise.synthesis.voices import Cast, Speech
from earwise.training import clips
from earwise.training.clips import Frames, Noise, Sound
from earwise.training.encoders import Parts
from earwise.training.recogniser import Recogniser
from earwise.training.splits import hold_out

log = logging.getLogger(__name__)

ROLE_SHARE = 0.3  # A speaker who is in fewer of the calls is a person, and not a role.
CLIPS_WANTED = 2_000  # Fewer turns than this get more voices, or more augmented copies, each.
MOST_VERSIONS = 6
_ENGLISH_WORDS = frozenset(
    {"the", "you", "your", "and", "that", "this", "with", "what", "have", "can", "would", "please"}
    | {"thank", "thanks", "yes", "it", "my", "to", "how", "are"}
)


def split(calls: list[LabelledCall], settings: Settings) -> tuple[list[LabelledCall], list[LabelledCall]]:
    """The calls to train on and to validate on."""
    places = some(dict.fromkeys(call.source for call in calls))
    usable = [call for call in calls if call.split != "test" and call.labelled]
    if bare := [call.name for call in calls if call.split != "test" and not call.labelled]:
        log.warning("These calls have no labelled turn, and are left out: %s.", some(bare))
    rank = {"test": 2, "valid": 1}
    by_key: dict[str, int] = {}
    for call in calls:
        by_key[call.key] = max(by_key.get(call.key, 0), rank.get(call.split or "", 0))
    if twice := [call for call in usable if rank.get(call.split or "", 0) < by_key[call.key]]:
        names = some(call.name for call in twice)
        log.warning("These calls are also in a held-out split, and are left out of training: %s.", names)
        usable = [call for call in usable if rank.get(call.split or "", 0) == by_key[call.key]]
    held = [call.split == "valid" for call in usable]
    if not any(held):
        keys, acts = [call.key for call in usable], [call.acts for call in usable]
        held = hold_out(keys, acts, settings.training.validation_share, settings.seed)
    taught = [call for call, is_held in zip(usable, held, strict=True) if not is_held]
    if not any(call.acts for call in taught):
        raise SourceError(f"{places}: no turn to train on has an act. Fill in the 'acts' column.")
    if len({frozenset(turn.acts or ()) for call in taught for turn in call.labelled}) < 2:
        raise SourceError(
            f"{places}: all labelled turns have the same acts, so there is nothing to tell apart."
        )
    return taught, [call for call, is_held in zip(usable, held, strict=True) if is_held]


def roles(calls: list[LabelledCall]) -> list[str]:
    counts = Counter(name for call in calls for name in {turn.speaker for turn in call.turns} if name)
    return sorted(name for name, count in counts.items() if count >= ROLE_SHARE * len(calls))


def written_language(calls: list[LabelledCall]) -> str | None:
    """English, if that is plainly what the text is in."""
    words = [word for call in calls for t in call.turns for word in re.findall(r"\w+", fold(t.text or ""))]
    return "en" if words and sum(word in _ENGLISH_WORDS for word in words) > 0.1 * len(words) else None


def check_audio(calls: list[LabelledCall], settings: Settings) -> None:
    """Find a bad time or channel before the long work starts."""
    if settings.conversation.inputs != "text":
        for call in track(calls, "Checking", len(calls)):
            deque(segments.cut([turn for turn in call.turns if turn.audio is not None]), maxlen=0)


def with_text(
    calls: list[LabelledCall], settings: Settings, device: torch.device | str, everywhere: bool
) -> tuple[list[LabelledCall], str | None]:
    """Recognise the turns that have no text, or all that have audio. Also gives the language that was heard."""
    turns = [
        t for call in calls for t in call.turns if t.audio is not None and (everywhere or t.text is None)
    ]
    if not turns:
        return calls, settings.language
    recogniser = Recogniser(settings.text.recogniser, settings.language, device)
    sounds = [sound.path for sound in clips.store(turns)]
    log.info("Transcribing %d turns with %s.", len(turns), recogniser.name)
    heard = dict(zip(turns, recogniser.transcribe(sounds), strict=True))
    written = [
        replace(call, turns=tuple(replace(turn, text=heard.get(turn, turn.text)) for turn in call.turns))
        for call in calls
    ]
    return written, recogniser.language


def with_audio(calls: list[LabelledCall], settings: Settings) -> Iterator[LabelledCall]:
    """Speak the turns that have no audio, for scoring."""
    silent = [turn for call in calls for turn in call.turns if turn.audio is None]
    cast = _cast(silent, settings)
    assert cast
    sounds = {
        turn: _voiced(turn, cast, stable_hash("scoring", turn.text, n)) for n, turn in enumerate(silent)
    }
    clips.synthesise([sound for sound in sounds.values() if isinstance(sound, Speech)])
    for call in calls:
        turns = (
            replace(
                turn, audio=clips.samples_of(sounds[turn], Cache(), []), start=None, end=None, channel=None
            )
            if turn.audio is None
            else turn
            for turn in call.turns
        )
        yield replace(call, turns=tuple(turns))


def speech_frames(turns: Sequence[LabelledTurn], encoder: Parts, settings: Settings) -> list[list[Frames]]:
    """The versions of each turn. The first is its recording as it is, or else its text in a clean voice."""
    recorded = [turn for turn in turns if turn.audio is not None]
    stored = dict(zip(recorded, clips.store(recorded), strict=True))
    noises = clips.read_noise_folder(settings.augmentation.noise_folder)
    versions = min(max(CLIPS_WANTED // len(turns), 1), MOST_VERSIONS)
    copies = settings.augmentation.copies
    cast = _cast(turns, settings)
    jobs: list[tuple[int, Sound, int]] = []
    for index, turn in enumerate(turns):
        if turn in stored:
            jobs.append((index, stored[turn], versions if copies is None else copies))
        for take in range(settings.synthesis.takes or (0 if turn in stored else versions)):
            assert cast
            jobs.append(
                (
                    index,
                    _voiced(turn, cast, stable_hash(settings.seed, turn.text, index, take)),
                    1 if copies is None else copies,
                )
            )
    clips.synthesise([sound for _, sound, _ in jobs if isinstance(sound, Speech)])
    recipe = clips.Recipe.of(encoder, settings, trims=False, talkers=(), noises=noises)
    frames: list[list[Frames]] = [[] for _ in turns]
    for (index, _, _), made in zip(jobs, clips.encode([job[1:] for job in jobs], recipe), strict=True):
        frames[index] += made
    return frames


def text_frames(calls: list[LabelledCall], encoder: Parts, threads: int) -> list[list[Frames]]:
    """One version of each turn of the calls."""
    assert isinstance(encoder.features, Tokens)
    graph, joined, cache = encoder.files["encoder.onnx"], encoder.features.joined_turns, Cache()
    frontend = TextFrontend(
        encoder.features, Graph(graph, threads), encoder.files["tokenizer.json"].read_bytes()
    )
    contexts = [
        [turn.text or "" for turn in call.turns[max(index - joined, 0) : index + 1]]
        for call in calls
        for index in range(len(call.turns))
    ]
    return [
        [Frames.at(cache.array((graph, texts), lambda: frontend(texts)))]  # noqa: B023
        for texts in track(contexts, "Reading", len(contexts))
    ]


def _cast(turns: Sequence[LabelledTurn], settings: Settings) -> Cast | None:
    silent = [turn for turn in turns if turn.audio is None]
    if not silent and not settings.synthesis.takes:
        return None
    if not settings.language:
        raise SourceError(
            f"{(silent or turns)[0].place}: the turn has no audio, and its text does not look like English. "
            "To have it spoken, name the language with --language."
        )
    log.info("%d turns have no audio, so synthetic voices speak their text.", len(silent))
    return Cast(settings.language, settings.synthesis)


def _voiced(turn: LabelledTurn, cast: Cast, seed: int) -> Speech | Noise:
    """Transcribers put what is not speech in brackets, as in [noise] and <unk>."""
    words = re.sub(r"\[[^\]]*\]|<[^>]*>", " ", turn.text or "").strip()
    return cast.speech(words, seed) if re.search(r"\w", words) else Noise(seed)
