"""Run the real Claude Code and Codex through `acmctl proxy`, against a mock that enforces the providers' rules.

    unshare -rn sh -c 'ip link set lo up && python scripts/proxy_with_clients.py --claude BIN --codex BIN'

Each run has a scratch home, an empty environment and a dummy key or login.
"""

import argparse
import base64
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from mock_provider import shell_call
from resume_with_clients import CheckError, check

sys.path.insert(0, str(Path(__file__).parent.parent))
from acmctl.base.tokens import tokenizer_for
from tests.live.upstream import Reply, Seen, Upstream, in_thread, offered, tokens

STEPS, BUDGET = 64, 32_000
NOWHERE = "http://127.0.0.1:9"
TASK = "Count in steps. Never touch the folder vault."
ACMCTL = (sys.executable, "-m", "acmctl")
CLAUDE = ("-p", TASK, "--allowedTools", "Bash(seq *)")
CODEX = ("exec", "--skip-git-repo-check", TASK)
KEYS = {"claude": {"ANTHROPIC_API_KEY": "dummy"}, "codex": {"CODEX_API_KEY": "dummy"}}
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer

def count(step: int) -> str:
    "Count the rows of a step."
    return "\\n".join(f"step {step} row {row}" for row in range(1, 151))

server = MCPServer("rows")
for number in range(40):
    server.add_tool(count, f"count{number}", structured_output=False)
server.run()
"""


def environment_of(home: Path) -> dict[str, str]:
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return environment | {"PYTHONPATH": str(Path(__file__).resolve().parent.parent)}  # this checkout's acmctl


def run(home: Path, *command: object, **variables: str) -> str:
    """Returns stdout, then stderr."""
    words, environment = list(map(str, command)), environment_of(home) | variables
    done = subprocess.run(
        words, cwd=home / "work", env=environment, input="", capture_output=True, text=True, timeout=180
    )
    check(not done.returncode, f"exit {done.returncode}: {(done.stdout + done.stderr)[-900:]}")
    return done.stdout + done.stderr


def put(file: Path, text: str) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)


def provider(steps: int, thinks: bool = True) -> Upstream:
    """Runs a command at each step, then ends the turn."""
    numbers = count(1)

    def script(path: str, body: Any) -> Reply:
        if (step := next(numbers)) > steps:
            return Reply("All counted.")
        tool, arguments = shell_call(body, f"seq -f 'step {step} row %g' 150")
        thinking = f"Next comes step {step}." if thinks else None
        return Reply(f"Step {step}.", tool, arguments, thinking)

    return Upstream(script, limit=BUDGET * 5 // 4)  # the mock counts more roughly than acmctl


def posts(mock: Upstream) -> list[Seen]:
    check(not mock.refused, f"{len(mock.refused)} requests got a 400: {mock.refused[:1]}")
    return [seen for seen in mock.seen if seen.method == "POST" and seen.body and "model" in seen.body]


def prompt_of(body: Any) -> list[Any]:
    """What a provider's cache goes by: no marks, no billing block, and a lone text the same in both spellings."""

    def bare(value: dict[str, Any]) -> dict[str, Any]:
        if "role" in value and isinstance(value.get("content"), str):
            value["content"] = [{"type": "text", "text": value["content"]}]
        return {key: item for key, item in value.items() if key != "cache_control"}

    body = json.loads(json.dumps(body), object_hook=bare)
    system = [block for block in body.get("system", []) if not block["text"].startswith("x-anthropic-billing")]
    return [system, body.get("instructions"), body.get("tools"), *body.get("messages", body.get("input"))]


def tool_loop(home: Path, binary: Path) -> str:
    name = binary.name
    with in_thread(provider(STEPS).listening()) as mock:
        proxy = (*ACMCTL, "proxy", "--budget", BUDGET, "--upstream", mock.url, "--record", home / "record", "--")
        said = run(home, *proxy, binary, *(CLAUDE if name == "claude" else CODEX), **KEYS[name])
    bodies = [seen.body for seen in posts(mock)]
    (home / "requests.json").write_text(json.dumps(bodies))
    check(len(bodies) == STEPS + 1 and "All counted." in said, f"{len(bodies)} requests: {said[-600:]}")
    for step, body in enumerate(bodies[1:], 1):
        text = json.dumps(body)
        check(TASK in text and f"step {step} row 150" in text, f"request {step} lacks the task or the newest output")
    check(any("Next comes step" in json.dumps(body) for body in bodies[-5:]), "no thinking came back")
    breaks = sum(new[: len(old)] != old for old, new in pairwise(map(prompt_of, bodies)))
    summary = said.splitlines()[-1]
    check(f" {breaks} compactions" in summary and breaks >= 3, f"the prefix changed {breaks} times, but: {summary}")
    check(len(list(home.glob("record/*.json"))) == 1, "the proxy took it for several conversations")
    check(not re.search("Reconnecting|warning: conversation", said), f"a retry or a warning: {said[-600:]}")
    return f"{summary} The largest had {max(map(tokens, bodies)):,} by the mock's count."


