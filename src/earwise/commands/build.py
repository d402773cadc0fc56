"""Makes a commands model from a grammar and a pretrained recogniser. Training adds slot decoders to it."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from earwise.commands import verdict
from earwise.core.errors import ModelError
from earwise.core.settings import Settings, primary
from earwise.engine import description
from earwise.engine.folder import Contents
from earwise.engine.recognisers import parakeet_checkpoint, pretrained
from earwise.engine.recognisers.whisper_checkpoint import letter_head_files
from earwise.engine.thresholds import Thresholds
from earwise.grammar import sampling, storage
from earwise.grammar.tree import Grammar

log = logging.getLogger(__name__)

EXAMPLES_KEPT = 12


def build(grammar: Grammar, settings: Settings) -> tuple[description.Description, Contents]:
    return package(grammar, recogniser(grammar, settings), settings, grammar.intents, {})


def recogniser(grammar: Grammar, settings: Settings) -> pretrained.Pretrained:
    """The one that the settings name, as the recogniser or as the encoder, or else one for the language."""
    chosen, language = settings.recogniser, primary(grammar.language)
    named = partial(
        pretrained.recogniser,
        language=grammar.language,
        adapts=settings.encoder.noise_adapter,
        int8=settings.int8,
    )
    if name := (chosen.english if language == "en" else chosen.multilingual) or settings.encoder.whisper:
        found = named(name)
        if isinstance(found.layout, description.CtcLayout):
            return replace(found, files=found.files | letter_head_files(settings.int8))
        return found
    if language != "en" and language in parakeet_checkpoint.LANGUAGES:
        try:
            return named(parakeet_checkpoint.MULTILINGUAL)
        except ModelError as error:  # A machine with no network may have only the Whisper.
            log.warning("%s This model uses Whisper instead, which is less accurate.", error)
    return named(chosen.fallback)


def package(
    grammar: Grammar | None,
    recogniser: pretrained.Pretrained | None,
    settings: Settings,
    intents: list[str],
    trained_files: Contents,
    features: description.Features | None = None,
    **trained: Any,
) -> tuple[description.Description, Contents]:
    """`trained` holds the fields of the description that only a trained model has."""
    thresholds = Thresholds(intents, settings.threshold, {}).changed(None, settings.thresholds)
    files: dict[str, bytes | Path] = {**(recogniser.files if recogniser else {}), **trained_files}
    if "encoder.onnx" in files and files["encoder.onnx"] == files.get("recogniser-encoder.onnx"):
        del files["recogniser-encoder.onnx"]
    if grammar:
        files["grammar.json"] = storage.to_json(grammar)
    job = description.Commands(
        recogniser=recogniser.layout if recogniser else None,
        verdict=verdict.fitted_for(recogniser.layout) if recogniser else None,
        second_pass=1 if settings.second_pass is None else settings.second_pass,
        trim_silence=settings.trim_silence,
        examples=_examples(grammar) if grammar else [],
        **trained,
    )
    about = description.Description(
        language=settings.language,
        features=features or description.Features(bands=80),
        job=job,
        threshold=thresholds.default,
        thresholds=dict(thresholds.by_label),
        settings=settings.model_dump(),
    )
    return about, files


def _examples(grammar: Grammar) -> list[str]:
    """A few sentences of each intent."""
    by_intent: dict[str, dict[str, None]] = defaultdict(dict)
    for sentence in sampling.sample_of_intents(grammar, max(EXAMPLES_KEPT // len(grammar.intents), 2)):
        assert sentence.meaning
        by_intent[sentence.meaning.intent][sentence.spoken] = None
    return [text for texts in by_intent.values() for text in texts]
