"""Conversations: accuracy on real and voiced calls, raw calls end to end, and speed beside a cascade."""

import argparse
import itertools
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fast_whisper import FastWhisper
from measuring import best_seconds, earwise_command, main, report, spread
from raw_calls import ROLES, on_one_clock
from scipy.io import wavfile
from scipy.signal import resample_poly
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from turn_tables import write_table
from unlabelled_calls import ACTS

import earwise
from earwise.audio import decoding
from earwise.audio.decoding import SAMPLE_RATE
from earwise.conversations import completion, evaluate, examples, phrases
from earwise.core import settings
from earwise.data import sources
from earwise.data.sources.turns import LabelledCall
from earwise.engine import sentence_checkpoint
from earwise.engine.training import encoders

FOLDS = 5
FORMS = "stereo with roles", "stereo", "mono", "stream"
Predictions = list[Sequence[str]]


def report_f1(name: str, runs: Iterable[tuple[list[LabelledCall], Predictions]]) -> None:
    """Harper Valley also gives acts to turns of plain noise, so the turns with words are scored apart."""
    scores, of_words = [], []
    for calls, found in runs:
        turns = [turn for call in calls for turn in call.turns]
        # Acts of found turns that match no labelled turn come last, and count as false.
        strays = len(found) - len(turns)
        labels = [turn.acts for turn in turns] + [()] * strays
        has_words = [bool(phrases.words_of(turn.text or "")) for turn in turns] + [True] * strays
        scores.append(evaluate.compare(labels, found, len(calls)))
        spoken = (list(itertools.compress(side, has_words)) for side in (labels, found))
        of_words.append(evaluate.compare(*spoken, len(calls)).micro_f1)
    micro, macro = spread([s.micro_f1 for s in scores]), spread([s.macro_f1 for s in scores])
    report(
        name,
        f"micro-F1 {micro}, macro-F1 {macro}, on turns with words {spread(of_words)} (runs: {len(scores)})",
    )


def given_turns(model: earwise.ConversationModel, calls: list[LabelledCall]) -> Predictions:
    return [turn.acts for call in calls for turn in model.predict(turns=call.turns).turns]


def probe(train: list[LabelledCall], test: list[LabelledCall], with_previous: bool) -> Predictions:
    """Logistic regression on the mean of Whisper's output."""
    plain = settings.resolve("hier-s", {"language": "en", "int8": False, "augmentation": {"copies": 0}})
    frames = examples.speech_frames(train + test, encoders.speech(plain), plain)
    x = np.array([versions[0].load().mean(axis=0, dtype=np.float32) for versions in frames])
    if with_previous:
        is_later = [[index > 0] for call in train + test for index in range(len(call.turns))]
        x = np.hstack([x, np.roll(x, 1, axis=0) * is_later])
    names = sorted(set().union(*(call.acts for call in train)))
    y = evaluate.table([turn.acts for call in train for turn in call.turns], names)
    classifier = OneVsRestClassifier(LogisticRegression(alpha=10, class_weight="balanced", max_iter=1000))
    fitted = make_pipeline(StandardScaler(), classifier).fit(x[: len(y)], y)
    return [
        [name for name, has in zip(names, row, strict=True) if has] for row in fitted.predict(x[len(y) :])
    ]


def found_turns(
    model: earwise.ConversationModel, call: LabelledCall, form: str
) -> tuple[Predictions, Predictions, int]:
    """Each labelled turn's acts, those of found turns that overlap none, and the number of found turns.

    A found turn gives its acts to the turn that it overlaps most, and to any other of which it covers half.
    """
    stereo, times = on_one_clock(call)
    if form == "stream":
        turns = list(model.stream(speakers=ROLES).listen([stereo]))
    else:
        audio = stereo.sum(axis=1) if form == "mono" else stereo
        turns = model.predict(
            audio, SAMPLE_RATE, speakers=ROLES if form == "stereo with roles" else None
        ).turns
    given: list[set[str]] = [set() for _ in call.turns]
    strays = []
    for found in turns:
        role = None if form == "mono" else found.speaker
        overlaps = [
            (min(end, found.end) - max(start, found.start)) * (role in (None, turn.speaker))
            for turn, (start, end) in zip(call.turns, times, strict=True)
        ]
        strays += [found.acts] if max(overlaps) <= 0 else []
        for acts, overlap, (start, end) in zip(given, overlaps, times, strict=True):
            if overlap > 0 and (overlap == max(overlaps) or overlap > (end - start) / 2):
                acts.update(found.acts)
    return [sorted(acts) for acts in given], strays, len(turns)


