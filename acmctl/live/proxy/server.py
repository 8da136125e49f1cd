"""The proxy: requests are compacted on their way up, and answers come back as they arrive."""

import asyncio
import contextlib
import errno
import json
import logging
from collections.abc import AsyncIterator
from dataclasses import replace

import aiohttp
import msgspec
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from acmctl.base.errors import AcmError
from acmctl.live.proxy import bodies
from acmctl.live.proxy.conversations import Conversations, Prepared
from acmctl.live.proxy.gateways import web_proxy_for
from acmctl.live.proxy.routes import (
    Upstreams,
    error_body,
    first_event,
    is_anthropic,
    is_loopback,
    is_thinking_signature_error,
    is_too_long_error,
    is_too_long_stream_error,
    route_of,
)
from acmctl.live.proxy.savings import Savings
from acmctl.live.proxy.status import NOTICE, STATUS
from acmctl.trace.formats.requests import without_thinking

log = logging.getLogger("acmctl.proxy")

RETRIES = 3
CONNECT_SECONDS, SILENT_SECONDS = 30.0, 600.0
_LONGEST_ERROR = 2**20  # bytes of a refusal that are read to find its cause
_LONGEST_HEADER = 2**16  # bytes; a login's token can be long
_OPENING_SECONDS = 2.0  # for which the start of a stream is held back, in case it is a refusal
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id")
_HOP_BY_HOP_HEADERS = {
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "expect",
}


