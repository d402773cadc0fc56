import asyncio
import itertools
import json
import zipfile
from dataclasses import replace

import hassil
import home_assistant_intents
import numpy as np
import pytest
import yaml
from conftest import BRIEF, RATE, ROOT, pcm, say, serving, write_table, write_wav
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.intent import Recognize

import earwise
from earwise.apps.server.running import wyoming_address
from earwise.commands import examples as command_examples
from earwise.commands.evaluate import score_recordings
from earwise.core import settings
from earwise.core.documents import read_yaml
from earwise.core.labels import FROM_CONTEXT, Meaning
from earwise.data import sources
from earwise.grammar import combinations, storage
from earwise.grammar.lists import word_groups
from earwise.grammar.phrasebook import Phrasebook, label_grammar
from earwise.grammar.sampling import sample, sample_of_intents

HOME = ROOT / "examples" / "home-assistant" / "home.yaml"


def compiled(path):
    grammar = sources.read([path]).grammar
    return grammar, Phrasebook(grammar)


@pytest.fixture(scope="module")
def example():
    return compiled(HOME)


def home_with(tmp_path, **changes):
    (path := tmp_path / "home.yaml").write_text(yaml.safe_dump(read_yaml(HOME) | changes))
    return path


def as_home_assistant_reads(text, intents, lists=None, with_response=False):
    context = {"area": FROM_CONTEXT}
    found = hassil.recognize_best(text, intents, lists, intent_context=context, best_slot_name="name")
    meaning = found and Meaning(found.intent.name, {name: e.value for name, e in found.entities.items()})
    return meaning.with_response(found.response) if found and with_response else meaning


def exchange(uri, *events):
    async def run():
        async with AsyncClient.from_uri(uri) as client:
            for event in events:
                await client.write_event(event if isinstance(event, Event) else event.event())
            return await asyncio.wait_for(client.read_event(), 30)

    return asyncio.run(run())


def transcribe(uri, samples):
    raw, form = pcm(samples).tobytes(), (RATE, 2, 1)
    chunks = [AudioChunk(*form, raw[start : start + 2_048]) for start in range(0, len(raw), 2_048)]
    return exchange(uri, Transcribe(language="en"), AudioStart(*form), *chunks, AudioStop())


def lists_of(home):
    def listed(items, **context):
        named = [item if isinstance(item, dict) else {"name": item} for item in items]
        return [(text, n["name"], context) for n in named for text in [n["name"], *n.get("aliases", [])]]

    devices = [name for domain, items in home["devices"].items() for name in listed(items, domain=domain)]
    lists = {"name": devices, "area": listed(home["areas"]), "floor": listed(home["floors"])}
    return {key: hassil.TextSlotList.from_tuples(names) for key, names in lists.items()}


@pytest.mark.parametrize("is_heard", [True, False])
def test_home_assistant_reads_a_returned_sentence_as_it_reads_the_spoken_one(example, is_heard):
    grammar, phrasebook = example
    intents = hassil.Intents.from_dict(home_assistant_intents.get_intents("en"))
    lists = lists_of(read_yaml(HOME))
    for sentence in sample(grammar, 100, 0)[::7]:
        taught = command_examples._as_home_assistant_means(sentence, phrasebook).meaning
        texts = sentence.written, phrasebook.sentence(taught, sentence.spoken if is_heard else None)
        spoken, returned = (
            as_home_assistant_reads(text, intents, lists, with_response=True) for text in texts
        )
        assert returned.key == (spoken or returned).key and returned.intent == taught.intent, texts


@pytest.mark.parametrize(
    ("heard", "intent", "returned"),
    [
        ("Activate movie night.", "HassTurnOn", "activate Movie night"),
        ("Run the stealth mode script", "HassTurnOn", "run the Stealth mode script"),
        ("Set the reading light to red.", "HassLightSet", "set the Floor lamp to red"),
        ("Put oat milk on my shopping list", "HassListAddItem", "put oat milk on my Shopping list"),
        ("Could you please cancel all timers? Thanks.", "HassCancelAllTimers", "cancel all timers"),
        ("Timer for three hours and ten minutes", "HassStartTimer", "timer for 3 hours and 10 minutes"),
        ("Set a timer for an hour.", "HassStartTimer", "set a timer for 1 hour"),
        ("What's the weather in New York?", "HassGetWeather", "what's the weather in New York"),
        ("What day is it?", "HassGetCurrentDate", "what's todays date"),
        ("Pause.", "HassMediaPause", "pause"),
        ("Resume.", "HassMediaUnpause", "resume"),
        ("Next.", "HassMediaNext", "next"),
        ("Play Please Please Me", "HassMediaSearchAndPlay", "play Please Please Me"),
    ],
)
def test_what_people_say_comes_back_in_their_wording(example, heard, intent, returned):
    [meaning] = example[1].meanings(heard)
    assert (meaning.intent, example[1].sentence(meaning, heard)) == (intent, returned)


