"""Makes the adapter that Earwise ships for whisper-tiny.en: python tools/adapt_whisper.py DATA

The adapter is a change of low rank (LoRA) to every weight matrix. It teaches Whisper to
- stop at the end of a short clip that is not padded to 30 s, where it would repeat itself;
- write speech in one way, with numbers as words and no punctuation, so that a sentence has one probability;
- take its prompt as a list of likely words, without mistaking other words for them;
- hear through noise and murmur, and write nothing for noise alone.

It learns from synthetic voices and from the training splits of `read-sentences` and `household`.
Trained on those alone, it forgets rare words and other voices. So it is trained briefly, and its encoder and
decoder are both held to what the stock ones give for the clean speech.
"""

import re
import sys
from functools import partial
from pathlib import Path

import made_speech
import numpy as np
import real_speech
import safetensors.torch
import torch
from near_words import NearWords
from scipy import signal
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional as F

from earwise.audio import activity
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.features import log_mel
from earwise.core import hub, progress
from earwise.core.seeding import generator, one_of
from earwise.data.synthesis import augmentation, noise

NAME = "openai/whisper-tiny.en"
STEPS, BATCH_SECONDS = 800, 40
LEARNING_RATES = {"encoder": 6e-4, "decoder": 2.5e-4, "silence": 5e-3}
RANK, SILENT_FRAMES, ANCHOR_WEIGHT = 32, 16, 2.0
REAL_SHARE, NOISE_SHARE = 0.2, 0.04
STOCK_SHARE = 0.6  # of each target, which is what the stock decoder predicts
BATCH_LENGTHS = (1, 1.5, 1.5, 2, 2.5, 3, 3, 3.5, 4, 4, 5, 6, 8)  # in seconds
HEADS, LAYERS, BANDS, PROMPT_TOKENS = 6, 4, 80, 128
START, START_OF_PROMPT, END = (50_257, 50_362), 50_360, 50_256


