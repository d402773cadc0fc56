"""The synthetic speech that the shipped weights learn from. No text here comes from a grammar."""

import json
import re
import string
from functools import cache

import numpy as np
from tokenizers import Tokenizer

from earwise.core import hub, settings
from earwise.core.cache import Cache
from earwise.core.seeding import generator, one_of, stable_hash
from earwise.data.synthesis.voices import Cast
from earwise.data.synthesis.words import Vocabulary
from earwise.engine.training import clips
from earwise.grammar.numbers import spoken_forms

UTTERANCES, WRITTEN_SENTENCES = 6_000, 2_400
WRITER = "distilbert/distilgpt2"
OPENINGS = (
    *(
        "Please",
        "Can you",
        "Could I",
        "Don't",
        "Do not",
        "Is the",
        "Are the",
        "What",
        "How",
        "Where",
        "I'd",
        "I",
    ),
    *(
        "We",
        "No,",
        "Yes,",
        "Wait,",
        "The",
        "It's",
        "You",
        "Put",
        "Take",
        "Open",
        "Close",
        "Show",
        "Tell",
        "Get",
    ),
    *(
        "Make",
        "Turn",
        "Set",
        "Stop",
        "Start",
        "Let's",
        "Call",
        "Play",
        "Go",
        "Add",
        "Never",
        "Why",
        "My",
        "She",
    ),
)
PREFIXES = ("un", "un", "re", "dis", "de")


def written_sentences():
    """Everyday sentences by a small language model."""

    def write(path):
        import torch
        import transformers

        torch.manual_seed(0)
        tokenizer = transformers.AutoTokenizer.from_pretrained(WRITER)
        model, sentences = transformers.AutoModelForCausalLM.from_pretrained(WRITER), []
        for opening in OPENINGS:
            prompt = tokenizer(
                [f'He said, "{opening}'] * (WRITTEN_SENTENCES // len(OPENINGS)), return_tensors="pt"
            )
            tokens = model.generate(**prompt, max_new_tokens=10, do_sample=True, top_k=400, pad_token_id=0)
            sentences += [
                re.match(r"[A-Za-z', ]*", text.split('"')[1])[0] for text in tokenizer.batch_decode(tokens)
            ]
        path.write_text(json.dumps(sentences))

    return json.loads(Cache().file((WRITER, OPENINGS, WRITTEN_SENTENCES), write).read_text())


@cache
def rare_words():
    """Names, and words from all of Whisper's vocabulary."""
    tokenizer = Tokenizer.from_file(str(hub.fetch("openai/whisper-tiny.en", "tokenizer.json")))
    words = {token[1:] for token in tokenizer.get_vocab() if re.fullmatch("Ġ[A-Za-z][a-z]{2,}", token)}
    return sorted(word for word in words if word.islower() or word.lower() not in words)


def number(rng):
    kind = rng.random()
    if kind < 0.3:
        digits = [spoken_forms(digit, "en")[0] for digit in range(10)] + ["oh"]
        return " ".join(one_of(digits, rng) for _ in range(rng.integers(1, 8)))
    if kind < 0.45:
        return one_of(spoken_forms(int(rng.integers(1, one_of([32, 100], rng))), "en", ordinal=True), rng)
    if kind < 0.65:  # The numbers that are most easily taken for each other.
        return spoken_forms(one_of([*range(13, 20), *range(30, 100, 10)], rng), "en")[0]
    value = int(rng.integers(one_of([13, 100, 100, 100, 1_000, 10_000], rng))) + 0.5 * (rng.random() < 0.05)
    return one_of(spoken_forms(value, "en"), rng)


def text(index, sentences, words):
    rng = generator("adaptation text", index)
    kind, sentence = rng.random(), sentences[index * 7 % len(sentences)].split()
    if kind < 0.2:
        return words.short(rng) if rng.random() < 0.5 else words(int(rng.integers(1, 3)), rng)
    if kind < 0.33:
        return ", ".join(number(rng) for _ in range(one_of([1, 1, 2, 3], rng)))
    if kind < 0.45:
        sentence = words(int(rng.integers(3, 9)), rng).split()
    elif kind < 0.62:
        sentence = sentence[:6]
        sentence.insert(rng.integers(1, len(sentence) + 1), number(rng))
    elif kind < 0.78:
        sentence = sentence[:7]
        sentence.insert(rng.integers(len(sentence) + 1), words(int(rng.integers(1, 3)), rng))
    elif kind < 0.81:
        sentence = [one_of(PREFIXES, rng) * (rng.random() < 0.7) + words.short(rng), "the", words(2, rng)]
    elif kind < 0.83:
        sentence = [
            *sentence[: rng.integers(3)],
            *(f"{one_of(string.ascii_uppercase, rng)}," for _ in range(rng.integers(1, 6))),
        ]
    elif kind < 0.93:
        sentence = sentence[: one_of([0, 0, 1, 3, 5], rng)]
        sentence.insert(rng.integers(len(sentence) + 1), one_of(rare_words(), rng))
    return " ".join(sentence)


def as_written(text):
    """Names keep their capitals, and the first word of a sentence does not."""
    words = re.findall(r"[A-Za-z]+(?:'[a-z]+)?", text)
    common = {opening.rstrip(",").split()[0] for opening in OPENINGS}
    return [
        word.capitalize() if re.match(r"[Ii]('|$)", word) else word.lower() if word in common else word
        for word in words
    ]


def utterances(numbers=range(UTTERANCES), piper_voices=None):
    """Each as its text and its samples."""
    cast = Cast("en", settings.Synthesis(piper_share=0.85, piper_voices=piper_voices), varied=False)
    words = Vocabulary("en")
    sentences = written_sentences()
    speeches = [cast.speech(text(n, sentences, words), stable_hash("adaptation", n)) for n in numbers]
    paths = clips.synthesise(speeches)
    return [(speech.text, np.load(paths[speech])) for speech in speeches]
