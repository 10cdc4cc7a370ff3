"""The final comparison: baseline and optimized side by side, and what was not measured."""

from collections.abc import Iterator

from harness.analysis.insights import bottlenecks
from harness.present import profiles, wording
from harness.present.quality.checks import check_row
from harness.records.manifest import BASELINE, Imported, Manifest, Variant
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts.waterfall import waterfall
from reportgen.html import Links, Table
from reportgen.pages.page import Page, Site
from reportgen.pages.summary import bottleneck
from reportgen.tables import external
from reportgen.tables.configuration import configuration
from reportgen.tables.verdicts import measures_table, opt_ins_table, telling_measures


def _untested(manifest: Manifest) -> list[str]:
    paths = [f"{v.name}: not run here, as {v.not_run}" for v in manifest.candidates if v.not_run]
    paths += [f"{v.name}: only a hypothesis" for v in manifest.candidates if v.hypothesis]
    paths += [
        f"Case {case.name}: a smoke case, not held to the quality limits" for case in manifest.cases if case.smoke
    ]
    if isinstance(manifest, Imported):
        paths += [f"Benchmark {case.name}: only one side has it" for case in manifest.unmatched]
    return paths


def _new_settings(entry: Entry, optimized: Variant) -> list[str]:
    before, after = entry.arm(BASELINE).settings, entry.arm(optimized.name).settings
    return [f"The setting {name}={wording.setting(value)}" for name, value in after.items() if name not in before]


def _new_variables(baseline: Variant, optimized: Variant) -> list[str]:
    return optimized.variables + [
        f"{name}={value}" for name, value in optimized.env.items() if name not in baseline.env
    ]


def _package(name: str) -> str:
    return name.lower().replace("_", "-")


def _new_dependencies(entry: Entry, optimized: Variant) -> list[str]:
    manifest = entry.manifest
    packages = entry.environment(optimized.name).packages.keys() - entry.environment().packages.keys()
    packages |= set(optimized.requires.packages) - set(manifest.baseline.requires.packages)
    reasons = {_package(name): reason for name, reason in manifest.report.dependencies.items()}
    names = sorted({*map(_package, packages), *reasons})
    return [f"{name}: {reasons.get(name) or 'no justification was given'}" for name in names]


def _lists(entry: Entry, optimized: Variant) -> dict[str, list[str]]:
    manifest, report = entry.manifest, entry.manifest.report
    return {
        "Paths not tested": report.untested + _untested(manifest),
        "New interfaces or configuration": report.interfaces + _new_settings(entry, optimized),
        "New environment variables": report.variables + _new_variables(manifest.baseline, optimized),
        "New dependencies": _new_dependencies(entry, optimized),
    }


def _is_the_answer(variant: Variant, profiled: Entry, answer: Answer) -> bool:
    entry, optimized = answer.entry, answer.variant
    if (variant.revision, variant.settings) != (optimized.revision, optimized.settings):
        return False
    return bool(variant.revision) or profiled.manifest.source.paths == entry.manifest.source.paths


def _profiled(model: Model, answer: Answer) -> dict[str, str] | None:
    """The top bottleneck in a profile of this very variant, on this stack."""
    for profiled in reversed(model.profiles):
        if profiled.stack_id != answer.entry.stack_id:
            continue
        for profile in profiled.result.profiles:
            ranked = bottlenecks.ranked(profile)
            if ranked and _is_the_answer(profiled.manifest.variant(profile.variant), profiled, answer):
                what, why = profiles.explain(ranked[0])
                return {"address": profiled.address, "what": what, "why": why}
    return None


def _checks_table(answer: Answer) -> Table:
    several, checks = len(answer.entry.manifest.all_cases) > 1, answer.pick.checks if answer.pick else []
    return Table.of([{"Case": check.case if several else "", **check_row(check)} for check in checks], "Quality checks")


def _block(model: Model, answer: Answer, to: Links) -> dict[str, object]:
    entry = answer.entry
    return {
        "answer": answer,
        "measures": measures_table(entry.baseline, answer.pick, telling_measures(entry)),
        "opt_ins": opt_ins_table(answer, to),
        "gap": external.gap_to_references(answer),
        "waterfall": waterfall(entry),
        "configuration": configuration(entry, [answer.variant] if answer.pick else []),
        "checks": _checks_table(answer),
        "bottleneck": bottleneck(answer),
        "profiled": _profiled(model, answer),
        "lists": _lists(entry, answer.variant),
    }


def pages(site: Site, model: Model) -> Iterator[Page]:
    address = f"{model.address}final/"
    if final := [answer for answer in model.judged if answer.pick or answer.opt_ins]:
        blocks = [_block(model, answer, site.links(address)) for answer in final]
        yield site.page(address, "final.md", "Final comparison", model=model, blocks=blocks)
