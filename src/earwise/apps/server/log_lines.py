"""The line that the log has for a command."""

from dataclasses import replace

from earwise.apps.server.attempts import Attempt, meaning_of
from earwise.core.labels import Meaning, fold
from earwise.grammar import tree

MAX_QUOTED_CHARACTERS = 300
HIDDEN = "..."


def of_attempt(attempt: Attempt, with_transcript: bool) -> str:
    """The words of a rejected clip appear only `with_transcript`. A recogniser makes some up for noise."""
    result, line = attempt.result, outcome(attempt, with_free_text=with_transcript)
    if result.text and (result.understood or with_transcript) and attempt.has_speech:
        return f"{line}; heard: {quoted(result.text)}"
    return line


def outcome(attempt: Attempt, with_free_text: bool) -> str:
    if attempt.result.understood:
        return f"understood {meaning_of(attempt.result)} ({attempt.result.confidence:g})"
    if not attempt.closest or not attempt.has_speech:
        return f"rejected: {attempt.reason}"
    meaning = meaning_of(attempt.closest)
    shown = meaning if with_free_text else _without_free_text(meaning, attempt.model.phrasebook.grammar)
    return f"rejected: {attempt.reason}; closest: {shown}"


def of_text(text: str, found: Meaning | str, with_transcript: bool) -> str:
    """For the intent service. `found` is the meaning, or the reason why there is none."""
    if isinstance(found, Meaning):
        return f"understood {found}; read: {quoted(text)}"
    return f"rejected: {found}" + (f"; read: {quoted(text)}" if with_transcript else "")


def quoted(text: str) -> str:
    return repr(text[:MAX_QUOTED_CHARACTERS]) + " (cut)" * (len(text) > MAX_QUOTED_CHARACTERS)


def escaped(line: str) -> str:
    """Line breaks, terminal codes and marks that reverse the text become their escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)


def _without_free_text(meaning: Meaning, grammar: tree.Grammar) -> Meaning:
    templates = [template for template in grammar.templates if fold(template.intent) == fold(meaning.intent)]
    free_slots = {
        fold(blank.slot)
        for blank in {blank for template in templates for blank in template.body.blanks}
        if any(isinstance(entry, tree.Wildcard) for entry in blank.entries)
    }
    hidden = {name: HIDDEN for name in meaning.slots if fold(name) in free_slots}
    return replace(meaning, slots={**meaning.slots, **hidden})
