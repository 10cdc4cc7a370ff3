import json
import math
import shutil

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from harness.actions.conclude import conclude
from harness.actions.verdict import rejudge
from harness.analysis.verdict.decide import decide, stored_decision
from harness.analysis.verdict.findings import KINDS
from harness.errors import InputError
from harness.present import verdicts
from harness.present.documents import decision_document
from harness.records.manifest import Gpu, Machine
from harness.records.migrations import SCHEMA_VERSION, format_2
from harness.records.quality import OutputComparison, Quality, Series
from harness.records.run import Run
from harness.records.steps import Step
from harness.records.store import Store, find_results
from harness.runner.host.machine import processor_name
from harness.runner.progress import ProgressLog

FORMATS = ROOT / "tests/formats"
FIXTURES = find_results(FORMATS)
"""Real results of each released format. They must never be edited or regenerated."""
each_fixture = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
names = st.text(min_size=1)
seconds = st.floats(0, 1e6)
steps = st.builds(Step, seconds=seconds, stages_s=st.dictionaries(names, seconds), token_s=st.lists(seconds))
values = st.recursive(st.none() | st.booleans() | st.integers() | seconds | st.text(), st.lists, max_leaves=4)


@given(names, names, st.lists(steps, max_size=4), st.dictionaries(names, values), st.lists(st.floats(), max_size=4))
def test_records_come_back_as_they_were_stored(tmp_path_factory, variant, case, steps, resolved, errors):
    store, key = Store(tmp_path_factory.mktemp("result")), {"variant": variant, "case": case, "group": "solo"}
    store.save(run := Run(**key, steps=steps, resolved=resolved))
    store.save(Quality(**key, outputs=[OutputComparison(kind="frames", series={"mse": Series(values=errors)})]))
    assert store.read_all(Run, "runs") == [run]
    [frames] = store.read_all(Quality, "quality")[0].outputs
    assert frames.series["mse"].values == pytest.approx(errors, rel=0, abs=0, nan_ok=True)
    for file in store.folder.rglob("*.json"):
        json.loads(file.read_bytes(), parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


def leaves(document):
    """Its numbers and texts, wherever they lie."""
    if isinstance(document, dict):
        return leaves(list(document.values()))
    if isinstance(document, list):
        return {leaf for item in document for leaf in leaves(item)}
    return {document} if document and not isinstance(document, bool) else set()


def without_findings(document):
    if isinstance(document, dict):
        return {key: without_findings(value) for key, value in document.items() if key not in ("findings", "finding")}
    return list(map(without_findings, document)) if isinstance(document, list) else document


def within(stored, loaded):
    """Whether every stored value is still there, under its name."""
    if isinstance(stored, dict):
        return all(key in loaded and within(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(within, stored, loaded))
    return loaded in (stored, math.inf if stored == "inf" else stored)


@each_fixture
def test_a_released_result_opens_with_all_that_it_held(folder):
    result = Store(folder).load()
    parts = {
        "result.json": [result.manifest],
        "runs/*": [*result.runs, *result.imported],
        "quality/*": result.quality,
        "profiles/*": result.profiles,
    }
    # Format 1 had a version in its manifest alone, and gave a made-up group to results that have no runs of ours.
    # An import's number of rounds follows from its runs.
    made_up = {int(folder.parent.name[1:])}
    if result.manifest.origin != "measured":
        made_up |= {"files", "solo", "cold", len({run.round for run in result.imported})}
    for pattern, records in parts.items():
        for record, file in zip(records, sorted(folder.glob(pattern)), strict=True):
            assert leaves(json.loads(file.read_bytes())) - leaves(json.loads(record.model_dump_json())) <= made_up, file


@pytest.mark.parametrize("folder", find_results(FORMATS / "v2"), ids=lambda folder: folder.name)
def test_a_verdict_of_format_2_opens_as_it_was_stored(folder):
    decision = stored_decision(Store(folder))
    loaded = json.loads(decision.model_dump_json()) | {"schema_version": 2}
    stored = json.loads((folder / "verdict.json").read_bytes())
    assert within(without_findings(stored), loaded) and leaves(stored) - leaves(loaded) <= {"likely-price"}
    assert all(verdicts.reasons(Store(folder).manifest(), verdict) for verdict in decision.candidates)


def test_the_gains_that_format_2_had_passed_stand_and_its_doubts_are_not_forgotten(tmp_path):
    [folder] = FORMATS.glob("v2/detectors-*")
    expected = {"fast": "recommended", "table": "deferred", "pool": "deferred", "disk": "deferred"}
    store = Store(shutil.copytree(folder, tmp_path / "result"))
    for _ in range(2):
        judged = rejudge(store.folder, None, ProgressLog(print), save=True)
        assert expected.items() <= {verdict.name: verdict.status for verdict in judged.decision.candidates}.items()


def test_each_kind_of_finding_of_format_2_still_opens():
    facts = dict.fromkeys(("before_s", "after_s", "saved_s", "lost_s", "compiling_s", "check_s", "timed_s"), 0.5)
    facts |= {
        "share": 0.1,
        "ratio": 1.2,
        "steps": 8,
        "repeats": 7,
        "output": "x",
        "shift": {"measure": "step_s", "gain": {"estimate": 2}},
    }
    released = set((ROOT / "tests/released/2/kinds.txt").read_text().split()) - {"likely-price"}
    for kind in released - KINDS.keys() | {"gain-only-on-repeats"}:
        [finding] = format_2.upgrade(
            "verdict.json", {"findings": [{"kind": kind, "effect": "missing", **facts}]}, dict
        )["findings"]
        assert (
            finding["kind"] == "recorded" and finding["facts"] == {"kind": kind, **facts} and "{" not in finding["text"]
        )


@pytest.mark.parametrize("folder", find_results(FORMATS / "v1"), ids=lambda folder: folder.name)
def test_a_released_verdict_keeps_its_words_its_numbers_and_its_rule(folder):
    store = Store(folder)
    stored = json.loads((folder / "verdict.json").read_bytes())
    stored.pop("schema_version", None)
    decision = stored_decision(store)
    assert within(stored, decision_document(store.manifest(), decision)) and decision.rule_version == 1
    for then, now in zip(decision.candidates, decide(store.load()).candidates, strict=True):
        if store.manifest().origin != "measured":  # in one of them, the mean does not bear the median out
            assert then.status == now.status or (folder.name.startswith("hyperfine") and now.status == "rejected")
        elif any(run.steps and not run.benchmarks for run in store.load().runs_of(now.name)):
            assert now.status != "recommended", "its clock was stopped for outputs"


def test_each_released_format_has_a_fixture_of_every_kind_and_gives_a_site(project):
    for version in FORMATS.iterdir():
        folders = find_results(version)
        assert {Store(f).manifest().origin for f in folders} == {"measured", "imported", "compared", "profiled"}
        assert project.json("reportgen", "build", "--strict", "--results", version)["results"] == len(folders)


@each_fixture
def test_a_folder_may_mix_formats(tmp_path, folder):
    """As it does once an old result has been judged again."""
    store = Store(shutil.copytree(folder, tmp_path / "result"))
    before = store.load()
    store.save(before.manifest)
    decision = conclude(store).decision
    assert json.loads((store.folder / "verdict.json").read_bytes())["schema_version"] == SCHEMA_VERSION
    assert store.load() == before
    assert stored_decision(store).model_dump_json() == decision.model_dump_json()


@pytest.mark.parametrize("content", ["{}", "[]", '{"groups": []}', '{"schema_version": "2"}', '{"schema_version": 2}'])
def test_a_manifest_of_no_format_is_named(tmp_path, content):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(InputError, match=r"result\.json: is damaged"):
        Store(tmp_path).load()


def test_the_key_that_addresses_are_hashed_from_never_changes():
    machine = Machine(cpu="Xeon", cores=1024, gpus=[Gpu(name="H100"), Gpu(name="L4"), Gpu(name="H100")])
    assert (machine.key, Machine().key) == ("2 × H100, 1 × L4, Xeon, 1,024 cores", "unknown hardware")


def test_generations_that_share_a_name_are_told_apart():
    def name(model_name, family):
        return processor_name(f"cpu family\t: {family}\nmodel\t\t: 1\nmodel name\t: {model_name}\n")

    assert name("AMD EPYC", 25) != name("AMD EPYC", 26)
    assert name("AMD EPYC 7763 64-Core Processor", 25) == "AMD EPYC 7763 64-Core Processor"
