"""Conversations: accuracy on real and voiced calls, raw calls end to end, and speed beside a cascade."""

import argparse
import shutil
import wave
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from cascade import Cascade
from measuring import best_seconds, earwise_command, main, report, spread
from scipy.io import wavfile
from scipy.signal import resample_poly
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from turn_tables import write_table

import earwise
from earwise import settings, sources
from earwise.audio import decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.evaluation import acts
from earwise.sources import harper_valley as corpus
from earwise.sources.turns import LabelledCall
from earwise.training import call_examples, encoders

FOLDS = 5
ROLES = ["agent", "caller"]
Predictions = list[Sequence[str]]


def report_f1(name: str, runs: Iterable[tuple[list[LabelledCall], Predictions]]) -> None:
    scores = []
    for calls, found in runs:
        labels = [turn.acts for call in calls for turn in call.turns]
        # Acts of found turns that match no labelled turn come last, and count as false.
        scores.append(acts.compare(labels + [()] * (len(found) - len(labels)), found, len(calls)))
    micro, macro = spread([s.micro_f1 for s in scores]), spread([s.macro_f1 for s in scores])
    report(name, f"micro-F1 {micro}, macro-F1 {macro}")


def given_turns(model: earwise.ConversationModel | Cascade, calls: list[LabelledCall]) -> Predictions:
    return [turn.acts for call in calls for turn in model.predict(turns=call.turns).turns]


def probe(train: list[LabelledCall], test: list[LabelledCall], with_previous: bool) -> Predictions:
    """Logistic regression on the mean of Whisper's output."""
    plain = settings.resolve("hier-s", {"language": "en", "int8": False, "augmentation": {"copies": 0}})
    frames = call_examples.speech_frames(train + test, encoders.speech(plain), plain)
    x = np.array([own[0].load().mean(axis=0, dtype=np.float32) for own in frames])
    if with_previous:
        is_later = [[index > 0] for call in train + test for index in range(len(call.turns))]
        x = np.hstack([x, np.roll(x, 1, axis=0) * is_later])
    names = sorted(set().union(*(call.acts for call in train)))
    y = acts.table([turn.acts for call in train for turn in call.turns], names)
    classifier = OneVsRestClassifier(LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000))
    fitted = make_pipeline(StandardScaler(), classifier).fit(x[: len(y)], y)
    return [
        [name for name, has in zip(names, row, strict=True) if has] for row in fitted.predict(x[len(y) :])
    ]


def on_one_clock(call: LabelledCall) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """The call as one stereo recording [samples, 2], and the times of its turns in it."""
    entries = [
        entry for _, entry in corpus.turns_in(call.source / "data" / "transcript" / f"{call.name}.json")
    ]
    shifts, channels = {}, []
    for role in ROLES:
        shifts[role] = np.median([e.offset_ms - e.start_ms for e in entries if e.speaker_role == role]) / 1000
    shifts = {role: shift - min(shifts.values()) for role, shift in shifts.items()}
    for role in ROLES:
        samples = decoding.read(call.source / "data" / "audio" / role / f"{call.name}.wav", max_seconds=3600)
        channels.append(np.pad(samples, (round(shifts[role] * SAMPLE_RATE), 0)))
    length = max(map(len, channels))
    stereo = np.stack([np.pad(channel, (0, length - len(channel))) for channel in channels], axis=1)
    return stereo, [
        (turn.start + shifts[turn.speaker], turn.end + shifts[turn.speaker]) for turn in call.turns
    ]


def found_turns(
    model: earwise.ConversationModel, call: LabelledCall, form: str
) -> tuple[Predictions, Predictions]:
    """Each labelled turn's acts, and those of found turns that overlap none.

    A found turn gives its acts to the turn that it overlaps most, and to any other of which it covers half.
    """
    stereo, times = on_one_clock(call)
    audio, speakers = (
        stereo.sum(axis=1) if form == "mono" else stereo,
        ROLES if form == "stereo with roles" else None,
    )
    given: list[set[str]] = [set() for _ in call.turns]
    strays = []
    for found in model.predict(audio, SAMPLE_RATE, speakers=speakers).turns:
        role = {"channel 0": ROLES[0], "channel 1": ROLES[1]}.get(found.speaker, found.speaker)
        overlaps = [
            (min(end, found.end) - max(start, found.start)) * (role in (None, turn.speaker))
            for turn, (start, end) in zip(call.turns, times, strict=True)
        ]
        strays += [found.acts] * (max(overlaps) <= 0)
        for own, overlap, (start, end) in zip(given, overlaps, times, strict=True):
            if overlap > 0 and (overlap == max(overlaps) or overlap > (end - start) / 2):
                own.update(found.acts)
    return [sorted(own) for own in given], strays


