import itertools
import json
from collections import Counter

import hassil
import numpy as np
import pytest
import yaml
from conftest import ROOT

from earwise import SourceError
from earwise.commands import wording
from earwise.commands.slot_classes import ClassDecoder
from earwise.core.documents import read_yaml
from earwise.core.labels import Meaning
from earwise.data import sources
from earwise.grammar import combinations
from earwise.grammar.near_misses import near_miss
from earwise.grammar.sampling import sample
from earwise.grammar.schema import IGNORED

HOME = """
language: en
intents:
  Light:
    data:
      - sentences: ["<turn> ({state};the {room} light[s])", "[the] {room:place} light to {level} percent"]
        slots: {domain: light}
  Read:
    data:
      - sentences: ["what is the {sensor} [in the {room}]"]
  Heat:
    data:
      - sentences: ["heat to {degrees} degrees"]
expansion_rules:
  turn: "(turn|switch)"
lists:
  state: {values: [on, off]}
  room: {values: [Küche, "007", {in: "(lounge|living room)", out: living room}]}
  sensor: {values: [PM2.5, humidity]}
  level: {range: {from: 0, to: 100, step: 10}}
  degrees: {range: {from: -5, to: 25, fractions: halves}}
"""
RHINO = """
context:
  expressions:
    order: ["@want (a, an) $drink:drink (with $pv.SingleDigitInteger:sugars sugars)"]
    floor: ["go to the $pv.TwoDigitOrdinal:floor floor"]
  slots:
    drink: [tea, iced tea]
  macros:
    want: [I want, "[get, bring] me"]
"""


@pytest.fixture
def grammar_of(tmp_path):
    def read(text, **options):
        (tmp_path / "commands.yaml").write_text(text, encoding="utf-8")
        return sources.read([tmp_path / "commands.yaml"], **options).grammar

    return read


def one_sentence(sentence, rest=""):
    return f"intents:\n  A:\n    data:\n      - sentences: ['{sentence}']\n{rest}"


@pytest.mark.parametrize("seed", range(3))
def test_hassil_reads_every_sample_as_the_same_meaning(grammar_of, tmp_path, seed):
    grammar = grammar_of(HOME)
    intents = hassil.Intents.from_dict(read_yaml(tmp_path / "commands.yaml"))
    for sentence in sample(grammar, 150, seed):
        result = hassil.recognize(sentence.written, intents)
        theirs = Meaning(result.intent.name, {name: entity.value for name, entity in result.entities.items()})
        assert theirs.key == sentence.meaning.key, sentence.written


def test_rhino_brackets_macros_and_numbers(grammar_of):
    said = {s.spoken: s.meaning for s in sample(grammar_of(RHINO), 3000, 0)}
    assert said["bring me iced tea"] == Meaning("order", {"drink": "iced tea"})
    assert said["go to the third floor"] == Meaning("floor", {"floor": 3})
    assert {m.slots.get("sugars") for m in said.values()} == {None, *range(10)}


def test_a_huge_grammar_is_sampled_in_balance(grammar_of):
    names = ", ".join(f"lamp {number}" for number in range(200))
    text = one_sentence("[a|b|c] " * 40 + "{name}", "  B: {data: [{sentences: [stop]}]}\n")
    sentences = sample(grammar_of(text + f"lists: {{name: {{values: [{names}]}}}}"), 2000, 0)
    counts = Counter(sentence.meaning.slots.get("name") for sentence in sentences)
    assert len(counts) == 201 and min(counts.values()) >= 6 and counts[None] >= 300


def test_an_edit_keeps_most_sentences(grammar_of):
    before, after = (
        {(s.spoken, s.seed) for s in sample(grammar_of(text), 500, 0)}
        for text in (HOME, HOME.replace("humidity", "humidity, pressure"))
    )
    assert len(before & after) > 0.8 * len(after)


def test_near_misses_are_not_commands(grammar_of):
    grammar = grammar_of(HOME)
    readings = wording.phrasebook(grammar, combinations.schema(combinations.of_grammar(grammar))).meanings
    misses = [
        near_miss(s, grammar, readings, lambda count, rng: "pickle " * count) for s in sample(grammar, 200, 0)
    ]
    spoken = [miss for miss in misses if miss and not miss.meaning]
    assert len(spoken) > 50 and not any(readings(miss.written) for miss in spoken)
    assert any(miss.meaning and miss.meaning.unlisted == "room" for miss in misses if miss)


def test_decoding_gives_the_best_that_the_grammar_allows(grammar_of):
    grammar = grammar_of(HOME)
    schema = combinations.schema(combinations.of_grammar(grammar))
    possible = list({s.meaning.key: s.meaning for s in sample(grammar, 8000, 0)}.values())
    sizes = [size for slot in schema.slots for size in slot.part_sizes]
    for seed in range(20):
        logits = np.random.default_rng(seed).normal(0, 3, sum(sizes))
        log_p = [part - np.logaddexp.reduce(part) for part in np.split(logits, np.cumsum(sizes)[:-1])]
        scores = [
            sum(part[y] for part, y in zip(log_p, schema.targets(meaning), strict=True) if y != IGNORED)
            for meaning in possible
        ]
        best = np.argsort(scores)[::-1][:3]
        decoder = ClassDecoder(schema)
        found = decoder.best(decoder.scores(logits), 3)
        assert [decoder.meaning(picks).key for picks in found] == [possible[index].key for index in best]
        assert list(found.values()) == pytest.approx([scores[index] for index in best])


