"""The search through a recogniser that is sure of a given transcript, in Whisper's own tokens."""

import json

import numpy as np
import pytest
from grammars import WILDCARD, compile_commands, numbers

from earwise.commands.search import Search, SearchOptions
from earwise.commands.token_automaton import TokenAutomaton
from earwise.core import hub
from earwise.engine.recognisers.interface import Decoding
from earwise.engine.recognisers.vocabulary import Listed, Tokenized
from earwise.grammar.automaton import Automaton

SIZE, END = 51_864, 50_256
LISTS = {
    "text": WILDCARD,
    "more": WILDCARD,
    "name": ["José", "iPhone", "O'Brien", "bbc", "R2-D2", "Anna, work", "AC/DC"],
    "signed": numbers(-9, 30, fractions="halves"),
    "large": numbers(1_990, 60_000),
}


class Dictation(Decoding):
    """Any token but the transcript's is so unlikely that the search gives up."""

    max_tokens = 40

    def __init__(self, tokens, end):
        self.tokens = (*tokens, end)

    def __contains__(self, prefix):
        return True

    def extend(self, prefixes):
        pass

    def log_probs(self, prefixes):
        return [np.where(np.arange(SIZE) == self.tokens[len(prefix)], 0.0, -99.0) for prefix in prefixes]


@pytest.fixture(scope="module")
def vocabulary():
    return Tokenized(hub.fetch("openai/whisper-tiny.en", "tokenizer.json").read_bytes(), SIZE, END)


def found(grammar, vocabulary, tokens):
    """The slots of the sentences that share the best score."""
    automaton = Automaton(grammar)
    dictation = Dictation(tokens, vocabulary.end)
    search = Search(TokenAutomaton(automaton, vocabulary), dictation, lambda _: 0.0, SearchOptions())
    sentences = search.run(automaton.start())
    best = {
        s.reading.meaning.key: s.reading.meaning.slots for s in sentences if s.score == sentences[0].score
    }
    return list(best.values())


@pytest.mark.parametrize(
    ("template", "transcript", "expected"),
    [
        ("call {name}", "Call Jose.", {"name": "José"}),
        ("call {name}", "Call José.", {"name": "José"}),
        ("call {name}", "call iPhone", {"name": "iPhone"}),
        ("call {name}", "Um, call O'Brien!", {"name": "O'Brien"}),
        ("call {name}", "Call BBC", {"name": "bbc"}),
        ("call {name}", "Call R2-D2.", {"name": "R2-D2"}),
        ("call {name}", "Call Anna, work.", {"name": "Anna, work"}),
        ("call {name}", "Call AC/DC", {"name": "AC/DC"}),
        ("call {name}", "Call Anna.", None),
        ("heat to {signed} degrees", "Heat to -5 degrees.", {"signed": -5}),
        ("heat to {signed} degrees", "Heat to minus 5 degrees.", {"signed": -5}),
        ("heat to {signed} degrees", "Heat to 21.5°.", {"signed": 21.5}),
        ("heat to {1..9:n}", "Heat to -5.", None),
        ("heat to {1..9:n}", "Heat to 2.5.", None),
        ("dim to {1..99:n} percent", "Dim to 40%.", {"n": 40}),
        ("pay {large}", "Pay 54,321.", {"large": 54_321}),
        ("pay {large}", "Pay 54321.", {"large": 54_321}),
        ("pay {large}", "Pay two thousand and five", {"large": 2_005}),
        ("pay {large}", "Pay 64,321.", None),
        ("pay ({large}|{1..999:a} {1..999:b})", "Pay 54321.", {"large": 54_321}),
        ("wake me at {1..12:h} {0..59:m}", "Wake me at 7:30.", {"h": 7, "m": 30}),
        ("(the light;{1..9:n};red)", "Red, 3, the light.", {"n": 3}),
        ("{text} is done", "The washing is done.", {"text": "The washing"}),
        ("play {text} by {more}", "Play Déjà Vu 🎵 by Beyoncé.", {"text": "Déjà Vu 🎵", "more": "Beyoncé"}),
        ("call ({text}|{name})", "Call O'Brien.", {"name": "O'Brien"}),
        ("play {text} [on]", "Play Pokemon Digimon Zyxon.", {"text": "Pokemon Digimon Zyxon"}),
        ("play {text} [{1..9:n}]", "Play U2.", {"text": "U2"}),
        ("play {text}", "Playfully", None),
        ("play {text}", "Play.", None),
    ],
)
def test_a_transcript_is_found_with_its_meaning_only(tmp_path, vocabulary, template, transcript, expected):
    grammar = compile_commands(tmp_path, {"A": template}, LISTS)
    assert found(grammar, vocabulary, vocabulary.encode(f" {transcript}")) == ([expected] if expected else [])


@pytest.mark.parametrize(("written", "value"), [("2341", 2_341), ("21.5", 21.5), ("PM2.5", "PM2.5")])
def test_the_vocabulary_of_format_1_still_writes_words_with_digits(tmp_path, vocabulary, written, value):
    grammar = compile_commands(tmp_path, {"A": "show {what}"}, {"what": [2_341, 21.5, 215, "PM2.5"]})
    words = {
        word.lower().replace(".", ""): [vocabulary.encode(word), vocabulary.encode(f" {word}")]
        for word in ("show", written)
    }
    listed = Listed(json.dumps(words | {".": [vocabulary.encode(".")]}).encode(), SIZE, END)
    assert found(grammar, listed, vocabulary.encode(f" show {written}")) == [{"what": value}]
