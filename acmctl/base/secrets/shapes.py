"""Secrets that are known by their look."""

import re

from acmctl.base.secrets.signs import Telltale

_TOKENS = (
    r"sk-(?=[\w-]{0,80}[0-9])(?=[\w-]{0,80}[A-Za-z0-9]{16})[\w-]{20,}",  # OpenAI, Anthropic
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
    r"xox[abeprs]-[0-9][A-Za-z0-9-]{10,}|xapp-[0-9][A-Za-z0-9-]{20,}",  # Slack
    r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w-]{30,}",  # Google
    r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{40,}|SG\.[\w-]{22}\.[\w-]{43}",
)
_CARD = r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}"  # the networks' prefixes and lengths


def _is_card(_: re.Match[str], value: str) -> bool:
    digits = re.sub(r"\D", "", value)
    luhn = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return bool(re.fullmatch(_CARD, digits)) and luhn % 10 == 0


SHAPES = (
    Telltale(
        "a private key",
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])*+(?:(?:Proc-Type|DEK-Info|Version|Comment): "
        r"[^\n\\]{0,100}+(?:\s|\\[rn])*+)*+[A-Za-z0-9+/=]{16,}+(?:(?:\s|\\[rn])++[A-Za-z0-9+/=]{16,}+)*+"
        r"(?:[\s\\A-Za-z0-9+/=]{0,100}-----END [A-Z ]{0,40}-----)?)",
        lambda *_: True,
    ),
    Telltale(
        "a key or token",
        tuple(
            "sk- k_live k_test whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- akia asia aiza ya29. "  # noqa: SIM905
            "npm_ hf_ gsk_ pypi- sg.".split()
        ),
        rf"(?a)(?:(?<![A-Za-z0-9-])|(?<=\\n))({'|'.join(_TOKENS)})",
    ),
    Telltale("a JSON web token", ("eyj",), r"(?a)(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    Telltale(
        "a webhook's secret", ("hooks.slack",), r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/([A-Za-z0-9]{20,})"
    ),
    Telltale(
        "a card number",
        tuple("23456"),
        r"(?a)([2-6](?<![\w./#=-].)(?<!\d .)\d{3}(?:[ \xa0-]?\d{4}){3}"
        r"|3(?<![\w./#=-].)\d{3}[ \xa0-]?\d{6}[ \xa0-]?\d{4,5})"
        r"(?![\w/]|[.-]\w| \d{4}\b)",
        _is_card,
    ),
)
