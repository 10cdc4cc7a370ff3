"""One result in full: every candidate beside the baseline, with its evidence and how to reproduce it."""

from collections.abc import Iterator
from urllib.parse import quote

from harness.analysis import acceptance, campaign, cautions
from harness.analysis.decide import command_for, gating_cases
from harness.analysis.metrics import METRICS
from harness.present import wording
from harness.records.base import Record
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.records.quality import Quality
from harness.records.run import Run
from harness.records.verdict import Decision, Verdict
from reportgen.catalogue.entry import Entry, Model
from reportgen.charts import quality as quality_charts
from reportgen.charts import serving, timing
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import devices, external, verdicts

LOG_CHARACTERS = 3000
CHARTED_CASES = 4
PREVIEWS = {
    "video": "Video",
    "side-by-side": "Side by side",
    "difference": "Amplified difference",
    "contact-sheet": "Contact sheet",
    "worst-frames": "Worst frames",
}


class Raw(Record):
    """All of a result's records in one download."""

    manifest: Manifest
    verdict: Decision
    runs: list[Run]
    quality: list[Quality]


def _outputs(entry: Entry, quality: Quality, verdict: Verdict | None, to: Links) -> dict[str, object]:
    here = {preview.kind: preview for preview in quality.previews if entry.file(preview.path)}
    base = entry.manifest.artifact_url
    links = {
        PREVIEWS[preview.kind]: to(entry.address + quote(preview.path))
        if preview.kind in here
        else f"{base}/{quote(preview.path)}"
        for preview in quality.previews
        if preview.kind in here or base
    }
    checks = [check for check in verdict.checks if check.case == quality.case] if verdict else []
    free = [check for check in checks if check.state == "shown" and check.limit is None and quality.frames]
    limit = next((check.limit for check in checks if check.metric == "psnr_db"), None)
    psnr = METRICS["psnr_db"].per_frame(quality.frames) if quality.frames else []
    return {
        "quality": quality,
        "smoke": quality.case not in gating_cases(entry.manifest),
        "checks": Table.of((acceptance.check_row(check) for check in checks if check not in free), "Quality checks"),
        "free": Table.of(map(acceptance.check_row, free), "Metrics without a limit"),
        "notes": [check.message for check in checks if check.state == "shown" and check.message],
        "links": links,
        "absent": [
            PREVIEWS[preview.kind].lower() for preview in quality.previews if PREVIEWS[preview.kind] not in links
        ],
        "urls": {kind: links[PREVIEWS[kind]] for kind in here},
        "layout": here["side-by-side"].layout if "side-by-side" in here else None,
        "worst": METRICS["psnr_db"].worst(psnr) if psnr else 0,
        "curve": quality_charts.per_frame(quality.frames, limit) if quality.frames and verdict else None,
    }


def _failures(entry: Entry, name: str) -> list[tuple[Run, str]]:
    runs = [
        run for run in entry.result.runs if run.variant == name and not run.ok and entry.manifest.origin != "imported"
    ]
    return [(run, next(filter(None, (store.log(run) for store in entry.stores)), "")) for run in runs]


def _logs(entry: Entry, name: str) -> list[tuple[Run, str]]:
    return [
        (run, log[-LOG_CHARACTERS:])
        for run, log in _failures(entry, name)
        if run.purpose != "capacity" or run.outcome != "out-of-memory"
    ]


