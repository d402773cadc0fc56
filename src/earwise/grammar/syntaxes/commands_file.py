"""Commands files of either syntax, read into one grammar."""

import unicodedata
from pathlib import Path
from typing import Any

from earwise.core.documents import read_yaml, validate
from earwise.core.errors import SourceError, some
from earwise.core.settings import language_tag, primary
from earwise.grammar import responses, sampling, tree
from earwise.grammar.syntaxes import home, home_assistant, other_formats, rhino


def read(paths: list[Path], language: str | None) -> tree.Grammar:
    documents = {path: _document(path) for path in paths}
    homes = {
        path: validate(home.Home, document, path)
        for path, document in documents.items()
        if home.KEYS & set(document)
    }
    if len(homes) > 1:
        raise SourceError(f"{some(homes)}: these are all home files. Put the devices and areas in one.")
    included = (path.parent / name for path in homes for name in homes[path].custom_sentences)
    given = {path.resolve() for path in paths}
    documents |= {path: _document(path) for path in included if path.resolve() not in given}
    in_rhino = [path for path, document in documents.items() if {"context", "expressions"} & set(document)]
    documents |= {path: home.as_commands_file(path, homes[path], language) for path in homes}
    by_file, stated, skip_words = home_assistant.read(
        {path: document for path, document in documents.items() if path not in in_rhino}, borrowed=homes
    )
    for path in homes:
        by_file[path] = home.finished(
            path, homes[path], by_file[path], language_tag(documents[path]["language"])
        )
    templates = [template for found in by_file.values() for template in found]
    for path in (path for path in homes if not homes[path].only_intents):
        home.warn_of_unused_domains(path, documents[path], templates)
    for path in in_rhino:
        templates += rhino.read(path, documents[path])
    if not templates:
        raise SourceError(f"{some(paths)}: there are no sentences under 'intents' or 'context'.")
    languages = [language_tag(code) for code in [language, *stated] if code]
    if len({primary(code) for code in languages}) > 1:
        raise SourceError(f"{some(paths)}: a model has one language, but these are given: {some(languages)}.")
    templates = responses.with_response_slots(templates)
    grammar = tree.Grammar(
        languages[0] if languages else "en", tuple(templates), tuple(skip_words), bool(homes)
    )
    if (size := sampling.size(grammar)) > tree.MAX_TARGETS:
        raise SourceError(
            f"{some(paths)}: {size:,} intents and values are over the limit of {tree.MAX_TARGETS:,}."
        )
    for template in templates:
        if template.body.longest > tree.MAX_SENTENCE_CHARACTERS:
            limit = f"{tree.MAX_SENTENCE_CHARACTERS:,} characters"
            raise SourceError(f"{template.place}: it can grow past the limit of {limit}.")
        if template.body.can_be_empty:
            raise SourceError(f"{template.place}: it can be empty. At least one word must not be optional.")
    if not languages and not _looks_english("".join(map(str, documents.values()))):
        raise SourceError(
            f"{some(paths)}: this does not look like English. Name its language with --language."
        )
    return grammar


def _document(path: Path) -> dict[str, Any]:
    with other_formats.named_on_failure(path):
        return read_yaml(path)


def _looks_english(text: str) -> bool:
    letters = [character for character in text if unicodedata.category(character).startswith("L")]
    return sum(not letter.isascii() for letter in letters) < 0.05 * len(letters)