OTHER_LANGUAGES = {
    ("de", "Stehlampe", "Küche"): {
        "Schalte bitte mal die Steh-Lampe ein.": {"name": "Stehlampe"},
        "Mach das Küchenlicht an": {"area": "Küche", "domain": "light"},
        "Stelle die Stehlampe auf einundzwanzig Prozent": {"brightness": 21},
    },
    ("es", "Luz", "Sala"): {
        "Pon la temperatura a 21,5ºC": {"temperature": 21.5},
        "Pon un temporizador de veintiún minutos": {"minutes": 21},
    },
    ("fr", "Lampe", "Entrée"): {
        "Allumez l’entrée à quatre-vingt pour cent": {"area": "Entrée", "brightness": 80},
        "Mets un minuteur d'une minute": {"minutes": 1},
        "Mets un minuteur de 1h30": {"hours": 1, "minutes": 30},
    },
    ("it", "Lampada", "Ufficio"): {
        "Timer di un'ora e 25 minuti": {"hours": 1, "minutes": 25},
        "Timer di mezz'ora": {"minutes": 30},
        "Imposta la luminosità della lampada all'ottanta per cento": {"brightness": 80},
        "Accendi la luce dell'ufficio": {"area": "Ufficio"},
    },
    ("nl", "Plafondlamp", "Keuken"): {
        "Zet alsjeblieft de plafond lamp op tweeëntwintig procent": {"name": "Plafondlamp", "brightness": 22},
        "Maak de lampen in de keuken naar rood": {"area": "Keuken", "color": "red"},
        "Doe de keukenlampen aan": {"area": "Keuken"},
    },
}


@pytest.mark.parametrize(("language", "light", "area"), OTHER_LANGUAGES)
def test_numbers_elisions_and_compounds_of_other_languages(tmp_path, language, light, area):
    home = {"devices": {"light": [light]}, "areas": [area], "floors": []}
    wanted = ["HassTurnOn", "HassLightSet", "HassStartTimer", "HassClimateSetTemperature"]
    _, phrasebook = compiled(home_with(tmp_path, language=language, only_intents=wanted, **home))
    shipped = home_assistant_intents.get_intents(language)
    intents = hassil.Intents.from_dict(
        shipped | {"intents": {name: shipped["intents"][name] for name in wanted}}
    )
    for heard, slots in OTHER_LANGUAGES[language, light, area].items():
        [meaning] = phrasebook.meanings(heard)
        found = as_home_assistant_reads(phrasebook.sentence(meaning, heard), intents, lists_of(home))
        assert found.key == meaning.with_response(None).key and slots.items() <= found.slots.items()


def test_a_paraphrase_comes_back_as_a_sentence_that_home_assistant_has(example):
    grammar = storage.from_json(storage.to_json(example[0]))
    phrasebook, lists = Phrasebook(grammar), lists_of(read_yaml(HOME))
    theirs = hassil.Intents.from_dict(home_assistant_intents.get_intents("en"))
    paraphrases = [template for template in grammar.templates if template.is_paraphrase]
    assert len(paraphrases) > 10
    for template in paraphrases:
        [sentence] = sample_of_intents(replace(grammar, templates=(template,)), 1)
        [meaning] = phrasebook.meanings(sentence.spoken)
        found = as_home_assistant_reads(phrasebook.sentence(meaning, sentence.spoken), theirs, lists)
        assert found and found.key == meaning.with_response(None).key, sentence.spoken


def test_a_home_file_brings_its_custom_sentences(tmp_path):
    boil = {"intents": {"Boil": {"data": [{"sentences": ["boil the kettle in the {area}"]}]}}}
    (path := tmp_path / "boil.yaml").write_text(yaml.safe_dump(boil))
    home = home_with(tmp_path, only_intents=["HassNevermind"], custom_sentences=["boil.yaml"])
    assert compiled(home)[1].meanings("boil the kettle in the office") == [
        Meaning("Boil", {"area": "Office"})
    ]
    path.unlink()
    with pytest.raises(earwise.SourceError, match="boil.yaml"):
        compiled(home)


