"""Adds our few lines to an existing `mkdocs.yml`.

The YAML is parsed only to find where they go. They are then inserted as text, so that comments, tags, quoting and
indentation stay exactly as the user wrote them.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, SequenceNode

from harness.errors import InputError
from reportgen.site.export import exported_to

Insertion = tuple[int, str]
BYTE_ORDER_MARK = "\ufeff"


class _Unsafe(Exception):
    """The file cannot be extended without the risk of changing what the user wrote."""


def _child(node: Node | None, name: str) -> Node | None:
    """The value of a key, in a map or in a list of one-key maps. An entry that is only the name is its own value."""
    if isinstance(node, SequenceNode):
        for item in node.value:
            child = item if item.value == name else _child(item, name)
            if child:
                return child
    elif isinstance(node, MappingNode):
        return next((value for key, value in node.value if key.value == name), None)
    return None


def _end(node: Node) -> int:
    """Just past a node's own text. A block's end mark would include the comments that follow it."""
    if not isinstance(node, CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    if isinstance(last, tuple):
        key, value = last
        is_written = value.value != "" or value.style
        return _end(value if is_written else key)
    return _end(last)


def _append(text: str, node: CollectionNode, entries: list[str]) -> Insertion:
    """Entries are in flow style, such as `name: {a: b}`, which is valid in every kind of list and map."""
    if isinstance(node, MappingNode):
        entries = [entry if ":" in entry else f"{entry}: {{}}" for entry in entries]
    if node.flow_style:
        return _append_to_flow(text, node, entries)
    return _append_to_block(text, node, entries)


def _append_to_flow(text: str, node: CollectionNode, entries: list[str]) -> Insertion:
    if not isinstance(node, MappingNode):
        entries = [f"{{{entry}}}" if ": " in entry else entry for entry in entries]
    unclosed = text[node.start_mark.index : node.end_mark.index - 1].rstrip()
    if unclosed[-1] in "[{":
        separator = ""
    elif unclosed[-1] == ",":
        separator = " "
    else:
        separator = ", "
    return node.start_mark.index + len(unclosed), separator + ", ".join(entries)


def _append_to_block(text: str, node: CollectionNode, entries: list[str]) -> Insertion:
    is_map = isinstance(node, MappingNode)
    first = node.value[0][0] if is_map else node.value[0]
    line_start = text.rfind("\n", 0, first.start_mark.index) + 1
    rest = text[line_start:]
    indent = rest.removesuffix(rest.lstrip(" "))
    bullet = "" if is_map else "- "
    lines = "".join(f"{indent}{bullet}{entry}\n" for entry in entries)
    return _next_line(text, _end(node) - 1), lines


def _next_line(text: str, index: int) -> int:
    return text.index("\n", index) + 1


class _Edit:
    """Collects additions, and makes them all at the end, while the nodes' positions still hold."""

    def __init__(self, text: str, top: MappingNode) -> None:
        self._text = text
        self._top = top
        self._insertions: list[Insertion] = []
        self._tail = ""

    def append(self, node: CollectionNode, entries: list[str]) -> None:
        self._insertions.append(_append(self._text, node, entries))

    def add_line(self, line: str) -> None:
        self._tail += f"{line}\n"

    def add_entries(self, key: str, entries: list[str], if_new: Sequence[str] = ()) -> None:
        """Under a top-level key. If that is absent or has no value, `if_new` goes first."""
        node = _child(self._top, key)
        lines = "".join(f"  - {entry}\n" for entry in [*if_new, *entries])
        if node is None:
            self._tail += f"{key}:\n{lines}"
        elif isinstance(node, CollectionNode):
            if entries:
                self.append(node, entries)
        elif node.value:
            raise _Unsafe
        else:
            key_node = next(name for name, value in self._top.value if value is node)
            self._insertions.append((_next_line(self._text, key_node.end_mark.index), lines))

    def result(self) -> str:
        text = self._text
        in_order = sorted(self._insertions, key=lambda insertion: insertion[0])
        for index, addition in reversed(in_order):
            text = text[:index] + addition + text[index:]
        text += self._tail
        try:
            YAML().compose(text)
        except YAMLError:
            raise _Unsafe from None
        return text


def _set_section(edit: _Edit, top: MappingNode, section: str) -> None:
    extra = _child(top, "extra")
    ours = _child(extra, "perfledger")
    if extra is None:
        edit.add_line(f"extra: {{perfledger: {{section: {section}}}}}")
    elif isinstance(ours, MappingNode):
        edit.append(ours, [f"section: {section}"])
    elif isinstance(extra, MappingNode) and ours is None:
        edit.append(extra, [f"perfledger: {{section: {section}}}"])
    else:
        raise _Unsafe


def free_section(docs: Path) -> str:
    """The first name that no page or folder of the user's has."""
    names = itertools.chain(["performance", "benchmarks"], (f"performance-{n}" for n in itertools.count(2)))
    return next(n for n in names if exported_to(docs / n) or not ((docs / n).exists() or (docs / f"{n}.md").exists()))


def _extended(text: str, top: MappingNode, docs: Path) -> str | None:
    """None if the file already makes our pages."""
    plugins, inherits = _child(top, "plugins"), _child(top, "INHERIT")
    scripts = _child(_child(plugins, "gen-files"), "scripts")
    names = [str(item.value) for item in scripts.value] if isinstance(scripts, SequenceNode) else []
    if _child(plugins, "perfledger") or any(name.endswith(".gen_pages.py") for name in names):
        return None
    if inherits and not plugins:
        raise _Unsafe
    edit = _Edit(text, top)
    edit.add_entries("plugins", ["perfledger"], if_new=["search"])
    if not _child(_child(_child(top, "extra"), "perfledger"), "section") and free_section(docs) != "performance":
        _set_section(edit, top, free_section(docs))
    if not _child(top, "theme") and not inherits:
        edit.add_line("theme: {name: material, font: false}")
    return edit.result()


def _normalised(original: str) -> str:
    return original.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").removesuffix("\n") + "\n"


def _encoded_like(original: str, text: str) -> bytes:
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    if original.startswith(BYTE_ORDER_MARK):
        text = BYTE_ORDER_MARK + text
    return text.encode()


def with_our_lines(path: Path) -> bytes | None:
    """The file's new content, if it needs any."""
    try:
        original = path.read_bytes().decode()
        text = _normalised(original)
        top = YAML().compose(text)
    except (YAMLError, UnicodeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path.name}: is not valid YAML in UTF-8 ({cause}); correct it first") from None
    if not isinstance(top, MappingNode) or top.flow_style:
        raise InputError(f"{path.name}: has no `site_name:` line; write one, or remove the file")
    docs_node = _child(top, "docs_dir")
    docs = str(docs_node.value).rstrip("/") if docs_node else "docs"
    try:
        extended = _extended(text, top, path.parent / docs)
    except _Unsafe:
        raise InputError(f"{path.name}: cannot be extended safely; add `perfledger` to its plugins by hand") from None
    return _encoded_like(original, extended) if extended else None
