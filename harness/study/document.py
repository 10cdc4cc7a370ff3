"""A YAML file as plain data that remembers its line numbers."""

import copy
import datetime
import io
import re
import types
import typing
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from harness.errors import InputError, suggest
from harness.records.store import write_atomically

M = TypeVar("M", bound=BaseModel)
Place = Sequence[str | int]
MAX_BYTES = 128 * 2**10
MAX_DEPTH = 30
MAX_VALUES = 100_000
"""After aliases are expanded."""


class Document:
    def __init__(self, path: Path, content: bytes | None = None, when: str = "") -> None:
        """`content` is the file's at another time, which `when` names in messages."""
        self.path, self.has_file, self._when = path, True, when
        if content is None and not path.is_file():
            nearby = [str(other) for other in path.parent.glob("*.y*ml")]
            advice = suggest(path, nearby) if nearby else "name a study file"
            raise InputError(f"{path}: no such file; {advice}")
        if (path.stat().st_size if content is None else len(content)) > MAX_BYTES:
            raise InputError(
                f"{path}: is over the limit of {MAX_BYTES >> 10} KiB; move large inputs to a file of their own"
            )
        self._content = path.read_bytes() if content is None else content
        self._tree = self._load()
        self._budget = MAX_VALUES
        self.data = self._plain(self._tree, ())

    @classmethod
    def of(cls, keys: Mapping[str, object], name: str) -> "Document":
        """Keys that come from a program or from flags, as if in a file here. Messages call them by the name."""
        document = cls.__new__(cls)
        document.path, document.has_file, document._tree, document._budget = Path(name), False, None, MAX_VALUES
        document.data = document._plain(dict(keys), ())
        return document

    @property
    def keys(self) -> dict[str, Any]:
        return self.data if isinstance(self.data, dict) else {}

    def with_keys(self, keys: Mapping[str, object]) -> "Document":
        """Other keys, as if in the same file."""
        document = copy.copy(self)
        document._budget = MAX_VALUES
        document.data = document._plain(dict(keys), ())
        return document

    def _load(self) -> Any:
        yaml = YAML()
        yaml.max_depth = MAX_DEPTH
        try:
            with warnings.catch_warnings(action="ignore"):
                return yaml.load(self._content)
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            line = mark.line + 1 if mark else 1
            raise self._refusal(line, _explain_syntax(error)) from None
        except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.path}: is not valid YAML ({cause}); save it as UTF-8 text") from None

    def _plain(self, node: object, place: Place) -> object:
        self._budget -= 1
        if isinstance(node, str):
            self._budget -= len(node) // 100
        if self._budget < 0 or len(place) > MAX_DEPTH:
            raise self.error(place[:2], f"aliases expand past {MAX_VALUES:,} values or {MAX_DEPTH} levels; use fewer")
        match node:
            case CommentedMap() | CommentedSeq() if node.tag.value:
                pass
            case dict():
                return {str(key): self._plain(value, (*place, key)) for key, value in node.items()}
            case list() | tuple():
                return [self._plain(value, (*place, index)) for index, value in enumerate(node)]
            case None:
                return None
            case bool() | ScalarBoolean():
                return bool(node)
            case int():
                return int(node)
            case float():
                return float(node)
            case str() | datetime.date() | Path():
                return str(node)
        what = "a YAML tag" if self.has_file else f"a {type(node).__name__} under '{'.'.join(map(str, place))}'"
        raise self.error(place, f"has {what} that a study cannot hold; write plain text, numbers, lists or maps")

    def line(self, place: Place) -> int:
        """The line of the deepest part of the place that exists."""
        node = self._tree
        line = 0
        for part in place:
            if isinstance(node, CommentedMap | CommentedSeq) and part in (node.lc.data or {}):
                line = node.lc.data[part][0]
                node = node[part]
        return line + 1

    def error(self, place: Place, message: str) -> InputError:
        return self._refusal(self.line(place), message) if self.has_file else InputError(f"{self.path}: {message}")

    def _refusal(self, line: int, message: str) -> InputError:
        """Text copied from a web page has spaces that YAML reads as letters. It notices up to a line away."""
        for number, text in enumerate(self._content.splitlines(), 1):
            if abs(number - line) <= 1 and re.match(rb" *(-|(- )?[\w-]+:)?\xc2\xa0", text):
                return InputError(f"{self.path}:{number}: has a no-break space; retype the spaces in this line")
        return InputError(f"{self.path}:{line}{self._when}: {message}")

    def validate(self, model: type[M]) -> M:
        if not isinstance(self.data, dict):
            raise self.error((), "holds no keys; a study needs `workload:` and `candidates:`")
        try:
            return model.model_validate(_without_empty_keys(self.data, model))
        except ValidationError as error:
            # A misspelt key also leaves a key missing; the spelling is the cause. Of a union, the deepest says most.
            first = min(error.errors(), key=lambda e: (e["type"] != "extra_forbidden", -len(e["loc"])))
            raise self.error(first["loc"], _explain(first, model)) from None


