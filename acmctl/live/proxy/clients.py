"""Where each client would send its requests, and the arguments that send them to the proxy instead."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.live.proxy.routes import ANTHROPIC, Upstreams, valid_base_url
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
    """The arguments that resume the session whose id follows them. They are empty for an unknown program."""
    shows_notices = False
    """It fetches the proxy's urgent warning, and shows it on its own screen."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        self.arguments, self.environment = list(arguments), dict(environment)

    def upstreams(self) -> Upstreams:
        """Return the base URLs that the client would use without the proxy."""
        openai = self.environment.get("OPENAI_BASE_URL")
        anthropic = valid_base_url(self.environment.get(BASE_URL) or ANTHROPIC, BASE_URL)
        return Upstreams(anthropic, valid_base_url(openai, "the OpenAI base URL") if openai else None, bool(openai))

    def variables(self, url: str) -> dict[str, str]:
        """Return the environment variables that send the client, and the programs that it runs, to the proxy."""
        return {BASE_URL: url, "OPENAI_BASE_URL": f"{url}/v1"}

    def obstacles(self) -> list[str]:
        """Return a warning for each setting by which the client would bypass the proxy."""
        return []

    def let_read(self, pattern: Path) -> None:
        """Allow the client to read the files that match a glob without asking its user, if it would ask."""

    def fetch_notices(self) -> None:
        """Make the client fetch and show the proxy's urgent warning, if it can."""

    def arguments_for_proxy(self, url: str, scratch: Path) -> list[str]:
        """Return the arguments that make the client use the proxy. `scratch` is a private folder for this run."""
        return self.arguments


