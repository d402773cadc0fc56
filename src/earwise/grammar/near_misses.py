"""Sentences that sound much like commands and are not."""

from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

import numpy as np

from earwise.core.labels import Meaning
from earwise.core.seeding import generator, one_of, stable_hash
from earwise.core.settings import primary
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.sampling import Piece, Sentence, Words
from earwise.grammar.spelling import spell
from earwise.grammar.tree import Grammar, Range

Readings = Callable[[str], list[Meaning]]  # what a text means in the grammar

_NEGATIONS = {
    **{language: ["не"] for language in ("bg", "ru", "uk")},
    **{language: ["ne"] for language in ("cs", "hr", "lt", "lv", "sl")},
    **{language: ["ikke"] for language in ("da", "nb")},
    **{language: ["nie"] for language in ("pl", "sk")},
    "de": ["nicht", "bitte nicht", "kein", "keine", "keinen", "nie"],
    "el": ["μην", "μη"],
    "en": ["don't", "do not", "don't", "never", "not", "please don't", "won't", "wouldn't"],
    "es": ["no", "no", "nunca"],
    "et": ["ära"],
    "fi": ["älä"],
    "fr": ["ne pas", "pas", "jamais"],
    "hu": ["ne", "nem"],
    "it": ["non"],
    "nl": ["niet", "geen", "nooit"],
    "pt": ["não"],
    "ro": ["nu"],
    "sv": ["inte"],
}
_PARTICLES = {"en": ("on", "off", "up"), "de": ("an", "aus", "auf", "ab"), "nl": ("aan", "uit", "af", "op")}
# A word with one of these is the opposite of the word without it.
_PREFIXES = {
    **dict.fromkeys(("cs", "lt", "lv", "sk"), ("ne",)),
    **dict.fromkeys(("es", "pt"), ("des",)),
    "de": ("ent", "de"),
    "en": ("un", "dis", "de"),
    "fr": ("dé", "dés"),
    "it": ("dis", "s"),
    "nl": ("ont", "de"),
}
# A word with one of these is the opposite of the word with another: "vergrendel" and "ontgrendel".
_PAIRED_PREFIXES = {
    **dict.fromkeys(("cs", "sk"), ("za", "vy", "od")),
    "de": ("ent", "ver", "an", "ein", "aus", "auf", "ab", "zu"),
    "en": ("in", "de", "en", "dis"),
    "nl": ("ont", "ver", "aan", "in", "uit"),
    "pl": ("w", "wy"),
    "ru": ("в", "вы"),
}
_SHORTEST_STEM = 3
_SUBJECTS = ("i", "i'd", "we", "we'd")  # A negation follows these, and comes before any other first word.


def negating_words(language: str) -> list[str]:
    return list(dict.fromkeys(negation.split()[-1] for negation in _NEGATIONS.get(primary(language), [])))


def has_negation(text: str, language: str) -> bool:
    """Whether any word negates. "Don" counts too, since "don't" said alone is often transcribed so."""
    negations = {form for word in negating_words(language) for form in (word, word.removesuffix("'t"))}
    return not negations.isdisjoint(spell(text).split())


def opposites(word: str, language: str) -> list[str]:
    """The words that sound much like this one and would turn its meaning round. Some may not exist."""
    particles, prefixes = _PARTICLES.get(primary(language), ()), _PREFIXES.get(primary(language), ())
    if word in particles:
        return [other for other in particles if other != word]
    if len(word) < _SHORTEST_STEM:
        return []
    found = [word.removeprefix(prefix) if word.startswith(prefix) else prefix + word for prefix in prefixes]
    for prefix, other in permutations(_PAIRED_PREFIXES.get(primary(language), ()), 2):
        if word.startswith(prefix) and len(word) >= len(prefix) + _SHORTEST_STEM:
            found.append(other + word.removeprefix(prefix))
    return found


def near_miss(command: Sentence, grammar: Grammar, readings: Readings, words: Words) -> Sentence | None:
    """Alter a command at random so that it is no longer one. Gives None if the alteration fails."""
    rng = generator(command.seed, "near miss")
    seed = stable_hash(command.seed, "near miss")
    for _ in range(5):
        unlisted = _unlisted_value(command, grammar, words, rng) if rng.random() < 0.35 else None
        if unlisted and not readings(unlisted.written):
            return replace(unlisted, seed=seed)
        tokens = command.written.split()
        cut = int(rng.integers(1, max(len(tokens), 2)))
        negations = _NEGATIONS.get(primary(grammar.language))
        kind = rng.random()
        if kind < 0.3:
            tokens = tokens[:cut]
        elif kind < 0.38:
            tokens = tokens[max(cut, len(tokens) // 2) :]  # Losing only the first word would leave a command.
        elif kind < 0.8 and negations:
            place = int(rng.random() < (0.9 if tokens[0].lower() in _SUBJECTS else 0.2))
            tokens.insert(place, one_of(negations, rng))
        else:
            mention = tokens[cut - 1 : cut + rng.integers(4)]
            tokens = [words(int(rng.integers(2, 6)), rng), *mention, words(int(rng.integers(5)), rng)]
        text = " ".join(tokens).strip()
        if text and not readings(text):
            return Sentence((Piece(text, text),), None, seed)
    return None


def _unlisted_value(
    command: Sentence, grammar: Grammar, words: Words, rng: np.random.Generator
) -> Sentence | None:
    places = [(index, piece.blank) for index, piece in enumerate(command.pieces) if piece.blank]
    if not places or command.meaning is None:
        return None
    index, blank = one_of(places, rng)
    ranges = [entry for entry in blank.entries if isinstance(entry, Range)]
    if ranges and rng.random() < 0.6:
        # One decoder serves all of the slot's ranges, so the bound is taken over all of them.
        blanks = [other for t in grammar.templates for other in t.body.blanks if other.slot == blank.slot]
        stop = max(e.numbers.stop for other in blanks for e in other.entries if isinstance(e, Range))
        number = stop + int((9 * abs(stop) + 2) ** rng.random())
        written, spoken = str(number), one_of(spoken_forms(number, grammar.language, ranges[0].ordinal), rng)
    else:
        tokens = command.pieces[index].spoken.split()
        if len(tokens) > 1 and rng.random() < 0.6:
            tokens[rng.integers(len(tokens))] = words(1, rng)
        else:
            tokens = [words(int(rng.integers(1, 3)), rng)]
        written = spoken = " ".join(tokens)
    pieces = (*command.pieces[:index], Piece(written, spoken), *command.pieces[index + 1 :])
    return replace(command, pieces=pieces, meaning=replace(command.meaning, unlisted=blank.slot))
