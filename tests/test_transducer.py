"""Parakeet's transducer against Transformers, and its prefix scoring against the sum over all alignments."""

import itertools
import re
from functools import cache
from string import ascii_letters, digits
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from grammars import write_commands
from scipy.special import softmax
from test_parakeet import randomise, reference_features, sound
from tokenizers import Tokenizer, models, pre_tokenizers

import earwise
from earwise.commands.transcript_match import compare
from earwise.core.errors import ModelError, SettingsError
from earwise.engine.description import TransducerLayout
from earwise.engine.recognisers import parakeet, parakeet_checkpoint, pretrained, transducer
from earwise.engine.recognisers.sentence_pieces import WORD_START
from earwise.engine.recognisers.transducer import TransducerDecoding

PIECES = ["<unk>", WORD_START, *ascii_letters, *"'.,?%¿éáñ", f"{WORD_START}¿", *digits, "<blank>"]
BLANK, DURATIONS = len(PIECES) - 1, [0, 1, 2]
GRAMMAR = """
language: es
intents:
  Open: {data: [{sentences: ["abre el {thing}"]}]}
  Level: {data: [{sentences: ["sube al {level} por ciento"]}]}
  Time: {data: [{sentences: ["qué hora es"]}]}
lists:
  thing: {values: [garaje, EcoBee]}
  level: {range: {from: 1, to: 100}}
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A random transducer in a folder, beside a commands file."""
    folder = tmp_path_factory.mktemp("transducer")
    size = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}
    torch.manual_seed(0)
    config = transformers.ParakeetTDTConfig(
        vocab_size=len(PIECES),
        blank_token_id=BLANK,
        decoder_hidden_size=128,
        num_decoder_layers=2,
        durations=DURATIONS,
        encoder_config={**size, "subsampling_conv_channels": 8},
    )
    network = randomise(transformers.ParakeetForTDT(config))
    network.save_pretrained(folder)
    pieces = dict(zip(PIECES, itertools.count()))
    tokenizer = Tokenizer(models.BPE(pieces, [(WORD_START, "¿")], unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<blank>"])
    tokenizer.add_tokens(list(digits))
    tokenizer.save(str(folder / "tokenizer.json"))
    (source := folder / "commands.yaml").write_text(GRAMMAR, encoding="utf-8")
    return SimpleNamespace(name=str(folder), network=network, source=source)


@pytest.fixture
def as_default(tiny, monkeypatch):
    monkeypatch.setattr(parakeet_checkpoint, "ENGLISH_VOCABULARY", 0)
    monkeypatch.setattr(parakeet_checkpoint, "MULTILINGUAL", tiny.name)


@pytest.mark.usefixtures("as_default")
@pytest.mark.parametrize(("int8", "tolerance"), [(False, 0.01), (True, 0.5)])
def test_a_sentence_has_the_probability_that_transformers_gives_its_alignments(tiny, int8, tolerance):
    model, samples, tokens = earwise.build(tiny.source, config={"int8": int8}), sound(3_200), (7, 30, 7)
    with torch.no_grad():
        features = reference_features(np.pad(samples, parakeet.PADDING_SAMPLES))
        logits = (
            tiny.network(**features, decoder_input_ids=torch.tensor([[BLANK, *tokens]])).logits[0].numpy()
        )

    def chance(frame, count):
        """Of the rest of the sentence, after `count` tokens."""
        if frame >= len(logits):
            return float(count == len(tokens))
        of_tokens, of_durations = map(softmax, np.split(logits[frame, count], [len(PIECES)]))
        return sum(
            share * of_tokens[BLANK] * chance(frame + max(duration, 1), count)
            + sum(
                share * of_tokens[token] * chance(frame + duration, count + 1) for token in tokens[count:][:1]
            )
            for duration, share in zip(DURATIONS, of_durations, strict=True)
        )

    chance = cache(chance)
    decoding, prefixes = model._recogniser.start(samples, None), [tokens[:length] for length in range(4)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transducer, "NEGLIGIBLE", 0)
        decoding.extend(prefixes)
    total = sum(row[token] for row, token in zip(decoding.log_probs(prefixes), [*tokens, BLANK], strict=True))
    assert total == pytest.approx(np.log(chance(0, 0)), abs=tolerance)


def hearing(text):
    """A transducer that writes one character of the text at each frame, and is very sure of each."""
    tokens = [
        PIECES.index(piece) for piece in re.findall(f"{WORD_START}¿|.", f" {text}".replace(" ", WORD_START))
    ]
    frames = np.eye(len(PIECES), dtype=np.float32)[[*tokens, BLANK]]

    def predict(tokens, states):
        return np.zeros((len(tokens), len(PIECES)), np.float32), states

    def join(inputs):
        return softmax(12 * inputs, axis=1), softmax(np.tile([0, 9, 0], (len(inputs), 1)), axis=1)

    sizes = {"graphs": 1, "bands": 1, "layers": 1, "vocabulary_size": len(PIECES)}
    layout = TransducerLayout(**sizes, blank=BLANK, durations=DURATIONS)
    return TransducerDecoding(frames, layout, SimpleNamespace(outputs=predict), SimpleNamespace(outputs=join))


@pytest.mark.usefixtures("as_default")
@pytest.mark.parametrize(
    ("heard", "intent", "slots"),
    [
        ("Abre el garaje.", "Open", {"thing": "garaje"}),
        ("Abre el Ikkobiy.", "Open", {"thing": "EcoBee"}),
        ("No abre el Ikkobiy.", None, {}),
        ("abre el EkoBee", "Open", {"thing": "EcoBee"}),
        ("¿Qué hora es?", "Time", {}),
        ("Sube al 75%.", "Level", {"level": 75}),
        ("sube al quince por ciento", "Level", {"level": 15}),
        ("Sube al 175%.", None, {}),
        ("Sube al 200%.", None, {}),
        ("No abre el garaje.", None, {}),
        ("Abre el garaje mañana.", None, {}),
        ("Abre el armario.", None, {}),
    ],
)
def test_a_model_understands_what_the_transducer_hears(tiny, monkeypatch, heard, intent, slots):
    model = earwise.build(tiny.source)
    monkeypatch.setattr(parakeet.TransducerParakeet, "start", lambda *_: hearing(heard))
    result = model.predict(sound(16_000), 16_000)
    assert (result.intent, result.slots) == (intent, slots)


def test_frames_that_a_prefix_cannot_reach_are_not_computed():
    decoding, rows = hearing("abre " * 60), []
    join = decoding._joint.outputs
    decoding._joint.outputs = lambda inputs: rows.append(len(inputs)) or join(inputs)
    decoding.extend([(1, PIECES.index("a"))])
    assert sum(rows) <= 3 * transducer.FRAMES_AT_ONCE


@pytest.mark.usefixtures("as_default")
def test_a_model_that_is_built_again_shares_the_open_recogniser(tiny, tmp_path):
    first = earwise.build(tiny.source)
    assert earwise.build(tiny.source, tmp_path / "model")._recogniser is first._recogniser
    assert earwise.build(tiny.source, config={"int8": False})._recogniser is not first._recogniser


@pytest.mark.usefixtures("as_default")
@pytest.mark.parametrize(
    ("language", "options", "kind"),
    [
        ("fr-CA", {}, "parakeet-tdt"),
        ("fr", {"preset": "accurate"}, "parakeet-tdt"),
        ("fr", {"preset": "small"}, "whisper"),
        ("fr", {"config": {"encoder": {"name": "tiny"}}}, "whisper"),
        ("tr", {}, "whisper"),
        ("en", {}, "whisper"),
    ],
)
def test_the_recogniser_follows_the_language(tmp_path, language, options, kind):
    model = earwise.build(write_commands(tmp_path, {"Stop": "stop"}, language=language), **options)
    assert model.folder.description.job.recogniser.kind == kind


def test_whisper_stands_in_where_parakeet_cannot_be_had(tiny, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(parakeet_checkpoint, "MULTILINGUAL", str(tmp_path))
    assert earwise.build(tiny.source).folder.description.job.recogniser.kind == "whisper"
    assert "less accurate" in caplog.text
    with pytest.raises(ModelError, match="has no config.json"):
        earwise.build(tiny.source, config={"recogniser": {"multilingual": str(tmp_path)}})


@pytest.mark.usefixtures("as_default")
def test_a_language_that_parakeet_lacks_is_refused(tiny):
    with pytest.raises(SettingsError, match="does not know the language 'tr'"):
        pretrained.recogniser(tiny.name, "tr", False, True)


@pytest.mark.parametrize(
    ("language", "sentence", "transcript", "mismatches"),
    [
        ("nl", "wat is de EcoBee temperatuur", "Wat is de EKOBEEtemperatuur?", []),
        ("de", "Küchenlicht auf 75 %", "Küchen Licht auf fünfundsiebzig Prozent.", []),
        ("fr", "ferme l'entrée à 21 degrés", "Ferme l’entree a vingt et un degrés.", []),
        ("es", "pon dos horas", "Con 2 horas.", [(1, 1)]),
        ("en", "turn off the lamp", "Turn off the table lamp.", [(5, 0)]),
    ],
)
def test_only_differences_that_sound_are_mismatches(language, sentence, transcript, mismatches):
    scores = compare(sentence, transcript, language)
    assert (scores.mismatches, scores.is_contradicted) == (mismatches, False)


@pytest.mark.parametrize(
    ("language", "sentence", "transcript"),
    [
        ("de", "mach die Lampe aus", "Mach die Lampe nicht aus."),
        ("de", "mach die Lampe aus", "Mach die Lampe auf."),
        ("de", "Tür verriegeln", "Tür entriegeln."),
        ("es", "sube a 60", "Sube a setenta."),
        ("fr", "allume la lampe", "N'allume la lampe."),
        ("fr", "alarme activer", "Alarme désactiver."),
        ("it", "per favore blocca la porta", "Per favore sblocca la porta."),
        ("nl", "zet op 100 procent", "Zet op 200 procent."),
        ("nl", "deur vergrendelen", "Deur ontgrendelen."),
        ("pl", "teraz włącz lampę", "Teraz wyłącz lampę."),
        ("nl", "hey", ""),
        ("nl", "hey", "Yeah."),
        ("en", "lock the door", "In lock the door."),
        ("en", "set it to 20", "Set it to plenty."),
    ],
)
def test_a_few_letters_that_change_the_meaning_contradict_the_sentence(language, sentence, transcript):
    assert compare(sentence, transcript, language).is_contradicted
