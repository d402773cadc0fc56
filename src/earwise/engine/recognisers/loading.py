"""Opens the recogniser of a model folder."""

from weakref import WeakValueDictionary

import safetensors.numpy

from earwise.core.graph import Graph
from earwise.engine.description import (
    Features,
    ParakeetLayout,
    RecogniserLayout,
    TransducerLayout,
    WhisperLayout,
)
from earwise.engine.folder import Folder
from earwise.engine.frontend import Frontend
from earwise.engine.recognisers import parakeet
from earwise.engine.recognisers.interface import Recogniser
from earwise.engine.recognisers.sentence_pieces import SentencePieces
from earwise.engine.recognisers.vocabulary import Listed, Tokenized, Vocabulary
from earwise.engine.recognisers.whisper import Whisper
from earwise.engine.recognisers.with_letter_head import LETTER_HEAD_BANDS, WithLetterHead

# A Parakeet takes seconds to open, and most of a gigabyte, so a model that is built again shares it.
_open_parakeets = WeakValueDictionary[tuple[object, ...], Recogniser]()


def open_recogniser(folder: Folder, layout: RecogniserLayout, shared: Frontend, threads: int) -> Recogniser:
    """`shared` is the model's frontend, which a Whisper with no encoder of its own uses."""
    if isinstance(layout, ParakeetLayout):
        files = folder.description.files  # A file's name holds the hash of its content.
        key = layout.model_dump_json(), threads, *map(files.get, parakeet.roles(layout))
        opened = _open_parakeets.get(key) or _open_parakeets.setdefault(
            key, _parakeet(folder, layout, threads)
        )
        if "letters.onnx" not in files:
            return opened
        frontend = _whisper_frontend(folder, LETTER_HEAD_BANDS, shared, threads)
        return WithLetterHead(opened, frontend, Graph(folder.read("letters.onnx"), threads))
    return _whisper(folder, layout, shared, threads)


def _parakeet(folder: Folder, layout: ParakeetLayout, threads: int) -> Recogniser:
    vocabulary = SentencePieces(folder.read("tokenizer.json"), layout.vocabulary_size, layout.blank)
    graphs = [Graph(folder.read(role), threads) for role in parakeet.roles(layout)]
    if isinstance(layout, TransducerLayout):
        predictor, joint = (Graph(folder.read(role), threads) for role in ("predictor.onnx", "joint.onnx"))
        return parakeet.TransducerParakeet(layout, vocabulary, graphs, predictor, joint)
    return parakeet.Parakeet(layout, vocabulary, graphs)


def _whisper_frontend(folder: Folder, bands: int, shared: Frontend, threads: int) -> Frontend:
    if "recogniser-encoder.onnx" not in folder.description.files:
        return shared
    return Frontend(Features(bands=bands), Graph(folder.read("recogniser-encoder.onnx"), threads))


def _whisper(folder: Folder, layout: WhisperLayout, shared: Frontend, threads: int) -> Recogniser:
    def graph(role: str) -> Graph:
        return Graph(folder.read(role), threads)

    roles = folder.description.files
    vocabulary: Vocabulary
    if "words.json" in roles:
        vocabulary = Listed(folder.read("words.json"), layout.vocabulary_size, layout.end)
    else:
        vocabulary = Tokenized(
            folder.read("tokenizer.json"), layout.vocabulary_size, layout.end, layout.suppressed
        )
    frontend = _whisper_frontend(folder, layout.bands, shared, threads)
    prompt = None
    if "prompt.safetensors" in roles:
        prompt = list(safetensors.numpy.load(folder.read("prompt.safetensors"))["past"])
    memory, decoder, output = map(graph, ("memory.onnx", "decoder.onnx", "vocabulary.onnx"))
    letter_head = graph("letters.onnx") if layout.is_adapted else None
    return Whisper(
        layout, vocabulary, frontend, frontend is shared, memory, decoder, output, prompt, letter_head
    )
