"""The errors that a user can cause, and helpers that word them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

_MISREAD_TEXT: dict[type, str] = {
    list: "YAML reads what starts with [ as a list",
    dict: "YAML reads what starts with { or contains ': ' as keys and values",
    bool: "YAML reads true and false as booleans",
}


class EarwiseError(Exception):
    """Something is wrong with the input. The message names the place, the cause and the fix."""


class AudioError(EarwiseError):
    """Audio is missing, undecodable, empty or past a limit."""


class TooLong(AudioError):
    """Audio is past a limit on its duration."""


class SourceError(EarwiseError):
    """A commands file, table or folder cannot be used."""


class SettingsError(EarwiseError):
    """An option, preset or settings file is wrong."""


class ModelError(EarwiseError):
    """A model cannot be read, fetched or written."""


def choices(name: str, known: Iterable[str]) -> str:
    """Tell the user what they may have meant by `name`."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Known: {some(names, 20)}." if names else "None is defined."


def some(names: Iterable[object], most: int = 5) -> str:
    """List the first few names, and count the rest."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def explain(error: ValidationError) -> str:
    """The most telling of pydantic's complaints, on one line."""
    problems = error.errors()
    # A misspelt key also shows up as a missing one, and the misspelling is the cause.
    problem = min(problems, key=lambda problem: problem["type"] != "unknown_key")
    place = " > ".join(f"item {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
    cause = "this key is missing" if problem["type"] == "missing" else problem["msg"]
    if problem["type"] in ("model_type", "dict_type"):
        cause = "expected 'key: value' lines"
    elif problem["type"] == "list_type":
        cause = "expected a list. Start each item on a new line with '- '."
    elif problem["type"] == "string_type" and (misreading := _MISREAD_TEXT.get(type(problem["input"]))):
        cause = f"expected text, but {misreading}. Put the text in quotes."
    return (f"{place}: " if place else "") + cause.removeprefix("Value error, ")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EarwiseError(
            f"This needs Earwise's '{extra}' extra ({error.name} is missing). "
            f'To add it, run: pip install "earwise[{extra}]"'
        ) from error
