"""Asking a running proxy how it stands. A status line does so often, so this imports little."""

import contextlib
import http.client
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec

from acmctl.base.errors import AcmError
from acmctl.live.proxy.routes import is_loopback

STATUS, NOTICE = "/acmctl/status", "/acmctl/notice"
"""The paths that the proxy answers itself. The second is a Claude Code hook, which shows the user a warning."""
_VARIABLES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
_PATIENCE = 5  # seconds


class ProxyStatus(msgspec.Struct, frozen=True):
    tokens: int
    tokens_before: int
    compactions: int
    dollars_saved: float | None
    warning: str
    shadow: bool


def current_status(environment: Mapping[str, str]) -> ProxyStatus:
    """That of the proxy which a base URL names. Only this machine is asked, and so never a provider."""
    for name in _VARIABLES:
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException, msgspec.DecodeError):
            url = urlsplit(environment.get(name, ""))
            if url.scheme == "http" and url.hostname and is_loopback(url.hostname):
                with contextlib.closing(http.client.HTTPConnection(url.hostname, url.port, _PATIENCE)) as connection:
                    connection.request("GET", STATUS)
                    return msgspec.json.decode(connection.getresponse().read(), type=ProxyStatus)
    raise AcmError(
        f"neither {' nor '.join(_VARIABLES)} names an acmctl proxy that runs on this machine. "
        "Start the agent with `acmctl proxy -- COMMAND`."
    )