def _candidate(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    cases = [[case, verdicts.speedup_cell(speedup)] for case, speedup in verdict.cases.items()]
    return {
        "variant": variant,
        "verdict": verdict,
        "settings": wording.settings(variant.changed),
        "measures": verdicts.measures_table(entry.against(verdict), verdict, verdicts.telling_measures(entry))
        if verdict.measures
        else None,
        "commit_line": campaign.commit_line(entry.manifest, verdict, entry.decision.measure)
        if verdict.status in campaign.KEPT
        else "",
        "cases": Table(["Case", "Speedup"], cases, "Speedup by case"),
        "outputs": [_outputs(entry, quality, verdict, to) for quality in entry.result.quality_of(variant.name)],
        "logs": _logs(entry, variant.name),
        "command": acceptance.in_folder(entry.manifest, command_for(entry.manifest, variant))
        if entry.manifest.origin == "measured" and not variant.hypothesis
        else "",
    }


def configuration(entry: Entry, variants: list[Variant]) -> list[Table]:
    """The baseline's settings in full, then whatever differs in the others. Both say what really took effect."""

    def facts(variant: Variant) -> dict[str, tuple[str, str]]:
        run = next((run for run in entry.result.runs_of(variant.name) if run.ok), None)
        defaults, resolved = (run.defaults, run.resolved) if run else ({}, {})
        environment, shared = entry.environment(variant.name), entry.environment()
        asked = {**defaults, **variant.settings, **{f"${name}": value for name, value in variant.env.items()}}
        asked |= {"interpreter": variant.python} if variant.python else {}
        asked |= {"commit": variant.revision[:12]} if variant.revision else {}
        asked |= {"pins": ", ".join(variant.pins)} if variant.pins else {}
        resolved = resolved | {
            name: version for name, version in environment.packages.items() if shared.packages.get(name) != version
        }
        asked |= {"ranks": variant.ranks} if any(other.ranks > 1 for other in variants) else {}
        kernels = cautions.attention_kernels(entry.result, variant.name)
        resolved |= {"attention kernels": kernels} if kernels else {}
        resolved |= {"python": environment.python} if environment.python not in ("", shared.python) else {}
        resolved |= {name: value for name, value in environment.runtime.items() if shared.runtime.get(name) != value}
        return {
            name: (
                wording.setting(asked[name]) if name in asked else "",
                wording.setting(resolved[name]) if name in resolved else "",
            )
            for name in {**asked, **resolved}
        }

    base = facts(variants[0])
    changes: list[dict[str, object]] = [
        {
            "Candidate": variant.name,
            "Setting": name,
            "Baseline": base.get(name, [""])[0],
            "Requested": asked,
            "Took effect": got,
        }
        for variant in variants[1:]
        for name, (asked, got) in facts(variant).items()
        if asked != base.get(name, [""])[0] or (got and got != base.get(name, ["", ""])[1])
    ]
    rows: list[dict[str, object]] = [
        {"Setting": name, "Requested": asked, "Took effect": got} for name, (asked, got) in base.items()
    ]
    return [Table.of(rows, "The baseline's settings"), Table.of(changes, "The candidates' settings")]


def _files(entry: Entry) -> Iterator[dict[str, object]]:
    for run in entry.result.runs:
        if report := run.reported:
            file = Cell(report.file, f"SHA-256 {report.sha256[:16]}")
            stages = ", ".join(f"{name} {wording.seconds(seconds)}" for name, seconds in report.stages_s.items())
            yield {
                "File": file,
                "Benchmark": run.case * (run.case != "default"),
                "Producer": report.producer,
                "Stages": stages,
                "Settings": wording.settings(report.settings),
            }


def _search(entry: Entry) -> Table:
    tried: dict[str, dict[int, bool]] = {}
    for run in entry.result.runs:
        if run.size is not None:
            sizes = tried.setdefault(run.variant, {})
            sizes[run.size] = sizes.get(run.size, True) and run.ok
    rows = [
        [name, *(", ".join(str(size) for size in sorted(sizes) if sizes[size] == fits) for fits in (True, False))]
        for name, sizes in tried.items()
    ]
    return Table(["Variant", "Fitted", "Did not fit"], rows, "Capacity search")


def _pages(site: Site, model: Model, entry: Entry) -> Iterator[Page]:
    manifest, address = entry.manifest, entry.address
    to = site.links(address)
    cases = gating_cases(manifest)[:CHARTED_CASES]
    charts = [chart(entry, case) for case in cases for chart in (timing.steps, timing.distribution)]
    inputs = [
        [Cell(case.name, "smoke" * case.smoke), wording.settings(case.inputs)]
        for case in manifest.cases
        if case.inputs and not entry.is_listing
    ]
    yield site.page(
        address,
        "result.md",
        manifest.name,
        listed=False,
        model=model,
        entry=entry,
        warnings=acceptance.all_warnings(entry.decision),
        table=None if entry.is_listing else verdicts.acceptance_table(entry, to),
        benchmarks=external.benchmarks_table(entry),
        files=Table.of(_files(entry), "Imported files", prose=["Settings"]),
        interactions=Table.of(acceptance.interaction_rows(entry.decision), "Interactions"),
        speedups=timing.speedups(entry),
        candidates=[_candidate(entry, variant, verdict, to) for variant, verdict in entry.rows],
        baseline=verdicts.measures_table(entry.decision.baseline, None, verdicts.telling_measures(entry)),
        baseline_logs=_logs(entry, BASELINE),
        baseline_outputs=[
            _outputs(entry, q, None, to) for q in entry.result.quality_of(BASELINE) if q.reference == "repeat"
        ],
        charts=[
            chart for chart in (*charts, *serving.samples(entry), timing.stages(entry), timing.memory(entry)) if chart
        ],
        search=_search(entry),
        devices=list(
            filter(None, (table(entry) for table in (devices.scaling_table, devices.ranks_table, devices.gpus_table)))
        ),
        configuration=[
            *configuration(entry, manifest.variants),
            Table(["Case", "Inputs"], inputs, "Cases", prose=["Inputs"]),
        ],
        command=acceptance.in_folder(manifest, manifest.command),
    )
    raw = Raw.model_construct(
        manifest=manifest, verdict=entry.decision, runs=entry.result.runs, quality=entry.result.quality
    )
    yield Page(f"{address}raw.json", raw.model_dump_json(exclude_unset=True))
    for variant in manifest.variants:
        for run, log in _failures(entry, variant.name):
            yield Page(f"{address}logs/{run.stem}.txt", log)
    for quality in entry.result.quality:
        for preview in quality.previews:
            if file := entry.file(preview.path):
                yield Page(address + preview.path, file)


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        for entry in model.entries:
            yield from _pages(site, model, entry)
