"""Where each client would send its requests, and the arguments that send them to the proxy instead."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.live.proxy.routes import ANTHROPIC, Upstreams, checked
from acmctl.live.proxy.status import NOTICE
from acmctl.trace.jsontext import get, list_at, text_at

BASE_URL = "ANTHROPIC_BASE_URL"
_CODEX_SYSTEM_SETTINGS = Path("/etc/codex/config.toml")
_TOOL_SEARCH = "ENABLE_TOOL_SEARCH"
_OTHER_CLOUDS = [
    f"CLAUDE_CODE_USE_{name}"
    for name in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
]


class Client:
    """Any program that takes its base URL from the environment, as the providers' SDKs do."""

    resume: tuple[str, ...] = ()
    """The arguments that resume the session whose id follows them. Only one person's agent has any."""
    shows_notices = False
    """It fetches the proxy's urgent warning, and shows it on its own screen."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        self.arguments, self.environment = list(arguments), dict(environment)

    def upstreams(self) -> Upstreams:
        """The base URLs that the client would have used."""
        openai = self.environment.get("OPENAI_BASE_URL")
        anthropic = checked(self.environment.get(BASE_URL) or ANTHROPIC, BASE_URL)
        return Upstreams(anthropic, checked(openai, "the OpenAI base URL") if openai else None, bool(openai))

    def variables(self, url: str) -> dict[str, str]:
        """The variables that send it, and the programs that it runs, to the proxy."""
        return {BASE_URL: url, "OPENAI_BASE_URL": f"{url}/v1"}

    def obstacles(self) -> list[str]:
        """Settings by which the client would go around the proxy."""
        return []

    def let_read(self, pattern: Path) -> None:
        """Have it read these files without asking."""

    def fetch_notices(self) -> None:
        """Have it show the proxy's urgent warning, if it can."""

    def pointed_at(self, url: str, scratch: Path) -> list[str]:
        """Its arguments. `scratch` is a private folder that lasts as long as the client runs."""
        return self.arguments


class ClaudeCodeClient(Client):
    """The `env` of its settings beats the environment. `--settings` beats both, and only the last one counts."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        super().__init__(arguments, environment)
        self._given: dict[str, Any] = {}
        self.resume = ("--resume",)
        for place, value in reversed(list(_options(arguments, "--settings"))):
            if not self._given and not value.lstrip().startswith("{"):  # JSON may hold a key, and is not printed
                self.resume = ("--settings", value, "--resume")
            self._given = self._given or _given_settings(value)
            del self.arguments[place]
        user = Path(environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
        self._project: Path | None = None
        folder = Path.cwd() / ".claude"
        files = {"user": user, "project": folder / "settings.json", "local": folder / "settings.local.json"}
        *_, sources = [",".join(files), *(value for _, value in _options(arguments, "--setting-sources"))]
        for file in dict.fromkeys(file for source, file in files.items() if source in sources):
            variables = _variables(_read(file, json.loads))
            self.environment |= variables
            if BASE_URL in variables and file != user and BASE_URL not in _variables(self._given):
                self._project = file
        self.environment |= _variables(self._given)

    def upstreams(self) -> Upstreams:
        if self._project:  # Claude Code asks before it trusts a project, and the proxy cannot
            raise AcmError(f"{self._project} sets {BASE_URL}. If your key may go there, pass that URL as --upstream.")
        return super().upstreams()

    def obstacles(self) -> list[str]:
        return [f"{name} is set, so Claude Code will not use the proxy" for name in other_clouds(self.environment)]

    def let_read(self, pattern: Path) -> None:
        folder = re.sub(r"^([A-Za-z]):", lambda drive: drive[1].lower(), pattern.parent.as_posix())  # C:/a is /c/a
        folder = re.sub(r"[\\*?\[\]]", r"\\\g<0>", folder.lstrip("/"))
        self._append("permissions", "allow", f"Read(//{folder}/{pattern.name})")

    def fetch_notices(self) -> None:
        self.shows_notices = not {"-p", "--print"} & set(self.arguments)

    def _append(self, section: str, name: str, value: Any) -> None:
        given = self._given.get(section)
        self._given[section] = {**(given if isinstance(given, dict) else {}), name: [*list_at(given, name), value]}

    def pointed_at(self, url: str, scratch: Path) -> list[str]:
        for event in ("PostToolUse", "Stop") * self.shows_notices:
            self._append("hooks", event, {"hooks": [{"type": "http", "url": url + NOTICE, "timeout": 5}]})
        file = scratch / "settings.json"  # settings may hold a key, which anyone could read in a command line
        # Behind another base URL, Claude Code would send every MCP tool's schema with every request.
        search = {} if _TOOL_SEARCH in self.environment else {_TOOL_SEARCH: "true"}
        file.write_text(json.dumps({**self._given, "env": {**_variables(self._given), **search, BASE_URL: url}}))
        return ["--settings", str(file), *self.arguments]


class CodexClient(Client):
    """It reads no base URL from the environment. `-c` beats its settings files, and ours stands after the last one."""

    resume: tuple[str, ...] = ("resume",)

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        super().__init__(arguments, environment)
        home = Path(environment.get("CODEX_HOME") or Path.home() / ".codex")
        flags = set(takewhile(lambda word: word != "--", arguments))
        profiles = [name for _, name in _options(arguments, "-p", "--profile")][-1:]
        files = [_CODEX_SYSTEM_SETTINGS]
        if "--ignore-user-config" not in flags:
            files += [home / "config.toml", *(home / f"{name}.config.toml" for name in profiles)]
        options = list(_options(arguments, "-c", "--config"))
        layers = [*(_read(file, tomllib.loads) for file in files), *(_override(text) for _, text in options)]
        self._place = options[-1][0].stop if options else 0
        if profiles:
            self.resume = ("--profile", *profiles, "resume")

        def setting(key: str) -> str:
            return next(filter(None, (text_at(layer, *key.split(".")) for layer in reversed(layers))), "")

        self._provider = "oss" if "--oss" in flags else setting("model_provider") or "openai"
        self._key = "openai_base_url" if self._provider == "openai" else f"model_providers.{self._provider}.base_url"
        self._base = setting(self._key)
        self._reachable = self._provider == "openai" or bool(self._base)

    def upstreams(self) -> Upstreams:
        anthropic = checked(self.environment.get(BASE_URL) or ANTHROPIC, BASE_URL)
        return Upstreams(anthropic, checked(self._base, f"Codex's {self._key}") if self._base else None)

    def variables(self, url: str) -> dict[str, str]:
        """OPENAI_BASE_URL stays as it is, or the key of a program that Codex runs would go to Codex's provider."""
        return {BASE_URL: url}

    def obstacles(self) -> list[str]:
        cause = f"Codex's provider {self._provider!r} has no base_url in its settings"
        return [] if self._reachable else [f"{cause}, so Codex will not use the proxy"]

    def pointed_at(self, url: str, scratch: Path) -> list[str]:
        option = ["-c", f'{self._key}="{url}/v1"'] if self._reachable else []
        return [*self.arguments[: self._place], *option, *self.arguments[self._place :]]


