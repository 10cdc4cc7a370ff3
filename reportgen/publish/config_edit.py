"""Adds our few lines to an existing `mkdocs.yml`.

The YAML is parsed only to find where they go. They are then inserted as text, so that comments, tags, quoting and
indentation stay exactly as the user wrote them.
"""

import json
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, SequenceNode

from harness.errors import InputError

Insertion = tuple[int, str]


def _child(node: Node | None, name: str) -> Node | None:
    """The value of a key, in a map or in a list of one-key maps. An entry that is only the name is its own value."""
    if isinstance(node, SequenceNode):
        found = (item if item.value == name else _child(item, name) for item in node.value)
        return next(filter(None, found), None)
    return (
        next((value for key, value in node.value if key.value == name), None) if isinstance(node, MappingNode) else None
    )


def _end(node: Node) -> int:
    """Just past a node's own text. A block's end mark would include the comments that follow it."""
    if not isinstance(node, CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    if isinstance(last, tuple):
        return _end(last[1] if last[1].value != "" or last[1].style else last[0])
    return _end(last)


def _append(text: str, node: CollectionNode, entries: list[str]) -> Insertion:
    """Entries are in flow style, such as `name: {a: b}`, which is valid in every kind of list and map."""
    is_map = isinstance(node, MappingNode)
    entries = [f"{entry}: {{}}" if is_map and ":" not in entry else entry for entry in entries]
    if node.flow_style:
        inner = text[node.start_mark.index : node.end_mark.index - 1].rstrip()
        joined = ", ".join(f"{{{entry}}}" if ": " in entry and not is_map else entry for entry in entries)
        at = node.start_mark.index + len(inner)
        return at, joined if inner[-1] in "[{" else f" {joined}" if inner[-1] == "," else f", {joined}"
    first = node.value[0][0] if is_map else node.value[0]
    start = text.rfind("\n", 0, first.start_mark.index) + 1
    indent = text[start:].removesuffix(text[start:].lstrip(" "))
    return text.index("\n", _end(node) - 1) + 1, "".join(
        f"{indent}{'' if is_map else '- '}{entry}\n" for entry in entries
    )


def with_our_lines(path: Path) -> tuple[str, bytes | None]:
    """The docs folder, and the file's new content if it needs any."""
    try:
        original = path.read_bytes().decode()
        mark = "\ufeff" * original.startswith("\ufeff")
        text = original.removeprefix(mark).replace("\r\n", "\n").removesuffix("\n") + "\n"
        top = YAML().compose(text)
    except (YAMLError, UnicodeError) as error:
        raise InputError(
            f"{path.name}: is not valid YAML in UTF-8 ({' '.join(str(error).split())}); correct it first"
        ) from None
    if not isinstance(top, MappingNode) or top.flow_style:
        raise InputError(f"{path.name}: has no `site_name:` line; write one, or remove the file")
    docs_node = _child(top, "docs_dir")
    docs = str(docs_node.value).rstrip("/") if docs_node else "docs"
    script = json.dumps(f"{docs}/.gen_pages.py", ensure_ascii=False)
    by_hand = f"{path.name}: cannot be extended safely; add the gen-files script {script} and literate-nav by hand"
    plugins = _child(top, "plugins")
    generator = _child(plugins, "gen-files")
    scripts = _child(generator, "scripts")
    if scripts and any(str(item.value).endswith(".gen_pages.py") for item in scripts.value):
        return docs, None
    if (generator and not isinstance(scripts, SequenceNode)) or (_child(top, "INHERIT") and not plugins):
        raise InputError(by_hand)
    insertions: list[Insertion] = []
    tail = ""

    def add(key: str, entries: list[str], if_new: list[str] | None = None) -> None:
        nonlocal tail
        node = _child(top, key)
        lines = "".join(f"  - {entry}\n" for entry in [*(if_new or []), *entries])
        if node is None:
            tail += f"{key}:\n{lines}"
        elif not isinstance(node, CollectionNode):
            if node.value:
                raise InputError(by_hand)
            name = next(name for name, value in top.value if value is node)
            insertions.append((text.index("\n", name.end_mark.index) + 1, lines))
        elif entries:
            insertions.append(_append(text, node, entries))

    navigator = [] if _child(plugins, "literate-nav") else ["literate-nav"]
    if isinstance(scripts, SequenceNode):
        insertions.append(_append(text, scripts, [script]))
    add("plugins", [*([] if scripts else [f"gen-files: {{scripts: [{script}]}}"]), *navigator], ["search"])
    if isinstance(_child(top, "nav"), SequenceNode):
        add("nav", ["Performance: performance/"])
    if not _child(_child(top, "watch"), "artifacts"):
        add("watch", ["artifacts"])
    if not _child(top, "theme") and not _child(top, "INHERIT"):
        tail += "theme: {name: material, font: false}\n"
    for at, addition in sorted(insertions, key=lambda insertion: insertion[0])[::-1]:
        text = text[:at] + addition + text[at:]
    try:
        YAML().compose(text + tail)
    except YAMLError:
        raise InputError(by_hand) from None
    return docs, (mark + (text + tail).replace("\n", "\r\n" if "\r\n" in original else "\n")).encode()