def test_recordings_allow_combinations_that_they_lack():
    heard = [
        Meaning("set", {"colour": "red", "room": "hall"}),
        Meaning("set", {"colour": "blue", "room": "attic"}),
    ]
    allows = ClassDecoder(combinations.schema(combinations.of_recordings([*heard, Meaning("stop")]))).allows
    for colour, room in itertools.product(["red", "blue"], ["hall", "attic"]):
        assert allows(Meaning("set", {"colour": colour, "room": room}))
    assert not allows(Meaning("stop", {"room": "hall"}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (one_sentence("<trun> on", "expansion_rules: {turn: turn}"), "intent A.*<trun>.*Did you mean 'turn'"),
        (one_sentence("play {song}", "lists: {song: {wildcard: true}}"), "free-text wildcard"),
        (one_sentence("go to {room}"), "the list {room} is not under lists"),
        (one_sentence("(on|off"), "lacks a closing"),
        (one_sentence("[please]"), "can be empty"),
        (one_sentence("<a>", "expansion_rules: {a: x <a>}"), "contains itself"),
        (one_sentence("(" * 200 + "a" + ")" * 200), "nested more than"),
        (one_sentence("{n}", "lists: {n: {range: {from: 1, to: 1000000000}}}"), "narrow it"),
        (one_sentence("hi").replace("sentences", "sentances"), "unknown key 'sentances'. Did you mean"),
        (one_sentence("hi", "skip_words: !!int x"), "line 5: 'x' is not a valid !!int"),
        (one_sentence("hi", "skip_words: [!!bool maybe]"), "line 5: 'maybe' is not a valid !!bool"),
        (one_sentence("hi", "skip_words: [!!float .nan]"), "line 5: '.nan' is not a valid !!float"),
        (one_sentence("hi", "skip_words: !!timestamp x"), "line 5: .* the tag !!timestamp"),
        (one_sentence("hi", "skip_words: !include a.yaml"), "line 5: .* the tag !include"),
        (one_sentence("hi", r'skip_words: ["\UFFFFFFFF"]'), "line 5: .*escape names no character"),
        (one_sentence("hi", r'skip_words: ["\ud800"]'), "line 5: .*escape names no character"),
        (one_sentence(""), "'' is not a valid template"),
        (one_sentence("<a> b", "expansion_rules:\n  a: [the|a|my]"), "expansion_rules > a: .*in quotes"),
        (one_sentence("{a} b", "lists:\n  a:\n    values:\n      - [the|a]"), "item 1.*in quotes"),
        (one_sentence("{a}").replace("'", ""), "sentences > item 1: .*in quotes"),
        (one_sentence("light up {area}"), "fills it with your areas. Give a home file"),
        (one_sentence("dim to {brightness}"), "one of Home Assistant's"),
        (one_sentence("hi") + "  A: {}", "line 5: 'A' is given twice"),
        (one_sentence("включи свет"), "--language"),
        (RHINO.replace("$drink:", "$drnk:"), r"\$drnk is not under slots"),
        (RHINO.replace("(a, an)", "(a|an)"), "Home Assistant's syntax"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_commands_files_name_the_place_and_cause(grammar_of, text, cause):
    with pytest.raises(SourceError, match=f"commands.yaml.*{cause}"):
        grammar_of(text)


def test_json_with_tabs_and_escapes(tmp_path):
    document = {"intents": {"Café \N{HOT BEVERAGE}\N{DOUGHNUT}": {"data": [{"sentences": ["coffee"]}]}}}
    (path := tmp_path / "commands.json").write_text(json.dumps(document, indent="\t"))
    assert read_yaml(path) == document


def test_home_assistant_reads_the_example_as_earwise_does():
    path = ROOT / "examples" / "home" / "commands.yaml"
    assert yaml.safe_load(path.read_text()) == read_yaml(path)


def test_numbers_in_text_are_neither_joined_nor_split(grammar_of):
    grammar = grammar_of(
        one_sentence(
            "(wait {n} minutes|wake me at {1..12:hour}[:] {0..59:minute})",
            "lists: {n: {range: {from: -20, to: 20, fractions: halves}}}",
        )
    )
    phrasebook = wording.phrasebook(grammar, combinations.schema(combinations.of_grammar(grammar)))

    def slots(text):
        return [meaning.slots for meaning in phrasebook.meanings(text)]

    for number in ["1-2", "1 2", "1/2", "1:2", "1,5", "1 - 2", "1–2", "1. 2", ",5", "1'2"]:
        assert not slots(f"wait {number} minutes"), number
    for number, value in {"12": 12, "1.5": 1.5, ".5": 0.5, "-5": -5, "−5": -5, "–5": -5}.items():
        assert slots(f"Wait {number} minutes.") == [{"n": value}]
    assert slots("wake me at 1:15") == [{"hour": 1, "minute": 15}]
    assert not slots("wake me at 12")
