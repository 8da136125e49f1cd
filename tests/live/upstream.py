"""The providers' rules, and a mock on loopback that enforces them. It shares no code with acmctl."""

import asyncio
import contextlib
import gzip
import hashlib
import json
import threading
from itertools import count
from typing import NamedTuple

import zstandard
from aiohttp import web

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
THINKING = ("thinking", "redacted_thinking")
_TOO_LONG = {
    MESSAGES: "prompt is too long: {size} tokens > {limit} maximum",
    CHAT: "This model's maximum context length is {limit} tokens. However, your messages resulted in {size} tokens.",
    RESPONSES: "Your input exceeds the context window of this model. Please adjust your input and try again.",
}


def api_of(path):
    return next((api for api in _TOO_LONG if path.partition("?")[0].endswith(api.removeprefix("/v1"))), None)


def violation(path: str, body: dict, limit: int | None = None) -> str | None:
    """Why the provider would answer 400, if it would. `limit` is in the units of `tokens`."""
    if not (api := api_of(path)):
        return None
    if limit is not None and (size := tokens(body)) > limit:
        return _TOO_LONG[api].format(size=size, limit=limit)
    return next({MESSAGES: _messages_faults, CHAT: _chat_faults, RESPONSES: _responses_faults}[api](body), None)


def offered(body: dict) -> dict[str, dict]:
    """The tools that the model can call, by name. A deferred one must have been loaded."""
    items = [item for item in body.get("input") or [] if isinstance(item, dict)]
    blocks = [block for message in body.get("messages") or [] for block in _blocks(message)]
    loaded = set(_references(blocks))
    listed = [*(body.get("tools") or []), *(tool for item in items for tool in item.get("tools") or [])]
    found = [tool for item in items if item.get("type") == "tool_search_output" for tool in item.get("tools") or []]
    loaded |= set(_by_name(found))
    return {name: tool for name, tool in _by_name(listed).items() if name in loaded or not tool.get("defer_loading")}


def _by_name(tools):
    """A namespace lists its own."""
    flat = [one.get("function", one) for tool in tools for one in tool.get("tools") or [tool]]
    return {tool.get("name"): tool for tool in flat}


def _references(value):
    if isinstance(value, dict) and value.get("type") == "tool_reference":
        yield value.get("tool_name") or value.get("name")
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(inner)


def tokens(value) -> int:
    """A rough count: a token for four characters of each string."""
    if isinstance(value, dict):
        return sum(tokens(item) for key, item in value.items() if key not in ("signature", "encrypted_content"))
    return sum(map(tokens, value)) if isinstance(value, list) else len(value) // 4 if isinstance(value, str) else 0


def sign(body: dict, thinking: str | None = None) -> str:
    """The signature of a thinking block in the reply to `body`: its prefix, the block before it, and its text."""
    earlier = [block for message in body["messages"] for block in _blocks(message) if block["type"] in THINKING]
    prefix = [
        _bare(_blocks({"content": body.get("system") or []})),
        _bare(body.get("tools") or []),
        [[m["role"], _bare([b for b in _blocks(m) if b["type"] not in THINKING])] for m in body["messages"]],
    ]
    link = _hash(earlier[-1].get("signature")) if earlier else ""
    return f"{_hash(prefix)}.{link}.{'' if thinking is None else _hash(thinking)}"


