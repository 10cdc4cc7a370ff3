import json
import math

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.decide import decide
from harness.records.manifest import SCHEMA_VERSION
from harness.records.quality import FrameScores, Quality
from harness.records.run import Run, Step
from harness.records.store import Store, find_results

FORMATS = ROOT / "tests/formats"
names = st.text(min_size=1)
seconds = st.floats(0, 1e6)
steps = st.builds(Step, seconds=seconds, stages_s=st.dictionaries(names, seconds), token_s=st.lists(seconds))
values = st.recursive(st.none() | st.booleans() | st.integers() | seconds | st.text(), st.lists, max_leaves=4)


@given(names, names, st.lists(steps, max_size=4), st.dictionaries(names, values), st.lists(st.floats(), max_size=4))
def test_records_come_back_as_they_were_stored(tmp_path_factory, variant, case, steps, resolved, errors):
    store, key = Store(tmp_path_factory.mktemp("result")), {"variant": variant, "case": case, "group": "solo"}
    store.save(run := Run(**key, steps=steps, resolved=resolved))
    store.save(Quality(**key, frames=FrameScores(count=4, reference_count=4, mse=errors)))
    assert store.read_all(Run, "runs") == [run]
    assert store.read_all(Quality, "quality")[0].frames.mse == pytest.approx(errors, rel=0, abs=0, nan_ok=True)
    for file in store.folder.rglob("*.json"):
        json.loads(file.read_bytes(), parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


def holds(loaded, stored):
    """Whether every stored value is still there."""
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_results_of_each_released_format_open_whole(project, version):
    """The fixtures are real results. They must never be edited or regenerated."""
    folders = find_results(FORMATS / f"v{version}")
    assert {Store(folder).manifest().origin for folder in folders} == {"measured", "imported", "compared", "profiled"}
    for store in map(Store, folders):
        result, stored = store.load(), store.decision()
        records = [result.manifest, *result.runs, *result.quality, *result.profiles, stored]
        files = [
            file
            for pattern in ("result.json", "runs/*", "quality/*", "profiles/*", "verdict.json")
            for file in sorted(store.folder.glob(pattern))
        ]
        for record, file in zip(records, files, strict=True):
            assert holds(json.loads(record.model_dump_json()), json.loads(file.read_bytes())), file
        for then, now in zip(stored.candidates, decide(result).candidates, strict=True):
            assert then.status == now.status
            assert then.speedup == now.speedup or math.isclose(then.speedup.low, now.speedup.low)
    assert project.json("reportgen", "build", "--strict", "--results", FORMATS / f"v{version}")["results"] == len(
        folders
    )
