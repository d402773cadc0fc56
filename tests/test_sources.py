import json

import numpy as np
import openpyxl
import pytest
from conftest import write_table, write_wav

from earwise import SourceError
from earwise.conversations import examples
from earwise.core import settings
from earwise.core.labels import Meaning
from earwise.data import sources
from earwise.data.sources.table import as_text
from earwise.data.splits import hold_out

TURNS = "conversation,speaker,path,channel,start,end,text,acts\n"


@pytest.fixture
def read(tmp_path):
    for name in "abcd":
        write_wav(tmp_path / "audio" / f"{name}.wav", np.full(10, ord(name) / 1000))

    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return sources.read([tmp_path / "table.csv"], **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,intent,room,level\naudio/a.wav,set,Küche,2.5\naudio/b.wav,set,none,007\naudio/c.wav,set,Küche,\n",
        "\ufeffMy clips\r\n\r\n Path ;INTENT;room;level\r\naudio\\a.wav;set;Küche;2,5\r\n;;;\r\n"
        "audio/b.wav; Set ;none;007\r\naudio/c.wav;set;Küche \r\n",
        "\tid\tpath\tintent\troom\tlevel\n0\tx\taudio/a.wav\tset\tKüche\t2.5\n1\ty\taudio/b.wav\tset\tnone\t007\n"
        "2\tz\taudio/c.wav\tset\tKüche\t\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert [recording.meaning for recording in read(text).recordings] == [
        Meaning("set", {"room": "Küche", "level": 2.5}),
        Meaning("set", {"room": "none", "level": "007"}),
        Meaning("set", {"room": "Küche"}),
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "2.5"], [1200, 2.5]),
        (["1.200", "2,5"], [1200, 2.5]),
        (["1 200,5", "1,200,000"], [1200.5, 1_200_000]),
        (["２．５", "1.2.3"], [2.5, "1.2.3"]),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    text = "path;level\n" + "".join(f"audio/a.wav;{cell}\n" for cell in cells)
    assert [recording.meaning.slots["level"] for recording in read(text).recordings] == values


def test_spaces_in_a_file_name_are_kept(read, tmp_path):
    path = write_wav(tmp_path / "take  2\N{NARROW NO-BREAK SPACE}PM.wav", np.zeros(10))
    assert read(f"path,intent\n {path.name} ,x\n").recordings[0].path == path


