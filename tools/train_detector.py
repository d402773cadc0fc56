"""Makes the voice activity detector that Earwise ships: python tools/train_detector.py DATA

It learns from synthetic voices and `read-sentences/train`, over generated noise, `household/train` and a
murmur of the same voices. Spectra are made once and mixed as powers, which is far cheaper than mixing sound.
"""

import argparse
from pathlib import Path

import made_speech
import numpy as np
import onnx
import real_speech
import torch
from scipy import ndimage, signal
from torch import nn

from earwise.audio import detector
from earwise.audio.decoding import SAMPLE_RATE
from earwise.audio.detector import BAND_EDGES, BANDS, BLOCK_SAMPLES, HIDDEN, LOOKAHEAD_BLOCKS
from earwise.core import progress
from earwise.core.seeding import generator, one_of
from earwise.data.synthesis import augmentation, noise

STEPS, BATCH_BLOCKS, LEARNING_RATE, WIDTH = 16_000, 6_000, 5e-3, 96
SYNTHETIC_VOICES, NOISES, MURMURS = 4_000, 1_000, 600
MISS_WEIGHT = 2  # Lost speech costs this many times as much as kept noise.
UNDER_PEAK_DB, OVER_FLOOR_DB = 32, 12  # What is fainter than either, in a clean recording, is no speech.
HOUSEHOLD_FROM = 0.25  # of the steps. By then the network can tell which household sounds hold talk.

ONNX_TEXT = f"""
<ir_version: 10, opset_import: ["" : 20]>
detector (float[tracks, blocks, {2 * BANDS}] features, float[1, tracks, {HIDDEN}] hidden,
          float[1, tracks, {HIDDEN}] cell) => (float[tracks, blocks] scores,
          float[1, tracks, {HIDDEN}] next_hidden, float[1, tracks, {HIDDEN}] next_cell)
<int64[2] single_axes = {{1, 3}}> {{
    by_time = Transpose <perm = [1, 0, 2]> (features)
    product = MatMul (by_time, input_weight)
    biased = Add (product, input_bias)
    inputs = Relu (biased)
    states, next_hidden, next_cell = LSTM <hidden_size = {HIDDEN}> (inputs, w, r, b, "", hidden, cell)
    projected = MatMul (states, output_weight)
    log_odds = Add (projected, output_bias)
    squeezed = Squeeze (log_odds, single_axes)
    scores = Transpose (squeezed)
}}"""


class Network(nn.Module):
    """[tracks, blocks, 2 * BANDS] -> the log-odds of speech [tracks, blocks], LOOKAHEAD_BLOCKS late."""

    def __init__(self):
        super().__init__()
        self.input, self.output = nn.Linear(2 * BANDS, WIDTH), nn.Linear(HIDDEN, 1)
        self.lstm = nn.LSTM(WIDTH, HIDDEN, batch_first=True)

    def forward(self, features):
        return self.output(self.lstm(self.input(features).relu())[0])[..., 0]

    def save(self, path):
        def gates(weight):
            """ONNX has the output gate second, and PyTorch has it last."""
            return torch.cat([weight.chunk(4)[index] for index in (0, 3, 1, 2)])[None]

        weights = {
            "input_weight": self.input.weight.T,
            "input_bias": self.input.bias,
            "w": gates(self.lstm.weight_ih_l0),
            "r": gates(self.lstm.weight_hh_l0),
            "b": torch.cat([gates(self.lstm.bias_ih_l0), gates(self.lstm.bias_hh_l0)], dim=1),
            "output_weight": self.output.weight.T,
            "output_bias": self.output.bias,
        }
        model = onnx.parser.parse_model(ONNX_TEXT)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(weight.detach().numpy(), name) for name, weight in weights.items()
        )
        onnx.save(model, path)