class Proxy:
    """An HTTP server that compacts each request, sends it to the provider and streams the answer back."""

    def __init__(
        self,
        conversations: Conversations,
        upstreams: Upstreams,
        shadow: bool = False,
        silent: float = SILENT_SECONDS,
        user: str = "",
    ) -> None:
        """Set up a proxy. With `shadow`, every request goes upstream unchanged.

        `silent` is the seconds for which upstream may send nothing. `user` is the sender of every request, if there is
        only one. Otherwise, credentials tell senders apart.
        """
        self._user, self._noticed = user, False
        self.savings = Savings()
        self._conversations, self._upstreams, self._shadow, self._silent = conversations, upstreams, shadow, silent

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Serve requests within the block, and yield the port. A `port` of 0 takes any free one."""
        if self._upstreams.lead_to(host, port):
            raise AcmError(f"the upstream is this proxy itself, {host}:{port}. Name the provider with --upstream.")
        app = web.Application(client_max_size=bodies.MAX_BODY_SIZE, handler_args={"max_field_size": _LONGEST_HEADER})
        app.router.add_get(STATUS, self._serve_status)
        app.router.add_post(NOTICE, self._serve_notice)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=1
        )
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=self._silent),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
            auto_decompress=False,
        ) as self._client:
            await runner.setup()
            try:
                try:
                    await web.TCPSite(runner, host, port).start()
                except OSError as error:
                    cause = f"cannot be listened on ({error.strerror}). Check --host and --port"
                    if error.errno == errno.EADDRINUSE:
                        cause = "is in use. Pass another --port, or --port 0 for a free one"
                    raise AcmError(f"{host}:{port} {cause}.") from None
                yield runner.addresses[0][1]
            finally:
                await runner.cleanup()

    async def _serve_status(self, request: web.Request) -> web.Response:
        """Answer with the proxy's figures, but only to a caller on this machine."""
        if not is_loopback(request.remote or ""):
            return _error_response(request, 403, "the status is given only on the proxy's own machine")
        return web.json_response(body=msgspec.json.encode(await asyncio.to_thread(self.savings.status, self._shadow)))

    async def _serve_notice(self, request: web.Request) -> web.Response:
        """Answer Claude Code's hook with the warning about too little room, the first time that there is one."""
        await request.read()
        if self._noticed or not self.savings.room_warning:
            return web.json_response({})
        self._noticed = True
        return web.json_response({"systemMessage": f"acmctl: {self.savings.room_warning}"})

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        """Forward a request and return the answer. A failure becomes an error in the provider's own shape."""
        self.savings.requests += 1
        if "websocket" in request.headers.get("upgrade", "").lower():  # on 426 Codex falls back at once
            return _error_response(request, 426, "WebSockets are not relayed; use HTTP")
        try:
            return await self._forward(request, await request.read())
        except (web.HTTPRequestEntityTooLarge, bodies.TooLargeError):
            return _error_response(request, 413, f"the request is over {bodies.MAX_BODY_SIZE // 2**20} MiB")
        except (aiohttp.ClientError, TimeoutError, AcmError) as error:
            return _error_response(request, *_log_upstream_error(error))

    async def _forward(self, request: web.Request, body: bytes) -> web.StreamResponse:
        """Compact a request, send it upstream and relay the answer.

        If upstream refuses its length or its thinking, it is tried again, smaller or without the thinking.
        """
        route = route_of(request.method, request.path)
        prepared = await self._prepare(request, body)
        if prepared.room_warning and not self.savings.room_warning:
            self.savings.room_warning = prepared.room_warning
            log.warning("%s", prepared.room_warning, extra={"urgent": True})
        retries = RETRIES if (prepared.after or prepared.body) and not self._shadow else 0
        while True:
            async with await self._send(request, body, None if self._shadow else prepared.body, retries > 0) as answer:
                head = (
                    await _read_error_body(answer) if retries and answer.status >= 400 and answer.status != 429 else b""
                )
                cause, again = _decompress_or_empty(head, answer) if head else b"", None
                if retries and route and route.format != "anthropic" and _is_plain_stream(answer) and not head:
                    head = await _read_until_first_event(answer)
                if retries and (is_too_long_error(answer.status, cause) or is_too_long_stream_error(head)):
                    again = await self._compact_further(request, body, prepared)
                elif is_thinking_signature_error(answer.status, cause):
                    again = await _without_thinking(prepared)
                if again:
                    prepared, retries = again, retries - 1
                    continue
                self.savings.add(prepared, _session_id(request), billed=answer.ok and bool(prepared.before))
                return await _relay(request, answer, head)

    async def _compact_further(self, request: web.Request, body: bytes, refused: Prepared) -> Prepared | None:
        """Return a request that upstream refused as too long, compacted further, or None if it gets no smaller."""
        smaller = await self._prepare(request, body, refused.after)
        if not smaller.body or smaller.after >= refused.after:
            return None
        log.warning("upstream refused %s tokens; trying %s", f"{refused.after:,}", f"{smaller.after:,}")
        return smaller

    async def _prepare(self, request: web.Request, body: bytes, refused: int = 0) -> Prepared:
        """Return the request compacted, or unchanged if it has no history or compaction fails.

        `refused` is the size in tokens at which upstream has just refused it.
        """
        if not (route := route_of(request.method, request.path)):
            return Prepared()
        encoding = request.headers.get("content-encoding", "")
        keys = [*map(request.headers.get, _KEY_HEADERS), *map(request.query.get, ("key", "api-key"))]
        user, named = self._user or repr(keys) + _session_id(request), bool(self._user or _session_id(request))
        try:
            return await asyncio.to_thread(
                lambda: self._conversations.prepare(route, bodies.decompress(body, encoding), refused, user, named)
            )
        except bodies.TooLargeError:
            raise
        except Exception as error:
            cause = error if isinstance(error, AcmError) else type(error).__name__  # others may quote the request
            log.warning("compaction failed, so the request goes through as it came (%.200s)", cause)
            return Prepared()

    async def _send(
        self, request: web.Request, body: bytes, compacted: bytes | None, may_retry: bool
    ) -> aiohttp.ClientResponse:
        """Send the `compacted` body upstream, or else the original, and return the response once its headers arrive.

        This never retries. If the caller `may_retry`, it asks only for encodings in which a refusal can be read.
        """
        headers = _headers_to_forward(request.headers)
        if may_retry and "accept-encoding" in headers:  # a refusal for length must be readable
            offers = headers["accept-encoding"].split(",")
            known = [offer for offer in offers if offer.partition(";")[0].strip().lower() in bodies.ENCODINGS]
            headers["accept-encoding"] = ",".join(known).strip() or "identity"
        headers.popall("content-length", None)
        if compacted:
            for name in ("content-encoding", "content-md5", "content-digest"):
                headers.popall(name, None)
        url = URL(self._upstreams.url(request.rel_url.raw_path_qs, request.headers), encoded=True)
        async with asyncio.timeout(self._silent):  # the read timeout misses an upstream that stalls during the upload
            return await self._client.request(
                request.method,
                url,
                headers=headers,
                data=compacted or body or None,
                allow_redirects=False,
                proxy=web_proxy_for(url),
            )


