"""Gives turns their text, for drafts, for training and for scoring a cascade. Transcripts are cached."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from earwise.audio import activity, decoding, segments
from earwise.core import plugins
from earwise.core.cache import Cache
from earwise.core.cores import cores
from earwise.core.progress import track
from earwise.core.settings import Settings
from earwise.data.sources.turns import LabelledCall, LabelledTurn, all_turns, with_turns
from earwise.engine import transcriber
from earwise.engine.transcriber import Transcriber

log = logging.getLogger(__name__)

PLUGIN_BATCH = 8
LANGUAGE_TURNS = 30  # The language is told from the longest of the first turns.


def with_text(
    calls: list[LabelledCall], settings: Settings, everywhere: bool = False
) -> tuple[list[LabelledCall], Settings]:
    """Recognise the turns that have audio and no text, or all with audio. The settings gain the language."""
    turns = [t for t in all_turns(calls) if t.audio is not None and (everywhere or t.text is None)]
    if not turns:
        return calls, settings
    if plugin := plugins.function(settings.text.recogniser or ""):
        found = _by_plugin(turns, plugin)
    else:
        if not settings.language:
            clips = [samples for _, samples in segments.cut(turns[:LANGUAGE_TURNS])]
            settings = transcriber.with_language(settings, clips, cores())
        found = _by_recogniser(turns, settings)
    written = {turns[n]: replace(turns[n], text=text) for n, text in track(found, "Transcribing", len(turns))}
    return with_turns(calls, written), settings


def _by_recogniser(turns: Sequence[LabelledTurn], settings: Settings) -> Iterator[tuple[int, str]]:
    pretrained, texts = transcriber.pretrained_for(settings), Cache()
    opened = cache(lambda: Transcriber.of(pretrained, cores()))
    version = transcriber.REVISION, pretrained.layout, [path.name for path in pretrained.files.values()]
    log.info("Transcribing %d turns.", len(turns))
    for index, samples in segments.cut(turns):
        if not texts.has(key := (version, decoding.fingerprint(samples))):
            text = opened()(samples).encode()
            texts.put(key, lambda path: path.write_bytes(text))  # noqa: B023
        yield index, texts.path(key).read_bytes().decode()


def _by_plugin(
    turns: Sequence[LabelledTurn], plugin: Callable[[list[np.ndarray]], list[str]]
) -> Iterator[tuple[int, str]]:
    """A plugin's code may change between runs, so its transcripts are not cached."""
    clips = segments.cut(turns)
    while batch := dict(itertools.islice(clips, PLUGIN_BATCH)):
        yield from zip(batch, plugin(list(map(activity.normalise, batch.values()))), strict=True)