def _hash(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _bare(value):
    if isinstance(value, dict):
        return {key: _bare(item) for key, item in value.items() if key != "cache_control"}
    return [_bare(item) for item in value] if isinstance(value, list) else value


def _blocks(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _messages_faults(body):
    messages = body.get("messages")
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must use the user role"
    marks = sum("cache_control" in part for part in [body, *_blocks({"content": body.get("system")})])
    marks += sum("cache_control" in tool for tool in body.get("tools") or [])
    asked, served, running = [], set(), set()
    if (body.get("thread") or {}).get("previous_message_id") and messages:  # the calls are on the server
        asked = [block["tool_use_id"] for block in _blocks(messages[0]) if block["type"] == "tool_result"]
    for name in set(_references(messages)) - set(_by_name(body.get("tools") or [])):
        yield f"Tool reference '{name}' not found in available tools"
    for at, message in enumerate(messages):
        role, blocks = message["role"], _blocks(message)
        inner = [part for block in blocks if block["type"] == "tool_result" for part in _blocks(block)]
        marks += sum("cache_control" in block for block in blocks + inner)
        if not blocks and role != "system" and (role, at) != ("assistant", len(messages) - 1):
            yield f"messages.{at}: all messages must have non-empty content"
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks + inner):
            yield f"messages.{at}: text content blocks must contain non-whitespace text"
        after = [other["role"] for other in messages[at + 1 : at + 2]]
        if role == "system" and (messages[at - 1]["role"] == "assistant" or after == ["user"]):
            yield f"messages.{at}: a system message must follow a user turn, and precede an assistant turn or be last"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(key for key in results if key not in running) != sorted(asked) or (results and role != "user"):
            yield f"messages.{at}: `tool_use` ids {asked} do not match the `tool_result` blocks after them: {results}"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"messages.{at}: `tool_result` blocks must come first"
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            if block["type"] == "tool_result":
                (running.add if block.get("status") == "running" else running.discard)(block["tool_use_id"])
            if block["type"] in ("server_tool_use", "mcp_tool_use"):
                served.add(block["id"])
            elif block["type"].endswith("_tool_result") and block["tool_use_id"] not in served:
                yield f"messages.{at}: `{block['type']}` {block['tool_use_id']} has no `server_tool_use` before it"
            if (caller := (block.get("caller") or {}).get("tool_id")) and caller not in served:
                yield f"messages.{at}: the `caller` {caller} has no `server_tool_use` before it"
            if block["type"] in THINKING and "cache_control" in block:
                yield f"messages.{at}: cache_control cannot be set on a thinking block"
            if block["type"] == "thinking" and not _is_bound(block, body, at):
                yield f"messages.{at}: Invalid `signature` in `thinking` block: it is bound to a different conversation"
    if asked:
        yield f"messages: `tool_use` ids were found without `tool_result` blocks immediately after: {asked}"
    if marks > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."


def _is_bound(block, body, at):
    """Earlier thinking may be gone from the start, but may leave no gap and may not come back."""
    if (body.get("thinking") or {}).get("block_binding", {}).get("prefix_mismatch_behavior") == "drop_block":
        return True
    prefix, link, text = sign({**body, "messages": body["messages"][:at]}, block["thinking"]).split(".")
    given = block.get("signature", "").split(".")
    return len(given) == 3 and given[0] == prefix and link in ("", given[1]) and given[2] in ("", text)


def _chat_faults(body):
    if not body.get("messages"):
        yield "Invalid 'messages': empty array."
    asked = set()
    for at, message in enumerate(body["messages"]):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in asked:
                yield f"messages[{at}]: a 'tool' message must be a response to a preceding message with 'tool_calls'"
            asked.discard(message.get("tool_call_id"))
            continue
        if asked:
            break
        if message.get("tool_calls") == []:
            yield f"Invalid 'messages[{at}].tool_calls': empty array."
        if message.get("content") is None and not message.get("tool_calls"):
            yield f"Invalid value for 'messages[{at}].content': expected a string, got null."
        reasons = any("reasoning_content" in other for other in body["messages"])
        if reasons and message.get("tool_calls") and not message.get("reasoning_content"):  # DeepSeek and Moonshot
            yield f"thinking is enabled but reasoning_content is missing in assistant tool call message at index {at}"
        asked = {call["id"] for call in message.get("tool_calls") or []}
    if asked:
        yield f"An assistant message with 'tool_calls' must be followed by tool messages for each of {sorted(asked)}"


def _responses_faults(body):
    """An item whose id is `fc_N_r` or `msg_N_r` came in one reply with the reasoning item `rs_N`."""
    items = body.get("input")
    if not isinstance(items, list) or body.get("previous_response_id") or body.get("conversation"):
        return
    asked, reasoned, made = set(), set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind, name = item.get("type", "message"), item.get("id") or ""
        number = name.partition("_")[2].removesuffix("_r")
        if kind == "reasoning":
            reasoned.add(number)
            if following.get("role") != "assistant" and not following.get("type", "").endswith(("_call", "reasoning")):
                yield f"Item '{name}' of type 'reasoning' was provided without its required following item."
            if (sealed := item.get("encrypted_content") or "").startswith("sealed") and sealed != _sealed(number):
                yield f"The encrypted content for item {name} could not be verified."
        elif name.endswith("_r") and number not in reasoned:
            yield f"Item '{name}' of type '{kind}' was provided without its required 'reasoning' item: 'rs_{number}'."
        if kind.endswith("_call") or kind == "program":
            made.add(item.get("call_id"))
        needed = [(item.get("caller") or {}).get("caller_id"), kind.endswith("_output") and item.get("call_id")]
        for call in (call for call in needed if call and call not in made):
            yield f"No tool call found for {kind.replace('_', ' ')} with call_id {call}."
        if kind in ("function_call", "custom_tool_call"):
            asked.add(item["call_id"])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if item["call_id"] not in asked:
                yield f"No tool call found for function call output with call_id {item['call_id']}."
            asked.discard(item["call_id"])
    if asked:
        yield f"No tool output found for function call {min(asked)}."


def _sealed(number):
    return f"sealed{_hash(str(number)) * 8}"


class Reply(NamedTuple):
    text: str = "Done."
    tool: str | None = None
    arguments: dict | str | None = None
    """A text for a custom tool."""
    thinking: str | None = None
    parallel: tuple = ()
    """Further calls, each a tool and its arguments. Only Messages sends them."""


def _message(body, reply, number):
    blocks = [{"type": "text", "text": reply.text}]
    if reply.thinking:
        blocks.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": sign(body, reply.thinking)})
    if reply.tool:
        blocks.append({"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": reply.arguments or {}})
    for place, (tool, arguments) in enumerate(reply.parallel):
        blocks.append({"type": "tool_use", "id": f"toolu_{number}_{place}", "name": tool, "input": arguments})
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body.get("model"), **stop}
    whole |= {"content": blocks, "usage": {"input_tokens": tokens(body), "output_tokens": 9}}
    events = [{"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        fields = [key for key in ("text", "thinking", "signature") if key in block]
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in fields]
        deltas = deltas or [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        empty = block | (dict.fromkeys(fields, "") or {"input": {}})
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}}, {"type": "message_stop"}]
    return whole, events


