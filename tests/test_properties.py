"""Seeded property tests, on made-up grammars and tables."""

import csv
import io
import itertools
import json

import hassil
import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from earwise.core.labels import Meaning
from earwise.data import sources
from earwise.data.sources import table
from earwise.grammar import storage
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.sampling import sample

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)

LEAVES = st.sampled_from(["word", "word[s]", "{thing}", "{number}", "<rule>", "{free} end"])
SHAPES = st.sampled_from(["{} {}", "({}|{})", "{} [{}]", "({};{})"])
TREES = st.recursive(LEAVES, lambda inner: st.tuples(SHAPES, inner, inner), max_leaves=6)
LISTS = {
    "thing": {"values": ["on", "007", "Küche", {"in": "(big|large) one", "out": "XL"}]},
    "free": {"wildcard": True},
    "number": {"range": {"from": -3, "to": 40, "fractions": "halves"}},
}


def template(tree, names):
    """Each leaf has a word of its own, so a sentence has one reading."""
    if isinstance(tree, tuple):
        return tree[0].format(template(tree[1], names), template(tree[2], names))
    name = next(names)
    return f"{name} " + tree.replace("}", f":{name}}}")


@seeded
@given(trees=st.lists(TREES, min_size=1, max_size=3), seed=st.integers(0, 99))
def test_hassil_reads_every_sample_and_every_sentence_for_its_meaning(tmp_path_factory, trees, seed):
    names = map("".join, itertools.product("bdfg", "aeiou", "kmp"))
    intents = {f"I{n}": {"data": [{"sentences": [template(tree, names)]}]} for n, tree in enumerate(trees)}
    document = {
        "language": "en",
        "intents": intents,
        "lists": LISTS,
        "expansion_rules": {"rule": "(up|a [b] c)"},
    }
    (path := tmp_path_factory.getbasetemp() / "made-up.json").write_text(json.dumps(document))
    grammar, theirs = sources.read([path]).grammar, hassil.Intents.from_dict(document)
    phrasebook = Phrasebook(storage.from_json(storage.to_json(grammar)))
    for sentence in sample(grammar, 10, seed)[::3]:
        assert [meaning.key for meaning in phrasebook.meanings(sentence.written)] == [sentence.meaning.key]
        for text in (sentence.written, phrasebook.sentence(sentence.meaning)):
            meanings = [
                Meaning(found.intent.name, {name: entity.value for name, entity in found.entities.items()})
                for found in hassil.recognize_all(text, theirs)
            ]
            assert sentence.meaning.key in [meaning.key for meaning in meanings], text


WORDS = st.sampled_from(
    ["none", "NA", "007", "on", "Küche", "a,b", "x;y", 'say "hi"', "=1+1", "1.10", "a|b", "two words"]
)


@seeded
@given(
    rows=st.lists(st.tuples(WORDS, WORDS | st.just(""), WORDS), min_size=1, max_size=6),
    form=st.sampled_from([",", ";", "\t", "xlsx"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from([[], [["My recordings"], []]]),
    spell=st.sampled_from([str, str.upper, " {} ".format]),
    pad=st.sampled_from(["{}", " {} "]),
    gap=st.sampled_from([[], [[]], [["", "", ""]]]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, rows, form, ending, encoding, title, spell, pad, gap
):
    header = ["path", "room", "intent"]
    lines = [*title, list(map(spell, header))]
    for row in rows:
        lines += [[table.as_text(pad.format(cell)) for cell in row], *gap]
    path = tmp_path_factory.getbasetemp() / f"made-up.{'xlsx' if form == 'xlsx' else 'csv'}"
    if form == "xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(path)
    else:
        csv.writer(text := io.StringIO(), delimiter=form, lineterminator=ending).writerows(lines)
        path.write_bytes(text.getvalue().encode(encoding))
    assert [tuple(row[column] for column in header) for row in table.read(path).rows] == rows
