"""Parakeet against Transformers, and CTC prefix scoring against the sum over all alignments."""

import itertools
import json
from collections import defaultdict
from string import ascii_lowercase
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from grammars import say_clearly
from scipy.special import log_softmax
from tokenizers import Tokenizer, models, pre_tokenizers

import earwise
from earwise.audio.features import normalised_log_mel
from earwise.commands.build import build
from earwise.core import settings
from earwise.core.errors import ModelError, SettingsError
from earwise.core.graph import Graph
from earwise.engine.folder import write
from earwise.engine.recognisers import parakeet, pretrained
from earwise.engine.recognisers.ctc import CtcDecoding
from earwise.engine.recognisers.sentence_pieces import WORD_START, SentencePieces
from earwise.grammar.syntaxes import commands_file

MERGES = [(WORD_START, "t"), (WORD_START, "o"), (f"{WORD_START}o", "n")]
PIECES = ["<unk>", WORD_START, "'", *ascii_lowercase, *map("".join, MERGES), "<pad>"]
BLANK = len(PIECES) - 1
GRAMMAR = """
language: en
intents:
  Switch: {data: [{sentences: ["turn on the {thing}"]}]}
  Volume: {data: [{sentences: ["volume {level}"]}]}
  Add: {data: [{sentences: ["add {item} to my list"]}]}
lists:
  thing: {values: [Küche, TV, 東京]}
  level: {range: {from: 1, to: 30}}
  item: {wildcard: true}
"""


