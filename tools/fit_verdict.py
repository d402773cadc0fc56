"""Fits the verdict of each kind of recogniser: python tools/fit_verdict.py DATA [KIND...]

A grammar is drawn around the words of each clip. It holds those words, or a near miss of them, or only other
sentences. The clips are real speakers, household sounds and synthetic utterances that the adapter never
heard. None of the grammars or recordings of the benchmarks is used.
"""

import json
import sys
from pathlib import Path

import made_speech
import numpy as np
import real_speech
from near_words import NearWords
from sklearn.linear_model import LogisticRegression

from earwise.api.loading import open_model
from earwise.audio import activity
from earwise.commands import build, verdict
from earwise.core import progress, settings
from earwise.core.seeding import generator, one_of
from earwise.data.synthesis import augmentation, piper
from earwise.engine.folder import Folder
from earwise.grammar import tree
from earwise.grammar.numbers import spoken_forms

# The preset and settings of each kind, and the step between the clips that it is fitted on.
KINDS = {
    "adapted-whisper": ("default", {}, 1),
    "whisper": ("default", {"encoder": {"name": "openai/whisper-tiny"}}, 2),
    "parakeet": ("accurate", {}, 2),
}
# In murmur every token is poor and none stands out, so a common phrase would pass. The trials have few of
# those, so this is set and not fitted.
LOG_PROB_THRESHOLDS = {"adapted-whisper": -1.6}
SYNTHETIC, NOISY_SHARE, UNLISTED_SHARE = 600, 0.35, 0.8
OTHER_LENGTH_SHARE = 0.25  # of trials in which a short sound meets long sentences, or talk meets single words
TRIALS = ("right", "right", "changed", "changed or cut", "other")
TRIAL_WEIGHTS = {"other": 4, "household": 4}  # A microphone hears far more of these than of commands.
LIKELIHOODS = ("log_prob", "log_ratio", "log_share")  # how the names of such features end
NUMBER_WORDS = {"oh", *(spoken_forms(number, "en")[0] for number in [*range(20), *range(20, 100, 10)])}
ARTICLES = {"a", "an", "the"}  # To mistake one of these changes no meaning.


def clips(data):
    """Each as its words and its speech."""
    numbers = range(made_speech.UTTERANCES, made_speech.UTTERANCES + SYNTHETIC)
    synthetic = made_speech.utterances(numbers, [piper.ENGLISH_TEST_VOICE, *piper.ENGLISH_VOICES[:2]])
    spoken = [*real_speech.read_sentences(data, held_out=True), *synthetic]
    talkers, found = [samples.astype(np.float32) for _, samples in spoken[::7]], []
    for number, (text, samples) in enumerate(spoken):
        rng, samples = generator("verdict clip", number), samples.astype(np.float32)
        if rng.random() < NOISY_SHARE:
            samples = augmentation.augment(samples, (5, 24), 0.2, talkers, [], 1, rng)
        found.append((made_speech.as_written(text), samples))
    found += [([], samples.astype(np.float32)) for samples in real_speech.household(data, held_out=True)]
    return [(words, speech) for words, samples in found if len(speech := activity.trim(samples))]


def spoiled(words, kind, near, rng):
    """The words as the grammar has them, and the place of any word that was changed."""
    place = one_of([index for index, word in enumerate(words) if word not in ARTICLES] or [0], rng)
    how, count = rng.random() * (1 if kind == "changed or cut" else 0.45), int(rng.integers(1, 4))
    if how < 0.45 or len(words) < 2:
        other = near.sounding_like(words[place], rng) if rng.random() < 0.6 else one_of(near.words, rng)
        return [*words[:place], other, *words[place + 1 :]], place
    if how < 0.55:  # The grammar has a word twice.
        return [*words[: place + 1], *words[place:]], None
    if how < 0.88:  # The speaker says more than the grammar has, as in "don't ..." or "... no wait".
        count = min(count, len(words) - 1)
        return one_of([words[count:], words[:-count], words[:place] + words[place + 1 :]], rng), None
    return [*words[: place + 1], one_of(near.words, rng), *words[place + 1 :]], None


