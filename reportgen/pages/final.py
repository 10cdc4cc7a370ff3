"""The final comparison: baseline and optimized side by side, and what was not measured."""

from collections.abc import Iterator

from harness.analysis import bottlenecks
from harness.present import profiles, wording
from harness.present.checks import check_row
from harness.records.manifest import BASELINE, Imported, Manifest, Variant
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts.waterfall import waterfall
from reportgen.html import Table
from reportgen.pages.page import Page, Site
from reportgen.pages.summary import bottleneck
from reportgen.tables import external
from reportgen.tables.configuration import configuration
from reportgen.tables.verdicts import measures_table, telling_measures


def _untested(manifest: Manifest) -> list[str]:
    paths = [f"{v.name}: not run here, as {v.not_run}" for v in manifest.candidates if v.not_run]
    paths += [f"{v.name}: only a hypothesis" for v in manifest.candidates if v.hypothesis]
    paths += [
        f"Case {case.name}: a smoke case, not held to the quality limits" for case in manifest.cases if case.smoke
    ]
    if isinstance(manifest, Imported):
        paths += [f"Benchmark {case.name}: only one side has it" for case in manifest.unmatched]
    return paths


def _new_settings(entry: Entry) -> list[str]:
    before, after = entry.side(BASELINE).settings, entry.side(entry.answer.name).settings
    return [f"The setting {name}={wording.setting(value)}" for name, value in after.items() if name not in before]


def _new_variables(baseline: Variant, optimized: Variant) -> list[str]:
    return optimized.variables + [
        f"{name}={value}" for name, value in optimized.env.items() if name not in baseline.env
    ]


def _package(name: str) -> str:
    return name.lower().replace("_", "-")


def _new_dependencies(entry: Entry) -> list[str]:
    manifest, optimized = entry.manifest, entry.answer_variant
    packages = entry.environment(optimized.name).packages.keys() - entry.environment().packages.keys()
    packages |= set(optimized.requires.packages) - set(manifest.baseline.requires.packages)
    reasons = {_package(name): reason for name, reason in manifest.report.dependencies.items()}
    names = sorted({*map(_package, packages), *reasons})
    return [f"{name}: {reasons.get(name) or 'no justification was given'}" for name in names]


def _lists(entry: Entry) -> dict[str, list[str]]:
    manifest, report = entry.manifest, entry.manifest.report
    return {
        "Paths not tested": report.untested + _untested(manifest),
        "New interfaces or configuration": report.interfaces + _new_settings(entry),
        "New environment variables": report.variables + _new_variables(manifest.baseline, entry.answer_variant),
        "New dependencies": _new_dependencies(entry),
    }


def _is_the_answer(variant: Variant, profiled: Entry, entry: Entry) -> bool:
    optimized = entry.answer_variant
    if (variant.revision, variant.settings) != (optimized.revision, optimized.settings):
        return False
    return bool(variant.revision) or profiled.manifest.source.paths == entry.manifest.source.paths


def _profiled(model: Model, entry: Entry) -> dict[str, str] | None:
    """The top bottleneck in a profile of this very variant, on this stack."""
    for profiled in reversed(model.profiles):
        if profiled.stack_id != entry.stack_id:
            continue
        for profile in profiled.result.profiles:
            ranked = bottlenecks.ranked(profile)
            if ranked and _is_the_answer(profiled.manifest.variant(profile.variant), profiled, entry):
                what, why = profiles.explain(ranked[0])
                return {"address": profiled.address, "what": what, "why": why}
    return None


def _checks_table(entry: Entry) -> Table:
    if not entry.best:
        return Table.of([], "Quality checks")
    several = len(entry.manifest.all_cases) > 1
    rows = [{"Case": check.case if several else "", **check_row(check)} for check in entry.best.checks]
    return Table.of(rows, "Quality checks")


def _block(model: Model, entry: Entry) -> dict[str, object]:
    return {
        "entry": entry,
        "variant": entry.answer_variant,
        "verdict": entry.best,
        "measures": measures_table(entry.baseline, entry.best, telling_measures(entry)),
        "gap": external.gap_to_references(entry),
        "waterfall": waterfall(entry),
        "configuration": configuration(entry, [entry.answer_variant] if entry.best else []),
        "checks": _checks_table(entry),
        "bottleneck": bottleneck(entry),
        "profiled": _profiled(model, entry),
        "lists": _lists(entry),
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        blocks = [_block(model, entry) for entry in model.judged if not entry.manifest.baseline.not_run]
        yield site.page(f"{model.address}final/", "final.md", "Final comparison", model=model, blocks=blocks)