class AdaptedWhisper(nn.Module):
    def __init__(self):
        super().__init__()
        stock = safetensors.torch.load_file(hub.fetch(NAME, "model.safetensors"))
        self.stock = {name.removeprefix("model."): weight for name, weight in stock.items()}
        self.matrices = {
            name.removesuffix(".weight"): (
                weight.transpose(1, 2).flatten(1) if weight.ndim == 3 else weight
            ).bfloat16()
            for name, weight in self.stock.items()
            if weight.ndim > 1 and "embed" not in name
        }
        self.table = self.stock["decoder.embed_tokens.weight"].bfloat16()
        self.factors = {}
        for name, (rows, columns) in ((name, matrix.shape) for name, matrix in self.matrices.items()):
            self.factors[f"{name}.left"] = nn.Parameter(torch.zeros(rows, RANK))
            self.factors[f"{name}.right"] = nn.Parameter(torch.randn(RANK, columns) / columns**0.5 / 2)
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            silence = self.encode(torch.full((1, 3_000, BANDS), -0.6), is_adapted=False)[0]
        self.stock_silence = silence[-SILENT_FRAMES * 90 :: 90].float()
        self.factors["silence"] = nn.Parameter(self.stock_silence.clone())
        tokens = Tokenizer.from_file(str(hub.fetch(NAME, "tokenizer.json"))).id_to_token
        self.is_in_words = torch.tensor(
            [bool(re.fullmatch("Ġ?[A-Za-z']+", tokens(n) or "")) for n in range(len(self.table))]
        )

    def linear(self, x, name, is_adapted=True):
        y = F.linear(x, self.matrices[name], self.stock.get(f"{name}.bias"))
        return (
            y + F.linear(F.linear(x, self.factors[f"{name}.right"]), self.factors[f"{name}.left"])
            if is_adapted
            else y
        )

    def norm(self, x, name):
        return F.layer_norm(x, x.shape[-1:], self.stock[f"{name}.weight"], self.stock[f"{name}.bias"])

    def heads(self, x, name, is_adapted=True):
        return self.linear(x, name, is_adapted).unflatten(2, (HEADS, -1)).transpose(1, 2)

    def attend(self, name, query, keys, values, mask=None, is_adapted=True):
        mixed = F.scaled_dot_product_attention(query, keys, values, mask)
        return self.linear(mixed.transpose(1, 2).flatten(2), f"{name}.out_proj", is_adapted)

    def feed_forward(self, x, name, is_adapted=True):
        inner = self.linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1", is_adapted)
        return self.linear(F.gelu(inner), f"{name}.fc2", is_adapted)

    def encode(self, x, is_adapted=True):
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            neighbours = F.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).transpose(2, 3).flatten(2)
            x = F.gelu(self.linear(neighbours, name, is_adapted))
        x = x + self.stock["encoder.embed_positions.weight"][: x.shape[1]]
        for name in (f"encoder.layers.{index}" for index in range(LAYERS)):
            normed = self.norm(x, f"{name}.self_attn_layer_norm").bfloat16()
            parts = (self.heads(normed, f"{name}.self_attn.{part}_proj", is_adapted) for part in "qkv")
            x = x + self.attend(f"{name}.self_attn", *parts, is_adapted=is_adapted)
            x = x + self.feed_forward(x, name, is_adapted)
        return self.norm(x, "encoder.layer_norm")

    def decode(self, tokens, frames, past, is_adapted):
        """The final states, and each layer's keys and values. `past` holds those of a prompt, or is empty."""
        known, length, present = past[0][0].shape[2] if past else 0, tokens.shape[1], []
        x = self.stock["decoder.embed_tokens.weight"][tokens]
        x = x + self.stock["decoder.embed_positions.weight"][known : known + length]
        silence = self.factors["silence"] if is_adapted else self.stock_silence
        frames = torch.cat([frames, silence.expand(len(frames), -1, -1)], dim=1).bfloat16()
        mask, heads = (
            torch.ones(length, known + length, dtype=torch.bool).tril(known),
            partial(self.heads, is_adapted=is_adapted),
        )
        for index, name in enumerate(f"decoder.layers.{index}" for index in range(LAYERS)):
            normed = self.norm(x, f"{name}.self_attn_layer_norm")
            query, *cached = (heads(normed, f"{name}.self_attn.{part}_proj") for part in "qkv")
            present.append(cached)
            if past:
                pairs = zip(past[index], cached, strict=True)
                cached = [torch.cat([old.expand(len(x), -1, -1, -1), new], dim=2) for old, new in pairs]
            x = x + self.attend(f"{name}.self_attn", query, *cached, mask, is_adapted)
            query = heads(self.norm(x, f"{name}.encoder_attn_layer_norm"), f"{name}.encoder_attn.q_proj")
            memory = (heads(frames, f"{name}.encoder_attn.{part}_proj") for part in "kv")
            x = x + self.attend(f"{name}.encoder_attn", query, *memory, None, is_adapted)
            x = x + self.feed_forward(x, name, is_adapted)
        return self.norm(x, "decoder.layer_norm"), present

    def logits(self, frames, prompt, inputs, rows, is_adapted):
        past = self.decode(prompt[None], frames[:1, :0], [], is_adapted)[1] if len(prompt) else []
        return F.linear(self.decode(inputs, frames, past, is_adapted)[0][rows], self.table).float()

    def losses(self, clean, noisy, has_speech, prompt, inputs, targets):
        frames, rows = self.encode(noisy), targets >= 0
        log_probs = self.logits(frames, prompt, inputs, rows, is_adapted=True).log_softmax(1)
        with torch.no_grad():
            stock_frames = self.encode(clean, is_adapted=False)
            stock_logits = self.logits(stock_frames, prompt, inputs, rows, is_adapted=False)
            stock = stock_logits.softmax(1) * self.is_in_words  # It has no say where it would write digits.
        # The stock decoder would start with a capital and never end, so it has none in those places either.
        stock *= STOCK_SHARE * ((targets != END) & (inputs != START[-1]))[rows][:, None]
        of_text = F.nll_loss(log_probs, targets[rows], reduction="none")
        cross_entropy = ((1 - stock.sum(dim=1)) * of_text - (stock * log_probs).sum(dim=1)).mean()
        return cross_entropy, F.l1_loss(frames[has_speech], stock_frames[has_speech])


