"""Secrets that are known by where they stand: after a name, behind a flag, in a header or in a URL."""

import re

from acmctl.base.secrets.signs import MASK, SecretPattern, is_filled_in, is_literal, is_random, is_wordlike

_WORDS = r"pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private|account|signing|encryption)[_.-]?key"
_VARIANT = r"(?:[_.-]?(?:base(?:64)?|b64|hex|value|prod(?:uction)?|stag(?:e|ing)|dev|test|live|old|new)|_\d\d?)?"
_NAMES = rf"(?:{_WORDS}){_VARIANT}"
_NAME_STARTS = ("pass", "secret", "token", "api", "access", "private", "account", "signing", "encryption")
# A name with one of these words holds a secret only if its value looks random, and no other word says what else it is.
_WEAK_WORDS = ("key", "secret", "token", "passw", "auth", "cred", "_pat", "_salt", "_login", "_session")
_WEAK_NAME = (
    r"(?:(?:key|secret|token|passw(?:or)?d|auth|cred(?:ential)?|_pat|_salt)s?(?-i:(?![a-z]))[\w-]{0,24}+"
    r"|(?<=sonar)_login|(?<=gitlab)_session)"
)
_OTHER_THINGS = frozenset(
    "id ids uuid name file path dir url uri arn ref hash sha digest checksum fingerprint thumbprint etag address "  # noqa: SIM905
    "version type public pub publishable site host cache idempotency dedup object row item record sort partition "
    "primary foreign unique lookup index group message event task job run request page next cursor storage bucket "
    "lock trace span node entry data map".split()
)
_HINTS = ("pass", "secret", "token", "key")
_QUOTED = r"\\?\"([^\"\n]{1,4096}?)\\?\"|'([^'\n]{1,4096})'"
_SIGN = r"(?P<sign>=(?!>)|[ \t]{0,40}+(?:=>|[:?]=) {0,4}| {1,40}+= {1,4}|: ?(?:str|string) = |:[ \t]{0,40}+)"
_ASSIGNED = rf"(?:\\?[\"']\]?)?{_SIGN}(?:{_QUOTED}|(?P<bare>[^\s\"'`&,;=\\][^\s\"'`&,;\\]*+))"
_WORD = r"[^\s\"'`;|&\\-](?:[^\s\"'`;|\\]*[^\s\"'`;|\\.,)])?"  # without the punctuation of a sentence around it
_ARGUMENT = rf"(?:{_QUOTED}|(?P<bare>{_WORD}))"
_VALUE_FIELD = r"\\?[\"']?,?\s{1,40}+\\?[\"']?value\\?[\"']?(?:=|: ?)"  # `name: X`, then `value: Y`
_OTHER_WORDS = r"(?:[^\n;|&\\]|\\\r?\n){0,300}?\s"  # of the same command
_WORDS_BEFORE_A_KEY = ("vault login", "requirepass", "masterauth", "client-key-data:")
_PASSWORD_FLAGS = {  # A short flag means a password only to some programs. MySQL takes `-p WORD` for a database.
    ("mysql", "mariadb", "7z", "unrar"): "-p",
    ("sshpass", "mongo", "docker login", "podman login", "registry login", "az login", "oc login"): "-p *",
    ("redis-cli", "valkey-cli"): "-a +",
    ("sqlcmd", "mosquitto_", "ipmitool"): "-P *",
    ("ldapsearch", "ldapadd", "ldapmodify"): "-w +",
    ("openssl",): "-pass(?:in|out|word)? +pass:",
    ("gh secret set",): "(?:--body|-b)[ =]+",
}


def names_a_secret(key: str, value: str) -> bool:
    """True if the name under which a value is stored shows all of it to be a secret."""
    lower = key.lower()
    if not any(map(lower.__contains__, _WEAK_WORDS + _HINTS)):
        return False
    is_one_word = len(value.split(maxsplit=1)) == 1
    if name := re.search(rf"(?i){_NAMES}$", key):
        return (is_one_word or "phrase" in name[0].lower()) and _is_secret(name[0], value, True)
    return is_one_word and bool(re.search(rf"(?i){_WEAK_NAME}$", key)) and _is_random_under(key, value)


def _is_secret(name: str, value: str, certain: bool) -> bool:
    """True if the value, stored under a name such as `password` or `token`, looks like a real secret.

    `certain` says that it is surely a value. A bare word after a colon or a spaced `=` may be prose or a variable.
    """
    if not is_literal(value):
        return False
    if name.lower().startswith("pass"):
        return certain or (len(value) >= 6 and not is_wordlike(value))
    if " " in value or (name.lower().startswith("token") and value.isdigit()):
        return False
    return len(value) >= 8 and (not is_wordlike(value) or (certain and not name.lower().startswith("token")))


