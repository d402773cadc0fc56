"""Calls with no labels: checks, reasons, roles, text and hold, for a built model and a taught one."""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml
from measuring import main, report, share
from rapidfuzz.distance import Levenshtein
from raw_calls import ROLES, on_one_clock
from scipy.io import wavfile
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

import earwise
from earwise.audio import decoding, turn_finding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.conversations import phrases
from earwise.data import sources
from earwise.data.sources.turns import LabelledCall

ACTS = Path(__file__).with_name("bank-acts.yaml")
FOLDS, HOLD_SECONDS = 3, 45
PAUSE = np.zeros((SAMPLE_RATE, 2))
# By check, what the human transcript of an agent's turn holds if the turn does that duty.
DUTIES = {
    "greeted": r"hello this is|how can i help",
    "offered more help": r"anything else",
    "closed": r"for calling|(great|good) (day|one)|\bbye",
}
Flags = dict[str, list[bool]]
Times = Sequence[tuple[float, float]]


def harper_valley(options: argparse.Namespace) -> list[LabelledCall]:
    return sources.read([options.data.absolute() / "harper-valley"]).calls


def without_duty(call: LabelledCall, stereo: np.ndarray, times: Times, pattern: str) -> np.ndarray:
    """The agent is silenced in every turn that does the duty."""
    cut = stereo.copy()
    for turn, (start, end) in zip(call.turns, times, strict=True):
        if turn.speaker == ROLES[0] and re.search(pattern, turn.text):
            cut[round(max(start - 0.2, 0) * SAMPLE_RATE) : round((end + 0.2) * SAMPLE_RATE), 0] = 0
    return cut


def right_roles(found: Sequence[earwise.Turn], call: LabelledCall, times: Times) -> Iterator[bool]:
    """For each found turn that overlaps speech, whether it has the role that speaks most in it."""
    spoken = [
        (t.speaker, *time) for t, time in zip(call.turns, times, strict=True) if phrases.words_of(t.text)
    ]
    for turn in found:
        overlaps = dict.fromkeys(ROLES, 0.0)
        for role, start, end in spoken:
            overlaps[role] += max(min(end, turn.end) - max(start, turn.start), 0)
        if any(overlaps.values()):
            yield turn.speaker == max(overlaps, key=overlaps.__getitem__)


def score(model: earwise.ConversationModel, calls: list[LabelledCall], flags: Flags) -> None:
    """The model is never told who is on which channel."""
    for call in calls:
        stereo, times = on_one_clock(call)
        for form, mix in (("stereo", np.asarray), ("mono", lambda audio: audio.sum(axis=1))):
            result = model.predict(mix(stereo), SAMPLE_RATE)
            flags[f"{form}, duties seen"] += [result.checks[check] for check in DUTIES]
            for check, pattern in DUTIES.items():
                omitted = model.predict(mix(without_duty(call, stereo, times, pattern)), SAMPLE_RATE)
                flags[f"{form}, omissions caught"].append(not omitted.checks[check])
            flags[f"{form}, reasons right"].append(result.reason == call.reason)
            flags[f"{form}, turns with the right role"] += right_roles(result.turns, call, times)


def report_all(name: str, flags: Flags) -> None:
    for measure, values in flags.items():
        report(f"{name}, {measure}", share(values))


def built(options: argparse.Namespace) -> None:
    score(model := earwise.load(ACTS), harper_valley(options), flags := defaultdict(list))
    report_all("Built", flags)
    interruptions(model, "Built", options)


def taught(options: argparse.Namespace) -> None:
    """Each fold learns from the other folds' recordings, and from no label."""
    calls, flags = harper_valley(options), defaultdict(list)
    paths = [options.work / f"{call.name}.wav" for call in calls]
    for call, path in zip(calls, paths, strict=True):
        wavfile.write(path, SAMPLE_RATE, on_one_clock(call)[0])
    for fold in range(FOLDS):
        others = [path for number, path in enumerate(paths) if number % FOLDS != fold]
        config = {"conversation": {"trial": False, "members": options.members}}
        model = earwise.train([ACTS, *others], options.work / f"taught-{fold}", config=config)
        score(model, calls[fold::FOLDS], flags)
    report_all("Taught", flags)
    interruptions(model, "Taught", options)


