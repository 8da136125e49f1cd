"""Secrets in text: keys, tokens and passwords. A pattern is compiled and run only where a word hints at it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASK = "[masked]"


class Secret(NamedTuple):
    what: str
    start: int
    end: int


_NAMES = r"pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private|account|signing|encryption)[_.-]?key"
_TOKENS = (
    r"sk-(?=[\w-]{0,80}[0-9])(?=[\w-]{0,80}[A-Za-z0-9]{16})[\w-]{20,}",  # OpenAI, Anthropic
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
    r"xox[abeprs]-[0-9][A-Za-z0-9-]{10,}|xapp-[0-9][A-Za-z0-9-]{20,}",  # Slack
    r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w-]{30,}",  # Google
    r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{40,}|SG\.[\w-]{22}\.[\w-]{43}",
)
_SHAPES = (  # what it is, the hints in lower case, and a pattern whose last group to match is the secret
    (
        "a private key",
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): "
        r"[^\n\\]{0,100}+(?:\s|\\[rn])*+)*+[A-Za-z0-9+/=]{16,}+(?:(?:\s|\\[rn])++[A-Za-z0-9+/=]{16,}+)*+"
        r"(?:[\s\\A-Za-z0-9+/=]{0,100}-----END [A-Z ]{0,40}-----)?)",
    ),
    (
        "a key or token",
        tuple(
            "sk- k_live k_test whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- akia asia aiza ya29. "  # noqa: SIM905
            "npm_ hf_ gsk_ pypi- sg.".split()
        ),
        rf"(?a)(?:(?<![A-Za-z0-9-])|(?<=\\n))({'|'.join(_TOKENS)})",
    ),
    ("a JSON web token", ("eyj",), r"(?a)(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    ("a webhook's secret", ("hooks.slack",), r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/([A-Za-z0-9]{20,})"),
    (
        "a credential in a header",
        ("bearer", "authorization"),
        r"(?ai)\bauthorization[\"']?[:=] ?[\"']?(?:bearer|basic|token) ([\w.~+/-]{8,}+=*)"
        r"|\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/-]{16,}+=*)",
    ),
    ("a password in a URL", ("://",), r"://[^\s:/@\"']*+:(?!\d+[?#,])([^\s/\"]{1,256})@"),
)
_ASSIGNMENT = (
    rf"(?ai)(?P<name>{_NAMES})(?:\\?[\"'])?(?P<sign>=| ?:= ?| = |: ?)"
    r"(?:\\?\"([^\"\n]{1,4096}?)\\?\"|'([^'\n]{1,4096})'|(?P<bare>[^\s\"'`&,;=\\][^\s\"'`&,;\\]*+))"
)
_NAME_HINTS = ("pass", "secret", "token", "key")
_PLACEHOLDER = (
    r"(?i)\$[{(]|\$[a-z_]\w*$|[<{\[]|%[\w(]+[%)]?s?$|your[\W_]|\W+$|.*(?:\.\.\.|…|xxxx|\*\*\*|placeholder|redacted|example)"
    r"|(?:none|null|nil|true|false|undefined|str|string|pass|password|secret|token|changeme|dummy|required|unset)$"
)
_REFERENCE = (
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\W*$|[A-Z]+(?:_[A-Z]+)+\W*$|(?:~|\.\.?)?/[a-z.]+/|\w+://"
    # A class, known by its last word: CorrectHorseBatteryStaple is spelt like one, and is a password.
    r"|(?:[A-Z]{1,5}[a-z]+)+(?:Field|Input|Widget|Serializer|Validator|Hasher|Generator|Provider|Factory|Type)[):]*$"
)


def find_secrets(text: str) -> Iterator[Secret]:
    """In order, and never overlapping."""
    end = 0
    for secret in sorted(_candidates(text), key=lambda secret: (secret.start, -secret.end)):
        if secret.end > end:
            yield secret._replace(start=max(secret.start, end))
            end = secret.end


def mask(text: str, key: str = "") -> str:
    """`text` with each secret replaced. `key` is the name under which it is stored, which may show it to be one."""
    if key and _hinted(key.lower(), _NAME_HINTS) and (name := re.search(rf"(?i)(?:{_NAMES})$", key)):
        value = text.strip()
        if (len(value.split()) == 1 or "phrase" in name[0].lower()) and _is_secret(name[0], value, certain=True):
            return MASK
    kept, position = [], 0
    for secret in find_secrets(text):
        kept.append(text[position : secret.start])
        position = secret.end
    return MASK.join([*kept, text[position:]])


def _hinted(lower: str, hints: tuple[str, ...]) -> bool:
    return any(map(lower.__contains__, hints))


def _candidates(text: str) -> Iterator[Secret]:
    lower = text.lower()
    for what, hints, pattern in _SHAPES:
        for match in re.finditer(pattern, text) if _hinted(lower, hints) else ():
            group = match.lastindex or 0
            if what == "a private key" or not re.match(_PLACEHOLDER, match[group]):
                yield Secret(what, *match.span(group))
    for match in re.finditer(_ASSIGNMENT, text) if _hinted(lower, _NAME_HINTS) else ():
        group = match.lastindex or 0
        if _is_secret(match["name"], match[group], certain=match["sign"] == "=" or not match["bare"]):
            yield Secret("a value whose name marks it as secret", *match.span(group))


def _is_secret(name: str, value: str, certain: bool) -> bool:
    """A bare word after a colon or a spaced `=` is not `certain` to be a value: it may be prose or a variable."""
    if not value or MASK in value or re.match(_PLACEHOLDER, value) or re.match(_REFERENCE, value):
        return False
    wordlike = not re.search(r"[0-9@#$%^+]|[A-Z].*[A-Z].*[A-Z].*[A-Z]", value[:100])
    if name.lower().startswith("pass"):
        return certain or (len(value) >= 6 and not wordlike)
    if " " in value or (name.lower() == "token" and value.isdigit()):
        return False
    return len(value) >= 8 and (not wordlike or (certain and name.lower() != "token"))
