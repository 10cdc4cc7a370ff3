"""What is a secret: a value whose name says so, or one of a known form."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

_SURE = re.compile(
    r"\b(\w*(secret|passw(or)?d|passphrase|apikey|authtoken)s?|credentials?|authorization|cookies?)\b"
    r"(?! (file|path|dir|env|name|length)$)"
    r"|\b(api|access|private|secret|license|auth|signing|encryption|master|subscription|account) keys?\b"
    r"(?! (file|path|env)$)"
    r"|\b(hf|hub|access|auth|api|bearer|refresh|session|security|github|gh|gitlab|npm|pypi|slack|bot) tokens?$"
)
_MAYBE = re.compile(r"\b(token|key|auth|pwd|pass|pat|sig|signature)$")
_ORDINARY = re.compile(
    r"\b(per|eos|bos|pad|unk|sep|cls|mask|stop|start|end|first|last|next|special|image|video|audio) token$"
    r"|\b(cache|sort|input|output|text|prompt|label|dataset|state|public|primary|partition|config|model) key$"
)
_NAME = re.compile(r"""(?<![\w.-])(?:(--[\w-]{1,60})[= ] *|([\w.-]{1,60})\\?["']?\]? *[:=] *)""")
_VALUE = re.compile(
    r"""(?:\[|\w+\()? *b?(?:\\?"((?:[^"\\\n]|\\[^"\n]){0,4000})\\?"|'([^'\n]{0,4000})')"""
    r"""|(?:(?:Basic|Bearer|Token|Digest) +)?([^\s"',&;\\(){}\[\]<>]+)"""
)
_MENTION = re.compile(r"(?i)(?:api|access|secret)[ _-]?key|passw(?:or)?d|secret|(?:hf|auth|access|api|-)[ _-]token")
_NEXT_NAME = re.compile(r"""\n|\\n|--\w|[,;&] *\\?["']?[\w.-]+\\?["']? *[:=]| [\w.-]+=|[)\]}],""")
_KEY_LIKE = re.compile(
    r"(?<![\w./-])(?=[\w+-]*\d)(?=[\w+-]*[a-z])(?=[\w+-]*[A-Z]|[a-z\d]{20})[\w+-]{10,}(?![\w/+-]|\.\w)"
)
_CURL_USER = re.compile(r"""curl\b[^\n]{0,500}?(?:-u|--user)[ "',]+([^\s:"']+:[^\s"']+)""")
_FORMS = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{20,}|sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|nvapi-[\w-]{20,}|AKIA[0-9A-Z]{16})"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s@:\"]{0,100}:[^/\s@\"]{1,200}(?=@)"
    r"|(?<=PRIVATE KEY-----)(?:[\sA-Za-z0-9+/=]|\\n){40,}"
)
"""Those of model hubs and of HTTP, which are hidden as each log is stored."""
DETECTORS = (
    "aws", "azure_storage_key", "discord", "github_token", "gitlab_token", "jwt", "mailchimp", "npm", "openai",
    "pypi_token", "sendgrid", "slack", "square_oauth", "stripe", "telegram_token",
)  # fmt: skip
"""The modules of detect-secrets that know a secret by its form alone. Its others would take hashes for secrets."""


def looks_random(value: str) -> bool:
    """Unlike a word, a number, a path, a dotted name or a placeholder."""
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value) and not re.fullmatch(r"[\d.]+e[-+]?\d+", value)
    ordinary = re.search(r"[\s<>]|^[./~$]|^[a-z_]+(\.[a-z_\d]+){2,}$", value)
    return len(value) >= 8 and bool(mixed or len(value) >= 24) and not ordinary


@cache
def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_secret(name: str, value: str) -> bool:
    """`token` and `key` have ordinary uses, so there the value has to look like one, unless it is a variable's."""
    words = _words(name)
    if (
        not value
        or value.lower() in ("none", "null", "true", "false", "not", "unset", "missing")
        or value.startswith(("<hidden>", "[hidden]", "$"))
    ):
        return False
    if _SURE.search(words):
        return True
    if not _MAYBE.search(words) or _ORDINARY.search(words):
        return False
    return looks_random(value) or (name.isupper() and words.endswith(("token", "key")) and len(value) >= 8)


def name_under(parent: str, key: object) -> str:
    """All that stands under a name such as `credentials` is secret."""
    return f"{parent}.{key}" if _SURE.search(_words(parent)) else str(key)


def is_secret_number(name: str, value: object) -> bool:
    return isinstance(value, int) and value >= 100_000 and bool(_SURE.search(_words(name)))


def named_values(data: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text, with the key that it stands under."""
    if isinstance(data, Mapping):
        for key, item in data.items():
            yield from named_values(item, name_under(name, key))
    elif isinstance(data, list | tuple):
        for item in data:
            yield from named_values(item, name)
    elif isinstance(data, str) or is_secret_number(name, data):
        yield name, str(data)


def held_secrets(data: object = None) -> list[str]:
    """Of the environment, and of these settings. A short one would turn up by chance, and so would a plain word that
    is also an ordinary setting's value."""
    settings = list(named_values(data))
    ordinary = {value for name, value in settings if value.isalpha() and not is_secret(name, value)}
    named = [value for name, value in (*os.environ.items(), *settings) if is_secret(name, value)]
    within = [value[start:end] for _, value in settings for start, end in secret_spans(value)]
    return [value for value in (*named, *filter(looks_random, within)) if len(value) >= 6 and value not in ordinary]


def _after_mentions(text: str) -> Iterator[tuple[int, int]]:
    """In lists, tables and sentences: whatever looks like a key, between the mention of one and the next name."""
    for mention in _MENTION.finditer(text):
        start, end = mention.end(), mention.end() + 200
        following = _NEXT_NAME.search(text, start, end)
        for key in _KEY_LIKE.finditer(text, start, following.start() if following else end):
            yield key.span()


def secret_spans(text: str) -> list[tuple[int, int]]:
    """After a name, as in flags, variables, JSON, headers and query strings; or of a known form. They may overlap."""
    spans = [match.span() for match in _FORMS.finditer(text)]
    spans += [*_after_mentions(text), *(match.span(1) for match in _CURL_USER.finditer(text))]
    for named in _NAME.finditer(text):
        name = named[1] or named[2]
        if not (_SURE.search(_words(name)) or _MAYBE.search(_words(name))):
            continue
        if (value := _VALUE.match(text, named.end())) and is_secret(name, value[value.lastindex or 0]):
            spans.append(value.span(value.lastindex or 0))
    return sorted(spans)


@cache
def _maintained_forms() -> list[re.Pattern[str]]:
    import importlib

    forms: list[re.Pattern[str]] = []
    for name in DETECTORS:
        module = importlib.import_module(f"detect_secrets.plugins.{name}")
        for detector in vars(module).values():
            if getattr(detector, "__module__", "") == module.__name__:
                forms += getattr(detector, "denylist", [])
    return forms


def secrets_in(texts: Iterable[str]) -> set[str]:
    """The thorough search, for what is about to be published. It gives only what no ordinary word could be."""
    found, held = set[str](), held_secrets()
    for text in texts:
        found.update(value for value in held if value in text)
        found.update(text[start:end] for start, end in secret_spans(text))
        for form in _maintained_forms():
            for match in form.finditer(text):  # some rules match only a secret's start, or the words before it too
                word = re.compile(r"[\w.+/=-]*").match(text, match.end())
                found.add(max(re.findall(r"[\w.+/=:-]+", match[0] + (word[0] if word else "")), key=len))
    return {value for value in found if looks_random(value) or "\n" in value}