def _is_assigned_secret(match: re.Match[str], value: str) -> bool:
    """True if the value in a match such as `token=VALUE` or `secret: VALUE` looks like a real secret."""
    return _is_secret(match["name"], value, certain=match["sign"] == "=" or not match["bare"])


def _is_assigned_password(match: re.Match[str], value: str) -> bool:
    """True if the value in a match such as `DB_PASS=VALUE` looks like a real password.

    `pass` is also a verb and a round, as in `TESTS_PASS=1` and `second_pass=done`.
    """
    certain = match["name"].isupper() and (match["sign"] == "=" or not match["bare"])
    return len(value) >= 4 and _is_secret("password", value, certain)


def _is_secret_argument(match: re.Match[str], value: str) -> bool:
    """True if the word after a flag such as `--password` looks like its value, and not like prose.

    In prose a flag is followed by a word too, but seldom by one that ends the line or the command.
    """
    last = re.match(r" *(?:$|[\n`;|&]| -)", match.string[match.end() : match.end() + 8])
    certain = not match["bare"] or bool(last and not re.fullmatch("flag|option|argument|[A-Z]+", value))
    return is_literal(value) and (certain or not is_wordlike(value))


def _is_login_password(match: re.Match[str], value: str) -> bool:
    """True if the value in a match such as `-u name:VALUE` looks like a password.

    `-u` also takes a user and a group, as in `docker run -u 1000:1000`.
    """
    line = match.string[max(0, match.start() - 300) : match.start()]
    return is_literal(value) and ("curl " in line or not (value.isdigit() or is_wordlike(value)))


def _is_random_literal(_: re.Match[str], value: str) -> bool:
    """True if the value looks random, and is not a placeholder or a reference."""
    return is_random(value) and is_literal(value)


def _is_random_under(name: str, value: str) -> bool:
    """True if the value looks random, and the name does not say that it is an id, a hash or the like."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if words in (["key"], ["keys"], ["tokens"]) or _OTHER_THINGS.intersection(words[-2:]):
        return False
    return bool(re.fullmatch(r"[\w+/=.~%:-]+", value)) and is_random(value) and is_literal(value)


def _is_random_under_vague_name(match: re.Match[str], value: str) -> bool:
    """True if a name that only might mean a secret, such as `app_key`, has a random value."""
    before = re.split(r"[^\w.-]", match.string[max(0, match.start() - 40) : match.start()])[-1]
    starts_word = not (before[-1:].isalpha() and match["name"][0].islower())
    return starts_word and _is_random_under(before + match["name"], value)


def _is_paired_secret(match: re.Match[str], value: str) -> bool:
    """True if the value that goes with a secret's name, as in `<token>VALUE</token>`, looks like a real secret."""
    return _is_secret(match["name"], value, certain=True)


def _is_second_argument_secret(match: re.Match[str], value: str) -> bool:
    """True if the value in a match such as `"password", "VALUE")` looks like a secret, and not another name."""
    return _is_secret(match["name"], value, certain=False) and not re.search(rf"(?i:{_WORDS})|^[A-Z0-9_]+$", value)


def _is_defined_secret(match: re.Match[str], value: str) -> bool:
    """True if the value in PHP's `define('NAME', 'VALUE')` is a secret.

    WordPress's keys and salts are random, but so full of punctuation that they can pass for code.
    """
    name = match["constant"]
    is_key = re.search(rf"(?i)(?:{_NAMES}|salt|(?:auth|logged_in|nonce)_key)$", name)
    if is_key and len(value) >= 32 and len(set(value)) >= 24 and value.count(" ") * 8 < len(value):
        return MASK not in value
    return names_a_secret(name, value)


def _is_set_secret(match: re.Match[str], value: str) -> bool:
    """True if the value in a command such as `config set API_KEY VALUE` looks like a secret, and not prose."""
    certain = not match["bare"] or (match[0].lower().startswith("config") and _is_secret_argument(match, value))
    return _is_secret(match["name"], value, certain)


def _is_password_in_prose(_: re.Match[str], value: str) -> bool:
    """True if the word after "password is" has both letters and a digit or symbol, as a password would."""
    return len(value) >= 6 and is_literal(value) and bool(re.search("[a-z]", value) and re.search(r"[\d@#$%^]", value))


