"""A provider on loopback that streams scripted replies, in Anthropic's and OpenAI's server-sent events."""

import json
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.live.upstream import offered, violation

Json = dict[str, Any]


@dataclass
class Reply:
    text: str
    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    """Each a tool's name and its arguments, which are a text for a custom tool."""


def shell_call(request: Json, command: str) -> tuple[str, Json | str]:
    """The call that runs a command with the tools that the client offers."""
    if "messages" in request:
        return "Bash", {"command": command}
    if "exec_command" in offered(request):
        return "exec_command", {"cmd": command}
    return "exec", f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"


@contextmanager
def serve(answer: Callable[[Json], Reply]) -> Iterator[str]:
    """Yields the base URL. `answer` gets the body of each request to /v1/messages or /v1/responses."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            self.send_error(426 if self.headers["Upgrade"] else 404)  # 426 makes Codex give up its WebSocket at once

        def do_POST(self) -> None:
            data = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if not (stream := _STREAMS.get(self.path.partition("?")[0])):
                self.send_error(404)
                return
            request = json.loads(data)
            reply = answer(request)
            missing = (
                f"The request does not offer '{name}'." for name, _ in reply.calls if name not in offered(request)
            )
            if fault := violation(self.path, request) or next(missing, None):
                self.send_error(400, explain=fault)
                return
            events = list(stream(reply, request["model"], len(data) // 4))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
            for event in events:
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _messages(reply: Reply, model: str, tokens: int) -> Iterator[Json]:
    usage = {"input_tokens": tokens, "output_tokens": 20}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    blocks: list[tuple[Json, Json]] = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})]
    for name, arguments in reply.calls:
        block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if reply.calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply: Reply, model: str, tokens: int) -> Iterator[Json]:
    response = {"id": _id("resp"), "model": model}
    yield {"type": "response.created", "response": response}
    content = [{"type": "output_text", "text": reply.text}]
    items: list[Json] = [{"type": "message", "id": _id("msg"), "role": "assistant", "content": content}]
    for name, arguments in reply.calls:
        call = {"call_id": _id("call"), "name": name}
        if isinstance(arguments, str):
            items.append({"type": "custom_tool_call", **call, "input": arguments})
        else:
            items.append({"type": "function_call", **call, "arguments": json.dumps(arguments)})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


_STREAMS = {"/v1/messages": _messages, "/v1/responses": _responses}
