"""Each kind of change is compared with the reference that isolates it."""

import json

from harness.records.store import Store

VIDEO = """
import os
import numpy as np
def generate(probe, *, cost=1.0, random=False, leak=0, drift=0, skip=None, flaky=False, seed=0, scheduler="ddim"):
    probe.resolved(weights="abc", decode="vae")
    if random:  # another seed in each process, and the same ones in each test run
        with open("runs", "a") as runs:
            seed = 10 * runs.tell()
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
        token = prompt
        for position in range(50):
            spend(probe, cost)
            right = (token * 7 + 3) % 101
            chosen = (right + 1) % 101 if [step, position] == slip else right
            token = probe.token(chosen, logits=[2.5 if i == chosen else 2.0 if i == right else 0 for i in range(101)])
"""


def candidate(name, settings=None, **keys):
    return {"name": name, "set": {"cost": 0.5, **(settings or {})}, **keys}


def outcomes(verdicts):
    return {name: (verdict["status"], verdict["reasons"][0]) for name, verdict in verdicts.items()}


def test_frames(project):
    cache = {"changes": "cache", "kind": "approximate", "approved": "yes"}
    candidates = [
        candidate("pinned", {"random": True}, changes="decoder", pins=["latents"]),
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
    found = outcomes(verdicts)
    assert "differs from the baseline's" in " ".join(verdicts["pinned"]["warnings"])
    assert "pin" not in " ".join(verdicts["same latents"]["warnings"])
    expected = {
        "pinned": ("recommended", ""),
        "unpinned": ("rejected", "PSNR"),
        "misnamed pin": ("deferred", "'latent' was never used"),
        "clean": ("recommended", ""),
        "leaks": ("rejected", "State may leak through the reset: frame 6"),
        "drifts": ("rejected", "PSNR after the window is 22.1 dB at frame 4"),
        "flaky": ("rejected", "18.6 dB"),
        "shows all": ("recommended", ""),
        "skips": ("rejected", "frame 5 is dropped"),
    }
    for name, (status, words) in expected.items():
        assert found[name][0] == status and words in found[name][1], (name, found[name])
    assert not (project.result / "media").exists()


def test_an_unrepeatable_baseline_vouches_only_for_pinned_candidates_it_can(project):
    project.study(VIDEO, settings={"random": True}, candidates=[candidate("c")], steps=2, previews=[])
    status, reason = outcomes(project.run())["c"]
    assert status == "deferred" and "differs from itself" in reason


def test_a_port_must_match_its_golden_facts(project):
    ports = [candidate("port", changes="port"), candidate("other", {"scheduler": "euler"}, changes="port")]
    project.study(VIDEO, candidates=ports, golden="golden.json", previews=[], steps=2)
    assert "harness golden" in project.refuses("harness", "run", "study.yaml")
    project.call("harness", "golden", "study.yaml")
    found = outcomes(project.run())
    assert found["port"][0] == "recommended"
    assert found["other"][0] == "deferred" and "`scheduler` is ddim there and euler here" in found["other"][1]
    golden = json.loads((project.folder / "golden.json").read_text())
    del golden["cases"]["default"]["facts"]["weights"]
    project.write("golden.json", json.dumps(golden))
    assert "must match in weights" in outcomes(project.run(out="again"))["port"][1]


def test_tokens_are_forced_one_by_one(project):
    project.study(TEXT, candidates=[candidate("slips", {"slip": [1, 10]})], golden="golden.json")
    project.call("harness", "golden", "study.yaml")
    [verdict] = project.run().values()
    [quality] = Store(project.result).load().quality_of("slips")
    scores, first = quality.tokens, quality.tokens.first_difference
    assert (quality.reference, scores.reference_count, scores.agreeing, scores.forced_agreeing) == (
        "golden",
        200,
        160,
        199,
    )
    assert (first.step, first.position, first.margin) == (1, 10, 0.5)
    assert scores.text[:10] == scores.reference_text[:10] and scores.text[10] != scores.reference_text[10]
    assert verdict["status"] == "rejected" and "below the baseline's 100%" in verdict["reasons"][0]
    assert project.decision["measure"] == "tpot_s"
    project.study(TEXT, candidates=[candidate("slips", {"slip": [1, 10]})])
    assert project.run(out="without golden")["slips"]["status"] == "recommended"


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
        "recommended",
        "rejected",
    ]


def test_a_workload_that_ignores_the_forced_token_is_told(project):
    workload = TEXT.replace("token = probe.token(", "token = chosen; probe.token(")
    project.study(workload, candidates=[candidate("slips", {"slip": [1, 10]})])
    assert project.run()["slips"]["status"] not in ("recommended", "opt-in")
    [quality] = Store(project.result).load().quality_of("slips")
    assert "feeds back what probe.token returns" in quality.tokens.note