def test_a_custom_sentence_wins_over_the_same_built_in_one(tmp_path):
    greet = {"intents": {"Greet": {"data": [{"sentences": ["turn on the desk lamp"]}]}}}
    (tmp_path / "greet.yaml").write_text(yaml.safe_dump(greet))
    _, phrasebook = compiled(
        home_with(tmp_path, only_intents=["HassTurnOn"], custom_sentences=["greet.yaml"])
    )
    assert phrasebook.meanings("turn on the desk lamp") == [Meaning("Greet")]
    assert [meaning.intent for meaning in phrasebook.meanings("switch on the desk lamp")] == ["HassTurnOn"]


def test_free_text_cannot_stand_in_for_a_command(example, tmp_path):
    delayed = "blow up the house in 5 minutes"
    assert not example[1].meanings(delayed)
    home = home_with(tmp_path, only_intents=["HassStartTimer"], free_text="all")
    assert compiled(home)[1].meanings(delayed)
    home = home_with(tmp_path, language="fr", only_intents=["HassTurnOn", "HassMediaSearchAndPlay"])
    phrasebook = compiled(home)[1]
    assert phrasebook.meanings("joue du jazz") and not phrasebook.meanings("active la lampe inconnue")


def test_a_device_gets_only_the_sentences_of_its_features(tmp_path):
    lights = [{"name": "Bulb", "features": ["brightness"]}, "Strip"]
    _, phrasebook = compiled(home_with(tmp_path, only_intents=["HassLightSet"], devices={"light": lights}))
    assert phrasebook.meanings("set the bulb to 50%") and phrasebook.meanings("set the strip to red")
    assert not phrasebook.meanings("set the bulb to red")


def test_triggers_and_answers_come_back_word_for_word(tmp_path):
    own = {"sentence_triggers": ["party (on|off)", "note {text}"], "answers": ["yes [please]"]}
    _, phrasebook = compiled(home_with(tmp_path, only_intents=["HassNevermind"], **own))
    for heard in ("party off", "yes", "yes please", "note buy 2 eggs"):
        [meaning] = phrasebook.meanings(heard)
        assert phrasebook.sentence(meaning, heard) == phrasebook.sentence(meaning) == heard


