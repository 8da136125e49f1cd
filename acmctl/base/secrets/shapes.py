"""Secrets that are known by their look."""

import re

from acmctl.base.secrets.signs import SecretPattern

# Between the lines of a key stand escapes in JSON, quotes in code, line numbers in a tool's view, or a diff's signs.
_BREAK = r"(?:\s|\\[rn]|\\?[\"']|[,>#]|-(?!-{4}[A-Z])|\+(?=\s|-)|\d{1,6}[→\t:|])"
_CARD = r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}"  # the networks' prefixes and lengths


def _is_card_number(_: re.Match[str], value: str) -> bool:
    """True if the digits have a card network's prefix and length, and pass the Luhn check."""
    digits = re.sub(r"\D", "", value)
    luhn = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return bool(re.fullmatch(_CARD, digits)) and luhn % 10 == 0


SHAPES = (
    SecretPattern(
        "a private key",
        ("private key",),
        rf"(-----BEGIN [A-Z0-9 ]{{0,30}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}*+"
        rf"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}+{_BREAK}*+)*+"
        rf"[A-Za-z0-9+/=]{{16,}}+(?:{_BREAK}++[A-Za-z0-9+/=]{{16,}}+)*+"
        r"(?:[\s\\A-Za-z0-9+/=→:|\"',>#-]{0,100}?-----END [A-Z0-9 ]{0,40}-----)?)",
        lambda *_: True,
    ),
    SecretPattern("a JSON web token", ("eyj",), r"(?a)(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    SecretPattern(
        "a webhook's secret",
        ("hooks.slack", "/api/webhooks/", "/incomingwebhook/"),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w{1,20}/){2,3}|/api/webhooks/\d{17,20}/"
        r"|/IncomingWebhook/)([\w-]{20,})",
        starts_at_hint=True,
    ),
    SecretPattern(
        "a card number",
        tuple("23456"),
        r"(?a)([2-6](?<![\w./#=-].)(?<!\d .)\d{3}(?:[ \xa0-]?\d{4}){3}"
        r"|3(?<![\w./#=-].)\d{3}[ \xa0-]?\d{6}[ \xa0-]?\d{4,5})"
        r"(?![\w/]|[.-]\w| \d{4}\b)",
        _is_card_number,
    ),
)