def test_slots_can_be_chosen(read):
    [recording] = read("path,room,mood\naudio/a.wav,hall,glad\n", slots=["Room"]).recordings
    assert recording.meaning.slots == {"room": "hall"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,intent\na.wav,x\n", "no header has a 'path'"),
        ("path,intent\naudio/z.wav,x\n", "line 2: there is no file"),
        ("path;level\naudio/a.wav;1,200\n", "line 2: the mark in '1,200'"),
        ("path,intent,room\naudio/a.wav,x,#N/A\n", "line 2: '#N/A' under 'room' is a spreadsheet's error"),
        ("conversation,text,acts\nc1,hi,#REF!\n", "'#REF!' under 'acts'"),
        ("path,intnet\naudio/a.wav,x\n", "should the column 'intnet' be 'intent'"),
        ("path,intent\naudio/a.wav,x,y\n", "line 2: 3 cells under 2 columns"),
        ("path,intent,split\naudio/a.wav,x,tset\n", "line 2: the split 'tset'"),
        ("path,intent\naudio/a.wav,Küche\n".encode("latin-1"), "not UTF-8"),
        (TURNS + "c1,agent,audio/a.wav,,5,3,hi,x\n", r"line 2 \(call c1\): it ends at 3 s"),
        (TURNS + "c1,agent,audio/a.wav,,soon,3,hi,x\n", r"line 2 \(call c1\): the start 'soon'"),
        (TURNS + "c1,agent,,,,,,x\n", "neither a path nor text"),
        (TURNS + "c1,agent,,,,,hi,no-act|x\n", "both no-act and x"),
        (TURNS + "c1,a,audio/a.wav,,,,,x\nc1,b,audio/a.wav,,,,,y\n", "needs a start and an end"),
        ("conversation,text,act\nc1,hi,x\n", "should the column 'act' be 'acts'"),
        (
            "conversation,text,acts,split\nc1,hi,x,train\nc1,ho,x,test\n",
            r"line 3 \(call c1\).*both train and test",
        ),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_tables_name_the_place_and_cause(read, text, cause):
    with pytest.raises(SourceError, match=f"table.csv.*{cause}"):
        read(text)


def test_turns_are_put_in_order_and_empty_cells_are_unlabelled(read):
    [call] = read(
        TURNS + "c1,agent,audio/a.wav,left,0,1,hello,Greet| ask\n"
        "c1,Agent,audio/a.wav,0,1:02.5,63,hm,no-act\n"
        "c1,agent,audio/a.wav,0,70,71,bye,greet|greet\n"
        'c1,caller,audio/a.wav,1,"2,5",4,hi,\n'
    ).calls
    assert [(turn.start, turn.channel, turn.speaker, turn.acts) for turn in call.turns] == [
        (0, 0, "agent", ("greet", "ask")),
        (2.5, 1, "caller", None),
        (62.5, 0, "agent", ()),
        (70, 0, "agent", ("greet",)),
    ]


def test_text_that_looks_like_a_formula_survives_a_round_trip(read, tmp_path):
    texts = ["=1+1", "-no", "@you", "'=quoted", "'plain"]
    rows = [["conversation", "text"], *(["c", as_text(text)] for text in texts)]
    assert not any(row[1].startswith(tuple("=+-@")) for row in rows)
    [call] = sources.read([write_table(tmp_path / "turns.csv", rows)]).calls
    assert [turn.text for turn in call.turns] == texts


def test_a_folder_gives_intents_splits_and_speakers(word_folder):
    (word_folder / "train" / "banana" / ".DS_Store").write_bytes(b"x")
    recordings = sources.read([word_folder]).recordings
    assert len(recordings) == 42
    assert {(r.meaning.intent, r.split) for r in recordings if r.speaker == "s12"} == {
        (word, "test") for word in ("banana", "telephone", "window")
    }


def test_holding_out_takes_whole_groups_and_spares_rare_labels():
    groups = [f"speaker {index // 5}" for index in range(50)]
    labels = [{"rare"} if index == 7 else {"usual"} for index in range(50)]
    for seed in range(10):
        held = np.array(hold_out(groups, labels, 0.3, seed)).reshape(10, 5)
        assert held.sum() == 15 and (held.all(axis=1) == held.any(axis=1)).all() and not held[1].any()


def test_a_call_under_two_names_is_never_on_both_sides(read):
    rows = [
        "one,audio/a.wav,x,train",
        "two,audio/b.wav,y,",
        "three,audio/c.wav,x,",
        "copy,audio/c.wav,x,test",
    ]
    calls = read("\n".join(["conversation,path,acts,split", *rows])).calls
    assert {call.name for call in examples.split(calls, settings.resolve("hier-s"))[0]} == {"one", "two"}


def test_only_recurring_names_are_roles(read):
    rows = [f"{call},{name},hi" for call in range(8) for name in ("agent", f"customer {call}", "channel 1")]
    assert examples.roles(read("\n".join(["conversation,speaker,text", *rows])).calls) == ["agent"]


def test_fluent_speech_commands(tmp_path):
    (tmp_path / "data").mkdir()
    for split in ("train", "valid", "test"):
        write_wav(tmp_path / "wavs" / f"{split}.wav", np.zeros(10))
        header = ["", "path", "speakerId", "transcription", "action", "object", "location"]
        row = [0, f"wavs/{split}.wav", split[:2], "Louder", "increase", "volume", "none"]
        write_table(tmp_path / "data" / f"{split}_data.csv", [header, row])
    data = sources.read([tmp_path])
    assert [(r.split, r.speaker) for r in data.recordings] == [
        ("train", "tr"),
        ("valid", "va"),
        ("test", "te"),
    ]
    assert data.recordings[0].meaning.slots == {"action": "increase", "object": "volume", "location": "none"}
    assert data.language == "en"


def harper_valley(folder, calls):
    (folder / "data" / "transcript").mkdir(parents=True)
    for number in range(calls):
        entries = [
            {"speaker_role": role, "start_ms": start, "offset_ms": offset, "duration_ms": 500}
            | {"human_transcript": f"hello {number}", "dialog_acts": [f"gridspace_{role}"]}
            for role, start, offset in [("agent", 1000, 3100), ("caller", 2000, 2000)]
        ]
        (folder / "data" / "transcript" / f"{number:02}.json").write_text(json.dumps(entries))
        for role in ("agent", "caller"):
            write_wav(folder / "data" / "audio" / role / f"{number:02}.wav", np.zeros(10))
    return folder


def test_harper_valley_is_cut_by_start_and_ordered_by_offset(tmp_path):
    [call] = sources.read([harper_valley(tmp_path, 1)]).calls
    assert [(t.speaker, t.start, t.end, t.audio.parent.name) for t in call.turns] == [
        ("caller", 2, 2.5, "caller"),
        ("agent", 1, 1.5, "agent"),
    ]
    assert call.split is None


@pytest.mark.parametrize(("listed", "tests"), [(10, [*range(10)]), (2, [4, 9, 14, 19, 24, 29])])
def test_the_papers_split_is_used_where_enough_of_it_is_there(tmp_path, listed, tests):
    split = {
        "test_dialos_ids": [f"{n:02}" for n in range(listed)],
        "val_dialos_ids": [*map(str, range(10, 20))],
    }
    (harper_valley(tmp_path, 30) / "final_paper_split.json").write_text(json.dumps(split))
    assert [int(call.name) for call in sources.read([tmp_path]).calls if call.split == "test"] == tests


def test_a_workbook_gives_its_cells_as_they_are_shown(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Clips")
    for row in [["path", "level"], ["audio/a.wav", 3.0], ["audio/b.wav", 1.234], ["audio/c.wav", 7]]:
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(path := tmp_path / "Table.XLSX")
    assert [r.meaning.slots["level"] for r in sources.read([path]).recordings] == [3, 1.234, "007"]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(SourceError, match="Clips, Clips Copy all hold tables"):
        sources.read([path])
    path.write_text("junk")
    with pytest.raises(SourceError, match="cannot be read as a workbook"):
        sources.read([path])


def test_paths_from_windows_are_found(read, tmp_path):
    found = read("path,intent\nAudio\\A.WAV,x\nC:\\Users\\me\\clips\\audio\\b.wav,y\n").recordings
    assert [recording.path for recording in found] == [tmp_path / "audio" / f"{name}.wav" for name in "ab"]


@pytest.mark.parametrize(
    "cell", ["greet, ask", "greet;ask", "greet | ask,", "greet\nask", "greet，ask", "['greet', 'ask']"]
)
def test_acts_as_people_separate_them(read, cell):
    [call] = read(
        f'conversation,text,acts\nc,hi,"{cell}"\nc,ho,"inform(a, b); thank you"\nc,hm,NoAct\n'
    ).calls
    assert [turn.acts for turn in call.turns] == [("greet", "ask"), ("inform(a, b)", "thank you"), ()]


@pytest.mark.parametrize("cell", ["greet/ask", "greet + ask", "greet ask", "greet and ask"])
def test_an_act_that_may_be_two_is_refused(read, cell):
    with pytest.raises(SourceError, match=r"line 3.*Write 'greet\|ask' for 2, or 'greet_ask' for one"):
        read(f"conversation,text,acts\nc,hi,greet|ask\nc,ho,{cell}\n")
    [call] = read("conversation,text,acts\nc,hi,greet|ask\nc,ho,greet_ask\nc,hm,Greet-ask\n").calls
    assert call.acts == {"greet", "ask", "greet_ask"}


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["21.50", "2.15E+01", "+21.5", "215e-1", "21.499999999999996"], 21.5),
        (["−0,50", "-,5", "-5,0E-01"], -0.5),
        (["20.00", "2E+01", "20"], 20),
        (["living room", "living_room", "Living-Room", "living room.", "ｌiving room"], "living room"),
        (["2E5"], "2E5"),
    ],
)
def test_one_value_in_many_spellings(read, cells, value):
    recordings = read("path;level\n" + "".join(f"audio/a.wav;{cell}\n" for cell in cells)).recordings
    assert {repr(recording.meaning.slots["level"]) for recording in recordings} == {repr(value)}