PLACES = (
    SecretPattern(
        "a credential in a header",
        ("bearer", "authorization"),
        r"(?ai)\bauthorization[\"']?[:=] ?[\"']?(?:bearer|basic|(?:api-?)?(?:token|key)) ([\w.~+/-]{8,}+=*)"
        r"|\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/-]{16,}+=*)",
        starts_at_hint=True,
    ),
    SecretPattern("a password in a URL", ("://",), r"://[^\s:/@\"']*+:(?!\d+[?#,])([^\s/\"]{1,256})@"),
    SecretPattern("a token in a URL", ("://",), r"://([\w.~%-]{16,256}+)(?::[^\s/@\"]{0,256}+)?@", _is_random_literal),
    SecretPattern(
        "a token in a URL",
        ("sig", "key=", "auth="),
        r"(?i)[?&](?:[\w-]{0,20}sig(?:nature)?|key|auth)=([\w%+/-]{16,}+=*)",
        _is_random_literal,
    ),
    *(
        SecretPattern(
            "a value whose name marks it as secret",
            _NAME_STARTS,
            rf"(?ai)(?P<name>{_NAMES}){value}",
            confirm,
            starts_at_hint=True,
        )
        for value, confirm in (
            (_ASSIGNED, _is_assigned_secret),
            (rf"(?:>(?=[^<\n]{{1,256}}</)|{_VALUE_FIELD})(?:{_QUOTED}|([^\s<\"',]+))", _is_paired_secret),
            (rf"[\"'], ?(?:{_QUOTED}) ?\)", _is_second_argument_secret),
        )
    ),
    SecretPattern(
        "a value whose name marks it as secret",
        ("define",),
        rf"(?ai)define ?\(\s{{0,40}}+\\?[\"'](?P<constant>\w{{1,100}}+)\\?[\"'] ?,\s{{0,40}}+(?:{_QUOTED})",
        _is_defined_secret,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a value whose name marks it as secret",
        ("config", "set", "env "),
        rf"(?a)\b(?:config(?:ure)?(?: set)?|set(?:x|env)?|ENV) +(?:--profile +\S+ +|--?[a-zA-Z]+ +){{0,3}}"
        rf"[\"']?[\w.:/@-]{{0,100}}?(?P<name>(?i:{_NAMES}))[\"']? +(?:(?:--body|-b|--value) +)?{_ARGUMENT}",
        _is_set_secret,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a value whose name marks it as secret",
        ("_pass", "_pw", ".pass", ";pwd"),
        rf"(?ai)[_.;](?<=\w.)(?P<name>pass|pwd?){_ASSIGNED}",
        _is_assigned_password,
    ),
    SecretPattern(
        "a value whose name marks it as secret",
        _WEAK_WORDS,
        rf"(?ai)(?P<name>{_WEAK_NAME}){_ASSIGNED}",
        _is_random_under_vague_name,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a secret behind a flag",
        _HINTS,
        rf"(?ai)--(?<![\w-]--)(?!no-|ask-|with-)(?:[a-z0-9]{{1,20}}-){{0,3}}(?:{_NAMES}|pass) +{_ARGUMENT}",
        _is_secret_argument,
    ),
    *(
        SecretPattern(
            "a secret behind a flag",
            programs,
            rf"\b(?:{'|'.join(programs)})(?>{_OTHER_WORDS}{flag}(?=\S)){_ARGUMENT}",
            lambda _, value: is_filled_in(value),
            starts_at_hint=True,
        )
        for programs, flag in _PASSWORD_FLAGS.items()
    ),
    SecretPattern(
        "a secret behind a flag",
        ("-u", "--auth", "curl"),
        rf"-(?<![\w-]-)(?:[sSLfkiv]{{0,4}}u *|-(?:proxy-)?user[ =]|-auth[ =])"
        rf"[\"']?[\w.@$+{{}}-]{{1,100}}+:(?!//)({_WORD})",
        _is_login_password,
    ),
    SecretPattern(
        "a secret behind a flag",
        ("--name",),
        rf"(?ai)--name[ =][\"']?[\w./-]{{0,100}}?(?P<name>{_NAMES})[\"']? +(?:--(?!value)[\w-]+ +(?:\w+ +)?){{0,3}}"
        rf"--(?:value|secret-string)[ =]{_ARGUMENT}",
        _is_paired_secret,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a password",
        ("--password-stdin",),
        rf"\becho (?:-n )?{_ARGUMENT} ?\| ?[^\n;|&]{{0,200}}--password-stdin",
        lambda _, value: is_literal(value),
    ),
    SecretPattern(
        "a key or token",
        _WORDS_BEFORE_A_KEY,
        rf"(?i)(?:{'|'.join(_WORDS_BEFORE_A_KEY)}) +{_ARGUMENT}",
        _is_random_literal,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a credential in a header",
        ("cookie: ",),
        r"(?ai)cookie: [^\n]{0,500}?(?:sess(?:ion)?_?(?:id)?|\bsid)=([\w%.:+/-]{16,}+=*)",
        _is_random_literal,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a password",
        ("password ",),
        rf"(?i)\bpassword(?: (?:is|to))? [\"'`]?({_WORD})",
        _is_password_in_prose,
        starts_at_hint=True,
    ),
    SecretPattern(
        "a key or token",
        ("token ", "secret ", "api key "),
        rf"(?i)\b(?:token|secret|api key)(?: (?:is|to))? [\"'`]?({_WORD})",
        _is_random_literal,
        starts_at_hint=True,
    ),
)
