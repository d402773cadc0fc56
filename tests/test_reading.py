"""Text read by a grammar."""

import pytest
from grammars import WILDCARD, compile_commands, numbers

from earwise import SettingsError
from earwise.core.labels import Meaning
from earwise.grammar import tree
from earwise.grammar.lists import with_lists
from earwise.grammar.numbers import digit_forms, spoken_forms
from earwise.grammar.phrasebook import Phrasebook


def slots(grammar, text):
    return [meaning.slots for meaning in Phrasebook(grammar).meanings(text)]


@pytest.mark.parametrize(
    ("template", "text", "expected"),
    [
        ("{a} is done", "The laundry is done.", [{"a": "The laundry"}]),
        ("add {a} to my list", "add Rock 'n' Roll, live, to my list", [{"a": "Rock 'n' Roll, live"}]),
        ("note {a}", "note: -5 outside, please", [{"a": "-5 outside"}]),
        ("play {a} by {b}", "play Help by the Beatles", [{"a": "Help", "b": "the Beatles"}]),
        ("play {a} [in the {room}]", "play jazz in the hall", [{"a": "jazz", "room": "hall"}]),
        ("play {a} [in the {room}]", "play jazz in the rain", [{"a": "jazz in the rain"}]),
        ("go to the ({a}|{room})", "go to the hall", [{"room": "hall"}]),
        ("add {a} to my list", "add ... to my list", []),
    ],
)
def test_free_text(tmp_path, template, text, expected):
    lists = {"a": WILDCARD, "b": WILDCARD, "room": ["hall"]}
    assert slots(compile_commands(tmp_path, {"A": template}, lists, skip_words=["please"]), text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("could you please warm please the hall please", [{"room": "hall"}]),
        ("please add please milk to my list", [{"a": "milk"}]),
        ("please say please come", [{"a": "please come"}]),
        ("warm the ha please ll", []),
        ("could warm the hall", []),
    ],
)
def test_skip_words_come_between_any_words_and_stay_in_free_text_that_ends_a_sentence(
    tmp_path, text, expected
):
    sentences = {"Warm": "warm the {room}", "Add": "add {a} to my list", "Say": "say {a}"}
    lists = {"room": ["hall"], "a": WILDCARD}
    assert (
        slots(compile_commands(tmp_path, sentences, lists, skip_words=["please", "could you"]), text)
        == expected
    )


def test_what_was_said_wins_over_a_fixed_slot_and_other_text_has_no_meaning(tmp_path):
    blocks = [{"sentences": ["warm [the {room}] up [to {n}]"], "slots": {"room": "hall"}}]
    lists = {"room": ["attic", {"in": "attic room", "out": "loft"}], "n": numbers(8, 30)}
    grammar = compile_commands(tmp_path, {}, lists, intents={"Heat": {"data": blocks}}, skip_words=["please"])
    assert slots(grammar, "warm up") == [{"room": "hall"}]
    assert slots(grammar, "please warm the attic room up") == [{"room": "loft"}]
    for text in ("warm the attic", "warm up to 7", "warm up to 9 to 9", "please", ""):
        assert not slots(grammar, text)


@pytest.mark.parametrize("language", ["en", "de", "fr"])
def test_every_form_of_a_large_number_is_read(tmp_path, language):
    lists = {"n": numbers(1_990, 90_000)}
    phrasebook = Phrasebook(compile_commands(tmp_path, {"Pay": "pay {n}"}, lists, language))
    for number in (1_999, 2_001, 2_100, 54_321, 80_080, 90_000, 1_989, 90_001):
        expected = [Meaning("Pay", {"n": number})] if 1_990 <= number <= 90_000 else []
        for form in spoken_forms(number, language) + digit_forms(number, language):
            assert phrasebook.meanings(f"pay {form}") == expected, form


def test_numbers_in_both_digits_and_words(tmp_path):
    grammar = compile_commands(tmp_path, {"Heat": "heat to {n}"}, {"n": numbers(-9, 9, fractions="halves")})
    for text, number in {"minus 5": -5, "negative five": -5, "minus 2.5": -2.5, "2 and a half": 2.5}.items():
        assert slots(grammar, f"heat to {text}") == [{"n": number}]


def test_names_given_later_are_read_as_they_are_said(tmp_path):
    grammar = compile_commands(tmp_path, {"Call": "call {name}"}, {"name": []})
    said = {
        "Zoë": "ZOË",
        "O\N{RIGHT SINGLE QUOTATION MARK}Brien": "o'brien",
        "Mary-Jane": "mary jane",
        "Anna (work)": "anna work",
        "R2-D2": "r two d two",
        "Tom & Jerry": "tom and jerry",
        "2nd floor": "second floor",
    }
    filled = with_lists(grammar, {"name": list(said)})
    for name, text in said.items():
        assert slots(filled, f"call {text}") == [{"name": name}] and not slots(grammar, f"call {text}")


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ({"nmae": []}, "Did you mean 'name'"),
        ({"name": "Ann"}, "must be a list"),
        ({"name": ["Ann", "?"]}, "value 2: it must have a word"),
        ({"name": ["Ann"] * (tree.MAX_TARGETS + 1)}, "over the limit"),
    ],
)
def test_a_bad_list_is_named(tmp_path, lists, cause):
    with pytest.raises(SettingsError, match=cause):
        with_lists(compile_commands(tmp_path, {"Call": "call {name}"}, {"name": []}), lists)


def test_a_value_that_stays_in_its_list_keeps_its_sentences(tmp_path):
    domains = {"door": "lock", "lamp": "light"}
    lists = {
        "name": [{"in": name, "out": name, "context": {"domain": kind}} for name, kind in domains.items()]
    }
    blocks = [
        {"sentences": [f"{kind} the {{name}}"], "requires_context": {"domain": kind}}
        for kind in domains.values()
    ]
    grammar = compile_commands(tmp_path, {}, lists, intents={"Do": {"data": blocks}})
    grammar = with_lists(grammar, {"name": ["door", "lamp", "gate"]})
    assert slots(grammar, "lock the door") and slots(grammar, "lock the gate")
    assert not slots(grammar, "lock the lamp")


def test_the_largest_permutation_takes_each_part_once(tmp_path):
    words = "alpha bravo charlie delta echo foxtrot golf hotel".split()[: tree.MAX_PERMUTED]  # noqa: SIM905
    grammar = compile_commands(tmp_path, {"A": f"({';'.join(words)})"})
    assert slots(grammar, " ".join(reversed(words)))
    assert not slots(grammar, " ".join(words[1:])) and not slots(grammar, " ".join([*words[1:], words[1]]))


def test_the_deepest_and_the_longest_sentences_are_read(tmp_path):
    sentences = {"Deep": "go " + "[a " * 48 + "{1..5:n}" + "]" * 48, "Long": "(one|b) " * 240}
    grammar = compile_commands(tmp_path, sentences)
    assert slots(grammar, "go " + "a " * 48 + "3") == [{"n": 3}] and slots(grammar, "1 b " * 120) == [{}]
    automaton = Phrasebook(grammar).automaton
    step, *_ = automaton.advance(automaton.start(), "b ", False)
    assert automaton.intents(step.place.state) == {"Long"}
