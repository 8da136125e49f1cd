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
from acmctl.live.proxy.gateways import gateway_to
from acmctl.live.proxy.routes import (
    Upstreams,
    error_body,
    first_event,
    is_anthropic,
    is_loopback,
    refuses_length,
    refuses_thinking,
    route_of,
    stream_refuses_length,
)
from acmctl.live.proxy.savings import Savings
from acmctl.live.proxy.status import NOTICE, STATUS

log = logging.getLogger("acmctl.proxy")

RETRIES = 3
CONNECT_SECONDS, SILENT_SECONDS = 30.0, 600.0
_LONGEST_ERROR = 2**20  # bytes of a refusal that are read to find its cause
_LONGEST_HEADER = 2**16  # bytes; a login's token can be long
_OPENING_SECONDS = 2.0  # for which the start of a stream is held back, in case it is a refusal
_KEYS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SESSIONS = ("x-claude-code-session-id", "session-id", "session_id")
_OF_ONE_HOP = {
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
    def __init__(
        self,
        conversations: Conversations,
        upstreams: Upstreams,
        shadow: bool = False,
        silent: float = SILENT_SECONDS,
        user: str = "",
    ) -> None:
        """With `shadow` every request goes up unchanged. `silent` is how long upstream may send nothing.

        `user` is the sender of every request, if there is but one. Else credentials tell senders apart.
        """
        self._user, self._noticed = user, False
        self.savings = Savings()
        self._conversations, self._upstreams, self._shadow, self._silent = conversations, upstreams, shadow, silent

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Yields the port, which is a free one if `port` is 0."""
        if self._upstreams.lead_to(host, port):
            raise AcmError(f"the upstream is this proxy itself, {host}:{port}. Name the provider with --upstream.")
        app = web.Application(client_max_size=bodies.LARGEST, handler_args={"max_field_size": _LONGEST_HEADER})
        app.router.add_get(STATUS, self._status)
        app.router.add_post(NOTICE, self._notice)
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

    async def _status(self, request: web.Request) -> web.Response:
        if not is_loopback(request.remote or ""):
            return _error(request, 403, "the status is given only on the proxy's own machine")
        return web.json_response(body=msgspec.json.encode(await asyncio.to_thread(self.savings.status, self._shadow)))

    async def _notice(self, request: web.Request) -> web.Response:
        await request.read()
        if self._noticed or not self.savings.cramped:
            return web.json_response({})
        self._noticed = True
        return web.json_response({"systemMessage": f"acmctl: {self.savings.cramped}"})

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        self.savings.requests += 1
        if "websocket" in request.headers.get("upgrade", "").lower():  # on 426 Codex falls back at once
            return _error(request, 426, "WebSockets are not relayed; use HTTP")
        try:
            return await self._forward(request, await request.read())
        except (web.HTTPRequestEntityTooLarge, bodies.TooLargeError):
            return _error(request, 413, f"the request is over {bodies.LARGEST // 2**20} MiB")
        except (aiohttp.ClientError, TimeoutError, AcmError) as error:
            return _error(request, *_upstream_fault(error))

    async def _forward(self, request: web.Request, body: bytes) -> web.StreamResponse:
        route = route_of(request.method, request.path)
        prepared = await self._prepare(request, body)
        if prepared.cramped and not self.savings.cramped:
            self.savings.cramped = prepared.cramped
            log.warning("%s", prepared.cramped, extra={"urgent": True})
        retries = RETRIES if (prepared.after or prepared.body) and not self._shadow else 0
        while True:
            async with await self._send(request, body, None if self._shadow else prepared.body, retries > 0) as answer:
                head = await _head(answer) if retries and answer.status >= 400 and answer.status != 429 else b""
                cause, again = _readable(head, answer) if head else b"", None
                if retries and route and route.format != "anthropic" and _is_plain_stream(answer) and not head:
                    head = await _opening(answer)
                if retries and (refuses_length(answer.status, cause) or stream_refuses_length(head)):
                    again = await self._smaller(request, body, prepared)
                elif refuses_thinking(answer.status, cause):
                    again = await _without_thinking(prepared)
                if again:
                    prepared, retries = again, retries - 1
                    continue
                self.savings.add(prepared, _session(request), billed=answer.ok and bool(prepared.before))
                return await _relay(request, answer, head)

    async def _smaller(self, request: web.Request, body: bytes, refused: Prepared) -> Prepared | None:
        smaller = await self._prepare(request, body, refused.after)
        if not smaller.body or smaller.after >= refused.after:
            return None
        log.warning("upstream refused %s tokens; trying %s", f"{refused.after:,}", f"{smaller.after:,}")
        return smaller

    async def _prepare(self, request: web.Request, body: bytes, refused: int = 0) -> Prepared:
        if not (route := route_of(request.method, request.path)):
            return Prepared()
        encoding = request.headers.get("content-encoding", "")
        keys = [*map(request.headers.get, _KEYS), *map(request.query.get, ("key", "api-key"))]
        user, named = self._user or repr(keys) + _session(request), bool(self._user or _session(request))
        try:
            return await asyncio.to_thread(
                lambda: self._conversations.prepare(route, bodies.decoded(body, encoding), refused, user, named)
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
        headers = _end_to_end(request.headers)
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
                proxy=gateway_to(url),
            )


def _session(request: web.Request) -> str:
    """The client's own id for its session, if it sends one."""
    return next(filter(None, map(request.headers.get, _SESSIONS)), "")


async def _without_thinking(refused: Prepared) -> Prepared | None:
    """Thinking may be bound to another compaction than this one, as after a restart with a new budget."""
    if not (refused.body and (body := await asyncio.to_thread(bodies.without_thinking, refused.body))):
        return None
    log.warning("upstream refused the thinking in a compacted request; trying without it")
    return replace(refused, body=body)


async def _relay(request: web.Request, answer: aiohttp.ClientResponse, head: bytes) -> web.StreamResponse:
    response = web.StreamResponse(status=answer.status, reason=answer.reason, headers=_end_to_end(answer.headers))
    chunk = head
    try:
        await response.prepare(request)
        await response.write(head)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
        await response.write_eof()
    except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
        if (transport := request.transport) and not transport.is_closing():  # else it was the client that left
            fault = error_body(is_anthropic(request.path, request.headers), *_upstream_fault(error))
            if _is_plain_stream(answer) and (not chunk or chunk.endswith((b"\n\n", b"\r\n\r\n"))):
                with contextlib.suppress(ConnectionError):
                    await response.write(f"event: error\ndata: {json.dumps(fault)}\n\n".encode())
            transport.close()  # a clean end would pass for a whole answer
    return response


def _upstream_fault(error: Exception) -> tuple[int, str]:
    """Logs it, and gives the status and message for the client. The error's own text may hold a key in a query."""
    status, message = 502, f"the connection to upstream failed ({type(error).__name__}). Check --upstream"
    if isinstance(error, TimeoutError):
        status, message = 504, "upstream did not answer in time"
    elif isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        message = "the web proxy cannot be reached, or refused. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
    elif isinstance(error, AcmError):
        message = str(error)
    log.warning("%s", message)
    return status, message


async def _head(answer: aiohttp.ClientResponse) -> bytes:
    try:
        return await answer.content.readexactly(_LONGEST_ERROR)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


async def _opening(answer: aiohttp.ClientResponse) -> bytes:
    """A stream up to its first real event. If it breaks meanwhile, the next read says so again."""
    head = b""
    with contextlib.suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_OPENING_SECONDS):
            while not first_event(head) and len(head) < _LONGEST_ERROR and (chunk := await answer.content.readany()):
                head += chunk
    return head


def _is_plain_stream(answer: aiohttp.ClientResponse) -> bool:
    return answer.content_type == "text/event-stream" and "content-encoding" not in answer.headers


def _readable(head: bytes, answer: aiohttp.ClientResponse) -> bytes:
    try:
        return bodies.decoded(head, answer.headers.get("content-encoding", ""))
    except (AcmError, bodies.TooLargeError):
        return b""


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_HOP | named)


def _error(request: web.Request, status: int, message: str) -> web.Response:
    return web.json_response(error_body(is_anthropic(request.path, request.headers), status, message), status=status)