def randomise(network):
    for name, weight in network.state_dict().items():  # Biases of 0 and gains of 1 would hide mistakes.
        if name.endswith("running_var") or (name.endswith("weight") and weight.ndim == 1):
            weight.uniform_(0.5, 1.5)
        elif weight.is_floating_point():
            weight.normal_(0, weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.2)
    return network.eval()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A random Parakeet in a folder, wide enough for block-wise int8, and deep enough for two graphs."""
    folder = tmp_path_factory.mktemp("parakeet")
    size = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 4}
    encoder = {**size, "subsampling_conv_channels": 8}
    torch.manual_seed(0)
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(PIECES), pad_token_id=BLANK, encoder_config=encoder
    )
    network = randomise(transformers.ParakeetForCTC(config))
    network.save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE(dict(zip(PIECES, itertools.count())), MERGES, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<pad>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    vocabulary = SentencePieces((folder / "tokenizer.json").read_bytes(), len(PIECES), BLANK)
    return SimpleNamespace(name=str(folder), network=network, tokenizer=tokenizer, vocabulary=vocabulary)


@pytest.fixture(scope="module")
def built(tiny, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "commands.yaml"
    path.write_text(GRAMMAR, encoding="utf-8")
    chosen = settings.resolve("accurate", {"recogniser": {"english": tiny.name}}, job="commands")
    write(path.parent / "model", *build(commands_file.read([path], None), chosen))
    return earwise.load(path.parent / "model")


@pytest.fixture
def dictate(tiny, monkeypatch):
    """Makes Parakeet hear a text, whatever the sound."""

    def of(text):
        alignment = [frame for token in tiny.tokenizer.encode(text).ids for frame in (token, token, BLANK)]
        frames = log_softmax(20 * np.eye(len(PIECES))[alignment], axis=1)
        monkeypatch.setattr(parakeet.Parakeet, "encode", lambda *_: frames)

    return of


def sound(length):
    noise = np.random.default_rng(length).normal(0, 0.1, length)
    return (noise * np.sin(np.arange(length) / 900) ** 2).astype(np.float32)


def reference_features(samples):
    return transformers.ParakeetFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")


@pytest.mark.parametrize("length", [3_200, 16_159])
def test_features_agree_with_transformers(length):
    expected = reference_features(sound(length))
    unmasked = expected.input_features[expected.attention_mask]
    np.testing.assert_allclose(normalised_log_mel(sound(length), 80), unmasked, atol=1e-3)


def test_digital_silence_has_features_of_zero():
    np.testing.assert_allclose(normalised_log_mel(np.zeros(8_000, np.float32), 80), 0, atol=1e-6)


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-3), (True, 0.2)])
def test_log_probabilities_agree_with_transformers(tiny, int8, tolerance):
    made = pretrained.recogniser(tiny.name, "en", False, int8)
    graphs = [Graph(made.files[role], 1) for role in parakeet.roles(made.layout)]
    recogniser = parakeet.Parakeet(made.layout, tiny.vocabulary, graphs)
    for length, frames in (3_200, 3), (25_600, 20), (25_760, 21):
        with torch.no_grad():
            expected = tiny.network(**reference_features(sound(length))).logits[0, :frames].log_softmax(-1)
        np.testing.assert_allclose(recogniser.encode(sound(length)), expected, atol=tolerance)


def test_next_token_probabilities_are_sums_over_all_alignments():
    frames, blank = log_softmax(np.random.default_rng(0).normal(0, 2, (5, 3)), axis=1), 2
    starting_with = defaultdict(float)
    for alignment in itertools.product(range(3), repeat=5):
        ended = (*(token for token, _ in itertools.groupby(alignment) if token != blank), blank)
        for length in range(len(ended) + 1):
            starting_with[ended[:length]] += np.exp(frames[range(5), alignment].sum())
    prefixes = [prefix for prefix in starting_with if blank not in prefix]
    decoding = CtcDecoding(frames, blank)
    decoding.extend(reversed(prefixes))
    for prefix, log_probs in zip(prefixes, decoding.log_probs(prefixes), strict=True):
        expected = [starting_with[*prefix, token] / starting_with[prefix] for token in range(3)]
        np.testing.assert_allclose(np.exp(log_probs), expected, atol=1e-12)
    too_long = (0, 0, 0, 0)
    decoding.extend([too_long])
    assert np.isneginf(decoding.log_probs([too_long])[0]).all()


def test_an_unlikely_sentence_in_thirty_seconds_does_not_underflow():
    rng = np.random.default_rng(0)
    frames, tokens = log_softmax(rng.normal(0, 20, (375, 50)), axis=1), rng.integers(49, size=40).tolist()
    decoding, prefixes = CtcDecoding(frames, 49), [tuple(tokens[:length]) for length in range(41)]
    decoding.extend(prefixes)
    total = sum(row[token] for row, token in zip(decoding.log_probs(prefixes), [*tokens, 49], strict=True))
    arguments = torch.tensor(frames)[:, None], torch.tensor([tokens]), [375], [40]
    loss = torch.nn.functional.ctc_loss(*arguments, blank=49, reduction="sum").item()
    assert loss > 1_000 and total == pytest.approx(-loss)


@pytest.mark.parametrize(
    ("word", "nearest"),
    [("on", "on"), ("Café", "cafe"), ("straße", "strasse"), ("Łødź", "lodz"), ("Æsır's", "aesir's")],
)
def test_a_word_gets_its_nearest_spelling(tiny, word, nearest):
    (text, tokens), (joined_text, joined_tokens) = tiny.vocabulary.spellings([word, word.lower()])
    assert (text, joined_text) == (f" {word}", word)
    assert list(tokens) == tiny.tokenizer.encode(nearest).ids
    assert (tiny.vocabulary.text(tokens), tiny.vocabulary.text(joined_tokens)) == (f" {nearest}", nearest)


def test_words_with_no_latin_letters_have_no_spelling(tiny):
    assert not list(tiny.vocabulary.spellings(["東京", "12", "2nd", "%", "'", "", "\ud800"]))


@pytest.mark.parametrize(
    ("heard", "intent", "slots"),
    [
        ("turn on the kuche", "Switch", {"thing": "Küche"}),
        ("turn on the t v", "Switch", {"thing": "TV"}),
        ("volume twenty two", "Volume", {"level": 22}),
        ("add green tea to my list", "Add", {"item": "green tea"}),
        ("what a day it was", None, {}),
    ],
)
def test_the_search_finds_what_the_frames_spell(built, dictate, heard, intent, slots):
    dictate(heard)
    best = built.scorer.rank(sound(16_000), None)[:1]
    found = [(candidate.meaning.intent, dict(candidate.meaning.slots)) for candidate in best]
    assert found == ([(intent, slots)] if intent else [])
    assert built.scorer.transcribe([sound(16_000)]) == heard


def test_a_command_that_the_letter_head_does_not_hear_is_rejected(built, dictate):
    dictate(text := "volume twenty two")
    assert built.predict(say_clearly(text), 16_000).understood
    assert not built.predict(sound(24_000), 16_000).understood


def test_a_saved_model_transcribes_a_clip_shorter_than_a_frame(built):
    assert set(built.scorer.transcribe([sound(10)])) <= set(f"{ascii_lowercase}' ")


@pytest.mark.parametrize(("key", "value"), [("blank", len(PIECES)), ("graphs", 0)])
def test_a_damaged_layout_is_refused(built, tmp_path, key, value):
    description = json.loads((built.folder.path / "earwise.json").read_text())
    description["job"]["recogniser"][key] = value
    (tmp_path / "earwise.json").write_text(json.dumps(description))
    with pytest.raises(ModelError, match=f"recogniser > {key}"):
        earwise.load(tmp_path)


def test_another_language_is_refused(tiny):
    with pytest.raises(SettingsError, match="only English"):
        pretrained.recogniser(tiny.name, "de", False, True)
