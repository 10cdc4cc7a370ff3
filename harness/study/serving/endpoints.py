"""Which server each variant has, and whether a study of servers makes sense."""

import re

from harness.analysis.timing.measures import PERCENTILES
from harness.errors import InputError
from harness.records.base import Settings
from harness.study.document import Document, Place
from harness.study.schema import Candidate, Command, Study
from harness.study.serving.keys import Endpoint
from harness.study.workload import placeholders

NOT_FOR_SERVERS = {
    "steps": "use `load.requests`",
    "warmup": "remove it, as a server is always warmed up",
    "golden": "remove it",
    "capacity": "list the loads under `load.concurrency`",
    "ranks": "let the server's command start its own",
}


def is_served(study: Study) -> bool:
    return isinstance(study.workload, Command) and bool(study.workload.server or study.workload.url)


def goal_in_times(study: Study) -> list[tuple[str, float, float]]:
    """Each part's family, share and limit. A mean stands for the median."""
    goal = study.goal.model_dump(exclude_none=True)
    parts = ((PERCENTILES.get(name.removeprefix("mean_")), limit) for name, limit in goal.items())
    return [(*percentile, limit) for percentile, limit in parts if percentile]


def endpoint_of(study: Study, candidate: Candidate, settings: Settings, place: Place, document: Document) -> Endpoint:
    assert isinstance(study.workload, Command)
    keys = study.workload.model_dump(include=set(Endpoint.model_fields))
    own = candidate.model_dump(include=set(Endpoint.model_fields), exclude_unset=True)
    if own.keys() & {"server", "url"}:
        keys |= {"server": "", "url": ""}
    else:
        place = ("workload",)
    endpoint = Endpoint(**keys | own)
    if bool(endpoint.server) == bool(endpoint.url):
        raise document.error(place, "a server is either started with `server` or found at `url`; give one of the two")
    try:
        names = placeholders([*endpoint.words, endpoint.url])
    except ValueError as error:
        raise document.error((*place, "server"), f"the command cannot be split ({error}); check its quotes") from None
    if endpoint.server and "port" not in names:
        raise document.error((*place, "server"), "the command has no {port}; pass it on, as in `--port {port}`")
    if endpoint.url and not re.fullmatch(r"https?://[^@?#\s]+", endpoint.url):
        raise document.error(
            (*place, "url"), "this is no plain address; write it as http://127.0.0.1:8000, with any key in `key_env`"
        )
    own_load = placeholders([str(study.workload.command), study.workload.result])
    for name in names:
        if name not in settings and not (endpoint.server and name == "port"):
            raise document.error(place, f"the server needs '{name}'; give it a value in `settings`")
    for name in candidate.set if not candidate.hypothesis else ():
        if name not in names + own_load and not own:
            raise document.error(place, f"'{name}' is set, and that candidate's server has no {{{name}}}; add it")
    return endpoint


def check_serving(study: Study, document: Document) -> None:
    if not is_served(study):
        own = [
            index for index, entry in enumerate(study.candidates) if entry.model_fields_set & {*Endpoint.model_fields}
        ]
        if own or "load" in study.model_fields_set:
            place = ("candidates", own[0]) if own else ("load",)
            raise document.error(place, "this is for a server; give the workload a `server` or a `url`")
        return
    for key, advice in NOT_FOR_SERVERS.items():
        if key in study.model_fields_set:
            raise document.error((key,), f"a server takes no `{key}`; {advice}")
    if study.mode == "turns" or study.target == "cadence":
        key = "mode" if study.mode == "turns" else "target"
        raise document.error((key,), "servers run one at a time, for latency or throughput; remove this")
    load = study.load
    assert isinstance(study.workload, Command)
    for first, second in (("prompts", "input_tokens"), ("concurrency", "request_rate")):
        if getattr(load, first) and getattr(load, second):
            raise document.error(("load", second), f"both `{first}` and `{second}` are given; keep one")
    if load.concurrency == "auto" and (not goal_in_times(study) or study.workload.command):
        raise document.error(
            ("load", "concurrency"), "`auto` needs our own load, and a `goal` for a time, such as `ttft_s`; add one"
        )
    if load.requests and load.requests < (most := max(point.get("concurrency", 1) for point in load.points)):
        raise document.error(("load", "requests"), f"so few never reach a concurrency of {most}; raise it")
    if load.prompts:
        from harness.workloads.prompts import read_prompts, read_questions

        try:
            read_prompts(document.path.parent / load.prompts)
            read_questions(document.path.parent / load.prompts)
        except ValueError as error:
            raise InputError(str(error)) from None
