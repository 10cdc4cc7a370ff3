"""Runs MkDocs for the commands of `reportgen`."""

import contextlib
import logging
import os
import posixpath
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.errors import InputError, JobError
from harness.project import CONFIG_NAMES, find_config
from reportgen.site.options import Options
from reportgen.site.plugin import REQUEST, Request

STARTER = Path(__file__).parents[1] / "starter"


def _one_line(message: str) -> str:
    return " ".join(message.split())


def _load(config_file: Path, **overrides: Any) -> Any:
    os.environ.update(NO_MKDOCS_2_WARNING="1", DISABLE_MKDOCS_2_WARNING="true")
    from mkdocs.config import load_config
    from mkdocs.exceptions import MkDocsException

    logging.basicConfig(level=logging.WARNING, format="warning: %(message)s")
    try:
        return load_config(str(config_file), **overrides)
    except MkDocsException as error:
        raise InputError(f"{config_file.name}: {_one_line(error.message)}") from None


def _read_options(config_file: Path) -> Options:
    from mike.mkdocs_utils import RoundTripLoader  # reads any tag, and loads no plugin
    from mkdocs.exceptions import MkDocsException
    from mkdocs.utils.yaml import yaml_load

    try:
        with config_file.open("rb") as file:
            config = yaml_load(file, RoundTripLoader)
    except MkDocsException as error:
        raise InputError(f"{config_file.name}: {_one_line(error.message)}") from None
    return Options.read(config.get("extra") or {}, config_file)


def read_request(root: Path, results: list[Path] | None = None) -> Request:
    """The project's options. `results` replaces its folders of results."""
    for folder in results or []:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; name a result, or a folder of results")
    if config_file := find_config(root):
        options = _read_options(config_file)
    else:
        options = Options.read({"perfledger": {"section": ""}}, root.resolve() / CONFIG_NAMES[0])
    if results:
        options = options.model_copy(update={"results": [folder.resolve() for folder in results], "artifacts": []})
    return Request(options, root.resolve(), lenient=bool(results))


@contextlib.contextmanager
def _config_file(config_file: Path | None) -> Iterator[Path]:
    """The project's, or else one for a site of nothing but results."""
    if config_file:
        yield config_file
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "docs").mkdir()
        Path(folder, "mkdocs.yml").write_text(f"INHERIT: '{(STARTER / 'mkdocs.yml').as_posix()}'\nnav: null\n")
        yield Path(folder, "mkdocs.yml")


def _as_version(config: Any, version: str, section: str) -> None:
    """Turns on the version selector, and the notice on any version but `latest`."""
    config.extra["version"] = {
        "provider": "mike",
        "default": "latest",
        "alias": True,
        **config.extra.get("version", {}),
    }
    if config.site_url:
        config.site_url = f"{config.site_url.rstrip('/')}/{version}/"
    config.extra_javascript.append(posixpath.join(section, f"assets/versions.js?top={'..' if section else '.'}"))


def _check_site_dir(target: Path) -> None:
    if not target.exists() or (target / "sitemap.xml").exists():
        return
    if target.is_file() or any(target.glob("[!.]*")):
        raise InputError(
            f"{target}: holds files that are not a built site, and would be emptied; choose another --site-dir"
        )


def _generates_pages(config: Any) -> bool:
    scripts = config.plugins["gen-files"].config.scripts if "gen-files" in config.plugins else []
    return "perfledger" in config.plugins or any(b"reportgen" in Path(script).read_bytes() for script in scripts)


def serve(request: Request, port: int, *, open_browser: bool) -> None:
    """A site that `reportgen init` has not set up is left alone, and only the results are shown."""
    from mkdocs.commands.serve import serve as serve_site

    own = find_config(request.root)
    if own and not _generates_pages(_load(own)):
        own, request.options = None, request.options.model_copy(update={"section": ""})
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        raise InputError(f"port {port} is in use; choose another with --port")
    with _config_file(own) as config_file:
        top = urlsplit(_load(config_file).site_url or "/").path.rstrip("/")
        address = f"http://127.0.0.1:{port}{posixpath.join(f'{top}/', request.options.section, '')}"
        print(f"The results will be at {address}\nStop with Ctrl-C.", flush=True)
        REQUEST.set(request)
        serve_site(str(config_file), open_in_browser=open_browser, dev_addr=f"127.0.0.1:{port}")


def build(request: Request, site_dir: Path | None, *, strict: bool = False, version: str = "") -> Path:
    from mkdocs.commands.build import build as build_site
    from mkdocs.exceptions import MkDocsException

    with _config_file(find_config(request.root)) as config_file:
        if not site_dir and not find_config(request.root):
            site_dir = request.root / "site"
        config = _load(config_file, site_dir=site_dir and str(site_dir.resolve()), strict=strict or None)
        target = Path(config.site_dir)
        _check_site_dir(target)
        if not _generates_pages(config):
            raise InputError(f"{config_file.name}: does not generate the result pages yet; run `reportgen init`")
        if version:
            _as_version(config, version, request.options.section)
        token = REQUEST.set(request)
        config.plugins.on_startup(command="build", dirty=False)
        try:
            build_site(config)
        except MkDocsException as error:
            raise JobError(f"the site was not built: {_one_line(error.message)} Fix what is named above") from None
        finally:
            config.plugins.on_shutdown()
            REQUEST.reset(token)
        return target
