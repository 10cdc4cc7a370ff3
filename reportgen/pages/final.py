"""The final comparison: baseline and optimized side by side, and what was not measured."""

from collections.abc import Iterator

from harness.analysis import acceptance, bottlenecks
from harness.present import wording
from harness.records.manifest import Variant
from reportgen.catalogue.entry import Entry, Model
from reportgen.charts.waterfall import waterfall
from reportgen.html import Table
from reportgen.pages.page import Page, Site
from reportgen.pages.result import configuration
from reportgen.pages.summary import bottleneck
from reportgen.tables import external, verdicts


def _lists(entry: Entry, optimized: Variant) -> dict[str, list[str]]:
    manifest, baseline = entry.manifest, entry.manifest.baseline

    untested = [
        *(f"{variant.name}: not run here, as {variant.not_run}" for variant in manifest.candidates if variant.not_run),
        *(f"{variant.name}: only a hypothesis" for variant in manifest.candidates if variant.hypothesis),
        *(f"Case {case.name}: a smoke case, not held to the quality limits" for case in manifest.cases if case.smoke),
    ]
    before = entry.settings_of(baseline)
    settings = [
        f"The setting {name}={wording.setting(value)}"
        for name, value in entry.settings_of(optimized).items()
        if name not in before
    ]
    variables = [
        *optimized.variables,
        *(f"{name}={value}" for name, value in optimized.env.items() if name not in baseline.env),
    ]
    packages = entry.environment(optimized.name).packages.keys() - entry.environment().packages.keys()
    packages |= set(optimized.requires.packages) - set(baseline.requires.packages)
    reasons = {name.lower().replace("_", "-"): reason for name, reason in manifest.report.dependencies.items()}
    names = sorted({name.lower().replace("_", "-") for name in packages} | reasons.keys())
    return {
        "Paths not tested": [*manifest.report.untested, *untested],
        "New interfaces or configuration": [*manifest.report.interfaces, *settings],
        "New environment variables": [*manifest.report.variables, *variables],
        "New dependencies": [f"{name}: {reasons.get(name) or 'no justification was given'}" for name in names],
    }


def _profiled(model: Model, entry: Entry, optimized: Variant) -> tuple[Entry, bottlenecks.Bottleneck] | None:
    """The top bottleneck in a profile of this very variant, on this stack."""
    for other in reversed(model.profiles):
        for profile in other.result.profiles if other.stack_id == entry.stack_id else []:
            variant = next(variant for variant in other.manifest.variants if variant.name == profile.variant)
            same_code = variant.revision == optimized.revision and (
                variant.revision or other.manifest.source.paths == entry.manifest.source.paths
            )
            if same_code and variant.settings == optimized.settings and (found := bottlenecks.ranked(profile)):
                return other, found[0]
    return None


def _block(model: Model, entry: Entry) -> dict[str, object]:
    variant, verdict = entry.best or (entry.manifest.baseline, None)
    checks = [
        {"Case": check.case * (len(entry.manifest.cases) > 1), **acceptance.check_row(check)}
        for check in (verdict.checks if verdict else [])
    ]
    return {
        "entry": entry,
        "variant": variant,
        "verdict": verdict,
        "measures": verdicts.measures_table(entry.decision.baseline, verdict, verdicts.telling_measures(entry)),
        "gap": external.gap_to_references(entry),
        "waterfall": waterfall(entry),
        "configuration": configuration(entry, [entry.manifest.baseline, *([variant] if verdict else [])]),
        "checks": Table.of(checks, "Quality checks"),
        "bottleneck": bottleneck(entry),
        "profiled": _profiled(model, entry, variant),
        "lists": _lists(entry, variant),
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        blocks = [_block(model, entry) for entry in model.judged if not entry.manifest.baseline.not_run]
        yield site.page(f"{model.address}final/", "final.md", "Final comparison", model=model, blocks=blocks)