def harper_valley(options: argparse.Namespace) -> None:
    """Each seed draws its own folds. Its figure is over the pooled predictions of all of them."""
    calls = [
        replace(call, split=None) for call in sources.read([options.data.absolute() / "harper-valley"]).calls
    ]
    results = defaultdict(list)
    for seed in range(options.seeds):
        order, tested = np.random.default_rng([seed, 2027]).permutation(len(calls)), []
        found, strays = defaultdict(list), defaultdict(list)
        for fold in range(FOLDS):
            test = [calls[index] for index in order[fold::FOLDS]]
            train = [call for call in calls if call not in test]
            table, output = write_table(train, options.work / "fold.csv"), options.work / "harper-valley"
            if seed == fold == 0:
                shutil.rmtree(cache := options.work / "calls-cache", ignore_errors=True)
                report(
                    "Harper Valley, one training", earwise_command("train", table, "-o", output, cache=cache)
                )
            model = (
                earwise.train(
                    table, output, seed=seed, config={"data_seed": 0, "conversation": {"trial": False}}
                )
                if seed or fold
                else earwise.load(output)
            )
            tested += test
            found["given turns"] += given_turns(model, test)
            found["linear probe"] += probe(train, test, with_previous=False)
            found["linear probe with the previous turn"] += probe(train, test, with_previous=True)
            for form in ("stereo with roles", "stereo", "mono"):
                for call in test:
                    matched, unmatched = found_turns(model, call, form)
                    found[f"raw {form}"] += matched
                    strays[f"raw {form}"] += unmatched
        for name, predictions in found.items():
            results[name].append((tested, predictions + strays[name]))
    for name, runs in results.items():
        report_f1(f"Harper Valley, {name}", runs)


def bank_dialogs(options: argparse.Namespace) -> None:
    """The test calls are spoken by a voice that training never hears, and cut to 8 kHz."""
    source = options.data / "bank-dialogs"
    written = sources.read([source / "test.csv"]).calls
    voiced = []
    for call in call_examples.with_audio(written, settings.resolve("hier-s", {"language": "en"})):
        paths = [options.work / f"{call.name}-{number}.wav" for number in range(len(call.turns))]
        for turn, path in zip(call.turns, paths, strict=True):
            wavfile.write(path, 8000, resample_poly(decoding.read(turn.audio, max_seconds=600), 1, 2))
        voiced.append(
            replace(call, turns=tuple(replace(t, audio=p) for t, p in zip(call.turns, paths, strict=True)))
        )
    for kind, preset in (("text", "hier-t"), ("speech", "default")):
        for history in (0, None):
            runs = []
            for seed in range(options.seeds):
                output = options.work / f"bank-{kind}-{history}-{seed}"
                given = {"preset": preset, "history": history, "seed": seed, "config": {"data_seed": 0}}
                runs.append(
                    (voiced, given_turns(earwise.train(source / "train.csv", output, **given), voiced))
                )
            report_f1(f"Bank dialogs, {kind}, {'no history' if history == 0 else 'history'}", runs)
    cascade = Cascade(options.work / "bank-text-None-0", options.work, 30, 8, 2)
    heard = [cascade.transcribed(call.turns) for call in voiced]
    models = (earwise.load(options.work / f"bank-text-None-{seed}") for seed in range(options.seeds))
    runs = [
        (voiced, [turn.acts for turns in heard for turn in model.predict(turns=turns).turns])
        for model in models
    ]
    report_f1("Bank dialogs, cascade", runs)


def speed(options: argparse.Namespace) -> None:
    """On one core, with given turns. The cascade is tried in several forms, and the fastest counts."""
    folder = options.data / "harper-valley"
    calls = sources.read([folder]).calls
    earwise.train(folder, options.work / "speech")
    earwise.train(folder, options.work / "text", preset="hier-t")
    model, sample = earwise.load(options.work / "speech", threads=1), calls[::3]
    seconds = sum(turn.end - turn.start for call in sample for turn in call.turns)
    report(
        "Earwise",
        f"{seconds / best_seconds(lambda: given_turns(model, sample)):.0f} times the speech's length",
    )
    for silence_s, batch_size in ((30, 4), (6, 4), (2, 1), (2, 4), (0, 1), (0, 4)):
        cascade = Cascade(options.work / "text", options.work, silence_s, batch_size, 1)
        spent = best_seconds(lambda: given_turns(cascade, sample), 1)  # noqa: B023
        report(f"Cascade, {silence_s} s of silence, batches of {batch_size}", f"{seconds / spent:.0f} times")
    recording = np.concatenate([resample_poly(on_one_clock(call)[0], 1, 2) for call in calls])
    for minutes in (18, 180):
        with wave.open(str(path := options.work / "long.wav"), "wb") as file:
            file.setparams((2, 2, 8000, 0, "NONE", ""))
            file.writeframes(
                np.resize((recording * 32767).clip(-32767, 32767).astype(np.int16), (minutes * 480_000, 2))
            )
        cost = earwise_command("predict", model.folder.path, path, "--speakers", "agent,caller", "--json")
        report(
            f"A raw stereo call of {minutes} minutes",
            f"{cost}, {60 * minutes / cost.seconds:.0f} times real time",
        )
    live, turn = model.open(), recording[: 3 * 8000, 0] + recording[80_000 : 80_000 + 3 * 8000, 1]
    blocks = [
        best_seconds(lambda: [live.add(turn, 8000, speaker="agent") for _ in range(100)], 1)
        for _ in range(12)
    ]
    report("A live turn of 3 s", f"{10 * blocks[0]:.1f} ms at first, {10 * blocks[-1]:.1f} ms after an hour")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    main(parser, [harper_valley, bank_dialogs, speed])
