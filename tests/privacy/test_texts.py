"""A user's own prompts and outputs are published only when that is asked for."""

import pytest

WORKLOAD = """
def generate(probe, *, prompt, cost=1.0, word="SECRETONE", fails=False):
    class Tokenizer:
        def decode(self, ids): return f" SECRETPIECE{ids}"
    probe.tokenizer(Tokenizer())
    for step in probe.steps():
        spend(probe, cost)
        print("serving SECRETLOG")
        if fails:
            raise ValueError(f"cannot answer {prompt!r}")
        probe.token(step + len(word))
        probe.text("said", f"{word} {step}", truth=f"SECRETTRUTH {step}")
        probe.labels("kind", word, truth="SECRETONE")
"""
KEYS = {
    "usage": "serve --prompt {prompt}",
    "cases": [{"inputs": {"prompt": "What's SECRETPROMPT?"}}],
    "candidates": [{"set": {"cost": 0.5}}, {"name": "other", "set": {"word": "SECRETOTHER"}}, {"set": {"fails": True}}],
}


def published(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return " ".join(f"{file.relative_to(folder)} {file.read_text(errors='replace')}" for file in files).upper()


def test_by_default_no_text_is_kept_or_deployed_and_the_verdicts_stay(project):
    project.study(WORKLOAD.replace('word="SECRETONE"', 'word="One"'), **KEYS | {"candidates": KEYS["candidates"][::2]})
    project.commit()
    verdicts = project.run()
    project.call("reportgen", "deploy", "dev", "--artifacts")
    assert "--keep-texts" in project.call("harness", "keep", project.result).stdout
    [kept] = project.folder.glob("docs/results/*")
    assert "SECRET" not in published(kept) and "VALUEERROR: CANNOT ANSWER" in published(kept)
    again = project.json("harness", "verdict", kept)["candidates"]
    assert [verdict["status"] for verdict in again] == [verdict["status"] for verdict in verdicts.values()]
    project.git("worktree", "add", "pages", "gh-pages")
    assert "SECRET" not in published(project.folder / "pages/dev/results")


def test_outputs_that_differ_are_placed_but_not_quoted(project):
    project.study(WORKLOAD, **KEYS)
    project.run()
    project.call("harness", "keep", project.result)
    project.call("reportgen", "build", "--strict", "--results", "docs/results")
    text = published(project.folder / "site/results")
    assert "THE FIRST DIFFERENCE IS" in text
    assert not [word for word in ("PIECE", "LOG", "TRUTH", "PROMPT") if f"SECRET{word}" in text]


@pytest.mark.parametrize(("keys", "flags"), [({"keep_texts": True}, []), ({}, ["--keep-texts"])])
def test_the_study_or_the_command_can_ask_for_them(project, keys, flags):
    project.study(WORKLOAD, **KEYS, **keys)
    project.run()
    assert "samples of its texts" in project.call("harness", "keep", project.result, *flags).stdout
    assert all(f"SECRET{word}" in published(project.folder / "docs") for word in ("PIECE", "LOG", "TRUTH", "PROMPT"))
