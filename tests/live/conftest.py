import contextlib
import http.client
import json

import pytest

from acmctl.live.proxy.conversations import Conversations
from acmctl.live.proxy.routes import Upstreams
from acmctl.live.proxy.server import Proxy
from acmctl.policy import load_policy
from tests.live.upstream import MESSAGES, Upstream, in_thread

BUDGET = 3000
KEY = "dummy-key-5f1c9e"
TASK = "Fix the parser. From now on, never force-push."


def output(step):
    return "\n".join(f"step {step} line {line}: the quick brown fox jumps over it" for line in range(30))


def history(steps, name="a"):
    """A Messages request after that many tool calls."""
    messages = [{"role": "user", "content": TASK}]
    for step in range(steps):
        call = {"type": "tool_use", "id": f"{name}{step}", "name": "bash", "input": {"command": f"cat part{step}"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output(step)}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return {"model": "claude-opus-5", "max_tokens": 99, "messages": messages}


class Client:
    """Plain HTTP to a running proxy, adding and decoding nothing."""

    def __init__(self, proxy, port):
        self.savings, self.port, self.url = proxy.savings, port, f"http://127.0.0.1:{port}"

    @contextlib.contextmanager
    def open(self, body, path=MESSAGES, headers=None, method="POST"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            with connection.getresponse() as answer:
                yield answer

    def send(self, *arguments, **options):
        with self.open(*arguments, **options) as answer:
            answer.body = answer.read()
            return answer


@pytest.fixture
def upstream():
    with in_thread(Upstream().listening()) as mock:
        yield mock


@pytest.fixture
def start(upstream):
    """Starts a proxy in front of the mock."""
    with contextlib.ExitStack() as stack:

        def started(budget=BUDGET, recorder=None, url=None, **options):
            conversations = Conversations(budget, load_policy(None).compact, "auto", recorder)
            proxy = Proxy(conversations, Upstreams.at(url or upstream.url), **options)
            return Client(proxy, stack.enter_context(in_thread(proxy.listening("127.0.0.1", 0))))

        yield started
