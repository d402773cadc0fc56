"""Removes the wordings of a home's sentences in which free text would take speech that is no such command.

Free text fits any words, so only the fixed words of its sentence are evidence for the command.
"""

from collections.abc import Collection
from dataclasses import replace

from earwise.grammar import tree
from earwise.grammar.automaton import Automaton
from earwise.grammar.spelling import spell

DELAYED_COMMAND, MEDIA_QUERY, ZONE = "timer_command", "search_query", "zone"  # Home Assistant's lists
_MEDIA_INTENTS = "HassMedia"
_PLAY_VERBS = {"joue", "jouer", "jouez"}  # These can start a script too, but people say them for music.

Nodes = tuple[tree.Node, ...]


def without(templates: list[tree.Template], list_names: Collection[str] | None = None) -> list[tree.Template]:
    """Without the wordings that have free text from these lists, or else from any."""

    def kept(blank: tree.Blank) -> tree.Blank | None:
        return None if _is_free(blank) and (list_names is None or blank.list_name in list_names) else blank

    return list(tree.with_blanks(tree.Grammar("", tuple(templates)), kept).templates)


def guarded(templates: list[tree.Template], language: str) -> list[tree.Template]:
    """Free text may not start a sentence, and a media search may not start as another command does.

    In French, "active" starts both "activate the lamp" and "play anything". If both stayed, a lamp whose name
    was misheard would start music.
    """
    searches = {t for t in templates if any(blank.list_name == MEDIA_QUERY for blank in t.body.blanks)}
    others = [template for template in without(templates) if not template.intent.startswith(_MEDIA_INTENTS)]
    command_verbs = _first_words(others, language) - _PLAY_VERBS if searches else set()
    kept = []
    for template in templates:
        barred = command_verbs if template in searches else set()
        if nodes := _with_safe_opening((template.body,), "", barred):
            kept.append(replace(template, body=nodes[0]))
    return kept


def _is_free(blank: tree.Blank) -> bool:
    return isinstance(blank.entries[0], tree.Wildcard) if blank.entries else False


def _first_words(templates: list[tree.Template], language: str) -> set[str]:
    """Listed values do not count, since a device's name is no verb."""
    unfillable = tree.Blank("", (), "")
    automaton = Automaton(tree.with_blanks(tree.Grammar(language, tuple(templates)), lambda _: unfillable))
    return automaton.words(automaton.start())


def _with_safe_opening(nodes: Nodes, said: str, barred: Collection[str]) -> Nodes | None:
    """The nodes that follow the fixed text `said`, less the wordings that reach free text unsafely.

    None if no wording is left. Nodes that lose nothing are returned as they are, so they stay shared.
    """
    first_word, space, _ = spell(said).lstrip().partition(" ")
    is_safe = bool(first_word) and first_word not in barred
    if (is_safe and space) or not any(_is_free(blank) for node in nodes for blank in node.blanks):
        return nodes
    first, rest = nodes[0], nodes[1:]
    if isinstance(first, tree.Blank):
        return nodes if is_safe or not _is_free(first) else None
    if isinstance(first, tree.Text):
        following = _with_safe_opening(rest, said + first.text, barred)
        return following and (first, *following)
    options = [(*opening, *rest) for opening in _openings(first)]
    kept = [left for option in options if (left := _with_safe_opening(option, said, barred))]
    if kept == options:
        return nodes
    return (tree.Choice(tuple(map(tree.Sequence, kept))),) if kept else None


def _openings(group: tree.Group) -> list[Nodes]:
    """The group's alternatives, one for each item that can come first."""
    items = group.items
    if isinstance(group, tree.Choice):
        return [(item,) for item in items]
    if isinstance(group, tree.Permutation) and items[1:]:
        return [
            (item, tree.Text(" "), tree.Permutation(items[:index] + items[index + 1 :]))
            for index, item in enumerate(items)
        ]
    return [items]
