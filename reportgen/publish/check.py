"""Finds claims that the published results no longer support."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from harness.errors import InputError, suggest
from harness.git.commands import ask_git
from harness.present import wording
from harness.records.base import Settings
from harness.records.manifest import BASELINE, Imported, Manifest, Measured
from harness.records.settings import same_setting
from harness.records.store import write_atomically
from harness.study.document import Document
from harness.study.rejudge import Revision
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Catalogue
from reportgen.catalogue.reading import read_catalogue
from reportgen.publish.blocks import find_blocks
from reportgen.site.embeds import with_branch_hint
from reportgen.site.options import Options


def _markdown_files(root: Path, options: Options) -> list[Path]:
    listed = ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*.md")
    if listed is None:
        files = [*root.glob("*.md"), *root.glob("docs/**/*.md")]
    else:
        files = [root / name for name in listed.split("\0")]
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
    if not isinstance(manifest, Measured | Imported):
        return []
    facts: dict[str, object] = {"command": manifest.command, "hardware": manifest.machine.cpu or manifest.machine.gpus}
    if entry.measured:
        runs = [run for run in entry.result.runs if run.ok and run.purpose == "timed"]
        facts |= {
            "commit": manifest.source.commit,
            "software versions": not runs or any(run.environment for run in entry.result.runs),
            "step times": all(run.steps for run in runs),
            "start-up time": all(run.startup_s is not None for run in runs),
            "peak memory": all(run.rss_bytes for run in runs),
        }
    return [name for name, value in facts.items() if not value]


def _result(entry: Entry) -> Iterator[str]:
    manifest, place = entry.manifest, os.path.relpath(entry.stores[0].folder)
    if not manifest.complete:
        yield f"{place}: is unfinished; finish it with `harness run STUDY --resume`, and keep it again"
    if absent := _absent_facts(entry):
        advice = "measure it again, in a git repository" if entry.measured else "import it with --hardware"
        yield f"{place}: lacks its {wording.listing(absent)}; {advice}"
    if manifest.source.dirty:
        yield f"{place}: was measured with uncommitted changes; commit them, measure again, and remove this result"
    for quality in entry.result.quality:
        for preview in quality.previews:
            if not entry.file(preview.path) and preview.path not in manifest.left_out:
                yield (
                    f"{place}/{preview.path}: is missing; check that git does not ignore it, and keep the result again"
                )


def _stale(answer: Answer) -> Iterator[str]:
    manifest, place = answer.entry.manifest, os.path.relpath(answer.entry.stores[0].folder)
    for path in answer.stale:
        changed = os.path.normpath(Path(manifest.source.folder, path))
        yield (
            f"{place}: {changed} has changed since commit {manifest.source.commit[:8]} was measured; "
            "measure and keep it again"
        )


def _changed_limits(answer: Answer, top: Path) -> Iterator[str]:
    manifest, place = answer.entry.manifest, os.path.relpath(answer.entry.stores[0].folder)
    study = Path(os.path.relpath(top / manifest.source.folder / manifest.source.study))
    if not answer.entry.measured or not study.is_file():
        return
    try:
        revised = Revision(Document(study)).applied_to(manifest)
    except InputError as error:
        yield str(error)
        return
    if _terms(revised) != _terms(manifest):
        command = shlex.join(["harness", "verdict", place, "--study", str(study), "--save"])
        yield f"{place}: {study} now has other limits, goals or approvals; run `{command}`"


def _terms(manifest: Manifest) -> list[object]:
    """What a study states. The default limits are the release's."""
    return [manifest.policy.model_dump(exclude={"defaults"}), *(variant.terms for variant in manifest.variants)]


def _change(declared: Settings, entry: Entry) -> Settings:
    """What the declared default sets otherwise than the baseline."""
    baseline = entry.arm(BASELINE).settings
    return {
        key: value for key, value in declared.items() if key not in baseline or not same_setting(value, baseline[key])
    }


def _same_change(a: Settings, b: Settings) -> bool:
    return a.keys() == b.keys() and all(same_setting(a[key], b[key]) for key in a)


def _default(name: str, declared: Settings, catalogue: Catalogue) -> Iterator[str]:
    answers = catalogue.find(name)
    if not answers:
        yield f"no result is of this study or model; {suggest(name, (e.manifest.name for e in catalogue.entries))}"
        return
    measured = False
    for answer in answers:
        entry = answer.entry
        change = _change(declared, entry)
        statuses = [verdict.status for variant, verdict in entry.rows if _same_change(variant.changed, change)]
        for later in answer.newer:
            decided = [
                row for row in later.rows if row[1].status != "deferred" and _same_change(row[0].changed, change)
            ]
            statuses = [verdict.status for _, verdict in decided] or statuses
        measured = measured or not change or bool(statuses)
        if change and statuses and "recommended" not in statuses:
            status, hardware = wording.STATUS[statuses[0]], wording.hardware(entry.manifest.machine)
            yield f"{wording.settings(change)} is {status} on {hardware}, not Recommended; change the default"
    if not measured:
        yield f"{wording.settings(declared)} was never measured, so it is not Recommended; add it as a candidate"


def check(root: Path, options: Options, fixed: list[str] | None) -> list[str]:
    """Only kept results count: fresh ones are not published."""
    catalogue = read_catalogue(options.results, root)
    problems = list(catalogue.damaged)
    for file in _markdown_files(root, options):
        problems += _blocks(file, catalogue, fixed)
    for entry in catalogue.entries:
        problems += _result(entry)
    top = Path(ask_git(root, "rev-parse", "--show-toplevel") or root)
    for answer in (answer for model in catalogue.models for answer in model.current):
        problems += [*_stale(answer), *_changed_limits(answer, top)]
    for name, declared in options.defaults.items():
        place = f"mkdocs.yml: extra.perfledger.defaults.{name}"
        problems += [f"{place}: {problem}" for problem in _default(name, declared, catalogue)]
    return [with_branch_hint(problem, root, options.results_branch) for problem in problems]
