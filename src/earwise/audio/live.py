"""Sources of live audio, as chunks of 16-bit samples."""

import logging
import os
import stat
import sys
from collections.abc import Iterator
from functools import partial

from earwise.core.errors import AudioError, needs_extra

log = logging.getLogger(__name__)

READS_A_SECOND = 50


def is_piped() -> bool:
    """A service has neither a terminal nor a pipe, and wants the microphone."""
    return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def standard_input() -> Iterator[bytes]:
    """Whatever has arrived, without waiting for a buffer to fill."""
    chunks = iter(partial(sys.stdin.buffer.read1, 2**16), b"")  # type: ignore[union-attr]
    first = next(chunks, b"")
    if first.startswith((b"RIFF", b"OggS", b"fLaC", b"ID3")):
        raise AudioError(
            "Standard input holds an audio file, where raw 16-bit samples are expected. "
            "Use arecord -t raw, or ffmpeg -i FILE -f s16le -ac 1 -ar 16000 -."
        )
    yield first
    yield from chunks


class Microphone:
    """`name` is a number or part of a name. With no `sample_rate`, it runs at its own."""

    def __init__(self, name: str | None, sample_rate: int | None, channels: int) -> None:
        try:
            with needs_extra("microphone"):
                import sounddevice
        except OSError:
            raise AudioError("The microphone needs PortAudio. On Debian: apt install libportaudio2") from None
        self._errors = sounddevice.PortAudioError, ValueError
        try:
            device = int(name) if name and name.isdigit() else name
            self._input = sounddevice.RawInputStream(sample_rate, 0, device, channels, "int16", "high")
        except self._errors as error:
            known = [
                f"{d['index']} {d['name']}" for d in sounddevice.query_devices() if d["max_input_channels"]
            ]
            raise AudioError(f"No microphone opens ({error}). Found: {', '.join(known) or 'none'}.") from None
        self.sample_rate = int(self._input.samplerate)

    def __iter__(self) -> Iterator[bytes]:
        try:
            with self._input:
                while True:
                    chunk, is_overflow = self._input.read(self.sample_rate // READS_A_SECOND)
                    if is_overflow:
                        log.warning("Some audio was lost, because this machine fell behind.")
                    yield bytes(chunk)
        except self._errors as error:
            raise AudioError(f"The microphone stopped ({error}).") from None