def write_study(path: Path, keys: Mapping[str, object]) -> None:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 120, False
    yaml.indent(sequence=4, offset=2)
    yaml.dump(keys, text)
    write_atomically(path, text.getvalue())


def _explain_syntax(error: MarkedYAMLError) -> str:
    problem = " ".join(str(error.problem).split())
    if "duplicate key" in problem:
        return f"{problem.partition(' with value')[0]}; keep one of the two"
    if "\\t" in problem:
        return f"{problem}; indent with spaces"
    if "depth" in problem:
        return f"is nested over {MAX_DEPTH} levels deep; flatten it"
    return f"{problem}; check the indentation, and quote text that holds ':', '#', '{{' or '*'"


def _models(annotation: object) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and not isinstance(annotation, types.GenericAlias):
        return [annotation] if issubclass(annotation, BaseModel) else []
    return [model for argument in typing.get_args(annotation) for model in _models(argument)]


def _without_empty_keys(data: Any, model: type[BaseModel]) -> Any:
    """`settings:` with nothing under it means no settings. Only where None is allowed does it mean None."""
    if isinstance(data, list):
        return [_without_empty_keys(item, model) for item in data]
    if not isinstance(data, dict):
        return data
    kept: dict[str, Any] = {}
    for key, value in data.items():
        field = model.model_fields.get(key)
        if field and value is None and field.default is not None:
            if key == "candidates":
                kept[key] = []
            continue
        inner = _models(field.annotation) if field and typing.get_origin(field.annotation) is not dict else []
        kept[key] = _without_empty_keys(value, inner[0]) if inner else value
    return kept


def _keys(error: ErrorDetails) -> list[str]:
    """The error's place, without indexes and without pydantic's names for a union's members, such as `list[str]`."""
    return [part for part in error["loc"] if isinstance(part, str) and "[" not in part and "(" not in part]


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    names = _keys(error)
    for name in names[:-1]:
        if (field := model.model_fields.get(name)) and (inner := _models(field.annotation)):
            model = inner[0]
    key = next((name for name in reversed(names) if name not in ("str", "bool", "int")), "the study")
    given = repr(error["input"])[:60]
    match error["type"]:
        case "extra_forbidden":
            valid_keys = [field.alias or name for name, field in model.model_fields.items()]
            return f"unknown key '{key}'; {suggest(key, valid_keys)}"
        case "missing":
            return f"'{key}' is missing; add it"
        case "literal_error":
            choices = error.get("ctx", {})["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            if isinstance(error["input"], list):
                return f"'{key}' takes one value, not a list; choose from {', '.join(choices)}"
            return f"'{key}' cannot be {given}; {suggest(error['input'], choices)}"
        case "model_type" | "dict_type":
            return f"'{key}' has {given} where keys are expected; write `key: value`, with a space after the colon"
        case "value_error":
            return f"'{key}' cannot be {given}; {error.get('ctx', {})['error']}"
        case "list_type":
            return f"'{key}' must be a list; start each entry with '- '"
        case "string_type":
            return f"'{key}' must be text, not {given}; put it in quotes"
    return f"'{key}' cannot be {given}; {error['msg'].replace('Input', 'it', 1)}"
