"""Secrets stay out of what is published, and hiding them changes no decision."""

import json
import subprocess

import pytest
from conftest import ruled
from hypothesis import given
from hypothesis import strategies as st
from made_up import result, side, stored

from harness.privacy import HIDDEN, Scrubber

FORMS = [
    '{"api_key": "%s"}', "{'password': '%s'}", r'"{\"clientSecret\": \"%s\"}"', "password: %s", "accessToken=%s",
    "GET /v1?a=1&token=%s&b=2", "Authorization: Basic %s", "-H 'x-api-key: %s'", "--api-key %s", "--token=%s",
    "PGPASSWORD=%s psql", "export OPENAI_KEY=%s", "postgres://u:%s@db/x", "Cookie: %s", '"api_keys": ["%s"]',
    "Command '['serve', '--api-key', '%s']' failed", "api_key=['Zq14xK8mPw3', '%s']", "--api-key Zq14xK8mPw3 %s -p",
    "api_key: SecretStr('%s')", "os.environ['HF_TOKEN'] = '%s'", "[(b'x-api-key', b'%s')]", "| api_key | %s |",
    "Incorrect API key provided: %s.", "curl -s -u bob:%s host", "GH_PAT=%s",
]  # fmt: skip
ORDINARY = [
    "experts_per_token: 8", "quant_per_token=int8_dynamic", "eos_token: <|im_end|>", "--max-tokens 128",
    "tokenizer=org/model-7b", "cache_key: layer12head3", "--api-key-file key.txt", "token: 12345678", "pass: check",
    "Missing key: model.layers.0.q_proj.weight", "secret: not set", "Namespace(api_key=None, model='Llama3Instruct8B')",
    "--api-key '' --model Llama3Instruct8B", '{"api_key": null, "model": "Llama3Instruct8B"}',
]  # fmt: skip
STRIPE = "sk_live_" + "a1B2" * 6
"""A form that only the search before publishing knows."""


@given(st.sampled_from(FORMS), st.from_regex(r"[A-Z][a-z][a-z0-9]{7,30}\d", fullmatch=True))
def test_a_secret_is_hidden_in_any_form(form, secret):
    assert secret not in Scrubber().text(f"12:00 sent {form % secret} and went on")


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_words_stay(line):
    assert Scrubber().text(line) == line


def test_settings_of_any_shape():
    settings = {"db_password": 55512345, "credentials": {"value": "Zq25xK8m"}, "PASSWORD": "postgres", "db": "postgres"}
    hidden = {"db_password": HIDDEN, "credentials": {"value": HIDDEN}, "PASSWORD": HIDDEN, "db": "postgres"}
    scrub = Scrubber(settings=[settings, "serve --api-key Zq26xK8m"])
    assert scrub(settings) == hidden and scrub.text("55512345 Zq25xK8m Zq26xK8m") == " ".join([HIDDEN] * 3)


def test_hiding_changes_no_decision(project):
    workload = """
        def generate(probe, *, api_key, experts_per_token):
            probe.resolved(api_key=api_key, experts_per_token=experts_per_token)
            for step in probe.steps():
                spend(probe, experts_per_token / (1 + api_key.endswith("2")))
                probe.token(step)
    """
    changes = [{"experts_per_token": 4}, {"api_key": "planted0002"}, {"api_key": "planted0003"}]
    settings = {"api_key": "planted0001", "experts_per_token": 8}
    project.study(workload, settings=settings, candidates=[{"set": change} for change in changes])
    verdicts = project.run()
    experts, second, third = verdicts.values()
    assert ruled(experts, "recommended", "clears-bar") and ruled(second, "recommended", "clears-bar")
    assert third["status"] == "rejected" and "experts_per_token=4" in verdicts
    files = [path for path in project.result.rglob("*") if path.is_file()]
    assert "planted" not in "".join(f"{path.name} {path.read_text()}" for path in files)


def test_keep_searches_what_it_copies(project):
    project.study(
        f"def generate(probe):\n    print('paid with {STRIPE}')\n    for s in probe.steps(): probe.token(s)\n",
        candidates=[{"env": {"A": "1"}}],
    )
    project.run("--rounds", "1")
    assert "a secret was hidden in logs/" in project.call("harness", "keep", project.result, "--keep-texts").stderr
    assert STRIPE not in "".join(path.read_text() for path in project.folder.glob("docs/results/*/**/*.*"))
    project.call("reportgen", "build", "--strict", "--results", "docs/results")


def test_deploy_searches_what_it_publishes(project):
    project.call("reportgen", "init")
    stored(project.folder / "docs/results", result({"fast": side(0.5, variant={"changed": {"note": STRIPE}})}))
    project.commit()
    assert "holds a secret" in project.call("reportgen", "deploy", "1.0").stderr
    assert subprocess.run(["git", "grep", "-q", STRIPE, "gh-pages"], cwd=project.folder).returncode == 1
    assert json.loads(project.git("show", "gh-pages:1.0/search/search_index.json"))
