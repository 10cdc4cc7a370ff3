"""Finds a study's workload and the keywords that it takes, without importing it."""

import ast
import contextlib
import dataclasses
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError, suggest
from harness.records.base import Settings
from harness.study.document import Document, Place
from harness.study.schema import Command

WORKLOADS = Path(__file__).parents[1] / "workloads"
BUILT_IN = {"transformers": "causal_lm.py", "transformers-task": "tasks.py", "diffusers": "diffusion.py"}
FUNCTIONS = "Python functions"
"""The label of those given to `harness.ab`."""
FUNCTIONS_FILE = "call_functions.py"
PLACE = ("workload",)
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Workload:
    label: str
    function: str
    file: Path | None = None
    module: str = ""
    keywords: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    open_ended: bool = True
    """It takes any keyword, or its signature cannot be read without running it."""
    command: Command | None = None
    defaults: Settings = field(default_factory=dict)
    """Those that its signature spells out."""

    @property
    def built_in(self) -> bool:
        return self.file is not None and self.file.parent == WORKLOADS


def find_workload(entry: str | Command, document: Document, *, signature_holds: bool = True) -> Workload:
    workload = _find(entry, document)
    if signature_holds or workload.built_in:
        return workload
    return dataclasses.replace(workload, required=[], open_ended=True)


def _find(entry: str | Command, document: Document) -> Workload:
    if isinstance(entry, Command):
        return command_workload(entry, document)
    if entry in BUILT_IN:
        return _function(entry, WORKLOADS / BUILT_IN[entry], "generate", document, PLACE)
    if ":" not in entry:
        if entry.endswith(".py"):
            advice = f"write '{entry}:FUNCTION'"
        else:
            advice = suggest(entry, [*BUILT_IN, "file.py:function"])
        raise document.error(PLACE, f"unknown workload '{entry}'; {advice}")
    return _named(entry, document, PLACE)


def find_scorer(entry: str, document: Document, place: Place) -> Workload:
    if ":" not in entry:
        raise document.error(place, f"'{entry}' names no function; write 'file.py:function'")
    return _named(entry, document, place)


def _named(entry: str, document: Document, place: Place) -> Workload:
    source, _, function = entry.rpartition(":")
    source = source.strip().replace("\\", "/")
    function = function.strip()
    if source.endswith(".py"):
        return _in_file(entry, source, function, document, place)
    return _in_module(entry, source, function, document, place)


def _in_file(label: str, source: str, function: str, document: Document, place: Place) -> Workload:
    file = document.path.parent / source
    if not file.is_file():
        nearby = [(Path(source).parent / other.name).as_posix() for other in sorted(file.parent.glob("*.py"))]
        advice = suggest(source, nearby) if nearby else "the path starts at the study's folder"
        raise document.error(
            place, f"the {'workload ' if place == PLACE else ''}file '{source}' does not exist; {advice}"
        )
    return _function(label, file, function, document, place)


def _in_module(label: str, module: str, function: str, document: Document, place: Place) -> Workload:
    if not all(part.isidentifier() for part in module.split(".")):
        raise document.error(place, f"'{module}' is neither a .py file nor a module; write 'file.py:{function}'")
    local = document.path.parent / f"{module.replace('.', '/')}.py"
    if local.is_file():
        return _function(label, local, function, document, place, module)
    return Workload(label, function, module=module)


def _function(label: str, file: Path, name: str, document: Document, place: Place, module: str = "") -> Workload:
    without_signature = Workload(label, name, file.resolve(), module)
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError) as error:
        if _names_an_interpreter(document):  # which may know newer syntax than this one
            return without_signature
        line = getattr(error, "lineno", 1)
        problem = getattr(error, "msg", error)
        raise InputError(f"{file}:{line}: {problem}; fix the {'workload' if place == PLACE else 'scorer'}") from None
    functions = {node.name: node for node in tree.body if isinstance(node, Function)}
    if name in functions and place == PLACE:
        return _with_signature(without_signature, functions[name], file)
    bound = _bound_names(tree)
    if name in bound or "*" in bound:
        return without_signature
    raise document.error(place, f"{file.name} has no function '{name}'; {suggest(name, functions)}")


def _names_an_interpreter(document: Document) -> bool:
    if not isinstance(document.data, dict):
        return False
    candidates = document.data.get("candidates") or []
    return any("python" in entry for entry in (document.data, *candidates))


def _bound_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, Function):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _with_signature(workload: Workload, function: Function, file: Path) -> Workload:
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    if not positional and not arguments.vararg:
        name = function.name
        raise InputError(
            f"{file}:{function.lineno}: {name}() must take the probe first; write `def {name}(probe, ...)`"
        )
    keywords = positional[1:]
    required = positional[1 : len(positional) - len(arguments.defaults)]
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        keywords.append(argument.arg)
        if default is None:
            required.append(argument.arg)
    if function.decorator_list:  # a decorator may supply them
        required = []
    return dataclasses.replace(
        workload,
        keywords=keywords,
        required=required,
        open_ended=arguments.kwarg is not None,
        defaults=_literal_defaults(arguments),
    )


def _literal_defaults(arguments: ast.arguments) -> Settings:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    defaults = {}
    for argument, default in (*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)):
        with contextlib.suppress(ValueError, TypeError):
            if default:
                defaults[argument.arg] = ast.literal_eval(default)
    return defaults


def placeholders(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?<![{$])\{([A-Za-z_]\w*)\}", " ".join(words))))


def command_workload(entry: Command, document: Document, place: Place = PLACE) -> Workload:
    try:
        if not isinstance(entry.command, str):
            words = entry.command
        else:
            words = entry.command.split() if entry.shell else shlex.split(entry.command)
    except ValueError as error:
        raise document.error((*place, "command"), f"the command cannot be split ({error}); check its quotes") from None
    label = entry.command if isinstance(entry.command, str) and entry.shell else shlex.join(words)
    command = entry.model_copy(update={"command": [label] if entry.shell and words else words})
    names = [
        name for name in placeholders([*command.command, *entry.outputs, entry.result]) if name not in ("out", "step")
    ]
    if entry.server or entry.url:
        if own := entry.model_fields_set & {"shell", "stdout", "time", "unit", "ignore"}:
            raise document.error((*PLACE, min(own)), f"a server takes no `{min(own)}`; remove it")
        if bool(words) != bool(entry.result):
            raise document.error(PLACE, "a load of your own is a `command` with its `result`; give both")
        required = [name for name in names if name != "port"]
        label = entry.url or (entry.server if isinstance(entry.server, str) else shlex.join(entry.server))
        return Workload(label, "run", WORKLOADS / "server.py", required=required, command=command if words else None)
    if entry.time and entry.result:
        raise document.error((*PLACE, "time"), "both `time` and `result` give its figures; keep one")
    if not words:
        raise document.error((*place, "command"), "the command is empty; name a program, or a `server`")
    return Workload(label, "run", WORKLOADS / "command.py", "", names, names, False, command)
