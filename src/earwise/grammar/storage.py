"""A grammar as JSON. Each node is listed once, and refers to the nodes in it by their earlier positions."""

import json
from typing import Any

from earwise.core.labels import Numbers
from earwise.grammar import tree

_GROUPS = {kind.__name__.lower(): kind for kind in (tree.Sequence, tree.Permutation, tree.Choice)}


def to_json(grammar: tree.Grammar) -> bytes:
    positions = {node: position for position, node in enumerate(tree.nodes(grammar.bodies))}

    def filler(entry: tree.Filler) -> dict[str, Any]:
        if isinstance(entry, tree.Entry):
            return {"value": entry.value, "spoken": positions[entry.spoken]}
        if isinstance(entry, tree.Range):
            return {"range": entry.numbers.model_dump(), "ordinal": entry.ordinal}
        return {"wildcard": True}

    def node(source: tree.Node) -> str | dict[str, Any]:
        if isinstance(source, tree.Text):
            return source.text
        if isinstance(source, tree.Blank):
            return {
                "slot": source.slot,
                "list": source.list_name,
                "entries": list(map(filler, source.entries)),
            }
        return {type(source).__name__.lower(): [positions[item] for item in source.items]}

    document = {
        "language": grammar.language,
        "skip_words": grammar.skip_words,
        "is_home": grammar.is_home,
        "nodes": list(map(node, positions)),
        "templates": [
            {
                "intent": template.intent,
                "body": positions[template.body],
                "fixed": template.fixed,
                "response": template.response,
                "is_paraphrase": template.is_paraphrase,
            }
            for template in grammar.templates
        ],
    }
    return json.dumps(document, separators=(",", ":")).encode()


def from_json(content: bytes) -> tree.Grammar:
    document, nodes = json.loads(content), list[tree.Node]()

    def filler(entry: dict[str, Any]) -> tree.Filler:
        if "value" in entry:
            return tree.Entry(entry["value"], nodes[entry["spoken"]])
        return (
            tree.Range(Numbers(**entry["range"]), entry["ordinal"]) if "range" in entry else tree.Wildcard()
        )

    for node in document["nodes"]:
        if isinstance(node, str):
            nodes.append(tree.Text(node))
        elif "slot" in node:
            nodes.append(tree.Blank(node["slot"], tuple(map(filler, node["entries"])), node["list"]))
        else:
            [(kind, items)] = node.items()
            nodes.append(_GROUPS[kind](tuple(nodes[item] for item in items)))
    templates = tuple(
        tree.Template(
            template["intent"],
            nodes[template["body"]],
            "the model's grammar",
            template["fixed"],
            template.get("response", tree.DEFAULT_RESPONSE),
            template.get("is_paraphrase", False),
        )
        for template in document["templates"]
    )
    return tree.Grammar(document["language"], templates, tuple(document["skip_words"]), document["is_home"])
