"""The frames of an audio file, by FFmpeg. It passes over a missing end in silence, so that is looked for."""

import io
from collections.abc import Callable, Generator, Iterator
from typing import BinaryIO

import av

CUT_SHORT = "the file is cut short{}. Copy or record it again"
UNKNOWN_BYTES = 0x7F00_0000  # A WAV written to a pipe claims more than this, or nothing.
SLACK_BYTES = 1_024  # Some writers miscount their own headers.
SLACK_SECONDS = 0.2
OGG_PAGE_BYTES = 65_307  # at most

_EXACT_LENGTH = ("aiff", "flac", "matroska", "mov")  # FFmpeg estimates that of the other formats.


def frames(file: BinaryIO, check_seconds: Callable[[float], None]) -> Generator[av.AudioFrame]:
    """Raises ValueError or FFmpeg's own errors. `check_seconds` is told a length that the file states."""
    start, head = file.tell(), file.read(12)
    size = file.seek(0, io.SEEK_END) - start
    if not head:
        raise ValueError("the file is empty")
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or URLs.
    options = {"protocol_whitelist": "none"}
    if head.endswith(b"WAVE"):
        claimed = int.from_bytes(head[4:8], "big" if head.startswith(b"RIFX") else "little")
        if size + SLACK_BYTES < claimed < UNKNOWN_BYTES:
            raise ValueError(CUT_SHORT.format(f", at {size:,} of {claimed:,} bytes"))
        # Larger packets halve the time, if FFmpeg does not search dozens of them for another codec.
        options |= {"max_size": "16384", "max_probe_packets": "1"}
    if head.startswith(b"OggS"):
        file.seek(-min(size, OGG_PAGE_BYTES), io.SEEK_END)
        _check_last_page(file.read())
    file.seek(start)
    with av.open(file, "r", container_options=options) as container:
        if not container.streams.audio:
            raise ValueError("it has no audio track")
        frame, stated = None, _stated_seconds(container)
        check_seconds(stated)
        for frame in _big_endian(container) if head.startswith(b"RIFX") else container.decode(audio=0):
            yield frame
        if frame and frame.time is not None:
            heard = frame.time + frame.samples / frame.sample_rate
            if heard + SLACK_SECONDS < stated:
                raise ValueError(CUT_SHORT.format(f", at {heard:.1f} of {stated:.1f} s"))


def _big_endian(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    """FFmpeg reads the header of a RIFX file well, then takes its samples for little-endian."""
    given = container.streams.audio[0].codec_context
    decoder = av.CodecContext.create(given.name.replace("le", "be"), "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = given.sample_rate, given.layout
    for packet in container.demux(audio=0):
        yield from decoder.decode(packet)


def _stated_seconds(container: av.container.InputContainer) -> float:
    track, name = container.streams.audio[0], container.format.name
    # Only an MP3 with a header that counts its frames starts later than 0.
    is_counted = (name == "mp3" and track.start_time) or track.codec_context.name.startswith("pcm")
    if not name.startswith(_EXACT_LENGTH) and not is_counted:
        return 0
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _check_last_page(tail: bytes) -> None:
    """Ogg states no length, but each page lists the sizes of its parts (RFC 3533)."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise ValueError(CUT_SHORT.format(""))