def voice(samples, rng):
    """The spectra of a recording at another pace and in a room, and which of its blocks are speech."""
    samples = signal.resample_poly(samples.astype(np.float32), 25, rng.integers(21, 31))
    samples = np.pad(samples, (0, 6 * BLOCK_SAMPLES))
    levels = detector.levels_db(detector.spectra(np.append(samples[1:] - 0.7 * samples[:-1], 0)))
    floor = min(np.percentile(levels[:-6], 10), levels.max() - 30)
    is_speech = levels > max(levels.max() - UNDER_PEAK_DB, floor + OVER_FLOOR_DB)
    is_speech = ndimage.binary_closing(np.pad(is_speech, 4), np.ones(4))[4:-4]
    is_speech = ndimage.binary_opening(is_speech, np.ones(3))  # A click is no speech.
    if rng.random() < 0.5:
        samples = signal.fftconvolve(samples, augmentation.room(rng))[: len(samples)]
    if rng.random() < 0.1:
        samples = samples.clip(*np.abs(samples).max() * rng.uniform(0.1, 0.6) * np.array([-1, 1]))
    power = detector.spectra(samples.astype(np.float32))
    if rng.random() < 0.03:  # A whisper has the formants, with no harmonics and little bass.
        power = ndimage.uniform_filter1d(power, 7).clip(0) * np.minimum(BAND_EDGES[1:] / 30, 1) ** 3
        power *= rng.gamma(np.diff(BAND_EDGES), 1 / np.diff(BAND_EDGES), power.shape)
    return unit_peak(power), is_speech


def murmur(talkers, length, rng):
    """The spectra of several people who talk at once."""
    samples = augmentation.babble(talkers, rng.integers(4, 12), length, rng)
    if rng.random() < 0.4:
        samples = signal.fftconvolve(samples, augmentation.room(rng))[:length]
    return detector.spectra(samples)


def unit_peak(power):
    """The loudest 128 ms get a power of 1, as ratios are measured in `augmentation.mix`."""
    return (power / (np.convolve(power.sum(axis=1), np.ones(4) / 4).max() + 1e-12)).astype(np.float32)