def folds(options: argparse.Namespace, seed: int) -> Iterator[tuple[list[LabelledCall], list[LabelledCall]]]:
    calls = sources.read([options.data.absolute() / "harper-valley"]).calls
    order = np.random.default_rng([seed, 2027]).permutation(len(calls))
    for fold in range(FOLDS):
        test = [calls[index] for index in order[fold::FOLDS]]
        yield [call for call in calls if call not in test], test


def trained(source: Path, output: Path, seed: int, **given: Any) -> earwise.ConversationModel:
    """Default settings, but without the trial model, and with one draw of cached data for all seeds."""
    conversation = {"trial": False, "members": given.pop("members", None)}
    config = {"data_seed": 0, "conversation": conversation, "text": {"name": given.pop("text", None)}}
    return earwise.train(source, output, seed=seed, config=config, **given)


def harper_valley(options: argparse.Namespace) -> None:
    """Each seed draws its own folds. Its figure is over the pooled predictions of all of them."""
    results = defaultdict(list)
    for seed in range(options.seeds):
        tested, found, strays, counts = [], defaultdict(list), defaultdict(list), Counter()
        for fold, (train, test) in enumerate(folds(options, seed)):
            table = write_table(train, options.work / "fold.csv")
            model = trained(table, options.work / f"fold-{fold}", seed, members=options.members)
            tested += test
            found["given turns"] += given_turns(model, test)
            found["linear probe"] += probe(train, test, with_previous=False)
            found["linear probe with the previous turn"] += probe(train, test, with_previous=True)
            for form, call in itertools.product(FORMS, test):
                matched, unmatched, count = found_turns(model, call, form)
                counts[form] += count
                found[f"raw {form}"] += matched
                strays[f"raw {form}"] += unmatched
        report("Harper Valley, turns found", dict(counts))
        for name, predictions in found.items():
            results[name].append((tested, predictions + strays[name]))
            report_f1(f"Harper Valley, {name}", results[name])


def bank_dialogs(options: argparse.Namespace) -> None:
    """The test calls are spoken by a voice that training never hears, and cut to 8 kHz."""
    source, voiced = options.data / "bank-dialogs", []
    written = sources.read([source / "test.csv"]).calls
    for call in completion.with_audio(written, settings.resolve("hier-s", {"language": "en"})):
        turns = [replace(t, audio=options.work / f"{call.name}-{n}.wav") for n, t in enumerate(call.turns)]
        for wide, narrow in zip(call.turns, turns, strict=True):
            wavfile.write(narrow.audio, 8000, resample_poly(decoding.read(wide.audio, max_seconds=600), 1, 2))
        voiced.append(replace(call, turns=tuple(turns)))
    transcriber = FastWhisper(options.work, silence_s=30, batch_size=8, threads=2)
    heard = [replace(call, turns=tuple(transcriber(call.turns))) for call in voiced]
    systems = {
        "text": ({"preset": "hier-t"}, {"": voiced, " after Whisper (the cascade)": heard}),
        "text, no history": ({"preset": "hier-t", "history": 0}, {"": voiced}),
        "speech": ({}, {"": voiced}),
        "speech, no history": ({"history": 0}, {"": voiced}),
    }
    results = defaultdict(list)
    for seed, (name, (given, tests)) in itertools.product(range(options.seeds), systems.items()):
        model = trained(source / "train.csv", options.work / "bank", seed, **given)
        for form, calls in tests.items():
            results[name + form].append((calls, given_turns(model, calls)))
            report_f1(f"Bank dialogs, {name}{form}", results[name + form])


