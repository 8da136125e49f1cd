"""Secrets that are known by where they stand: after a name, behind a flag, in a header or in a URL."""

import re

from acmctl.base.secrets.signs import Telltale, is_filled_in, is_literal, is_wordlike

_NAMES = r"pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private|account|signing|encryption)[_.-]?key"
_HINTS = ("pass", "secret", "token", "key")
_QUOTED = r"\\?\"([^\"\n]{1,4096}?)\\?\"|'([^'\n]{1,4096})'"
_ASSIGNED = rf"(?:\\?[\"'])?(?P<sign>=| ?:= ?| = |: ?)(?:{_QUOTED}|(?P<bare>[^\s\"'`&,;=\\][^\s\"'`&,;\\]*+))"
_WORD = r"[^\s\"'`;|&\\-](?:[^\s\"'`;|\\]*[^\s\"'`;|\\.,)])?"  # without the punctuation of a sentence around it
_ARGUMENT = rf"(?:{_QUOTED}|(?P<bare>{_WORD}))"
_OTHER_WORDS = r"(?:[^\n;|&\\]|\\\r?\n){0,300}?\s"  # of the same command
_PASSWORD_FLAGS = {  # A short flag means a password only to some programs. MySQL takes `-p WORD` for a database.
    ("mysql", "mariadb", "7z", "unrar"): "-p",
    ("sshpass", "mongo", "docker login", "podman login", "registry login", "az login", "oc login"): "-p *",
    ("redis-cli", "valkey-cli"): "-a +",
    ("sqlcmd", "mosquitto_", "ipmitool"): "-P *",
    ("ldapsearch", "ldapadd", "ldapmodify"): "-w +",
}


def names_a_secret(key: str, value: str) -> bool:
    """True if the name under which a value is stored shows all of it to be a secret."""
    name = re.search(rf"(?i)(?:{_NAMES})$", key) if any(map(key.lower().__contains__, _HINTS)) else None
    return bool(name and (len(value.split()) == 1 or "phrase" in name[0].lower()) and _is_secret(name[0], value, True))


def _is_secret(name: str, value: str, certain: bool) -> bool:
    """A bare word after a colon or a spaced `=` is not `certain` to be a value: it may be prose or a variable."""
    if not is_literal(value):
        return False
    if name.lower().startswith("pass"):
        return certain or (len(value) >= 6 and not is_wordlike(value))
    if " " in value or (name.lower() == "token" and value.isdigit()):
        return False
    return len(value) >= 8 and (not is_wordlike(value) or (certain and name.lower() != "token"))


def _is_assigned(match: re.Match[str], value: str) -> bool:
    return _is_secret(match["name"], value, certain=match["sign"] == "=" or not match["bare"])


def _is_assigned_password(match: re.Match[str], value: str) -> bool:
    """`pass` is also a verb and a round, as in `TESTS_PASS=1` and `second_pass=done`."""
    certain = match["name"].isupper() and (match["sign"] == "=" or not match["bare"])
    return len(value) >= 4 and _is_secret("password", value, certain)


def _is_argument(match: re.Match[str], value: str) -> bool:
    """In prose a flag is followed by a word too, but seldom by one that ends the line or the command."""
    last = re.match(r" *(?:$|[\n`;|&]| -)", match.string[match.end() : match.end() + 8])
    certain = not match["bare"] or bool(last and not re.fullmatch("flag|option|argument|[A-Z]+", value))
    return is_literal(value) and (certain or not is_wordlike(value))


def _is_login(match: re.Match[str], value: str) -> bool:
    """`-u` also takes a user and a group, as in `docker run -u 1000:1000`."""
    line = match.string[max(0, match.start() - 300) : match.start()]
    return is_literal(value) and ("curl " in line or not (value.isdigit() or is_wordlike(value)))


def _is_random(_: re.Match[str], value: str) -> bool:
    mixed = re.search(r"[A-Za-z]\d+[A-Za-z]+\d", value) and re.search(r"[A-Za-z0-9]{12}", value)
    return bool(mixed) and is_literal(value)


def _is_told_password(_: re.Match[str], value: str) -> bool:
    return len(value) >= 6 and is_literal(value) and bool(re.search("[a-z]", value) and re.search(r"[\d@#$%^]", value))


PLACES = (
    Telltale(
        "a credential in a header",
        ("bearer", "authorization"),
        r"(?ai)\bauthorization[\"']?[:=] ?[\"']?(?:bearer|basic|token) ([\w.~+/-]{8,}+=*)"
        r"|\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/-]{16,}+=*)",
    ),
    Telltale("a password in a URL", ("://",), r"://[^\s:/@\"']*+:(?!\d+[?#,])([^\s/\"]{1,256})@"),
    Telltale("a token in a URL", ("://",), r"://([\w.~%-]{16,256}+)(?::[^\s/@\"]{0,256}+)?@", _is_random),
    Telltale(
        "a token in a URL",
        ("sig", "key=", "auth="),
        r"(?i)[?&](?:[\w-]{0,20}sig(?:nature)?|key|auth)=([\w%+/-]{16,}+=*)",
        _is_random,
    ),
    Telltale("a value whose name marks it as secret", _HINTS, rf"(?ai)(?P<name>{_NAMES}){_ASSIGNED}", _is_assigned),
    Telltale(
        "a value whose name marks it as secret",
        ("_pass", "_pw", ".pass", ";pwd"),
        rf"(?ai)[_.;](?<=\w.)(?P<name>pass|pwd?){_ASSIGNED}",
        _is_assigned_password,
    ),
    Telltale(
        "a value whose name marks it as secret",
        ("_key", "_pat", "_auth", "_cred"),
        rf"(?a)_(?<!PUBLIC_)(?<!CACHE_)(?:KEY|PAT|AUTH|CREDENTIALS?){_ASSIGNED}",
        _is_random,
    ),
    Telltale(
        "a secret behind a flag",
        _HINTS,
        rf"(?ai)--(?<![\w-]--)(?!no-|ask-|with-)(?:[a-z0-9]{{1,20}}-){{0,3}}(?:{_NAMES}|pass) +{_ARGUMENT}",
        _is_argument,
    ),
    *(
        Telltale(
            "a secret behind a flag",
            programs,
            rf"\b(?:{'|'.join(programs)})(?>{_OTHER_WORDS}{flag}(?=\S)){_ARGUMENT}",
            lambda _, value: is_filled_in(value),
        )
        for programs, flag in _PASSWORD_FLAGS.items()
    ),
    Telltale(
        "a secret behind a flag",
        ("-u", "--auth", "curl"),
        rf"-(?<![\w-]-)(?:[sSLfkiv]{{0,4}}u *|-(?:proxy-)?user[ =]|-auth[ =])"
        rf"[\"']?[\w.@$+{{}}-]{{1,100}}+:(?!//)({_WORD})",
        _is_login,
    ),
    Telltale("a password", ("password ",), rf"(?i)\bpassword(?: (?:is|to))? [\"'`]?({_WORD})", _is_told_password),
    Telltale(
        "a key or token",
        ("token ", "secret ", "api key "),
        rf"(?i)\b(?:token|secret|api key)(?: (?:is|to))? [\"'`]?({_WORD})",
        _is_random,
    ),
)
