"""YAML files, read into validated records."""

import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from earwise.core.errors import EarwiseError, SourceError, choices, explain

MAX_MEGABYTES = 5
MAX_NODES = 2_000_000
_TAG_PREFIX = "tag:yaml.org,2002:"

# A scalar is a number only if it prints back as it was typed, so 007, 1.10 and 12:30 stay strings.
INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,14})\Z")
DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})\.([0-9]{0,8}[1-9]|0)\Z")


class Record(BaseModel):
    """A part of a user's document, in which an unknown key is an error and an empty one is left out."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {field.alias or name for name, field in cls.model_fields.items()}
        for key in data:
            if key not in known:
                message = f"unknown key '{key}'. {choices(str(key), known)}"
                raise PydanticCustomError("unknown_key", "{message}", {"message": message})
        return {key: value for key, value in data.items() if value is not None}


def validate[R: Record](
    kind: type[R], data: Any, place: object, error: type[EarwiseError] = SourceError
) -> R:
    try:
        return kind.model_validate(data)
    except ValidationError as problem:
        raise error(f"{place}: {explain(problem)}") from None


def read_text(path: Path, max_megabytes: int = MAX_MEGABYTES) -> str:
    try:
        if path.stat().st_size > max_megabytes * 1e6:
            raise SourceError(f"{path}: it is over the limit of {max_megabytes} MB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SourceError(f"{path}: this is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}.") from None


class _Loader(yaml.SafeLoader):
    """Keeps `on`, `off` and `no` as words, and refuses a key that is given twice."""

    yaml_implicit_resolvers: dict[Any, Any] = {}
    yaml_constructors = {
        tag: constructor
        for tag, constructor in yaml.SafeLoader.yaml_constructors.items()
        if tag in {_TAG_PREFIX + name for name in ("str", "int", "float", "bool", "null", "seq", "map")}
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        tag = node.tag.replace(_TAG_PREFIX, "!!")
        problem = f"YAML takes this for the tag {tag}, which is not read. Remove the tag, or quote the text"
        if node.tag in self.yaml_constructors:
            # These are the errors that PyYAML lets through when a value does not fit its tag.
            with suppress(ValueError, LookupError, OverflowError):
                value = super().construct_object(node, deep)
                if not isinstance(value, float) or math.isfinite(value):
                    return value
            problem = f"{node.value!r:.80} is not a valid {tag}. Remove the tag"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        try:
            token = super().scan_flow_scalar(style)
            # JSON escapes a character past U+FFFF as two surrogates, which PyYAML leaves apart.
            token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except ValueError, OverflowError:
            problem = "a \\u or \\U escape names no character. Type the character itself"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark()) from None
        return token

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"'{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = _TAG_PREFIX + "str"
        return node


for _tag, _pattern in {
    "int": INTEGER,
    "float": DECIMAL,
    "bool": re.compile(r"(true|false|True|False|TRUE|FALSE)\Z"),
    "null": re.compile(r"(null|~|)\Z"),
    "merge": re.compile(r"<<\Z"),
}.items():
    _Loader.add_implicit_resolver(_TAG_PREFIX + _tag, _pattern, None)


def _expanded_size(node: yaml.Node, sizes: dict[int, int]) -> int:
    if id(node) not in sizes:
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            children = [part for pair in children for part in pair]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


def read_yaml(path: Path) -> dict[str, Any]:
    text = unicodedata.normalize("NFC", read_text(path)).replace("\N{NO-BREAK SPACE}", " ")
    if path.suffix.lower() == ".json":  # JSON may be indented with tabs, and has none inside its strings.
        text = text.replace("\t", " ")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise SourceError(f"{path}: expected 'key: value' lines at the top level.")
        if _expanded_size(root, {}) > MAX_NODES:
            raise SourceError(f"{path}: with its aliases written out, it has over {MAX_NODES:,} entries.")
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        hint = " Put text that starts with [, {, @ or * in quotes." if error.context else ""
        if "'\\t'" in (error.problem or ""):
            hint = " Use spaces, not tabs."
        raise SourceError(f"{path}{line}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SourceError(f"{path}: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise SourceError(f"{path}: it is nested too deeply, or an alias contains itself.") from None
