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


def _project_files(requirement: str, gpu: bool, skill: bool) -> Files:
    sources = FILES | (ON_REQUEST if gpu else {}) | (SKILL if skill else {})
    files = {path: (_starter(name), purpose) for path, (name, purpose) in sources.items()}
    files["artifacts/.gitignore"] = "*\n!.gitignore\n", "keeps fresh results out of git"
    line = requirement or "# perfledger[measure] @ git+https://HOST/OWNER/perfledger@COMMIT"
    requirements = f"# What the workflows install: perfledger, and whatever your workloads import.\n{line}\n"
    return files | {"studies/requirements.txt": (requirements, "what the workflows install")}


def _has_pages(docs: Path) -> bool:
    if not any(docs.glob("**/[!.]*.md")):
        return False
    return not all(page.is_relative_to(docs / "results") for page in docs.rglob("*.md"))


def _new_site_files(root: Path, docs: str = "docs") -> Files:
    config, section = _starter("mkdocs.yml"), free_section(root / docs)
    if _has_pages(root / docs):
        config = config.replace("nav:\n  - Home: index.md\n  - Performance: performance/index.md\n", "")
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
    edited, requirement = with_our_lines(config_file) if config_file else None, _requirement()
    wanted = _project_files(requirement, gpu, skill) | ({} if config_file else _new_site_files(root))
    written = {path: purpose for path, (_, purpose) in wanted.items() if not (root / path).exists()}
    for path in written:
        write_atomically(root / path, wanted[path][0])
    if config_file and edited:
        write_atomically(config_file.resolve(), edited)
        purpose = "turns on the plugin, and sets the Material theme if you name none"
        written[f"{config_file.relative_to(root.resolve()).as_posix()} (lines added)"] = purpose
    steps = ["Measure the starter study: harness run studies/starter/study.yaml", "Read its pages: reportgen serve"]
    if not requirement:
        steps.append("For CI, say where perfledger is installed from, in studies/requirements.txt")
    return written, steps