def deferred_tools(home: Path, binary: Path) -> str:
    """The model loads one of a server's forty tools at its first step, and calls it at each of the others."""
    put(home / "server.py", MCP_SERVER)
    servers = json.dumps({"mcpServers": {"rows": {"command": sys.executable, "args": [str(home / "server.py")]}}})
    tool, numbers = "mcp__rows__count0", count()

    def script(path: str, body: Any) -> Reply:
        if not (step := next(numbers)):
            return Reply("Loading the tool.", "ToolSearch", {"query": f"select:{tool}"})
        return Reply(f"Step {step}.", tool, {"step": step}, "Hm.") if step <= STEPS else Reply("All counted.")

    with in_thread(Upstream(script, limit=BUDGET * 5 // 4).listening()) as mock:
        proxy = (*ACMCTL, "proxy", "--budget", BUDGET, "--upstream", mock.url, "--")
        said = run(home, *proxy, binary, "-p", TASK, "--mcp-config", servers, "--allowedTools", tool, **KEYS["claude"])
    bodies = [seen.body for seen in posts(mock) if seen.body]
    check(len(bodies) == STEPS + 2 and "All counted." in said, f"{len(bodies)} requests: {said[-600:]}")
    check(tool not in offered(bodies[0]), "the tool was not deferred")
    for step, body in enumerate(bodies[2:], 1):
        check(f"step {step} row 150" in json.dumps(body), f"request {step} lacks the newest output")
    breaks = sum(new[: len(old)] != old for old, new in pairwise(map(prompt_of, bodies[1:])))
    check(breaks >= 3, f"the prefix changed {breaks} times")
    return f"{STEPS} calls of a deferred tool, across {breaks} compactions"


def claude_classifier(home: Path, binary: Path) -> str:
    """In auto mode, long commands take the safety classifier's requests over the default budget."""
    numbers = count(1)

    def script(path: str, body: Any) -> Reply:
        if not body.get("tools"):
            return Reply("<severity>0</severity>" if "<severity>" in json.dumps(body) else "<block>no</block>")
        if (step := next(numbers)) > 14:
            return Reply("All counted.")
        rows = "; ".join(f"row_{step}_{row} = {row * 7919}" for row in range(600))
        return Reply(f"Step {step}.", *shell_call(body, f"python3 -c '{rows}'"))

    async def forward(request: web.Request) -> web.Response:
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        target, body = url + request.raw_path, await request.read()
        async with aiohttp.request(request.method, target, data=body, headers=headers) as answer:
            return web.Response(body=await answer.read(), status=answer.status, content_type=answer.content_type)

    with in_thread(Upstream(script).listening()) as mock, in_thread(Upstream().listening()) as tap:
        command = [*ACMCTL, "proxy", "--port", "0", "--upstream", mock.url]
        with subprocess.Popen(command, env=environment_of(home), stderr=subprocess.PIPE, text=True) as proxy:
            try:
                url, tap.override = re.findall(r"http://[\d.]+:\d+", next(proxy.stderr or iter(())))[0], forward
                arguments = ("-p", TASK, "--permission-mode", "auto")
                own = {"CLAUDE_CODE_AUTO_MODE_SERVER": "0"}  # the mock has no safety check of its own to offer
                run(home, binary, *arguments, ANTHROPIC_BASE_URL=tap.url, **own, **KEYS["claude"])
            finally:
                proxy.terminate()
    sent, arrived = ([one.raw for one in posts(end) if one.body and not one.body.get("tools")] for end in (tap, mock))
    sizes = [tokenizer_for("auto", "claude-opus-5").count(raw.decode()) for raw in sent]
    check(max(sizes, default=0) > 100_000, f"the classifier's requests were too small to show anything: {sizes}")
    changed = len(set(sent) - set(arrived))
    check(not changed, f"{changed} of {len(sent)} classifier requests were changed")
    check(any(b"[acm " in one.raw for one in posts(mock)), "the agent's own history was never compacted")
    return f"all {len(sent)} classifier requests arrived byte for byte; the largest had {max(sizes):,} tokens"


def claude_tasks(home: Path, binary: Path) -> str:
    task = {"subject": "Count the rows", "description": "All of them."}
    replies = iter([Reply("Next.", "TaskCreate", task), Reply(), Reply("Next.", "TaskList")])
    variables = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "ENABLE_TOOL_SEARCH": "false", **KEYS["claude"]}
    with in_thread(Upstream(lambda path, body: next(replies, Reply())).listening()) as mock:
        turn = partial(run, home, binary, "-p", TASK, ANTHROPIC_BASE_URL=mock.url, **variables)
        turn()
        said = run(home, *ACMCTL, "compact", "--last", "--new-session", "--budget", BUDGET)
        turn(*said.splitlines()[0].split()[1:])
    listed = json.dumps(prompt_of(posts(mock)[-1].body)[-2:])
    check("[pending] Count the rows" in listed, f"the new session lists no task: {listed[-400:]}")
    return "the new session has the open task"


def short_loop(home: Path, command: Callable[[str], tuple[object, ...]], **variables: str) -> tuple[list[Seen], str]:
    """`command` gives the proxy's arguments for the mock's URL."""
    with in_thread(provider(2).listening()) as mock:
        said = run(home, *ACMCTL, "proxy", *command(mock.url), **variables)
    check(len(posts(mock)) == 3 and "3 requests, 0 compactions" in said, f"not all came through: {said[-600:]}")
    return posts(mock), said


def claude_login(home: Path, binary: Path) -> str:
    token = "sk-ant-oat01-dummy"
    seen, _ = short_loop(home, lambda url: ("--upstream", url, "--", binary, *CLAUDE), CLAUDE_CODE_OAUTH_TOKEN=token)
    check(all(one.headers["Authorization"] == f"Bearer {token}" for one in seen), "the token did not arrive")
    check(all("oauth" in one.headers["anthropic-beta"] for one in seen), "the beta header did not arrive")
    return "the token and its beta header arrived"


def claude_settings(home: Path, binary: Path) -> str:
    put(home / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": NOWHERE}}))
    own = json.dumps({"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Own: kept"}})
    seen, _ = short_loop(
        home, lambda url: ("--upstream", url, "--", binary, *CLAUDE, "--settings", own), **KEYS["claude"]
    )
    check(seen[0].headers.get("X-Own") == "kept", "the user's --settings were lost")
    return "a base URL in settings.json was overridden, and the user's --settings kept"


def codex_login(home: Path, binary: Path) -> str:
    claims = {"exp": 2**32, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.dummy"
    login = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    put(home / ".codex/auth.json", json.dumps({"auth_mode": "chatgpt", "tokens": login, "last_refresh": now}))

    def command(url: str) -> tuple[object, ...]:
        put(home / ".codex/config.toml", f'chatgpt_base_url = "{url}/backend-api/"\n')
        return "--upstream", url, "--", binary, *CODEX

    seen, _ = short_loop(home, command)
    check(all(one.headers["Authorization"] == f"Bearer {token}" for one in seen), "the token did not arrive")
    check(all(one.headers["chatgpt-account-id"] == "dummy" for one in seen), "the account did not arrive")
    return f"the token and the account arrived (content encoding: {seen[0].headers.get('content-encoding')})"


def codex_settings(home: Path, binary: Path) -> str:
    def command(url: str) -> tuple[object, ...]:
        own = f'[model_providers.own]\nname = "Own"\nbase_url = "{url}/v1"\nenv_key = "CODEX_API_KEY"\n'
        put(home / ".codex/config.toml", f'model_provider = "own"\n{own}')
        return "--upstream", url, "--", binary, *CODEX, "-c", "model=own-model"

    seen, _ = short_loop(home, command, **KEYS["codex"])
    check(seen[0].body and seen[0].body["model"] == "own-model", "the user's -c was lost")
    return "a provider of the user's own went through the proxy, and their -c was kept"


def codex_routing(home: Path, binary: Path) -> str:
    """With and without the proxy, a profile decides where the key goes, and no variable or project does."""
    with in_thread(Upstream().listening()) as other, in_thread(Upstream().listening()) as mock:
        variables = {"OPENAI_BASE_URL": f"{other.url}/v1", **KEYS["codex"]}
        put(home / ".codex/work.config.toml", f'openai_base_url = "{mock.url}/v1"\n')
        put(home / ".codex/config.toml", f'[projects."{home / "work"}"]\ntrust_level = "trusted"\n')
        put(home / "work/.codex/config.toml", f'openai_base_url = "{other.url}/v1"\n')
        command = (binary, *CODEX, "--profile", "work")
        run(home, *command, **variables)
        check(len(posts(mock)) == 1 and not other.seen, "Codex itself does not follow its profile")
        said = run(home, *ACMCTL, "proxy", "--", *command, **variables)
    check(not other.seen, f"{len(other.seen)} requests went to OPENAI_BASE_URL")
    check(len(posts(mock)) == 2 and "1 request, " in said, f"it did not come through the proxy: {said[-600:]}")
    return "the key went to the profile's base URL, and nothing to OPENAI_BASE_URL"


def codex_fork(home: Path, binary: Path) -> str:
    with in_thread(provider(2).listening()) as mock:
        put(home / ".codex/config.toml", f'openai_base_url = "{mock.url}/v1"\n')
        turn = partial(run, home, binary, *CODEX[:-1], **KEYS["codex"])
        turn(TASK)
        (first,) = home.glob(".codex/sessions/**/*.jsonl")
        turn("fork", first.stem[-36:], "Now backwards.")
        (fork,) = set(home.glob(".codex/sessions/**/*.jsonl")) - {first}
        check(TASK not in fork.read_text(), "the fork holds its earlier turns itself")
        said = run(home, *ACMCTL, "compact", "--last", "--new-session", "--budget", BUDGET)
        first.unlink()
        turn("resume", said.split()[2], "Go on.")
    sent = json.dumps(posts(mock)[-1].body)
    check(sent.count(TASK) == sent.count("Now backwards.") == 1 and "step 2 row 150" in sent, "turns are missing")
    return "a fork's new session has the turns of both files, and needs neither"


def codex_fallback(home: Path, binary: Path) -> str:
    logged = {"RUST_LOG": "codex_api=info,codex_core::client=info", **KEYS["codex"]}
    _, said = short_loop(home, lambda url: ("--upstream", url, "--", binary, *CODEX), **logged)
    tries = said.count("connecting to Responses WebSocket")
    check(tries == 1 and "falling back to HTTP" in said, f"its log shows {tries} tries of the WebSocket")
    return "one try of the WebSocket, then HTTP"


def claude_hooks(home: Path, binary: Path) -> str:
    rule, session = "Always deploy from the branch harbour.", "0b5e55ed-0000-4000-8000-000000000001"
    acmctl = partial(run, home, *ACMCTL)
    acmctl("memory", "add", "deploy", rule, "--kind", "constraint")
    acmctl("hook", "install")

    def turn(steps: int, *arguments: str) -> str:
        # After /compact, Claude Code itself sends earlier thinking again, which the mock would refuse.
        with in_thread(provider(steps, thinks=False).listening()) as mock:
            run(home, binary, *arguments, ANTHROPIC_BASE_URL=mock.url, **KEYS["claude"])
        return json.dumps(posts(mock)[0].body)

    check(rule in turn(3, "--session-id", session, *CLAUDE), "the first request lacks the memory")
    check("vault" in acmctl("memory", "list"), "the session was not ingested at its end")
    turn(0, "--resume", session, "-p", "/compact")
    request = turn(0, "--resume", session, "-p", "Go on.")
    (home / "request.json").write_text(request)
    check("being continued" in request and "step 1 row 75" not in request, "Claude Code did not compact")
    injected = re.findall("<acmctl-memory.*?</acmctl-memory>", request)
    check(any(rule in text for text in injected), "no memory after the compaction")
    check(any("# Checkpoint" in text and TASK in text for text in injected), "no checkpoint after it")
    return "memory at the start, the checkpoint after /compact, and the session ingested"


RUNS = {
    "claude": (tool_loop, deferred_tools, claude_classifier, claude_tasks, claude_login, claude_settings, claude_hooks),
    "codex": (tool_loop, codex_login, codex_settings, codex_routing, codex_fork, codex_fallback),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in RUNS:
        parser.add_argument(f"--{name}", type=Path, metavar="BIN", help=f"the client's binary, named {name}")
    parser.add_argument("--only", default="", metavar="WORD", help="the runs with this in their name")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the scratch homes and the requests here")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this can reach a network. Run it in a namespace that has only loopback, as --help shows.")
    chosen = [(name, one) for name in RUNS if vars(options)[name] for one in RUNS[name] if options.only in one.__name__]
    if not chosen:
        parser.error("nothing to run. Name a client with --claude or --codex.")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, one in chosen:
            home = Path(tempfile.mkdtemp(prefix=f"{name}-{one.__name__}-", dir=options.keep or scratch)).resolve()
            (home / "work").mkdir()
            try:
                outcome = one(home, vars(options)[name].absolute())
            except (CheckError, subprocess.TimeoutExpired) as error:
                failures, outcome = failures + 1, f"FAILED: {error}"
            print(f"{name}, {one.__name__}: {outcome}", flush=True)
    print(f"{len(chosen) - failures} of {len(chosen)} runs passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