@pytest.mark.parametrize("name", ["not a command", "Not_A_Command", "NotACommand"])
def test_other_sounds_in_any_spelling(read, tmp_path, name):
    write_wav(tmp_path / "clips" / name / "a.wav", np.zeros(10))
    for found in (read(f"path,intent\naudio/a.wav,{name}\n"), sources.read([tmp_path / "clips"])):
        assert found.recordings[0].meaning is None


def test_recordings_take_the_spelling_of_the_commands_file(read, tmp_path):
    (commands := tmp_path / "commands.yaml").write_text(
        "intents: {set_heat: {data: [{sentences: ['heat to {to}']}]}}\nlists: {to: {values: ['21.50']}}"
    )
    read("path,intent,to\naudio/a.wav,set heat,21.50\n")
    [recording] = sources.read([commands, tmp_path / "table.csv"]).recordings
    assert recording.meaning == Meaning("set_heat", {"to": "21.50"})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("sentences.ini", "[GetTime]\nwhat time is it\n", "Rhasspy"),
        ("sentences.txt", "# Mine\n\n[GetTime]\nwhat time is it\n", "Rhasspy"),
        ("sentences.yaml", "[GetTime]\nwhat time is it\n", "Rhasspy"),
        ("lights.txt", "#JSGF V1.0;\ngrammar lights;\npublic <a> = on | off;\n", "JSGF"),
        ("lights.xml", '<?xml version="1.0"?>\n<grammar root="a"/>\n', "SRGS"),
        ("coffee.rhn", "\0", "compiled Rhino context"),
        ("commands.yaml.txt", "language: en\nintents:\n  A: {}\n", "End its name with .yaml"),
        ("clips.csv", "[Clips]\nfile,intent\na.wav,x\n", "no header has a 'path'"),
    ],
)
def test_other_formats_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(SourceError, match=f"{name}: .*{cause}"):
        sources.read([tmp_path / name])
