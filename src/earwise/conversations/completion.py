"""Supplies what turns lack, for training and for scoring: text by transcription, and audio by synthesis."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from earwise.conversations import phrases, transcripts
from earwise.core.errors import SourceError
from earwise.core.seeding import stable_hash
from earwise.core.settings import Settings
from earwise.data.sources.turns import LabelledCall, LabelledTurn, all_turns, with_turns
from earwise.data.synthesis.voices import Cast, Speech
from earwise.engine.training import clips
from earwise.engine.training.clips import Noise, Sound

log = logging.getLogger(__name__)

MAX_SPOKEN_CHARACTERS = 5_000


def with_text(
    calls: list[LabelledCall], settings: Settings, everywhere: bool
) -> tuple[list[LabelledCall], Settings]:
    """Recognise the turns that have no text, or all of them. A turn with no audio is then spoken first."""
    if not everywhere:
        return transcripts.with_text(calls, settings)
    written, settings = transcripts.with_text(with_audio(calls, settings, False), settings, everywhere)
    pairs = zip(all_turns(calls), all_turns(written), strict=True)
    return with_turns(calls, {turn: replace(turn, text=heard.text) for turn, heard in pairs}), settings


def with_audio(calls: list[LabelledCall], settings: Settings, is_test: bool = True) -> list[LabelledCall]:
    """Speak the turns that have no audio, for scoring."""
    silent = [turn for turn in all_turns(calls) if turn.audio is None]
    if not silent:
        return calls
    cast = (Cast.for_scoring if is_test else Cast)(_language(silent, settings), settings.synthesis)
    spoken = {
        turn: replace(turn, audio=clips.as_wav(sound), start=None, end=None, channel=None)
        for turn, [sound] in zip(silent, _voiced(silent, cast, "scoring", 1), strict=True)
    }
    return with_turns(calls, spoken)


def sounds_of(turns: Sequence[LabelledTurn], settings: Settings, versions: int) -> list[list[Sound]]:
    """Each turn's recording, or else its text in several voices."""
    recorded, silent = ([turn for turn in turns if (turn.audio is None) == lacks] for lacks in (False, True))
    sounds: dict[LabelledTurn, list[Sound]] = {
        t: [s] for t, s in zip(recorded, clips.store(recorded), strict=True)
    }
    if silent:
        cast = Cast(_language(silent, settings), settings.synthesis)
        sounds |= zip(silent, _voiced(silent, cast, settings.resolved_data_seed, versions), strict=True)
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
        words = phrases.without_markers(turn.text or "")
        if len(words) > MAX_SPOKEN_CHARACTERS:
            limit = f"{MAX_SPOKEN_CHARACTERS:,} characters"
            raise SourceError(
                f"{turn.place}: the text is too long to be spoken. Cut it into turns of {limit}."
            )
        said[words] += 1
        seeds = [stable_hash(seed, words, said[words], take) for take in range(takes)]
        sounds.append(
            [
                cast.speech(words, take_seed) if re.search(r"\w", words) else Noise(take_seed)
                for take_seed in seeds
            ]
        )
    clips.synthesise([sound for turn_sounds in sounds for sound in turn_sounds if isinstance(sound, Speech)])
    return sounds
