import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.records.base import slug
from harness.study.labels import label
from harness.study.plan import read_plan

WORKLOAD = "raise SystemExit('imported')\ndef generate(probe, *, dtype, denoise_steps=10, prompt=''): ...\n"
STUDY = """\
workload: work.py:generate
settings:
  dtype: float32
candidates:
  - set: {dtype: bfloat16}
"""
values = st.one_of(st.integers(), st.booleans(), st.text())
settings = st.dictionaries(st.sampled_from(["a", "b", "c"]), values, min_size=1)


def plan(project, text):
    project.write("work.py", WORKLOAD)
    path = project.folder / "study.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_plan(path)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("settings:", "setings:", 2, "unknown key 'setings'; did you mean 'settings'?"),
        ("candidates:", "Candidates:", 4, "did you mean 'candidates'?"),
        ("- set:", "- sets:", 5, "did you mean 'set'?"),
        ("{dtype: bfloat16}", "{dtpye: bfloat16}", 5, "does not take 'dtpye'; did you mean 'dtype'?"),
        ("  dtype: float32", "  dtype: float32\n  denoise_step: 2", 4, "did you mean 'denoise_steps'?"),
        ("  dtype: float32", "  prompt: a", 2, "needs 'dtype'"),
        ("work.py", "wrok.py", 1, "did you mean 'work.py'?"),
        (":generate", ":generat", 1, "did you mean 'generate'?"),
        ("work.py:generate", "transformer", 1, "did you mean 'transformers'?"),
        ("workload: work.py:generate", "name: x", 1, "'workload' is missing"),
        ("bfloat16}", "bfloat16}\n    kind: aproximate", 6, "did you mean 'approximate'?"),
        ("bfloat16}", "bfloat16}\n    limits: {psnr: 3}", 6, "did you mean 'psnr_db'?"),
        ("bfloat16}", "bfloat16}\n  - set: {dtype: bfloat16}", 6, "is taken"),
        ("bfloat16", "float32", 5, "changes nothing"),
        ("settings:", "rounds: 0\nsettings:", 2, "a whole number from 1"),
        ("settings:", "measure: ttft\nsettings:", 2, "did you mean 'ttft_s'?"),
        ("settings:", "rounds: true\nsettings:", 2, "give `auto`, or"),
        ("settings:", "name: 3.10\nsettings:", 2, "put it in quotes"),
        ("settings:", "steps: 1\nsteps: 2\nsettings:", 3, "duplicate key"),
        ("  dtype: float32", "\tdtype: float32", 3, "indent with spaces"),
        ("  dtype: float32", "\xa0\xa0dtype: float32", 3, "no-break space"),
        ("  dtype: float32", "  dtype:\xa0float32", 3, "no-break space"),
        ("settings:", "name:\xa0mine\nsettings:", 2, "no-break space"),
        ("  dtype: float32", "  dtype:float32", 2, "a space after the colon"),
        ("float32", "!!python/object/apply:os.getcwd []", 3, "YAML tag"),
        ("settings:", "target: capacity\nsettings:", 2, "go together"),
        ("settings:", "python: nowhere/python\nsettings:", 2, "no interpreter"),
        ("float32", "[" * 200 + "]" * 200, 3, "levels"),
    ],
)
def test_mistakes_are_named_with_their_line_before_anything_is_imported(project, old, new, line, words):
    with pytest.raises(InputError) as caught:
        plan(project, STUDY.replace(old, new))
    assert f"study.yaml:{line}: " in str(caught.value) and words in str(caught.value)


def test_alias_bomb_is_refused(project):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12))
    with pytest.raises(InputError, match="aliases expand"):
        plan(project, bomb + STUDY)


@pytest.mark.parametrize(
    "saved",
    [
        STUDY.encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        STUDY.replace("\n", "\r\n"),
        f"---\n# hello\n{STUDY}cases:\n\n",
    ],
)
def test_a_study_as_people_save_it(project, saved):
    assert plan(project, saved).variants == plan(project, STUDY).variants


def test_values_reach_the_workload_as_written(project):
    made = plan(project, STUDY.replace("float32", "[1e-3, off, no, 16:9, 2026-01-02, &t true, *t, null]"))
    assert made.variants[0].settings["dtype"] == [0.001, "off", "no", "16:9", "2026-01-02", True, True, None]


def test_variants_and_cases_keep_the_study_s_order(project):
    more = (
        "  - {name: later, why: An idea.}\n  - set: {denoise_steps: 5, dtype: float32}\ncases:\n"
        "  - inputs: {prompt: b}\n  - {name: long, smoke: true}\n"
    )
    made = plan(project, STUDY + more)
    assert [(v.name, v.hypothesis) for v in made.variants] == [
        ("baseline", False),
        ("dtype=bfloat16", False),
        ("later", True),
        ("denoise_steps=5", False),
    ]
    assert made.keywords(made.variants[3], made.cases[0]) == {"dtype": "float32", "denoise_steps": 5, "prompt": "b"}
    narrowed = made.narrowed(only=["denoise_steps=5"], twin=True, quick=True)
    assert ([v.name for v in narrowed.variants], narrowed.study.rounds) == (["baseline", "denoise_steps=5", "twin"], 1)


def test_a_combination_requires_all_that_its_parts_do(project):
    more = (
        "    requires: {gpus: 2, packages: [a]}\n  - set: {denoise_steps: 5}\n    requires: {gpus: 1, packages: [b]}\n"
        "matrix: {dtype: [bfloat16], denoise_steps: [5]}\n"
    )
    requires = plan(project, STUDY + more).variants[-1].requires
    assert (requires.gpus, sorted(requires.packages)) == (2, ["a", "b"])


@given(settings)
def test_a_label_is_short_and_ignores_order(given_settings):
    assert label(given_settings) == label(dict(reversed(given_settings.items())))
    assert len(label(given_settings)) <= 80 and "\n" not in label(given_settings)


@given(st.text(), st.text())
def test_different_texts_get_different_safe_slugs(a, b):
    assert (slug(a) == slug(b)) == (a == b)
    assert slug(a) and set(slug(a)) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")


@given(st.text(alphabet="ab:-[]{},&*!|>'\"#?<\n \t01%~", max_size=40))
def test_no_text_gives_a_traceback(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=r"study\.yaml"):
        read_plan(tmp_path / "study.yaml")