def no_reason(options: argparse.Namespace) -> None:
    """Each reason in turn is taken out of the acts file, and its calls should get none."""
    calls, file, flags = harper_valley(options), yaml.safe_load(ACTS.read_text()), []
    for reason in file["reasons"]:
        others = {name: examples for name, examples in file["reasons"].items() if name != reason}
        (path := options.work / "fewer-reasons.yaml").write_text(yaml.safe_dump(file | {"reasons": others}))
        model = earwise.load(path)
        recordings = (on_one_clock(call)[0] for call in calls if call.reason == reason)
        flags += [model.predict(stereo, SAMPLE_RATE).reason is None for stereo in recordings]
    report("Built, calls that get no reason when theirs is not listed", share(flags))


def long_call(options: argparse.Namespace) -> None:
    """All the calls as one mono recording, in which the voices change every minute."""
    calls = harper_valley(options)
    recordings = list(map(on_one_clock, calls))
    found = (
        earwise.load(ACTS).predict(np.concatenate([s.sum(axis=1) for s, _ in recordings]), SAMPLE_RATE).turns
    )
    flags, offset = [], 0.0
    for call, (stereo, times) in zip(calls, recordings, strict=True):
        flags += right_roles(found, call, [(start + offset, end + offset) for start, end in times])
        offset += len(stereo) / SAMPLE_RATE
    report(f"Built, {offset / 60:.0f} minutes of mono, turns with the right role", share(flags))


def word_errors(options: argparse.Namespace) -> None:
    """By call, after Whisper's normaliser. Each digit is a word."""
    model, normalise = earwise.load(ACTS), EnglishTextNormalizer({})

    def words(turns: Sequence[earwise.Turn | earwise.Segment]) -> list[str]:
        return re.findall(r"\d|[a-z']+", normalise(" ".join(turn.text for turn in turns)))

    counts = defaultdict(list)
    for call in harper_valley(options):
        stereo, said = on_one_clock(call)[0], words(call.turns)
        for form, audio in (("stereo", stereo), ("mono", stereo.sum(axis=1))):
            heard = words(model.predict(audio, SAMPLE_RATE).turns)
            counts[form].append((Levenshtein.distance(said, heard), len(said)))
    for form, rows in counts.items():
        errors, total = np.sum(rows, axis=0)
        report(f"Word errors, {form}", f"{errors / total:.1%} of {total} words")


def interruptions(model: earwise.ConversationModel, name: str, options: argparse.Namespace) -> None:
    """Music or noise comes between two turns on the agent's channel, at the call's peak or 10 dB under."""
    recordings, pieces = list(map(on_one_clock, harper_valley(options))), defaultdict(list)
    for path in decoding.files_in(options.data / "noises"):
        pieces["noise"].append(decoding.read(path, max_seconds=60))
    for path in decoding.files_in(options.music) if options.music else []:
        music, length = decoding.read(path, max_seconds=3600), HOLD_SECONDS * SAMPLE_RATE
        pieces["music"] += [music[start : start + length] for start in range(0, len(music) - length, length)]
    for kind, sounds in pieces.items():
        flags, held = [], 0.0
        for number, sound in enumerate(sounds):
            stereo = recordings[number % len(recordings)][0]
            turn = turn_finding.find([stereo], SAMPLE_RATE)[2]
            before, after = np.split(
                stereo[: round(turn.end * SAMPLE_RATE)], [round(turn.start * SAMPLE_RATE)]
            )
            scaled = sound * np.abs(stereo).max() / np.abs(sound).max() * (1, 0.3)[number % 2]
            audio = np.concatenate([before, PAUSE, np.outer(scaled, [1, 0]), PAUSE, after])
            call = model.predict(audio, SAMPLE_RATE, speakers=ROLES)
            start, end = turn.start + 0.5, turn.start + 1.5 + len(sound) / SAMPLE_RATE
            flags.append(not any(t.acts for t in call.turns if t.start < end and t.end > start))
            held += call.times.hold
        report(f"{name}, stretches of {kind} with no act", share(flags))
        report(f"{name}, {kind} that counts as hold", f"{held * SAMPLE_RATE / sum(map(len, sounds)):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--music", type=Path, help="a folder of hold music")
    parser.add_argument("--members", type=int, help="the networks that a taught model averages")
    main(parser, [built, taught, no_reason, long_call, word_errors])
