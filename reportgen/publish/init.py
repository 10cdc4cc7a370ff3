"""Sets a repository up. It adds files and lines, and never changes or removes one of the user's."""

import json
from importlib import metadata
from pathlib import Path

from harness.project import find_config
from harness.records.store import write_atomically
from reportgen.publish.config_edit import free_section, with_our_lines
from reportgen.site.builder import STARTER

FILES = {
    "studies/starter/study.yaml": ("study.yaml", "a study that runs anywhere, to copy"),
    "studies/starter/workload.py": ("workload.py", "the code that it measures"),
    "studies/study.schema.json": ("study.schema.json", "lets an editor complete a study's keys"),
    ".github/workflows/perf-pull-request.yml": ("perf-pull-request.yml", "gates each pull request, and comments on it"),
    ".github/workflows/perf-publish.yml": ("perf-publish.yml", "measures main and each tag, and publishes the site"),
}
"""Each with its source and its purpose."""
ON_REQUEST = {".github/workflows/perf-gpu.yml": ("perf-gpu.yml", "measures on your GPU runner, when started by hand")}
SKILL = {".agents/skills/speed-up/SKILL.md": ("SKILL.md", "teaches a coding agent to profile, edit and try")}
Files = dict[str, tuple[str, str]]
"""Each with its content and its purpose."""


def _requirement() -> str:
    """How CI can install the perfledger that is running now. Its bare name could find a stranger's package."""
    origin = metadata.distribution("perfledger").read_text("direct_url.json") or "{}"
    facts = json.loads(origin)
    if "vcs_info" in facts and facts["url"].startswith("https://") and "@" not in facts["url"]:
        return f"perfledger[measure] @ git+{facts['url']}@{facts['vcs_info']['commit_id']}"
    return ""


def _starter(name: str) -> str:
    return (STARTER / name).read_text("utf-8")


def _project_files(docs: str, requirement: str, gpu: bool, skill: bool) -> Files:
    sources = (
        FILES
        | (ON_REQUEST if gpu else {})
        | (SKILL if skill else {})
        | {f"{docs}/.gen_pages.py": ("gen_pages.py", "adds the result pages to the site")}
    )
    files = {path: (_starter(name), purpose) for path, (name, purpose) in sources.items()}
    files["artifacts/.gitignore"] = "*\n!.gitignore\n", "keeps fresh results out of git"
    line = requirement or "# perfledger[measure] @ git+https://HOST/OWNER/perfledger@COMMIT"
    requirements = f"# What the workflows install: perfledger, and whatever your workloads import.\n{line}\n"
    return files | {"studies/requirements.txt": (requirements, "what the workflows install")}


def _has_pages(docs: Path) -> bool:
    if not any(docs.glob("**/[!.]*.md")):
        return False
    return not all(page.is_relative_to(docs / "results") for page in docs.rglob("*.md"))


def _new_site_files(root: Path, docs: str) -> Files:
    config, section = _starter("mkdocs.yml"), free_section(root / docs)
    if _has_pages(root / docs):
        config = config.replace("nav:\n  - Home: index.md\n  - Performance: performance/\n", "")
    if section != "performance":
        config = config.replace(": performance/", f": {section}/") + f"extra: {{perfledger: {{section: {section}}}}}\n"
    files = {
        "mkdocs.yml": (config, "the site's configuration"),
        ".gitignore": ("/site/\n", "keeps the built site out of git"),
    }
    if not (root / docs / "README.md").exists():
        files[f"{docs}/index.md"] = f"# Performance\n\nSee [the results]({section}/index.md).\n", "the site's home page"
    return files


def init(root: Path, *, gpu: bool = False, skill: bool = False) -> tuple[dict[str, str], list[str]]:
    """Returns the files that were written, each with its purpose, and what is left for the user to do."""
    config_file = find_config(root)
    docs, edited, site = "docs", None, Path()
    if config_file:
        site = config_file.parent.relative_to(root.resolve())
        docs, edited = with_our_lines(config_file, "../artifacts" if site.parts else "artifacts")
    requirement = _requirement()
    wanted = _project_files((site / docs).as_posix(), requirement, gpu, skill)
    if not config_file:
        wanted |= _new_site_files(root, docs)
    written = {path: purpose for path, (_, purpose) in wanted.items() if not (root / path).exists()}
    for path in written:
        write_atomically(root / path, wanted[path][0])
    if config_file and edited:
        write_atomically(config_file.resolve(), edited)
        written[f"{(site / config_file.name).as_posix()} (lines added)"] = (
            "runs that script, lists its pages, and sets the Material theme if you name none"
        )
    steps = ["Measure the starter study: harness run studies/starter/study.yaml", "Read its pages: reportgen serve"]
    if not requirement:
        steps.append("For CI, say where perfledger is installed from, in studies/requirements.txt")
    return written, steps