class Mixer:
    def __init__(self, data):
        rng, length = generator("detector"), 12 * SAMPLE_RATE
        synthetic = [samples for _, samples in made_speech.utterances()[:SYNTHETIC_VOICES]]
        real = [samples for _, samples in real_speech.read_sentences(data, held_out=False)]
        self.voices = [[voice(samples, rng) for samples in clips] for clips in (synthetic, 2 * real)]
        self.voices = [[pair for pair in voices if pair[1].any()] for voices in self.voices]
        self.noises = [detector.spectra(noise.generate(length // 2, rng)) for _ in range(NOISES)]
        self.murmurs = [murmur(synthetic + real, length, rng) for _ in range(MURMURS)]
        self.household = [
            detector.spectra(signal.resample_poly(samples.astype(np.float32), 10, pace))
            for samples in real_speech.household(data, held_out=False)
            for pace in (8, 10, 13)
            if len(samples) > SAMPLE_RATE // 2
        ]
        self.recorded_noises = []
        self.responses = [
            noise.random_response(257, rng.uniform(0, 5), rng)[BAND_EDGES[:-1]] ** 2 for _ in range(2_000)
        ]
        self.hiss = unit_peak(detector.spectra(rng.standard_normal(4 * length, np.float32)))
        # Two sounds in one band add with a random phase. In a wide band, that evens out.
        self.phases = (2 * np.cos(rng.uniform(0, np.pi, (4_000, BANDS))) / np.diff(BAND_EDGES) ** 0.5).astype(
            np.float32
        )

    def add_household(self, network):
        """Some of these sounds hold talk, which must not be learned as noise."""
        with torch.no_grad():
            for power in self.household:
                scores = network(torch.from_numpy(detector.Normaliser(power[None])(power[None])))
                if (scores > 3).sum() < 8:
                    self.recorded_noises.append(power)

    def batch(self, rng):
        length = one_of([36, 60, 120, 120, 200, 200, 300, 500], rng)
        clips = [self.clip(length, rng) for _ in range(BATCH_BLOCKS // length)]
        power, is_speech = (np.array(column, np.float32) for column in zip(*clips, strict=True))
        files, streams = np.array_split(power, 2)
        features = np.concatenate([detector.Normaliser(files)(files), detector.Normaliser()(streams)])
        return torch.from_numpy(features), torch.from_numpy(is_speech)

    def clip(self, length, rng):
        ratio_db = rng.uniform(2, 20) if rng.random() < 0.65 else rng.uniform(20, 60)
        speech, is_speech = self.speech(length, ratio_db, rng)
        background = self.background(length, rng) * 10 ** (-ratio_db / 10)
        if not is_speech.any():
            background *= 10 ** (ratio_db / 10)
        power = speech + background + np.sqrt(speech * background) * stretch(self.phases, length, rng)
        power = power.clip(0) + stretch(self.hiss, length, rng) * 10 ** -rng.uniform(ratio_db / 10 + 0.5, 8)
        if rng.random() < 0.3:  # a telephone, or a codec
            top = rng.integers(50, 55) if rng.random() < 0.7 else rng.integers(55, BANDS)
            power[:, top:] *= 10 ** -rng.uniform(3, 8)
            power[:, : rng.integers(8)] *= 10 ** -rng.uniform(0, 3)
        if rng.random() < 0.2:  # The microphone opens late, or closes early.
            muted = one_of(
                [slice(rng.integers(length // 2)), slice(-1 - rng.integers(length // 3), None)], rng
            )
            power[muted], is_speech[muted] = 0, False
        return power * 10 ** rng.uniform(0, 3), is_speech

    def speech(self, length, ratio_db, rng):
        power, is_speech = np.zeros((length, BANDS), np.float32), np.zeros(length, bool)
        start = length if rng.random() < 0.15 else int(rng.integers(length * 2 // 3)) * (rng.random() < 0.85)
        voices, most_drop_db = one_of(self.voices, rng), min(ratio_db, 36) * 0.8
        while start < length:
            said, flags = one_of(voices, rng)
            first = int(flags.argmax()) if rng.random() < 0.5 else 0
            count = min(
                length - start, len(said) - first, rng.integers(8, 20) if rng.random() < 0.15 else length
            )
            part, gains = slice(start, start + count), np.ones((count, 1), np.float32)
            if rng.random() < 0.5:  # The voice drops, but is still heard over the background.
                turn = rng.integers(count)
                gains[one_of([slice(turn), slice(turn, None)], rng)] = 10 ** (
                    -rng.uniform(0, most_drop_db) / 10
                )
            power[part], is_speech[part] = said[first : first + count] * gains, flags[first : first + count]
            start += count + int(rng.exponential(one_of([4, 30, 200], rng)))
        return (unit_peak(power * one_of(self.responses, rng)) if is_speech.any() else power), is_speech

    def background(self, length, rng):
        def layer():
            kinds = [self.noises, self.murmurs, self.recorded_noises or self.noises]
            return unit_peak(
                stretch(one_of(one_of(kinds, rng), rng), length, rng) * one_of(self.responses, rng)
            )

        return layer() if rng.random() < 0.6 else unit_peak(layer() + layer() * 10 ** -rng.uniform(0, 2))


def stretch(rows, length, rng):
    return rows.take(np.arange(length) + rng.integers(len(rows)), axis=0, mode="wrap")


def train(mixer, steps=STEPS):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = Network()
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True)
    for step in progress.track(range(steps), "Training", steps):
        if step == int(HOUSEHOLD_FROM * steps):
            mixer.add_household(network)
        features, is_speech = mixer.batch(generator("detector", step))
        nn.functional.binary_cross_entropy_with_logits(
            network(features)[:, LOOKAHEAD_BLOCKS:],
            is_speech[:, :-LOOKAHEAD_BLOCKS],
            pos_weight=torch.tensor(MISS_WEIGHT),
        ).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 100, (1 - step / steps) / 0.6, 1)
        optimizer.step()
        optimizer.zero_grad()
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds read-sentences and household")
    progress.show_messages()
    train(Mixer(parser.parse_args().data)).save(detector.GRAPH)
