"""Finds claims that the published results no longer support."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness.analysis.cautions import same_setting
from harness.errors import InputError, suggest
from harness.git.commands import ask_git
from harness.present import wording
from harness.records.store import write_atomically
from reportgen.catalogue.entry import Catalogue, Entry, read_catalogue
from reportgen.publish.blocks import find_blocks
from reportgen.site.options import Options


def _markdown_files(root: Path, options: Options) -> list[Path]:
    listed = ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*.md")
    files = (
        [*root.glob("*.md"), *root.glob("docs/**/*.md")]
        if listed is None
        else [root / name for name in listed.split("\0")]
    )
    generated = [*options.results, *options.artifacts]
    return sorted({file for file in files if file.is_file() and not any(map(file.is_relative_to, generated))})


def _blocks(file: Path, catalogue: Catalogue, fixed: list[str] | None) -> Iterator[str]:
    """With a list to note them in, stale blocks are rewritten. Every other byte of the file stays as it is."""
    name, markdown = os.path.relpath(file), file.read_bytes().decode(errors="surrogateescape")
    if "perfledger:" in markdown.replace("\0", "") and "\0" in markdown:
        yield f"{name}: is not UTF-8 text, so its blocks cannot be checked; save it as UTF-8"
    try:
        stale = [
            block
            for block in find_blocks(markdown, name, catalogue)
            if markdown[slice(*block.span)].split() != block.text.split()
        ]
    except InputError as error:
        yield str(error)
        return
    if fixed is None:
        yield from (
            f"{b.place}: the {b.kind} block does not match the results; run `reportgen check --fix`" for b in stale
        )
    elif stale:
        for block in reversed(stale):
            markdown = markdown[: block.span[0]] + block.text + markdown[block.span[1] :]
        write_atomically(file.resolve(), markdown.encode(errors="surrogateescape"))
        fixed += [block.place for block in stale]


def _absent_facts(entry: Entry) -> list[str]:
    manifest = entry.manifest
    facts: dict[str, object] = {"command": manifest.command, "hardware": manifest.machine.cpu or manifest.machine.gpus}
    if manifest.origin in ("compared", "profiled"):
        return []
    if manifest.origin == "measured":
        runs = [run for run in entry.result.runs if run.ok and run.purpose == "timed"]
        facts |= {
            "commit": manifest.source.commit,
            "software versions": not runs or any(run.environment for run in runs),
            "step times": all(run.steps for run in runs),
            "start-up time": all(run.startup_s is not None for run in runs),
            "peak memory": all(run.rss_bytes for run in runs),
        }
    return [name for name, value in facts.items() if not value]


def _result(entry: Entry) -> Iterator[str]:
    manifest, place = entry.manifest, os.path.relpath(entry.stores[0].folder)
    if not manifest.complete:
        yield f"{place}: is unfinished; finish it with `harness run --resume`, and keep it again"
    if absent := _absent_facts(entry):
        advice = (
            "import it with --hardware" if manifest.origin == "imported" else "measure it again, in a git repository"
        )
        yield f"{place}: lacks its {wording.listing(absent)}; {advice}"
    if manifest.source.dirty:
        yield f"{place}: was measured with uncommitted changes; commit them, measure again, and remove this result"
    for quality in entry.result.quality:
        for preview in quality.previews:
            if not entry.file(preview.path) and preview.path not in manifest.left_out:
                yield (
                    f"{place}/{preview.path}: is missing; check that git does not ignore it, and keep the result again"
                )
    for path in entry.stale:
        changed = os.path.normpath(Path(manifest.source.folder, path))
        yield (
            f"{place}: {changed} has changed since commit {manifest.source.commit[:8]} was measured; "
            "measure and keep it again"
        )


def _defaults(catalogue: Catalogue, options: Options) -> Iterator[str]:
    for name, declared in options.defaults.items():
        place = f"mkdocs.yml: extra.perfledger.defaults.{name}"
        entries = catalogue.find(name)
        if not entries:
            yield (
                f"{place}: no result is of this study or model; "
                f"{suggest(name, (e.manifest.name for e in catalogue.entries))}"
            )
        measured = False
        for entry in entries:
            run = next(iter(entry.result.runs_of(entry.manifest.baseline.name)), None)
            base = {**(run.defaults if run else {}), **entry.manifest.baseline.settings}
            change = {
                key: value for key, value in declared.items() if key not in base or not same_setting(value, base[key])
            }
            verdicts = [
                verdict
                for variant, verdict in entry.rows
                if variant.changed.keys() == change.keys()
                and all(same_setting(variant.changed[k], v) for k, v in change.items())
            ]
            measured = measured or not change or bool(verdicts)
            if change and verdicts and all(verdict.status != "recommended" for verdict in verdicts):
                status, where = wording.STATUS[verdicts[0].status], wording.hardware(entry.manifest.machine)
                yield (
                    f"{place}: {wording.settings(change)} is {status} on {where}, not Recommended; change the default"
                )
        if entries and not measured:
            yield (
                f"{place}: {wording.settings(declared)} was never measured, so it is not Recommended; "
                "add it as a candidate"
            )


def check(root: Path, options: Options, fixed: list[str] | None) -> list[str]:
    """Only kept results count: fresh ones are not published."""
    catalogue = read_catalogue(options.results, root)
    return [
        *catalogue.damaged,
        *(problem for file in _markdown_files(root, options) for problem in _blocks(file, catalogue, fixed)),
        *(problem for entry in catalogue.entries for problem in _result(entry)),
        *_defaults(catalogue, options),
    ]
