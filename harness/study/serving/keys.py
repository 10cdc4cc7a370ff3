"""The keys of a server and of its load, and what follows from them."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from harness.records.base import Record, Settings
from harness.records.policy import Positive
from harness.study.values import Count, Text, listed

MOST_STREAMS = 16_384
CHECKED_PROMPTS = 32
CHECKED_LOADS = [1, 4]
"""With `concurrency: auto`, those at which replies are compared."""


class Endpoint(Record):
    server: str | list[Text] = ""
    """The command that starts a server of OpenAI's API, without a shell. `{port}` stands for a free port of 127.0.0.1,
    and `{name}` for a setting. A word that is only `{name}` may be given a list of words."""
    url: str = ""
    """In place of `server`: the address of one that is running, such as `http://127.0.0.1:8000`."""
    ready: Annotated[str, Field(pattern=r"^/")] = "/v1/models"
    """The path that answers 200 once the server is ready."""
    served_model: Text = ""
    """The `model` of each request. By default the study's, if the server lists it, or else the first that it lists."""
    key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the server's key, if it needs one."""
    body: Settings = Field(default_factory=dict)
    """Further fields of each request. `null` removes one of ours."""

    @property
    def words(self) -> list[str]:
        return shlex.split(self.server) if isinstance(self.server, str) else self.server


class Load(Record):
    """For a server. Each concurrency or rate is a case."""

    prompts: str = ""
    """A JSON Lines file with `prompt`, `messages` or ShareGPT's `conversations`, and perhaps a `truth`. By default,
    96 built-in ones."""
    input_tokens: Annotated[Count, Field(le=10_000_000)] | None = None
    """In place of `prompts`: made-up ones, of about this length."""
    shared_prefix_tokens: Annotated[int, Field(ge=0, le=10_000_000, strict=True)] = 0
    """Made-up text of about this length starts every prompt, for a cache of prefixes to find."""
    output_tokens: Annotated[Count, Field(le=1_000_000)] = 64
    """Of every reply."""
    requests: Annotated[Count, Field(le=100_000)] | None = None
    """For each load, in each round. By default the most of 16, four times the concurrency, and what a goal's
    percentile needs."""
    concurrency: Annotated[
        list[Annotated[Count, Field(le=MOST_STREAMS)]] | Literal["auto"],
        BeforeValidator(lambda value: value if value == "auto" else listed(value)),
    ] = Field(default_factory=list)
    """Requests at a time. The default is 1. `auto` finds the most at which each variant meets the goal."""
    request_rate: Annotated[list[Positive], BeforeValidator(listed)] = Field(default_factory=list)
    """In place of `concurrency`: Poisson arrivals, so many a second."""
    api: Literal["completions", "chat"] | None = None
    """The default is `chat` if a prompt has `messages`, and otherwise `completions`."""
    seed: Annotated[int, Field(strict=True)] = 0
    """For arrivals and made-up prompts."""

    @property
    def points(self) -> list[dict[str, Any]]:
        """From the lightest."""
        if self.request_rate:
            rates = sorted({int(rate) if rate.is_integer() else rate for rate in self.request_rate})
            return [{"request_rate": rate, "requests": self.requests or 16} for rate in rates]
        counts = CHECKED_LOADS if self.concurrency == "auto" else sorted(set(self.concurrency or [1]))
        return [{"concurrency": count, "requests": self.requests or max(16, 4 * count)} for count in counts]