def _completion(body, reply, number):
    message = delta = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments or {})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message, delta = {**message, "tool_calls": [call]}, {**message, "tool_calls": [{"index": 0, **call}]}
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": body.get("model")}
    end = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    choices = [{"index": 0, "delta": delta, "finish_reason": None}, {**end, "delta": {}}]
    events = [{**head, "object": "chat.completion.chunk", "choices": [choice]} for choice in choices]
    return {**head, "object": "chat.completion", "choices": [{**end, "message": message}]}, events


def _response(body, reply, number):
    suffix, text = f"{number}{'_r' if reply.thinking else ''}", {"type": "output_text", "text": reply.text}
    items = [{"type": "message", "id": f"msg_{suffix}", "role": "assistant", "content": [{**text, "annotations": []}]}]
    if reply.thinking:
        thought = {"summary": [{"type": "summary_text", "text": reply.thinking}], "encrypted_content": _sealed(number)}
        items.insert(0, {"type": "reasoning", "id": f"rs_{number}", **thought})
    if isinstance(reply.arguments, str):
        call = {"call_id": f"call_{number}", "name": reply.tool, "input": reply.arguments}
        items.append({"type": "custom_tool_call", "id": f"ctc_{suffix}", **call})
    elif reply.tool:
        call = {"call_id": f"call_{number}", "name": reply.tool, "arguments": json.dumps(reply.arguments or {})}
        items.append({"type": "function_call", "id": f"fc_{suffix}", **call})
    usage = {"input_tokens": tokens(body), "output_tokens": 9, "total_tokens": tokens(body) + 9}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body.get("model")}
    whole |= {"status": "completed", "output": items, "usage": usage}
    events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(items):
        events += [
            {"type": f"response.output_item.{w}", "output_index": index, "item": item} for w in ("added", "done")
        ]
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": at} for at, event in enumerate(events)]


async def respond(request, body, reply, number):
    """Answer in the route's own shape, as server-sent events if the body asks for them."""
    api = api_of(request.path)
    whole, events = {MESSAGES: _message, CHAT: _completion, RESPONSES: _response}[api](body, reply, number)
    if not body.get("stream"):
        return web.json_response(whole)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event in events:
        name = "" if api == CHAT else f"event: {event['type']}\n"
        await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    await response.write_eof(b"data: [DONE]\n\n" if api == CHAT else b"")
    return response


def refusal(path, message, status=400):
    error = {"type": "invalid_request_error", "message": message}
    body = {"type": "error", "error": error} if api_of(path) == MESSAGES else {"error": {**error, "code": None}}
    return web.json_response(body, status=status)


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    raw: bytes
    body: dict | None


class Upstream:
    """`script(path, body)` gives each Reply. `override`, an async handler, answers first unless it returns None."""

    def __init__(self, script=lambda path, body: Reply(), limit=None, keep=True):
        self.script, self.limit, self.override, self.url = script, limit, None, ""
        self.seen, self.refused, self._keep, self._numbers = [], [], keep, count(1)

    @contextlib.asynccontextmanager
    async def listening(self, port=0):
        app = web.Application(client_max_size=2**28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, request):
        raw = await request.read()
        unpack = {"gzip": gzip.decompress, "zstd": zstandard.ZstdDecompressor().decompressobj().decompress}
        try:
            body = json.loads(unpack.get(request.headers.get("content-encoding"), bytes)(raw))
        except (ValueError, OSError, EOFError, RecursionError, zstandard.ZstdError):
            body = None
        if self._keep:
            self.seen.append(Seen(request.method, request.raw_path, request.headers.copy(), raw, body))
        if self.override and (answer := await self.override(request)) is not None:
            return answer
        if request.method != "POST" or not api_of(request.path):
            return refusal(request.path, "Not found", 404)
        fault = violation(request.path, body, self.limit) if isinstance(body, dict) else "The body is not valid JSON."
        reply = None if fault else self.script(request.path, body)
        if reply and reply.tool and reply.tool not in offered(body):
            fault = f"The model cannot call '{reply.tool}': the request does not offer that tool."
        if fault:
            self.refused.append(fault)
            return refusal(request.path, fault)
        return await respond(request, body, reply, next(self._numbers))


@contextlib.contextmanager
def in_thread(manager):
    """Enter an async context manager on an event loop of its own, for callers that block."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    stack = contextlib.AsyncExitStack()
    try:
        yield asyncio.run_coroutine_threadsafe(stack.enter_async_context(manager), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