def _session_id(request: web.Request) -> str:
    """Return the client's own id for its session, or nothing if it sends none."""
    return next(filter(None, map(request.headers.get, _SESSION_HEADERS)), "")


async def _without_thinking(refused: Prepared) -> Prepared | None:
    """Return a refused request without its thinking blocks, or None if it was not compacted or has none.

    A signature may belong to another compaction than this one, as after a restart with a new budget.
    """
    if not (refused.body and (body := await asyncio.to_thread(without_thinking, refused.body))):
        return None
    log.warning("upstream refused the thinking in a compacted request; trying without it")
    return replace(refused, body=body)


async def _relay(request: web.Request, answer: aiohttp.ClientResponse, head: bytes) -> web.StreamResponse:
    """Stream upstream's answer to the client. `head` is the part of it that has been read already."""
    response = web.StreamResponse(
        status=answer.status, reason=answer.reason, headers=_headers_to_forward(answer.headers)
    )
    chunk = head
    try:
        await response.prepare(request)
        await response.write(head)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
        await response.write_eof()
    except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
        if (transport := request.transport) and not transport.is_closing():  # else it was the client that left
            fault = error_body(is_anthropic(request.path, request.headers), *_log_upstream_error(error))
            if _is_plain_stream(answer) and (not chunk or chunk.endswith((b"\n\n", b"\r\n\r\n"))):
                with contextlib.suppress(ConnectionError):
                    await response.write(f"event: error\ndata: {json.dumps(fault)}\n\n".encode())
            transport.close()  # a clean end would pass for a whole answer
    return response


def _log_upstream_error(error: Exception) -> tuple[int, str]:
    """Log a failure to reach upstream, and return the HTTP status and the message for the client.

    The text of a connection error is never used, since it may hold a key in a query.
    """
    status, message = 502, f"the connection to upstream failed ({type(error).__name__}). Check --upstream"
    if isinstance(error, TimeoutError):
        status, message = 504, "upstream did not answer in time"
    elif isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        message = "the web proxy cannot be reached, or refused. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
    elif isinstance(error, AcmError):
        message = str(error)
    log.warning("%s", message)
    return status, message


async def _read_error_body(answer: aiohttp.ClientResponse) -> bytes:
    """Return the body of an error response, or its first megabyte if it is longer."""
    try:
        return await answer.content.readexactly(_LONGEST_ERROR)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


async def _read_until_first_event(answer: aiohttp.ClientResponse) -> bytes:
    """Return the start of a stream, up to its first real event or a short timeout. A broken stream raises later."""
    head = b""
    with contextlib.suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_OPENING_SECONDS):
            while not first_event(head) and len(head) < _LONGEST_ERROR and (chunk := await answer.content.readany()):
                head += chunk
    return head


def _is_plain_stream(answer: aiohttp.ClientResponse) -> bool:
    """Return True if the answer is a stream of server-sent events that is not compressed."""
    return answer.content_type == "text/event-stream" and "content-encoding" not in answer.headers


def _decompress_or_empty(head: bytes, answer: aiohttp.ClientResponse) -> bytes:
    """Return the start of an answer's body decompressed, or nothing if that fails."""
    try:
        return bodies.decompress(head, answer.headers.get("content-encoding", ""))
    except (AcmError, bodies.TooLargeError):
        return b""


def _headers_to_forward(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    """Return the headers without those that concern only one connection, such as `Host` and `Keep-Alive`."""
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    return CIMultiDict(
        (name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP_HEADERS | named
    )


def _error_response(request: web.Request, status: int, message: str) -> web.Response:
    """Return one of the proxy's own errors, in the shape that the request's provider would use."""
    return web.json_response(error_body(is_anthropic(request.path, request.headers), status, message), status=status)
