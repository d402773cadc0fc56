"""The examples that a commands model learns from: commands, and all that it must not take for one."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from earwise.audio import activity, decoding
from earwise.core.errors import AudioError, SourceError, some
from earwise.core.labels import DEVICE_SLOT, Meaning, fold
from earwise.core.progress import track
from earwise.core.seeding import generator, one_of, stable_hash
from earwise.core.settings import Settings, Synthesis, primary
from earwise.data.sources.recordings import Recording
from earwise.data.splits import hold_out
from earwise.data.synthesis import espeak
from earwise.data.synthesis.voices import Cast, Speech
from earwise.data.synthesis.words import Vocabulary
from earwise.engine.frontend import WINDOW_SECONDS
from earwise.engine.training.clips import Noise, Recorded, Sound
from earwise.grammar import sampling
from earwise.grammar.near_misses import near_miss
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.tree import Grammar

log = logging.getLogger(__name__)

SENTENCES_PER_TARGET = 24
FEWEST_SENTENCES, MOST_SENTENCES = 1_000, 4_000
TALKERS = 40  # sentences that babble is made from


@dataclass(frozen=True)
class Example:
    sound: Sound
    meaning: Meaning | None
    held_out: bool

    @property
    def is_command(self) -> bool:
        return self.meaning is not None and self.meaning.unlisted is None


def from_grammar(grammar: Grammar, phrasebook: Phrasebook, settings: Settings) -> list[Example]:
    cast, words = Cast(grammar.language, settings.synthesis), Vocabulary(grammar.language)
    usual = min(max(SENTENCES_PER_TARGET * sampling.size(grammar), FEWEST_SENTENCES), MOST_SENTENCES)
    sentences = sampling.sample(
        grammar, settings.synthesis.sentences or usual, settings.resolved_data_seed, words
    )
    if grammar.is_home:
        sentences = [_as_home_assistant_means(sentence, phrasebook) for sentence in sentences]
    _warn_of_ambiguity(sentences)
    spoiled = [
        near_miss(sentence, grammar, phrasebook.meanings, words)
        for sentence in sentences
        if generator(sentence.seed, "spoil").random() < settings.synthesis.near_misses
    ]
    return [
        Example(
            cast.speech(sentence.spoken, sentence.seed), sentence.meaning, _held_out(sentence.seed, settings)
        )
        for sentence in [*sentences, *filter(None, spoiled)]
    ]


def from_recordings(recordings: list[Recording], settings: Settings) -> list[Example]:
    sounds = [checked(recording) for recording in track(recordings, "Checking", len(recordings))]
    if any(recording.split == "valid" for recording in recordings):
        held = [recording.split == "valid" for recording in recordings]
    else:
        labels = [{r.meaning.key[0], *r.meaning.key[1]} if r.meaning else set() for r in recordings]
        share, speakers = settings.training.validation_share, [recording.speaker for recording in recordings]
        by_clip = [sound.fingerprint for sound in sounds]
        held = hold_out(
            [s or clip for s, clip in zip(speakers, by_clip, strict=True)],
            labels,
            share,
            settings.resolved_data_seed,
        )
        if any(speakers) and any(held):
            names = sorted(
                {speaker for speaker, is_held in zip(speakers, held, strict=True) if speaker and is_held}
            )
            log.info("Validating on speakers that training does not hear: %s.", some(names))
        elif any(speakers):
            log.warning("No speaker can be spared, so validation shares its speakers with training.")
            held = hold_out(by_clip, labels, share, settings.resolved_data_seed)
    examples = [
        Example(s, r.meaning, is_held) for s, r, is_held in zip(sounds, recordings, held, strict=True)
    ]
    # Without these, "a real voice" would be enough to tell a command from the synthetic counter-examples.
    return examples + [
        Example(replace(sound, scrambled=True), None, example.held_out)
        for sound, example in zip(sounds, examples, strict=True)
        if example.is_command
        and generator(sound, settings.resolved_data_seed).random() < settings.synthesis.scrambled
    ]


def with_counts(settings: Settings, has_grammar: bool) -> Settings:
    """Fill in how much other speech and noise to make."""
    given, (speech, noises) = settings.synthesis, (600, 300) if has_grammar else (240, 200)
    counts: dict[str, Any] = {"other_speech": speech, "noises": noises} | given.model_dump(exclude_none=True)
    return settings.model_copy(update={"synthesis": Synthesis(**counts)})


def other_sounds(phrasebook: Phrasebook | None, labels: list[str], settings: Settings) -> list[Example]:
    """Speech and noise that have nothing to do with the commands."""
    taken = {fold(label) for label in labels}
    speeches = [
        speech
        for speech in _other_speech(settings)
        if fold(speech.text) not in taken and not (phrasebook and phrasebook.meanings(speech.text))
    ]
    noises = [
        Noise(stable_hash(settings.resolved_data_seed, "noise", index))
        for index in range(settings.synthesis.noises or 0)
    ]
    sounds: list[Speech | Noise] = [*speeches, *noises]
    return [Example(sound, None, _held_out(sound.seed, settings)) for sound in sounds]


def talkers(settings: Settings) -> list[Speech]:
    """The speech that babble is mixed from. It ignores the grammar, so an edit leaves the cache valid."""
    speeches = _other_speech(settings)
    return [speech for speech in speeches if len(speech.text.split()) > 6][:TALKERS]


def _other_speech(settings: Settings) -> list[Speech]:
    if not (count := settings.synthesis.other_speech):
        return []
    language = primary(settings.language or "")
    # Where the language is unknown or has no voice, speech in several others has to do.
    languages = [language] if espeak.accents(language) else ["en", "en", "es", "de", "ar", "ru"]
    speakers = [(Cast(code, settings.synthesis), Vocabulary(code)) for code in languages]
    speeches = []
    for index in range(count):
        rng = generator(settings.resolved_data_seed, "other speech", index)
        cast, words = one_of(speakers, rng)
        length = int(rng.integers(1, 3) if rng.random() < 0.3 else rng.integers(3, 15))
        text = words.short(rng) if rng.random() < 0.45 else words(length, rng)
        speeches.append(cast.speech(text, stable_hash(settings.resolved_data_seed, "other speech", index)))
    return speeches


def _held_out(seed: int, settings: Settings) -> bool:
    return generator(seed, "held out").random() < settings.training.validation_share


def checked(recording: Recording) -> Recorded:
    try:
        samples = decoding.read(recording.path, max_seconds=decoding.MAX_CLIP_SECONDS)
    except AudioError as error:
        raise SourceError(f"{recording.place}: {error}") from None
    seconds = len(activity.trim(samples)) / decoding.SAMPLE_RATE
    if recording.meaning and not 0 < seconds <= WINDOW_SECONDS:
        cause = (
            f"holds {seconds:.0f} s of sound; a command has up to {WINDOW_SECONDS} s"
            if seconds
            else "is silent"
        )
        raise SourceError(f"{recording.place}: {recording.path} {cause}. Remove it, or record it again.")
    return Recorded(recording.path.absolute(), decoding.fingerprint(samples))


def _as_home_assistant_means(sentence: sampling.Sentence, phrasebook: Phrasebook) -> sampling.Sentence:
    found = [meaning for meaning in phrasebook.meanings(sentence.written) if DEVICE_SLOT in meaning.slots]
    return replace(sentence, meaning=found[0]) if found else sentence


def _warn_of_ambiguity(sentences: list[sampling.Sentence]) -> None:
    readings = {(fold(sentence.written), sentence.meaning.key) for sentence in sentences if sentence.meaning}
    counts = Counter(text for text, _ in readings)
    if twice := sorted(f"'{text}'" for text, count in counts.items() if count > 1):
        log.warning(
            "These sentences have more than one meaning, so they may be not understood: %s.", some(twice)
        )
