"""Asking a running proxy how it stands. A status line does so often, so this imports little."""

import contextlib
import http.client
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from acmctl.base.errors import AcmError
from acmctl.base.folders import proxies_folder
from acmctl.live.proxy.routes import is_loopback

STATUS, NOTICE = "/acmctl/status", "/acmctl/notice"
"""The paths that the proxy answers itself. The second is a Claude Code hook, which shows the user a warning."""
_VARIABLES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
_TIMEOUT = 5  # seconds
_NO_ANSWER = (KeyError, OSError, ValueError, http.client.HTTPException, msgspec.DecodeError)


class ProxyStatus(msgspec.Struct, frozen=True):
    """What a running proxy reports: the size of its newest main request, and its totals so far."""

    tokens: int
    tokens_before: int
    compactions: int
    dollars_saved: float | None
    warning: str
    shadow: bool


class Address(msgspec.Struct, frozen=True):
    """Where a running proxy can be reached."""

    url: str
    folder: str | None = None
    """Where the proxy was started. It is None for the one that this shell runs behind."""


@contextlib.contextmanager
def publishing_address(url: str) -> Iterator[None]:
    """Within the block, keep the proxy's address in a file where `acmctl status` finds it. A failure is ignored."""
    file = proxies_folder() / f"{os.getpid()}.json"
    with contextlib.suppress(OSError, UnicodeError):
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.encode(Address(url, str(Path.cwd()))))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            file.unlink()


def running_proxies(environment: Mapping[str, str]) -> dict[Address, ProxyStatus]:
    """Return the status of the proxy that a base URL names, or else of each one that the user is running.

    Inside Claude Code only the first counts, or a status line would show another session's figures as its own.
    """
    for name in _VARIABLES:
        with contextlib.suppress(*_NO_ANSWER):
            return {Address(environment[name]): _fetch_status(environment[name])}
    found = {}
    for file in [] if environment.get("CLAUDECODE") else sorted(proxies_folder().glob("*.json")):
        with contextlib.suppress(*_NO_ANSWER):
            address = msgspec.json.decode(file.read_bytes(), type=Address)
            try:
                found[address] = _fetch_status(address.url)
            except ConnectionRefusedError:  # it was killed
                file.unlink()
    if not found:
        raise AcmError(
            f"no acmctl proxy was found, and neither {' nor '.join(_VARIABLES)} names one on this machine. "
            "Start the agent with `acmctl proxy -- COMMAND`."
        )
    return found


def _fetch_status(base: str) -> ProxyStatus:
    """Return the status of the proxy at a base URL. A URL off this machine raises `ValueError`, and is never asked."""
    url = urlsplit(base)
    if not (url.scheme == "http" and url.hostname and is_loopback(url.hostname)):
        raise ValueError("not on this machine")
    with contextlib.closing(http.client.HTTPConnection(url.hostname, url.port, _TIMEOUT)) as connection:
        connection.request("GET", STATUS)
        return msgspec.json.decode(connection.getresponse().read(), type=ProxyStatus)
