"""Each kind of change is compared with the reference that isolates it."""

import json
import math

from conftest import ruled

from harness.records.store import Store

VIDEO = """
import os
import numpy as np
def generate(probe, *, cost=1.0, random=False, leak=0, drift=0, skip=None, flaky=False, seed=0, scheduler="ddim"):
    probe.resolved(weights="abc", decode="vae")
    if random:  # another seed in each process, and the same ones in each test run
        with open("runs", "a") as runs:
            seed = 10 + 10 * runs.tell()
            runs.write(".")
    if flaky:
        flaky = os.path.exists("ran twice")
        open("ran twice" if os.path.exists("ran") else "ran", "w").close()
    for step in probe.steps():
        spend(probe, cost)
        if step == 1:
            probe.mark("window")
        if step == 3:
            probe.mark("reset")
        latents = np.random.default_rng(seed + step % 3).integers(50, 200, (2, 16, 16, 3))
        latents = probe.pin("latents", latents)
        probe.frames((latents + leak * (step >= 3) + drift * (step == 2) + 30 * flaky).astype("uint8"))
        for frame in (2 * step, 2 * step + 1):
            if skip is not None and frame != skip:
                probe.presented(frame)
"""
TEXT = """
class Letters:
    def decode(self, ids):
        return chr(97 + ids[0] % 26)

def generate(probe, *, cost=1.0, slip=None, prompt=1):
    probe.tokenizer(Letters())
    for step in probe.steps():
        token = prompt + step
        for position in range(50):
            spend(probe, cost)
            right = (token * 7 + 3) % 101
            chosen = (right + 1) % 101 if [step, position] == slip else right
            token = probe.token(chosen, logits=[2.5 if i == chosen else 2.0 if i == right else 0 for i in range(101)])
"""


def candidate(name, settings=None, **keys):
    return {"name": name, "set": {"cost": 0.5, **(settings or {})}, **keys}


def psnr_db(error):
    return 20 * math.log10(255 / error)


def test_frames(project):
    cache = {"changes": "cache", "kind": "approximate", "approved": "yes"}
    candidates = [
        candidate("pinned", {"seed": 5}, changes="decoder", pins=["latents"]),
        candidate("same latents", changes="decoder", pins=["latents"]),
        candidate("unpinned", {"random": True}),
        candidate("misnamed pin", changes="decoder", pins=["latent"]),
        candidate("clean", **cache),
        candidate("leaks", {"leak": 1}, **cache),
        candidate("drifts", {"drift": 20}, **cache),
        candidate("flaky", {"flaky": True}),
        candidate("shows all", {"skip": -1}, changes="presentation"),
        candidate("skips", {"skip": 5}, changes="presentation"),
    ]
    project.study(VIDEO, candidates=candidates, steps=4, mode="solo", previews=[])
    verdicts = project.run()
    pin_differs = {
        name for name, verdict in verdicts.items() if "differs from the baseline's" in str(verdict["warnings"])
    }
    assert pin_differs == {"pinned"}
    assert [verdicts[name]["status"] for name in ("pinned", "clean", "shows all")] == ["recommended"] * 3
    assert ruled(verdicts["unpinned"], "rejected", "limit-missed", metric="psnr_db")
    assert ruled(verdicts["misnamed pin"], "deferred", "pin-unused", pin="latent")
    assert ruled(verdicts["leaks"], "rejected", "state-leak", frame=6)
    assert ruled(verdicts["drifts"], "rejected", "limit-missed", span="after", frame=4, worst=psnr_db(20))
    assert ruled(verdicts["flaky"], "rejected", "timed-run-differs", round=1, cause={"worst": psnr_db(30)})
    assert ruled(verdicts["skips"], "rejected", "faulty", faults=[{"kind": "dropped", "frame": 5}])
    assert not (project.result / "media").exists()


def test_an_unrepeatable_baseline_vouches_only_for_pinned_candidates_it_can(project):
    project.study(VIDEO, settings={"random": True}, candidates=[candidate("c")], steps=2, previews=[])
    assert ruled(project.run()["c"], "deferred", "baseline-fails-check", golden=False)


def test_a_port_must_match_its_golden_facts(project):
    ports = [candidate("port", changes="port"), candidate("other", {"scheduler": "euler"}, changes="port")]
    project.study(VIDEO, candidates=ports, golden="golden.json", previews=[], steps=2)
    assert "harness golden" in project.refuses("harness", "run", "study.yaml")
    project.call("harness", "golden", "study.yaml")
    port, other = project.run().values()
    assert port["status"] == "recommended" and ruled(other, "deferred", "refused")
    assert "`scheduler` is ddim there and euler here" in other["findings"][0]["cause"]
    golden = json.loads((project.folder / "golden.json").read_text())
    del golden["cases"]["default"]["facts"]["weights"]
    project.write("golden.json", json.dumps(golden))
    assert "must match in weights" in project.run(out="again")["port"]["findings"][0]["cause"]


def test_tokens_are_forced_one_by_one(project):
    project.study(TEXT, candidates=[candidate("slips", {"slip": [1, 10]})], golden="golden.json")
    project.call("harness", "golden", "study.yaml")
    [verdict] = project.run().values()
    [quality] = Store(project.result).load().quality_of("slips")
    tokens = quality.output("tokens")
    agreeing = {name: (sum(series.values), sum(series.reference)) for name, series in tokens.series.items()}
    assert (quality.reference, agreeing) == ("golden", {"free_agreeing": (160, 200), "forced_agreeing": (199, 200)})
    excerpt, first = tokens.excerpt, tokens.excerpt.first_difference
    assert (first.step, first.position, first.margin) == (1, 10, 0.5)
    assert excerpt.text[:10] == excerpt.reference_text[:10] and excerpt.text[10] != excerpt.reference_text[10]
    assert ruled(verdict, "rejected", "below-baseline", baseline=1, candidate=0.995)
    assert project.decision["measure"] == "mean_step_s"
    project.study(TEXT, candidates=[candidate("slips", {"slip": [1, 10]})])
    assert ruled(project.run(out="without golden")["slips"], "rejected", "limit-missed", metric="kl")


def test_tensors_have_tolerances_by_type(project):
    workload = """
        import numpy as np
        def generate(probe, *, cost=1.0, dtype="float32", error=0.0, size=99):
            for step in probe.steps():
                spend(probe, cost)
                x = np.linspace(-1, 1, size) + error
                probe.tensor("x", np.append(x, [-6e4, -np.inf]).astype(dtype))
    """
    changes = {
        "rounding": {"error": 1e-6},
        "wrong": {"error": 1e-3},
        "half": {"dtype": "float16"},
        "shape": {"size": 9},
    }
    project.study(workload, candidates=[candidate(name, settings) for name, settings in changes.items()])
    assert [verdict["status"] for verdict in project.run().values()] == [
        "recommended",
        "rejected",
        "rejected",
        "rejected",
    ]


def test_a_workload_that_ignores_the_forced_token_is_told(project):
    workload = TEXT.replace("token = probe.token(", "token = chosen; probe.token(")
    project.study(workload, candidates=[candidate("slips", {"slip": [1, 10]})])
    assert project.run()["slips"]["status"] not in ("recommended", "opt-in")
    [quality] = Store(project.result).load().quality_of("slips")
    assert "feeds back what probe.token returns" in quality.output("tokens").remarks["token_agreement"]
