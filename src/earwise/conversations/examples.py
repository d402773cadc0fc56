"""What a conversations model learns from: the split of the calls, and each turn's speech and text frames."""

import logging
import re
from collections import Counter, deque
from functools import partial

from earwise.audio import segments
from earwise.conversations.completion import sounds_of
from earwise.core.cache import Cache
from earwise.core.errors import SourceError, some
from earwise.core.graph import Graph
from earwise.core.labels import fold
from earwise.core.progress import track
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources.turns import LabelledCall, all_turns
from earwise.data.splits import hold_out
from earwise.engine.description import TextFeatures
from earwise.engine.frontend import TextFrontend
from earwise.engine.training import clips
from earwise.engine.training.clips import Frames
from earwise.engine.training.encoders import SplitEncoder

log = logging.getLogger(__name__)

ROLE_SHARE = 0.3  # A speaker who is in fewer of the calls is a person, and not a role.
FEW_TURNS = 1_500
TRIAL_SHARE = 0.25
CLIPS_WANTED = 2_000  # Fewer turns than this get more voices, or more augmented copies, each.
MOST_VERSIONS = 6
NOISES = 150
_ENGLISH_WORDS = frozenset(
    {"the", "you", "your", "and", "that", "this", "with", "what", "have", "can", "would", "please"}
    | {"thank", "thanks", "yes", "it", "my", "how", "are"}
)


def split(calls: list[LabelledCall], settings: Settings) -> tuple[list[LabelledCall], set[str], bool]:
    """The calls to learn from, the keys of those to validate on, and whether they are too few for that.

    A few dozen turns are too few to choose a checkpoint or thresholds, and are better used for training.
    """
    places = some(dict.fromkeys(call.source for call in calls))
    usable = [call for call in calls if call.split != "test" and call.labelled]
    if not any(call.acts for call in usable):
        raise SourceError(
            f"{places}: no turn to train on has an act. Fill in the 'acts' column, or add an acts file."
        )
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
        held = hold_out(keys, acts, TRIAL_SHARE if is_few and share else share, settings.resolved_data_seed)
    taught = [call for call, is_held in zip(usable, held, strict=True) if not is_held]
    if len({frozenset(turn.acts or ()) for call in taught for turn in call.labelled}) < 2:
        raise SourceError(f"{places}: the turns to train on all have the same acts. Label some others.")
    return (
        usable,
        {call.key for call, is_held in zip(usable, held, strict=True) if is_held},
        is_few,
    )


def roles(calls: list[LabelledCall]) -> list[str]:
    """The speaker names that recur across calls, such as "agent".

    A drafted table's placeholders, such as "channel 0", are left out, or the model would learn channel order.
    """
    counts = Counter(name for call in calls for name in {turn.speaker for turn in call.turns} if name)
    common = (name for name, count in counts.items() if count >= ROLE_SHARE * len(calls))
    return sorted(name for name in common if not segments.is_placeholder(name))


def written_language(calls: list[LabelledCall]) -> str | None:
    """English, if that is plainly what the text is in."""
    words = [word for turn in all_turns(calls) for word in re.findall(r"\w+", fold(turn.text or ""))]
    return "en" if words and sum(word in _ENGLISH_WORDS for word in words) > 0.08 * len(words) else None


def check_audio(calls: list[LabelledCall]) -> None:
    """Find a bad time or channel before the long work starts."""
    for call in track(calls, "Checking", len(calls)):
        deque(segments.cut([turn for turn in call.turns if turn.audio is not None]), maxlen=0)


def speech_frames(calls: list[LabelledCall], encoder: SplitEncoder, settings: Settings) -> list[list[Frames]]:
    """The versions of each turn. The first is its recording, or else its text in a clean voice."""
    turns, copies = all_turns(calls), settings.augmentation.copies
    noises = clips.read_noise_folder(settings.augmentation.noise_folder)
    versions = min(max(CLIPS_WANTED // len(turns), 1), MOST_VERSIONS if copies is None else copies + 1)
    jobs = [
        (index, sound, copies if copies is not None else versions if isinstance(sound, clips.Stored) else 1)
        for index, takes in enumerate(sounds_of(turns, settings, versions))
        for sound in takes
    ]
    recipe = clips.Recipe.of(encoder, settings, trims=False, talkers=(), noises=noises)
    frames: list[list[Frames]] = [[] for _ in turns]
    for (index, _, _), made in zip(jobs, clips.encode([job[1:] for job in jobs], recipe), strict=True):
        frames[index] += made
    return frames


def noise_frames(encoder: SplitEncoder, settings: Settings) -> list[list[Frames]]:
    """Generated sounds that are no speech, each with an augmented copy."""
    noises = clips.read_noise_folder(settings.augmentation.noise_folder)
    count = NOISES if settings.synthesis.noises is None else settings.synthesis.noises
    sounds = [(clips.Noise(stable_hash(settings.resolved_data_seed, number)), 1) for number in range(count)]
    return clips.encode(sounds, clips.Recipe.of(encoder, settings, trims=False, talkers=(), noises=noises))


def text_frames(calls: list[LabelledCall], encoder: SplitEncoder, threads: int) -> list[list[Frames]]:
    """One version of each turn of the calls."""
    assert isinstance(encoder.features, TextFeatures)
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