def other_clouds(environment: Mapping[str, str]) -> list[str]:
    """The variables that send Claude Code to another provider than Anthropic."""
    return [name for name in _OTHER_CLOUDS if environment.get(name, "").lower() not in ("", "0", "false")]


def client_of(command: Sequence[str], environment: Mapping[str, str]) -> Client:
    name = Path(command[0]).stem.lower() if command else ""
    return {"claude": ClaudeCodeClient, "codex": CodexClient}.get(name, Client)(command[1:], environment)


def _options(arguments: Sequence[str], *names: str) -> Iterator[tuple[slice, str]]:
    """The place and the value of each `NAME VALUE`, `NAME=VALUE` and, for a short option, `-nVALUE`."""
    for index, word in enumerate(arguments):
        name, joined, value = word.partition("=")
        if word == "--":
            return
        if name in names and joined:
            yield slice(index, index + 1), value
        elif name in names and index + 1 < len(arguments):
            yield slice(index, index + 2), arguments[index + 1]
        elif word[:2] in names and word[2:]:
            yield slice(index, index + 1), word[2:]


def _override(text: str) -> Any:
    """The settings that Codex's `-c KEY=VALUE` makes. A value that is not TOML is a string."""
    key, _, given = text.partition("=")
    try:
        value = tomllib.loads(f"value = {given}")["value"]
    except ValueError:
        value = given.strip(" \"'")
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return value


def _given_settings(value: str) -> dict[str, Any]:
    try:
        settings = json.loads(value if value.lstrip().startswith("{") else Path(value).read_bytes())
    except (OSError, ValueError):
        settings = None
    if not isinstance(settings, dict):
        raise AcmError("Claude Code's --settings is neither a JSON object nor a file that holds one. Correct it.")
    return settings


def _read(file: Path, parse: Callable[[str], Any]) -> Any:
    """A file that is missing or damaged sets nothing; the client reports the damage itself."""
    try:
        return parse(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return None


def _variables(settings: Any) -> dict[str, str]:
    variables = get(settings, "env")
    return {name: str(value) for name, value in variables.items()} if isinstance(variables, dict) else {}