def test_the_templates_are_those_of_the_homes_version_or_else_the_installed_ones(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    templates = {"intents": {"HassNevermind": {"data": [{"sentences": ["scrap that"]}]}}}
    with zipfile.ZipFile(tmp_path / "home_assistant_intents-0.1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("home_assistant_intents/data/en.json", json.dumps(templates))
        about = "home_assistant_intents-0.1.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: home-assistant-intents\nVersion: 0.1"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0")
    for version, is_found in [("0.1", True), ("0.2", False)]:
        _, phrasebook = compiled(home_with(tmp_path, intents_version=version, only_intents=["HassNevermind"]))
        assert bool(phrasebook.meanings("scrap that")) == is_found != bool(phrasebook.meanings("nevermind"))
        assert ("cannot be downloaded" in caplog.text) != is_found
    with pytest.raises(earwise.SourceError, match="intents_version"):
        compiled(home_with(tmp_path, intents_version="1 --pre"))


DOORS = """
language: en
lists:
  state: {values: [locked, open]}
  room: {values: [kitchen]}
intents:
  Ask:
    data:
      - {sentences: ["are all doors {state}"], response: all}
      - {sentences: ["are any doors {state}"], response: any}
"""


def test_a_response_reaches_the_returned_sentence_and_is_no_slot(tmp_path):
    (path := tmp_path / "doors.yaml").write_text(DOORS)
    model = earwise.train(path, tmp_path / "model", config=BRIEF | {"threshold": 0})
    result = model.predict(clip := write_wav(tmp_path / "a.wav", samples := say("are all doors open")))
    answers = {(found.response, *found.slots.values()) for found in [result, *result.alternatives]}
    assert answers == set(itertools.product(["all", "any"], ["locked", "open"])) and model.slots == ["state"]
    state = result.slots["state"]
    with serving(model, "--wyoming", "0") as [_, uri]:
        text = transcribe(uri, samples).data["text"]
        assert text == f"are {result.to_dict()['response']} doors {state}"
        assert exchange(uri, Transcript(text)).data["entities"] == [{"name": "state", "value": state}]
    table = write_table(tmp_path / "clips.csv", [["path", "intent", "state"], [clip.name, "Ask", state]])
    scores = score_recordings(model, sources.read([table]).recordings)
    assert scores.accuracy == 1 and set(scores.slots) == {"state"}


def test_a_recording_to_train_on_needs_its_response(tmp_path):
    (path := tmp_path / "doors.yaml").write_text(
        DOORS + "      - {sentences: ['{room} heat'], response: one}"
    )
    write_wav(tmp_path / "a.wav", np.zeros(10))

    def taught(*row):
        rows = [["path", "intent", "state", "room", "$response"], ["a.wav", "Ask", *row]]
        return sources.read([path, write_table(tmp_path / "clips.csv", rows)]).recordings[0].meaning

    assert taught("open", "", "all").response == "all" and taught("", "kitchen", "").response is None
    with pytest.raises(earwise.SourceError, match=r"line 2: .*responses: all, any.*named \$response"):
        taught("open", "", "")


def test_a_recogniser_is_told_only_the_names_of_a_home(example):
    words = {word for group in word_groups(example[0]) for word in group}
    assert {"Stealth", "lounge", "Upstairs"} <= words and not {"turn", "red"} & words


def test_context_rules_hold(example):
    _, phrasebook = example
    assert phrasebook.meanings("Lock the front door!") == [Meaning("HassTurnOn", {"name": "Front door"})]
    assert not phrasebook.meanings("lock the desk lamp")
    assert phrasebook.meanings("turn off the reading light")[0].slots == {"name": "Floor lamp"}
    assert phrasebook.meanings("lights on")[0].slots == {"domain": "light", "area": FROM_CONTEXT}


def test_a_name_that_sounds_like_an_area_is_taught_as_the_name(tmp_path):
    grammar, phrasebook = compiled(home_with(tmp_path, templates="lean", only_intents=["HassTurnOn"]))
    chosen = settings.resolve("default", {"synthesis": {"piper_share": 0, "sentences": 600}})
    examples = command_examples.from_grammar(grammar, phrasebook, chosen)
    both = [
        e for e in examples if e.is_command and e.sound.text.lower().endswith("turn on the kitchen lights")
    ]
    assert both and all(example.meaning.slots == {"name": "Kitchen lights"} for example in both)


def test_of_two_names_that_fit_the_longer_wins(tmp_path):
    home = home_with(
        tmp_path, only_intents=["HassTurnOn"], devices={"light": ["Lamp", "Office lamp"]}, areas=["Office"]
    )
    _, phrasebook = compiled(home)
    assert phrasebook.meanings("turn on the office lamp") == [Meaning("HassTurnOn", {"name": "Office lamp"})]
    in_area = Meaning("HassTurnOn", {"name": "Lamp", "area": "Office"})
    assert phrasebook.meanings(phrasebook.sentence(in_area)) == [in_area]


def test_the_full_set_reads_free_text_and_keeps_here_apart_from_everywhere(example):
    _, phrasebook = example
    [broadcast] = phrasebook.meanings("Announce that dinner is ready.")
    assert (broadcast.intent, broadcast.slots["message"]) == ("HassBroadcast", "dinner is ready")
    [here], [everywhere] = map(
        phrasebook.meanings, ["turn off the lights in here", "turn off all the lights everywhere"]
    )
    assert here.slots == {"domain": "light", "area": FROM_CONTEXT} and everywhere.slots == {"domain": "light"}
    intents = hassil.Intents.from_dict(home_assistant_intents.get_intents("en"))
    lists = dict.fromkeys(["name", "area", "floor"], hassil.TextSlotList.from_strings([]))
    for meaning in (here, everywhere):
        assert as_home_assistant_reads(phrasebook.sentence(meaning), intents, lists) == meaning


def test_names_stay_as_written_and_mistakes_are_named(tmp_path):
    _, phrasebook = compiled(
        home_with(tmp_path, templates="lean", devices={"light": ["Lamp (left)"]}, floors=[])
    )
    assert phrasebook.sentence(Meaning("HassTurnOn", {"name": "Lamp (left)"})) == "turn on the Lamp (left)"
    for changes, cause in [
        ({"language": "ja", "templates": "lean"}, "no lean templates"),
        ({"only_intents": ["HassTurnOm"]}, "Did you"),
    ]:
        with pytest.raises(earwise.SourceError, match=cause):
            compiled(home_with(tmp_path, **changes))


def test_a_model_with_no_grammar_speaks_in_its_labels():
    meanings = [Meaning("heat", {"to": -2.5}), Meaning("heat", {"to": 25}), Meaning("heat"), Meaning("stop")]
    schema = combinations.schema(combinations.of_recordings(meanings))
    phrasebook = Phrasebook(label_grammar(schema, "en"))
    sentences = list(map(phrasebook.sentence, meanings))
    assert sentences == ["heat to -2.5", "heat to 25", "heat", "stop"]
    assert list(map(phrasebook.meanings, sentences)) == [[meaning] for meaning in meanings]


def test_speech_comes_back_as_a_sentence_and_then_as_an_intent(command_model, grammar_file):
    with serving(command_model, "--wyoming", "tcp://:0", "--max-seconds", 9) as [_, uri]:
        info = Info.from_event(exchange(uri, Describe()))
        assert (
            uri.startswith("tcp://127.0.0.1:") and info.asr[0].models[0].languages == ["en"] and info.intent
        )
        text = transcribe(uri, say("turn off the living room light", 1000)).data["text"]
        found = as_home_assistant_reads(text, hassil.Intents.from_dict(read_yaml(grammar_file)))
        assert found == Meaning("Switch", {"state": "off", "room": "PM2.5"})
        for kind in (Transcript, Recognize):
            reply = exchange(uri, kind(text)).data
            assert (
                Meaning(reply["name"], {slot["name"]: slot["value"] for slot in reply["entities"]}) == found
            )
        assert transcribe(uri, say("my uncle keeps bees on the roof", 1000)).data["text"] == "..."
        assert exchange(uri, Transcript("")).type == "not-recognized"
        assert "limit" in exchange(uri, AudioChunk(RATE, 2, 1, bytes(20 * RATE))).data["text"]
        assert "malformed" in exchange(uri, Event("audio-chunk")).data["text"]


def test_the_intent_service_never_drops_the_area_of_here(tmp_path):
    model = earwise.load(home_with(tmp_path, only_intents=["HassTurnOn"]))
    with serving(model, "--wyoming", "0") as [_, uri]:
        assert exchange(uri, Transcript("turn on the lights")).type == "not-recognized"
        reply = exchange(uri, Transcript("turn on the lights", {"area": "Office"}))
        assert {"name": "area", "value": "Office"} in reply.data["entities"]


def test_wyoming_is_on_loopback_unless_a_host_is_named():
    assert wyoming_address("10400") == wyoming_address("tcp://:10400") == ("127.0.0.1", 10_400)
    assert wyoming_address("tcp://0.0.0.0") == ("0.0.0.0", 10_300)
    with pytest.raises(earwise.SettingsError, match="expected an address"):
        wyoming_address("http://localhost")


@pytest.mark.parametrize("language", home_assistant_intents.get_speech_to_phrase_languages())
def test_the_lean_set_of_every_language_gives_sentences(tmp_path, language):
    grammar, phrasebook = compiled(home_with(tmp_path, language=language, templates="lean"))
    for sentence in sample(grammar, 20, 0)[::20]:
        for text in (sentence.spoken, phrasebook.sentence(sentence.meaning)):
            meanings = phrasebook.meanings(text)
            # A device's name wins over an area and a domain that sound the same.
            is_renamed = meanings and all(
                m.slots.get("name") != sentence.meaning.slots.get("name") for m in meanings
            )
            assert sentence.meaning.key in [meaning.key for meaning in meanings] or is_renamed, text


def test_only_a_domain_that_no_sentence_covers_is_warned_of(tmp_path, caplog):
    home = home_with(tmp_path, devices={"light": ["Lamp"], "kettle": ["Kettle"], "ligth": ["Torch"]})
    block = {"sentences": ["boil the {name}"], "requires_context": {"domain": "kettle"}}
    (path := tmp_path / "boil.yaml").write_text(yaml.safe_dump({"intents": {"Boil": {"data": [block]}}}))
    sources.read([home, path])
    assert "domain 'ligth'" in caplog.text and "domain 'kettle'" not in caplog.text
