"""Finds a study's workload and the keywords that it takes, without importing it."""

import ast
import dataclasses
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError, suggest
from harness.study.document import Document
from harness.study.schema import Command

WORKLOADS = Path(__file__).parents[1] / "workloads"
BUILT_IN = {"transformers": "causal_lm.py", "diffusers": "diffusion.py"}
PLACE = ("workload",)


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

    @property
    def built_in(self) -> bool:
        return self.file is not None and self.file.parent == WORKLOADS


def find_workload(entry: str | Command, document: Document, *, signature_holds: bool = True) -> Workload:
    workload = _find(entry, document)
    return (
        workload
        if signature_holds or workload.built_in
        else dataclasses.replace(workload, required=[], open_ended=True)
    )


def _find(entry: str | Command, document: Document) -> Workload:
    if isinstance(entry, Command):
        return _command(entry, document)
    if entry in BUILT_IN:
        return _function(entry, WORKLOADS / BUILT_IN[entry], "generate", document)
    folder = document.path.parent
    source, colon, function = entry.rpartition(":")
    if not colon:
        advice = (
            f"write '{entry}:FUNCTION'" if entry.endswith(".py") else suggest(entry, [*BUILT_IN, "file.py:function"])
        )
        raise document.error(PLACE, f"unknown workload '{entry}'; {advice}")
    source, function = source.strip().replace("\\", "/"), function.strip()
    if not source.endswith(".py"):
        if not all(part.isidentifier() for part in source.split(".")):
            raise document.error(PLACE, f"'{source}' is neither a .py file nor a module; write 'file.py:{function}'")
        local = folder / f"{source.replace('.', '/')}.py"
        return (
            _function(entry, local, function, document, source)
            if local.is_file()
            else Workload(entry, function, module=source)
        )
    file = folder / source
    if not file.is_file():
        nearby = [(Path(source).parent / other.name).as_posix() for other in sorted(file.parent.glob("*.py"))]
        advice = suggest(source, nearby) if nearby else "the path starts at the study's folder"
        raise document.error(PLACE, f"the workload file '{source}' does not exist; {advice}")
    return _function(entry, file, function, document)


def _function(label: str, file: Path, name: str, document: Document, module: str = "") -> Workload:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError) as error:
        entries = [document.data, *(document.data.get("candidates") or [])] if isinstance(document.data, dict) else []
        if any("python" in entry for entry in entries):  # which may know newer syntax than this interpreter
            return Workload(label, name, file.resolve(), module)
        line, problem = getattr(error, "lineno", 1), getattr(error, "msg", error)
        raise InputError(f"{file}:{line}: {problem}; fix the workload") from None
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        bound = {
            getattr(node, "asname", None) or getattr(node, "name", None) or getattr(node, "id", None)
            for node in ast.walk(tree)
            if isinstance(node, ast.alias | ast.FunctionDef)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        }
        if name in bound or "*" in bound:
            return Workload(label, name, file.resolve(), module)
        raise document.error(PLACE, f"{file.name} has no function '{name}'; {suggest(name, functions)}")
    function = functions[name]
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    if not positional and not arguments.vararg:
        raise InputError(
            f"{file}:{function.lineno}: {name}() must take the probe first; write `def {name}(probe, ...)`"
        )
    required = positional[1 : len(positional) - len(arguments.defaults)]
    required += [
        a.arg for a, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if default is None
    ]
    keywords = positional[1:] + [argument.arg for argument in arguments.kwonlyargs]
    required = [] if function.decorator_list else required  # a decorator may supply them
    return Workload(label, name, file.resolve(), module, keywords, required, arguments.kwarg is not None)


def _command(entry: Command, document: Document) -> Workload:
    try:
        words = shlex.split(entry.command) if isinstance(entry.command, str) else entry.command
    except ValueError as error:
        raise document.error((*PLACE, "command"), f"the command cannot be split ({error}); check its quotes") from None
    if not words:
        raise document.error((*PLACE, "command"), "the command is empty; name a program")
    names = re.findall(r"(?<![{$])\{([A-Za-z_]\w*)\}", " ".join([*words, *entry.outputs, entry.result]))
    keywords = [name for name in dict.fromkeys(names) if name not in ("out", "step")]
    command = entry.model_copy(update={"command": words})
    return Workload(shlex.join(words), "run", WORKLOADS / "command.py", "", keywords, keywords, False, command)