class Batches:
    def __init__(self, data):
        self.tokenizer = Tokenizer.from_file(str(hub.fetch(NAME, "tokenizer.json")))
        self.synthetic, self.real = (
            sorted(
                ((made_speech.as_written(text), self.tight(samples)) for text, samples in utterances),
                key=lambda pair: len(pair[1]),
            )
            for utterances in (made_speech.utterances(), real_speech.read_sentences(data, held_out=False))
        )
        self.lengths = {
            id(pool): [len(samples) for _, samples in pool] for pool in (self.synthetic, self.real)
        }
        self.household = real_speech.household(data, held_out=False)
        rng = generator("adaptation noise")
        self.noises = [noise.generate(8 * SAMPLE_RATE, rng) for _ in range(500)]
        talkers = [samples.astype(np.float32) for _, samples in self.synthetic[-600:] + self.real[-600:]]
        self.murmurs = [
            augmentation.babble(talkers, rng.integers(3, 9), 8 * SAMPLE_RATE, rng) for _ in range(400)
        ]
        self.near = NearWords(
            {word for words, _ in self.synthetic + self.real for word in words}
            | set(made_speech.rare_words()[::3])
        )

    @staticmethod
    def tight(samples):
        trimmed = activity.trim(samples.astype(np.float32))
        return (trimmed if len(trimmed) else samples).astype(np.float16)

    def utterance(self, longest, rng):
        """One that fills most of `longest` samples."""
        pool = self.real if rng.random() < REAL_SHARE and longest > 2 * SAMPLE_RATE else self.synthetic
        last = max(np.searchsorted(self.lengths[id(pool)], longest), 1)
        first = min(
            np.searchsorted(self.lengths[id(pool)], longest * one_of([0.7, 0.7, 0.3], rng)),
            max(last - 200, 0),
        )
        words, samples = pool[rng.integers(first, last)]
        return words, activity.normalise(samples.astype(np.float32))

    def clip(self, length, rng):
        """The words, the clean sound and the noisy sound."""
        speed = rng.integers(44, 60)
        room = length * speed // 50 - 200
        words, speech = self.utterance(room, rng)
        while (left := room - len(speech) - (pause := int(rng.uniform(0, 0.5) * SAMPLE_RATE))) > SAMPLE_RATE:
            if rng.random() < 0.35:
                break
            more_words, more = self.utterance(left, rng)  # What follows a pause must be written too.
            words, speech = (
                words + more_words,
                np.concatenate([speech, np.zeros(pause), more * rng.uniform(0.5, 1)]),
            )
        speech = signal.resample_poly(speech, 50, speed)[:length]
        lead = rng.integers(length - len(speech) + 1)
        speech = np.pad(speech, (lead, length - len(speech) - lead))
        wet = signal.fftconvolve(speech, augmentation.room(rng))[:length] if rng.random() < 0.4 else speech
        clean = augmentation.microphone(wet, 0.2, rng) + rng.standard_normal(
            length, np.float32
        ) * 10 ** rng.uniform(-4.3, -2.8)
        kind = rng.random()
        pool = self.murmurs if kind < 0.4 else self.noises if kind < 0.85 else self.household
        background = augmentation.stretch(one_of(pool, rng), length, rng) + np.float32(1e-6)
        if rng.random() < NOISE_SHARE:
            background = augmentation.stretch(
                one_of(one_of([self.noises, self.household], rng), rng), length, rng
            )
            return [], clean, activity.normalise(background)
        return (
            words,
            clean,
            augmentation.mix(clean, background, rng.uniform(3, 24)) if rng.random() < 0.55 else clean,
        )

    def prompt(self, sentences, rng):
        """The words of a grammar that holds some of the sentences, and near misses of others."""
        listed = [one_of(self.near.words, rng) for _ in range(rng.integers(20))]
        for words in sentences[: one_of([3, 99, 99], rng)]:
            kind, changed = rng.random(), rng.integers(max(len(words), 1))
            for index, word in enumerate(words if kind < 0.85 else []):
                is_missed = kind > 0.5 and index == changed
                if is_missed or rng.random() < 0.06:
                    listed.append(self.near.sounding_like(word, rng))
                if not is_missed:
                    listed.append(word)
        text = "".join(f" {word}" for word in rng.permutation(sorted(set(listed))))
        return [START_OF_PROMPT, *self.encode(text)[:PROMPT_TOKENS]] if rng.random() < 0.85 else []

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def __call__(self, step):
        rng = generator("adaptation", step)
        seconds = one_of(BATCH_LENGTHS, rng)
        clips = [
            self.clip(int(seconds * SAMPLE_RATE), rng) for _ in range(min(int(BATCH_SECONDS / seconds), 24))
        ]
        sentences, *sounds = zip(*clips, strict=True)
        tokens = [self.encode("".join(f" {word}" for word in words)) for words in sentences]
        inputs = nn.utils.rnn.pad_sequence([torch.tensor([*START, *row]) for row in tokens], True)
        targets = nn.utils.rnn.pad_sequence([torch.tensor([-1, *row, END]) for row in tokens], True, -1)
        clean, noisy = (
            torch.from_numpy(
                np.array([log_mel(samples.astype(np.float32), BANDS) for samples in kind], np.float32)
            )
            for kind in sounds
        )
        has_speech = torch.tensor([bool(words) for words in sentences])
        return (
            clean,
            noisy,
            has_speech,
            torch.tensor(self.prompt(sentences, rng), dtype=torch.long),
            inputs,
            targets,
        )


def main(data, output):
    progress.show_messages()
    torch.manual_seed(0)
    whisper, batches, recent = AdaptedWhisper(), Batches(data), []
    groups = [
        {"params": [factor for name, factor in whisper.factors.items() if name.startswith(part)]}
        for part in LEARNING_RATES
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
    for step in progress.track(range(STEPS), "Adapting", STEPS):
        with torch.autocast("cpu", torch.bfloat16):
            cross_entropy, anchor = whisper.losses(*batches(step))
        (cross_entropy + ANCHOR_WEIGHT * anchor).backward()
        nn.utils.clip_grad_norm_(whisper.factors.values(), 1)
        for group, rate in zip(optimizer.param_groups, LEARNING_RATES.values(), strict=True):
            group["lr"] = rate * min((step + 1) / 30, (1 - step / STEPS) / 0.7, 1)
        optimizer.step()
        optimizer.zero_grad()
        recent.append((cross_entropy.item(), anchor.item()))
        if (step + 1) % 100 == 0:
            progress.log.info(
                "Cross entropy %.3f, distance from the stock encoder %.3f", *np.mean(recent[-100:], axis=0)
            )
            safetensors.torch.save_file(
                {name: factor.detach().half() for name, factor in whisper.factors.items()}, output
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