class ClaudeCodeClient(Client):
    """Claude Code, which is sent to the proxy by a `--settings` file.

    The `env` of its settings overrides the environment. `--settings` overrides both, and only the last one counts.
    """

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        super().__init__(arguments, environment)
        self._given: dict[str, Any] = {}
        self.resume = ("--resume",)
        for place, value in reversed(list(_find_options(arguments, "--settings"))):
            if not self._given and not value.lstrip().startswith("{"):  # JSON may hold a key, and is not printed
                self.resume = ("--settings", value, "--resume")
            self._given = self._given or _parse_claude_settings(value)
            del self.arguments[place]
        user = Path(environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
        self._project: Path | None = None
        folder = Path.cwd() / ".claude"
        files = {"user": user, "project": folder / "settings.json", "local": folder / "settings.local.json"}
        *_, sources = [",".join(files), *(value for _, value in _find_options(arguments, "--setting-sources"))]
        for file in dict.fromkeys(file for source, file in files.items() if source in sources):
            variables = _env_of(_read_settings(file, json.loads))
            self.environment |= variables
            if BASE_URL in variables and file != user and BASE_URL not in _env_of(self._given):
                self._project = file
        self.environment |= _env_of(self._given)

    def upstreams(self) -> Upstreams:
        """Return the base URLs that Claude Code would use. Raises `AcmError` if a project's settings chose one."""
        if self._project:  # Claude Code asks before it trusts a project, and the proxy cannot
            raise AcmError(f"{self._project} sets {BASE_URL}. If your key may go there, pass that URL as --upstream.")
        return super().upstreams()

    def obstacles(self) -> list[str]:
        """Return a warning for each variable that sends Claude Code to another cloud, and so past the proxy."""
        return [f"{name} is set, so Claude Code will not use the proxy" for name in other_clouds(self.environment)]

    def let_read(self, pattern: Path) -> None:
        """Add a permission that lets Claude Code read the files that match a glob."""
        folder = re.sub(r"^([A-Za-z]):", lambda drive: drive[1].lower(), pattern.parent.as_posix())  # C:/a is /c/a
        folder = re.sub(r"[\\*?\[\]]", r"\\\g<0>", folder.lstrip("/"))
        self._append_setting("permissions", "allow", f"Read(//{folder}/{pattern.name})")

    def fetch_notices(self) -> None:
        """Make Claude Code show the proxy's urgent warning, unless it runs without a screen."""
        self.shows_notices = not {"-p", "--print"} & set(self.arguments)

    def _append_setting(self, section: str, name: str, value: Any) -> None:
        """Add a value to the list `section.name` in the settings that Claude Code will be given."""
        given = self._given.get(section)
        self._given[section] = {**(given if isinstance(given, dict) else {}), name: [*list_at(given, name), value]}

    def arguments_for_proxy(self, url: str, scratch: Path) -> list[str]:
        """Write a settings file into `scratch` that names the proxy, and return the arguments that load it."""
        for event in ("PostToolUse", "Stop") * self.shows_notices:
            self._append_setting("hooks", event, {"hooks": [{"type": "http", "url": url + NOTICE, "timeout": 5}]})
        file = scratch / "settings.json"  # settings may hold a key, which anyone could read in a command line
        # Behind another base URL, Claude Code would send every MCP tool's schema with every request.
        search = {} if _TOOL_SEARCH in self.environment else {_TOOL_SEARCH: "true"}
        file.write_text(json.dumps({**self._given, "env": {**_env_of(self._given), **search, BASE_URL: url}}))
        return ["--settings", str(file), *self.arguments]


class CodexClient(Client):
    """Codex, which is sent to the proxy by a `-c` option.

    It reads no base URL from the environment. `-c` overrides its settings files, and ours follows the user's last one.
    """

    resume: tuple[str, ...] = ("resume",)

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        super().__init__(arguments, environment)
        home = Path(environment.get("CODEX_HOME") or Path.home() / ".codex")
        flags = set(takewhile(lambda word: word != "--", arguments))
        profiles = [name for _, name in _find_options(arguments, "-p", "--profile")][-1:]
        files = [_CODEX_SYSTEM_SETTINGS]
        if "--ignore-user-config" not in flags:
            files += [home / "config.toml", *(home / f"{name}.config.toml" for name in profiles)]
        options = list(_find_options(arguments, "-c", "--config"))
        layers = [
            *(_read_settings(file, tomllib.loads) for file in files),
            *(_parse_codex_override(text) for _, text in options),
        ]
        self._place = options[-1][0].stop if options else 0
        if profiles:
            self.resume = ("--profile", *profiles, "resume")

        def setting(key: str) -> str:
            """Return a dotted key's text from the last layer of settings that has it, or an empty string."""
            return next(filter(None, (text_at(layer, *key.split(".")) for layer in reversed(layers))), "")

        self._provider = "oss" if "--oss" in flags else setting("model_provider") or "openai"
        self._key = "openai_base_url" if self._provider == "openai" else f"model_providers.{self._provider}.base_url"
        self._base = setting(self._key)
        self._reachable = self._provider == "openai" or bool(self._base)

    def upstreams(self) -> Upstreams:
        """Return the OpenAI base URL from Codex's settings, if any, and Anthropic's from the environment or default."""
        anthropic = valid_base_url(self.environment.get(BASE_URL) or ANTHROPIC, BASE_URL)
        return Upstreams(anthropic, valid_base_url(self._base, f"Codex's {self._key}") if self._base else None)

    def variables(self, url: str) -> dict[str, str]:
        """Return Anthropic's base URL alone, as the variable for the programs that Codex runs.

        If OPENAI_BASE_URL were set too, such a program's key would go to Codex's provider.
        """
        return {BASE_URL: url}

    def obstacles(self) -> list[str]:
        """Return a warning if Codex's provider has no base URL that the proxy could take the place of."""
        cause = f"Codex's provider {self._provider!r} has no base_url in its settings"
        return [] if self._reachable else [f"{cause}, so Codex will not use the proxy"]

    def arguments_for_proxy(self, url: str, scratch: Path) -> list[str]:
        """Return the user's arguments with a `-c` option that sets the provider's base URL to the proxy."""
        option = ["-c", f'{self._key}="{url}/v1"'] if self._reachable else []
        return [*self.arguments[: self._place], *option, *self.arguments[self._place :]]


def other_clouds(environment: Mapping[str, str]) -> list[str]:
    """Return the names of the variables that are set to send Claude Code to a provider other than Anthropic."""
    return [name for name in _OTHER_CLOUDS if environment.get(name, "").lower() not in ("", "0", "false")]


def client_of(command: Sequence[str], environment: Mapping[str, str]) -> Client:
    """Return the kind of `Client` that a command line starts, going by the name of its program."""
    name = Path(command[0]).stem.lower() if command else ""
    return {"claude": ClaudeCodeClient, "codex": CodexClient}.get(name, Client)(command[1:], environment)


def _find_options(arguments: Sequence[str], *names: str) -> Iterator[tuple[slice, str]]:
    """Yield the place and value of each use of an option, as `NAME VALUE`, `NAME=VALUE` or a short `-nVALUE`."""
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


def _parse_codex_override(text: str) -> Any:
    """Return the nested settings that Codex's `-c KEY=VALUE` makes. A value that is not TOML is a string."""
    key, _, given = text.partition("=")
    try:
        value = tomllib.loads(f"value = {given}")["value"]
    except ValueError:
        value = given.strip(" \"'")
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return value


def _parse_claude_settings(value: str) -> dict[str, Any]:
    """Return the object that Claude Code's `--settings` gives, either as JSON or as the name of a file."""
    try:
        settings = json.loads(value if value.lstrip().startswith("{") else Path(value).read_bytes())
    except (OSError, ValueError):
        settings = None
    if not isinstance(settings, dict):
        raise AcmError("Claude Code's --settings is neither a JSON object nor a file that holds one. Correct it.")
    return settings


def _read_settings(file: Path, parse: Callable[[str], Any]) -> Any:
    """Return a parsed settings file, or None if it is missing or damaged. The client reports damage itself."""
    try:
        return parse(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return None


def _env_of(settings: Any) -> dict[str, str]:
    """Return the environment variables that Claude Code's settings set under `env`."""
    variables = get(settings, "env")
    return {name: str(value) for name, value in variables.items()} if isinstance(variables, dict) else {}