def grammar_around(words, others, near, is_number, rng, changed=None):
    """The sentence, in which a word or two come from lists, among other sentences of about its length.

    Where a sentence has lists, its `changed` word is mostly from one, since people name unlisted values.
    """

    def template(intent, sentence):
        items = [tree.Text(f" {word} ") for word in sentence]
        places = rng.permutation(len(items)).tolist()
        if sentence is words and changed is not None and rng.random() < UNLISTED_SHARE:
            places.sort(key=lambda place: place != changed)
        for index in places[: rng.integers(3) * (len(items) > 1)]:
            values = {sentence[index], *(one_of(near.words, rng) for _ in range(rng.integers(1, 8)))}
            entries = tuple(tree.Entry(value, tree.Text(f" {value} ")) for value in sorted(values))
            items[index] = tree.Blank(f"slot{index}", entries, f"{intent} {index}")
        return tree.Template(intent, tree.Sequence(tuple(items)), "a drawn grammar")

    if is_number:  # Any number can stand in any place, so a near miss has many sentences to be taken for.
        entries = tuple(tree.Entry(word, tree.Text(f" {word} ")) for word in sorted({*NUMBER_WORDS, *words}))
        blanks = tuple(tree.Blank(f"slot{index}", entries, "numbers") for index in range(len(words)))
        return tree.Grammar("en", (tree.Template("number", tree.Sequence(blanks), "a drawn grammar"),))
    is_short = len(words) < 3
    alike = [sentence for sentence in others if (len(sentence) < 3) == is_short]
    rivals = [one_of(alike, rng) for _ in range(rng.integers(3, 40 if is_short else 8))]
    sentences = [words] * bool(words) + [rival for rival in rivals if rival != words]
    return tree.Grammar(
        "en", tuple(template(f"intent{number}", sentence) for number, sentence in enumerate(sentences))
    )


def trials(spoken):
    """Each as its kind, the words that are said, their speech, and a grammar."""
    sentences = [words for words, _ in spoken if words]
    near = NearWords({word for words in sentences for word in words} | set(made_speech.rare_words()[::6]))
    for number, (words, speech) in enumerate(progress.track(spoken, "Listening", len(spoken))):
        rng = generator("verdict trial", number)
        for kind in rng.permutation(TRIALS)[:3] if words else ["household"] * 6:
            if kind in ("other", "household"):
                is_short = (len(words) < 3) != (rng.random() < OTHER_LENGTH_SHARE)
                listed, changed = (
                    one_of([other for other in sentences if (len(other) < 3) == is_short], rng),
                    None,
                )
            else:
                listed, changed = (words, None) if kind == "right" else spoiled(words, kind, near, rng)
            is_number = set(words) <= NUMBER_WORDS if words else rng.random() < 0.3
            if is_number and kind != "right":
                listed = ["one"] * one_of(
                    [count for count in (len(words) - 1, len(words) + 1) if count > 0]
                    if words
                    else range(1, 7),
                    rng,
                )
            yield str(kind), words, speech, grammar_around(listed, sentences, near, is_number, rng, changed)


def letters(text):
    return [character for character in text.lower() if character.isalnum()]


def outcomes(model, spoken):
    """For each trial with an answer: its kind, whether that is what was said, and the evidence."""
    for kind, words, speech, grammar in trials(spoken):
        for best in model.with_grammar(grammar).scorer.rank(speech, None)[:1]:
            yield kind, letters(best.text) == letters(" ".join(words)), best.evidence


def fit(found):
    """A likelier sentence must never score lower, so a feature that would have that effect is left out."""
    kinds, is_right, evidence = zip(*found, strict=True)
    rows, trial_weights = (
        list(map(verdict.features, evidence)),
        [TRIAL_WEIGHTS.get(kind, 1) for kind in kinds],
    )
    names = list(rows[0])
    while True:
        table = [[row[name] for name in names] for row in rows]
        fitted = LogisticRegression(alpha=1 / 3, max_iter=2_000).fit(table, is_right, trial_weights)
        weights = dict(zip(names, fitted.coef_[0].round(3).tolist(), strict=True))
        worst = min((name for name in names if name.endswith(LIKELIHOODS)), key=weights.get)
        if weights[worst] >= 0:
            return {"bias": round(float(fitted.intercept_[0]), 3), "weights": weights}
        names.remove(worst)


def model_of(kind):
    preset, config, _ = KINDS[kind]
    grammar = tree.Grammar("en", (tree.Template("Start", tree.Text("start"), "a drawn grammar"),))
    built = build.build(grammar, settings.resolve(preset, {"language": "en"}, config))
    return open_model(Folder.unsaved(Path(kind), *built))


def main(data, kinds):
    progress.show_messages()
    spoken, fitted = clips(data), json.loads(verdict.FITTED.read_text())
    for kind in kinds:
        fitted[kind] = fit(outcomes(model_of(kind), spoken[:: KINDS[kind][2]]))
        fitted[kind]["log_prob_threshold"] = LOG_PROB_THRESHOLDS.get(kind)
        verdict.FITTED.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(KINDS))
