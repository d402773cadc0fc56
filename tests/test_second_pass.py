import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from conftest import RATE, ROOT, SMALL

import earwise
from earwise.audio import activity, decoding
from earwise.commands import wording
from earwise.core import hub
from earwise.core.labels import Meaning, letters
from earwise.data import sources
from earwise.engine.training import whisper, whisper_decoder
from earwise.grammar import combinations
from earwise.grammar.automaton import DONE, Speller
from earwise.grammar.sampling import sample

HOME = ROOT / "examples" / "home"
CLIPS = {
    "set-a-timer-for-twelve-minutes": ("SetTimer", {"minutes": 12}),
    "switch-the-lounge-light-off": ("SwitchLights", {"state": "off", "room": "living room"}),
    "turn-on-the-kitchen-lights": ("SwitchLights", {"state": "on", "room": "kitchen"}),
    "what-time-is-it": ("GetTime", {}),
    "i-had-a-sandwich-in-the-kitchen": (None, {}),
}
GRAMMAR = """
language: en
intents:
  Heat:
    data:
      - sentences: ["([the] {room} heater[s]; to {degrees} [degrees])"]
        slots: {mode: heat, room: hall}
      - sentences: ["warm [the {room}] up"]
        slots: {room: hall}
lists:
  room: {values: [attic, {in: "(attic room|loft)", out: loft}]}
  degrees: {range: {from: 8, to: 120, fractions: halves}}
skip_words: [please]
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It has heard eSpeak NG alone, so a neural voice is strange to its slot decoders."""
    config = {**SMALL, "encoder": {"name": "tiny"}, "second_pass": 1}
    return earwise.train(HOME / "commands.yaml", tmp_path_factory.mktemp("home") / "model", config=config)


def test_the_speller_reads_each_sentence_as_its_meaning_and_no_other_text(tmp_path):
    (tmp_path / "heat.yaml").write_text(GRAMMAR)
    grammar = sources.read([tmp_path / "heat.yaml"]).grammar
    schema, sentences = combinations.schema(combinations.of_grammar(grammar)), sample(grammar, 300, 0)
    parts = wording.parts(grammar, schema)
    words = wording.writings([text for s in sentences for text in (s.written, s.spoken)] + ["7"], "en")
    speller = Speller(parts, {word: [tuple(word.encode())] for word in words})

    def meanings(text):
        ways = speller.starts
        for token in letters(text).encode():
            ways = [(old + new, on) for old, at in ways for new, on in speller.onward(at).get(token, [])]
        ended = (marks for marks, (state, _) in ways if state == DONE)
        fills = [dict(fill for mark in reversed(marks) for fill in parts[mark].fills) for marks in ended]
        return {Meaning(own.pop(0), {schema.slots[n].name: v for n, v in own.items()}).key for own in fills}

    for sentence in sentences:
        assert sentence.meaning.key in meanings(sentence.written) & meanings(sentence.spoken)
    assert meanings("warm the attic room up") == {Meaning("Heat", {"room": "loft"}).key}
    for text in ("warm the attic", "attic heater to 7", "attic heater to 9 to 9", "please"):
        assert not meanings(text)


@torch.no_grad()
def test_stepping_through_the_decoder_gives_what_transformers_gives():
    decoder = hub.pretrained(
        transformers.WhisperModel, whisper.checkpoint("openai/whisper-tiny.en", "en")[0]
    ).decoder
    torch.manual_seed(0)
    frames, prompt, said = torch.randn(1, 40, 384), [50360, 383, 3290], [50257, 50362, 257, 3797]
    tokens = torch.tensor([prompt + said])
    whole = decoder(tokens, None, frames, use_cache=True)
    layers = whole.past_key_values.self_attention_cache.layers
    before = torch.stack([torch.cat([own.keys, own.values])[:, :, : len(prompt)] for own in layers])
    outputs = [*said, *range(100)]
    step = whisper_decoder.Step(decoder, outputs, len(said), before)
    memory = list(whisper_decoder.Memory(decoder, frames[:, 30:])(frames[:, :30]).flatten(0, 1))
    expected = (whole[0][0, len(prompt) :] @ decoder.embed_tokens.weight[outputs].T).log_softmax(1)
    past = torch.zeros(2, 4, 2, 6, 0, 64)
    for number, wanted in enumerate(expected):
        log_p, added = step(torch.tensor([number, 0]), past, memory)
        past = torch.cat([past, added], dim=4)
        torch.testing.assert_close(log_p[0], wanted, atol=2e-3, rtol=0)


def test_a_second_pass_understands_what_the_first_is_unsure_of(model, tmp_path):
    copy = shutil.copytree(model.folder.path, tmp_path / "model")
    about = json.loads((copy / "earwise.json").read_text())
    about["job"]["second_pass"] = 0
    (copy / "earwise.json").write_text(json.dumps(about))
    paths = [HOME / "clips" / f"{name}.opus" for name in CLIPS]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, paths))
    assert [(result.intent, result.slots) for result in results] == list(CLIPS.values())
    alone = map(earwise.load(copy).predict, paths[:-1])
    assert min(result.confidence for result in results[:-1]) > min(result.confidence for result in alone)


def test_the_first_answer_gains_from_its_own_confidence(model):
    samples = activity.trim(decoding.read(HOME / "clips" / "turn-on-the-kitchen-lights.opus", max_seconds=9))
    frames = model._frontend(samples)
    scores = model._decoder.scores(model._network(frames=frames[None])[0])
    found = model._second_pass(frames, scores, (), -9, 0)
    best = max(found, key=found.get)
    assert model._second_pass(frames, scores, best, 2, 0)[best] > found[best]
    assert (
        model._second_pass(frames, scores, (), 2, 0)
        == model._second_pass(frames, scores, best, -9, 0)
        == found
    )


def test_a_second_pass_makes_no_command_of_noise(model):
    rng = np.random.default_rng(0)
    for seconds in (0.2, 1, 29):
        result = model.predict(rng.normal(0, 0.1, int(seconds * RATE)), RATE)
        assert not result.understood and result.alternatives


def test_a_second_pass_is_left_out_where_it_cannot_work(command_model, word_folder, tmp_path):
    assert not command_model.folder.has("decoder.onnx")
    with pytest.raises(earwise.SettingsError, match="needs a commands file"):
        earwise.train(word_folder, tmp_path / "model", config={"second_pass": 0.9})
