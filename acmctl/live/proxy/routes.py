"""The providers' routes: which hold a history, where they lead, and what an error looks like on each."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import dumps, get, loads

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
CHATGPT = "https://chatgpt.com/backend-api/codex"

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")
_BEGUN = re.compile(rb'"type": ?"response\.(?:created|queued|in_progress)"')
_TOO_LONG = re.compile(
    r"prompt (?:is )?too long|context_length_exceeded|maximum context length|exceeds? (?:the )?(?:\w+ ){0,3}context"
    r"|context (?:window|length|limit|size) (?:\w+ ){0,2}exceeded|input is too long|too many (?:input )?tokens"
    r"|input token count.{0,40}exceeds|reduce the length of the (?:messages|prompt)|request_too_large"
    r"|maximum prompt length|exceeded model token limit|longer than the model's context"
    r"|input tokens exceed the configured limit|exceed_context_size|context_window_exceeded"
    r"|(?:longer|greater|larger) than the (?:\w+ ){0,2}(?:context|model) (?:length|window|size)"  # vLLM, LM Studio
    r"|context (?:the )?overflows|model is loaded with context length of only"  # LM Studio
    r"|context (?:window|length|size) exceeds"  # MiniMax
    r"|prompt token count of [\d,]+ exceeds|max_prompt_tokens_exceeded"  # Copilot
    r"|`inputs` (?:tokens \+ `max_new_tokens` must be|must have less than)"  # Text Generation Inference
    r"|input length \(\d+ tokens\) exceeds|range of input length should be"  # SGLang, DashScope
    r"|exceed max message tokens"  # Volcengine
    r"|exceeds (?:the )?max(?:imum)? (?:allowed )?(?:input|prompt) length|prompt exceeds max(?:imum)? length",
    re.IGNORECASE,
)
_THROTTLED = re.compile(r"rate.?limit|throttl|please wait|tokens per (?:min|hour|day)", re.IGNORECASE)


class Route(NamedTuple):
    """An API endpoint whose requests hold a conversation's history."""

    format: str
    key: str
    """The field of the body that holds the history."""
    counts: bool = False
    """The request asks for its size, and not for a reply."""


_ROUTES = {
    "/v1/messages": Route("anthropic", "messages"),
    "/chat/completions": Route("openai-chat", "messages"),
    "/responses": Route("responses", "input"),
    "/responses/compact": Route("responses", "input"),
    "/v1/messages/count_tokens": Route("anthropic", "messages", counts=True),
    "/responses/input_tokens": Route("responses", "input", counts=True),
}


def route_of(method: str, path: str) -> Route | None:
    """Return the route of a request that holds a history, or None for any other request."""
    endings = _ROUTES.items() if method == "POST" else ()
    return next((route for ending, route in endings if path.rstrip("/").endswith(ending)), None)


def is_anthropic(path: str, headers: Mapping[str, str]) -> bool:
    """Return True if a request is meant for Anthropic's API, and False if for OpenAI's.

    This decides where a key is sent, so the surest signs are tested first.
    """
    key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    if "anthropic-version" in headers or "anthropic-beta" in headers or key.startswith("sk-ant-"):
        return True
    if route := route_of("POST", path.partition("?")[0]):
        return route.format == "anthropic"
    return "x-api-key" in headers or path.startswith(("/v1/messages", "/api/"))


@dataclass(frozen=True)
class Upstreams:
    """Base URLs as each provider's SDK takes them: OpenAI's holds the `/v1`, and Anthropic's does not."""

    anthropic: str = ANTHROPIC
    openai: str | None = None
    """None for OpenAI's own, which differs for a key and a subscription login."""
    from_variable: bool = False
    """`openai` came from OPENAI_BASE_URL, which Codex does not read, so it may have been set for another tool."""

    @classmethod
    def at(cls, url: str) -> "Upstreams":
        """Return upstreams that send every route to one URL, which may be given with or without its `/v1`."""
        base = valid_base_url(url, "--upstream")
        return cls(base.removesuffix("/v1"), base if urlsplit(base).path else f"{base}/v1")

    def url(self, target: str, headers: Mapping[str, str]) -> str:
        """Return the upstream URL for a request. `target` is its path and query, which cannot change the host."""
        is_codex = "chatgpt-account-id" in headers or "codex" in headers.get("originator", "").lower()
        if not is_codex and is_anthropic(target, headers):
            return self.anthropic + target
        if is_codex and self.from_variable:
            raise AcmError(
                "Codex does not read OPENAI_BASE_URL, so its login is not sent there. "
                "Start the proxy with --upstream, or without that variable"
            )
        base = self.openai or (CHATGPT if "chatgpt-account-id" in headers else OPENAI)
        if target.startswith("/v1/"):
            return base + target.removeprefix("/v1")
        return base.removesuffix("/v1") + target

    def lead_to(self, host: str, port: int) -> bool:
        """Return True if an upstream is this host and port, so that a proxy there would send requests to itself."""
        names = _THIS_MACHINE if host in _THIS_MACHINE else (host,)
        bases = [urlsplit(base) for base in (self.anthropic, self.openai) if base]
        return any(base.hostname in names and base.port == port for base in bases)


def is_loopback(host: str) -> bool:
    """Return True for `localhost` or a loopback address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def valid_base_url(url: str, what: str) -> str:
    """Return a base URL without its last slash.

    Raises `AcmError`, naming it as `what`, if it is not a plain HTTP URL.
    """
    try:
        parts = urlsplit(url.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or parts.query or parts.fragment or "@" in parts.netloc:
        raise AcmError(f"{what} is not a base URL. Write it like {ANTHROPIC}, without a login or a query.")
    return parts.geturl().rstrip("/")


def is_too_long_error(status: int, body: bytes) -> bool:
    """Return True if a response says that the request is too long. Local servers and gateways may say so with a 5xx."""
    text = body.decode(errors="replace")
    may_be = status in (400, 422) or status >= 500
    return status == 413 or (may_be and bool(_TOO_LONG.search(text)) and not _THROTTLED.search(text))


def first_event(stream: bytes) -> bytes | None:
    """Return the first whole event of an OpenAI stream that says more than that it has begun, or None."""
    *events, _ = re.split(rb"\r?\n\r?\n", stream)
    return next((event for event in events if not _BEGUN.search(event)), None)


def is_too_long_stream_error(stream: bytes) -> bool:
    """Return True if an OpenAI stream opens with an error that says that the request is too long.

    Only the event's error is read, since the event also repeats the request's instructions.
    """
    try:
        event = loads((first_event(stream) or b"").partition(b"data:")[2])
    except ValueError:
        return False
    error = event if get(event, "type") == "error" else get(event, "error") or get(event, "response", "error")
    return is_too_long_error(400, dumps(error).encode())


def is_thinking_signature_error(status: int, body: bytes) -> bool:
    """Return True if a response says that the signature of a thinking block is invalid."""
    return status == 400 and bool(re.search(rb"(?i)invalid .?signature.? in .?thinking", body))


def error_body(anthropic: bool, status: int, message: str) -> dict[str, Any]:
    """Return the JSON of one of the proxy's own errors, in the shape of Anthropic's errors or of OpenAI's."""
    message = f"acmctl proxy: {message}"
    if anthropic:
        kind = {413: "request_too_large", 504: "timeout_error", 502: "api_error"}.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