def text_encoders(options: argparse.Namespace) -> None:
    """The default text encoder beside BERT, both frozen, in `hier-t`."""
    source = options.data / "bank-dialogs"
    test = sources.read([source / "test.csv"]).calls
    for name in (sentence_checkpoint.ENGLISH, "google-bert/bert-base-uncased"):
        models = (
            trained(source / "train.csv", options.work / "text", seed, preset="hier-t", text=name)
            for seed in range(options.seeds)
        )
        report_f1(f"Bank dialogs, {name}", ((test, given_turns(model, test)) for model in models))


def default_model(options: argparse.Namespace) -> earwise.ConversationModel:
    """Of 20 Harper Valley calls. The parts that time it share it."""
    if not (folder := options.work / "speech").exists():
        trained(options.data / "harper-valley", folder, 0)
    return earwise.load(folder)


def training_cost(options: argparse.Namespace) -> None:
    shutil.rmtree(cache := options.work / "calls-cache", ignore_errors=True)
    source, output = options.data / "harper-valley", options.work / "speech"
    report("Harper Valley, training", earwise_command("train", source, "-o", output, cache=cache))


def speed(options: argparse.Namespace) -> None:
    """On one core, with given turns, on calls that no model was trained on."""
    folder, model = options.data / "harper-valley", default_model(options)
    text_model = trained(folder, options.work / "text", 0, preset="hier-t")
    tests = sources.in_split(sources.read([folder]).calls, "test", folder)
    seconds = sum(turn.end - turn.start for call in tests for turn in call.turns)

    def cascade(transcriber: FastWhisper) -> Predictions:
        return given_turns(
            text_model, [replace(call, turns=tuple(transcriber(call.turns))) for call in tests]
        )

    unwritten = [replace(call, turns=tuple(replace(t, text=None) for t in call.turns)) for call in tests]
    taken = best_seconds(partial(given_turns, earwise.load(ACTS), unwritten), 1)
    report("Built", f"{seconds / taken:.0f} seconds of speech a second")
    systems = {"Trained": partial(given_turns, model, tests)}
    for silence_s, size in ((30, 4), (6, 4), (3, 1), (3, 4), (0, 1), (0, 4)):
        transcriber = FastWhisper(options.work, silence_s, size, threads=1)
        systems[f"Cascade, {silence_s} s of silence, batches of {size}"] = partial(cascade, transcriber)
    for name, run in systems.items():
        report_f1(name, [(tests, run())])
        report(name, f"{seconds / best_seconds(run, 1):.0f} seconds of speech a second")
    live, stereo = model.open(), on_one_clock(tests[0])[0]
    turn = stereo[5 * SAMPLE_RATE : 8 * SAMPLE_RATE].sum(axis=1)
    blocks = [
        best_seconds(lambda: [live.add(turn, SAMPLE_RATE, speaker="agent") for _ in range(100)], 1)
        for _ in range(12)
    ]
    report("A live turn of 3 s", f"{10 * blocks[0]:.1f} ms at first, {10 * blocks[-1]:.1f} ms after an hour")


def long_calls(model: earwise.ConversationModel, name: str, options: argparse.Namespace) -> None:
    """`earwise predict` on the calls end to end, and over again, as one 8 kHz stereo file."""
    calls = sources.read([options.data / "harper-valley"]).calls
    recording = np.concatenate([resample_poly(on_one_clock(call)[0], 1, 2) for call in calls])
    samples, path = (recording * 32767).clip(-32767, 32767).astype(np.int16), options.work / "long.wav"
    for minutes in options.minutes:
        wavfile.write(path, 8000, np.resize(samples, (minutes * 60 * 8000, 2)))
        before = os.times()
        cost = earwise_command("predict", model.folder.path, path, "--speakers", ",".join(ROLES), "--json")
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        figures = f"{cost.peak_bytes / 1e6:.0f} MB, {60 * minutes / seconds:.0f} times real time"
        report(f"{name}, a call of {minutes} minutes", figures)


def long_trained(options: argparse.Namespace) -> None:
    long_calls(default_model(options), "Trained", options)


def long_built(options: argparse.Namespace) -> None:
    long_calls(earwise.build(ACTS, options.work / "built"), "Built", options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--members", type=int, help="the networks that a model of Harper Valley averages")
    parser.add_argument("--minutes", type=int, nargs="+", default=[18, 180], help="of the long calls")
    main(parser, [harper_valley, bank_dialogs, text_encoders, training_cost, speed, long_trained, long_built])
