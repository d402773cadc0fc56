"""The files of the second pass: Whisper's decoder, cut down and primed for one grammar."""

from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from earwise.commands import wording
from earwise.commands.second_pass import Wording
from earwise.core import hub
from earwise.core.errors import SettingsError
from earwise.core.settings import Settings, primary
from earwise.engine.description import Verdict
from earwise.engine.training import encoders, export, whisper, whisper_decoder
from earwise.grammar.sampling import sample
from earwise.grammar.schema import Schema
from earwise.grammar.tree import Grammar

USUAL_LEVEL = 0.93
VERDICT = Verdict(even_doubt=4, agreement=1, noise_allowance=0.08)
COMMON_TOKENS = 12_000  # Whisper's first tokens are its commonest. They stand for all that is no command.
PAUSES = (",", ".", "-", " uh", " um", " Uh", " Um")
ENDS = (".", "?", "!", "<|endoftext|>")
SENTENCES = 2_000  # drawn for the prompt, and to find the words that are made of parts, as in "light[s]"
PROMPT_TOKENS = 144
SILENT_LEVEL, SILENT_FRAMES = -0.6, 50  # the log-mel features of padding, and a second of it


def level(settings: Settings, schema: Schema, is_complete: bool) -> float:
    """The confidence under which a clip gets a second pass. `is_complete`: a grammar has all meanings."""
    encoder, numbers = settings.encoder, sum(own.count for slot in schema.slots for own in slot.ranges)
    is_stock = encoders.is_whisper(encoder) and not encoder.layers and not encoder.tuned_layers
    needs = {
        "a commands file that allows every meaning": is_complete,
        "all of Whisper's encoder, frozen": is_stock,
        f"at most {wording.MOST_NUMBERS:,} numbers": numbers <= wording.MOST_NUMBERS,
    }
    lacking = [need for need, is_met in needs.items() if not is_met]
    if settings.second_pass is None:
        return USUAL_LEVEL if not lacking and primary(settings.language or "") == "en" else 0
    if settings.second_pass and lacking:
        raise SettingsError(f"A second pass needs {lacking[0]}. Set second_pass to 0.")
    return settings.second_pass


@torch.no_grad()
def files(grammar: Grammar, schema: Schema, settings: Settings) -> dict[str, bytes]:
    name = whisper.full_name(settings.encoder.name, settings.language)
    folder, config = whisper.checkpoint(name, settings.language)
    tokenizer = Tokenizer.from_file(str(hub.fetch(name, "tokenizer.json")))

    def encode(text: str) -> tuple[int, ...]:
        return tuple(tokenizer.encode(text, add_special_tokens=False).ids)

    parts, sentences = wording.parts(grammar, schema), [own.written for own in sample(grammar, SENTENCES, 0)]
    writings = wording.writings([*sentences, *(part.text for part in parts)], grammar.language)
    words = {word: list(map(encode, forms)) for word, forms in writings.items()}
    task = f"<|{whisper.language_code(grammar.language)}|><|transcribe|>"
    is_multilingual = config.vocab_size != whisper.ENGLISH_VOCABULARY
    first = encode(f"<|startoftranscript|>{task * is_multilingual}<|notimestamps|>")
    pauses, ends = ([encode(mark)[0] for mark in marks] for marks in (PAUSES, ENDS))
    said = {token for own in words.values() for tokens in own for token in tokens}
    numbers = {token: number for number, token in enumerate(sorted({*said, *pauses, *ends, *first}))}
    numbered = Wording(
        parts=parts,
        words={word: [tuple(numbers[t] for t in tokens) for tokens in own] for word, own in words.items()},
        pauses=[numbers[token] for token in pauses],
        first=[numbers[token] for token in first],
        ends=[numbers[token] for token in ends],
    )
    prompt: list[int] = []
    for sentence in wording.showing_most_words(sentences):
        prompt += encode(f" {sentence[0].upper()}{sentence[1:]}.")
        if len(prompt) >= PROMPT_TOKENS:
            break
    prompt = [*encode("<|startofprev|>"), *prompt[-PROMPT_TOKENS:]]
    memory, step = _graphs(hub.pretrained(transformers.WhisperModel, folder), list(numbers), prompt)
    return {
        "memory.onnx": export.to_int8(memory) if settings.int8 else memory,
        "decoder.onnx": export.to_int8(step) if settings.int8 else step,
        "wording.json": numbered.model_dump_json(exclude_defaults=True).encode(),
    }


def _graphs(model: Any, inputs: list[int], prompt: list[int]) -> tuple[bytes, bytes]:
    """The prompt is read once, here, over silence. It makes Whisper expect the grammar's words."""
    padding = torch.full((1, model.config.num_mel_bins, 2 * model.config.max_source_positions), SILENT_LEVEL)
    silence = model.encoder(padding)[0][:, -SILENT_FRAMES:]
    read = model.decoder(torch.tensor([prompt]), None, silence, use_cache=True).past_key_values
    before = torch.stack([torch.cat([own.keys, own.values]) for own in read.self_attention_cache.layers])
    outputs = list(dict.fromkeys([*inputs, *range(COMMON_TOKENS)]))
    memory, frames = whisper_decoder.Memory(model.decoder, silence), torch.zeros(1, 101, silence.shape[2])
    return export.to_onnx(memory, frames=frames), export.to_onnx(
        whisper_decoder.Step(model.decoder, outputs, len(inputs), before),
        [[0], [0, 4], [2]],
        tokens=torch.zeros(3, dtype=torch.long),
        past=torch.zeros(3, *memory.shape[:3], 5, memory.shape[3]),
        memory=[own.contiguous() for own in memory(frames).flatten(0, 1)],
    )
