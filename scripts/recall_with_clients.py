"""In the real Claude Code and Codex, on a terminal, a scripted model gets a dropped line back as a marker says.

    unshare -rn sh -c 'ip link set lo up && python scripts/recall_with_clients.py --claude BIN --codex BIN'

It does so behind the proxy, and after each of the commands that acmctl prints at the end. Nobody answers a permission
prompt, so one fails the run. Needs tmux. Each run has a scratch home, an empty environment and a dummy key.
"""

import argparse
import json
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mock_provider import shell_call
from resume_with_clients import CheckError, check

sys.path.insert(0, str(Path(__file__).parent.parent))
from acmctl.trace.jsontext import strings
from tests.live.upstream import Reply, Upstream, in_thread, offered

STEPS, PATIENCE = 10, 60
ROOT = Path(__file__).resolve().parent.parent
KEY = "dummy"
CODEX = "analytics.enabled = false\nfeatures.daemon_auto_start = false\n"  # a daemon would outlive the run


class Model:
    """Does what the newest order says: `Order N: work`, `Order N: recall` or `Order N: run COMMAND`."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = {}
        self.wanted = ""

    def __call__(self, path: str, body: Any) -> Reply:
        text = "\n".join(text for _, text in strings(body.get("messages") or body["input"]))
        orders = re.findall(r"Order (\d+): (work|recall|run .*)", text)
        if not orders or not offered(body) or re.search("SUGGESTION MODE|single-line task title", text):
            return Reply("A side request.")
        number, order = max(orders, key=lambda order: int(order[0]))
        step = self.steps[number] = self.steps.get(number, 0) + 1
        if order == "work" and step <= STEPS:
            return run(body, f"seq -f 'step {step} row %g of the count' 400")
        if order.startswith("run") and step == 1:
            return run(body, order.removeprefix("run "))
        if order == "recall" and step == 1:
            rows = (f"step {at} row {row} of the count" for at in range(1, STEPS) for row in range(200, 210))
            self.wanted = next(row for row in rows if row not in text)
            words = shlex.quote(self.wanted.removesuffix(" the count"))  # so that only the output has the whole line
            if offer := re.search(r"grep or read (.+?) \(each line", text):
                return run(body, f"grep {words} {offer[1]}")
            if offer := re.search(r"(?:back|Run): (acmctl show .+?) ID", text):
                return run(body, f"{offer[1]} --grep {words}")
        return Reply(f"Finished {number}: {'got it' if order != 'recall' or self.wanted in text else 'no luck'}.")


def run(body: Any, command: str) -> Reply:
    return Reply("Running.", *shell_call(body, command))


@dataclass
class Terminal:
    home: Path
    client: str
    mock: Upstream
    orders: int = 0

    def tmux(self, *words: str, environment: dict[str, str] | None = None) -> str:
        command = ["tmux", "-S", str(self.home / "tmux"), *words]
        return subprocess.run(command, env=environment or {}, capture_output=True, text=True, check=True).stdout

    def type(self, line: str) -> None:
        self.tmux("send-keys", "-l", line)
        self.wait_for(re.escape(line[-20:]))
        time.sleep(1)  # a quicker Enter is taken for part of a paste
        self.tmux("send-keys", "Enter")

    def wait_for(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, screen := self.tmux("capture-pane", "-p", "-J"))):
            check(time.monotonic() < deadline, f"the screen never showed {pattern!r}:\n{screen.rstrip()}")
            time.sleep(0.3)
        return found

    def start(self, command: str) -> None:
        self.type(f"clear; {command}")
        self.wait_for("for shortcuts|mode on|keep manual mode")
        time.sleep(2)
        if "keep manual mode" in self.wait_for("").string:  # decline to have prompts answered for us
            self.tmux("send-keys", "Escape")
            time.sleep(1)

    def order(self, what: str, outcome: str = "") -> None:
        self.orders += 1
        self.type(f"Order {self.orders}: {what}")
        found = self.wait_for(outcome or rf"Finished {self.orders}: (got it|no luck)")
        check("no luck" not in found[0], f"the line did not come back:\n{found.string.rstrip()}")

    def leave(self) -> str:
        self.type("/exit")
        return self.wait_for(r"(?m)^ready>\s*\Z").string


@contextmanager
def terminal_for(home: Path, binary: Path, mock: Upstream) -> Iterator[Terminal]:
    """A shell in the scratch home, with the client set up as after its first start, and its default permissions."""
    work, tools, url = home / "work", home / "bin", mock.url
    known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
    status = {"type": "command", "command": "acmctl status"}
    files = {
        ".claude.json": json.dumps({**known, "projects": {str(work): {"hasTrustDialogAccepted": True}}}),
        ".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default"}, "statusLine": status}),
        ".codex/config.toml": f'openai_base_url = "{url}/v1"\n{CODEX}[projects."{work}"]\ntrust_level = "trusted"\n',
        ".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}),
        "bin/acmctl": f'#!/bin/sh\nPYTHONPATH={ROOT} exec {sys.executable} -m acmctl "$@"\n',
        ".profile": f"PATH={tools}:$PATH\n",  # Codex runs commands in a login shell, which sets PATH anew
        "work/README": "",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    (tools / "acmctl").chmod(0o700)
    environment = {"HOME": str(home), "PATH": f"{tools}:{binary.parent}:/usr/bin:/bin", "LANG": "C.UTF-8"}
    environment |= {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    terminal, shell = Terminal(home, binary.name, mock), ("env", "PS1=ready> ", "sh")
    terminal.tmux("new-session", "-d", "-x", "220", "-y", "70", "-c", str(work), *shell, environment=environment)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-session")


def refuses_another_file(terminal: Terminal, command: str) -> None:
    """Claude Code asks before it reads anything else outside the project. Codex's sandbox reads every file."""
    if terminal.client == "claude":
        (other := terminal.home / "other.jsonl").write_text("{}")
        terminal.order(f"run {command} {other}", "Do you want to proceed")
        terminal.tmux("send-keys", "Escape")
        time.sleep(1)


def recall(terminal: Terminal) -> Iterator[str]:
    terminal.start(f"acmctl proxy --budget +14k -- {terminal.client}")
    terminal.order("work")
    terminal.order("recall")
    yield "behind the proxy, the line came back"
    if terminal.client == "claude":
        yield "status line: " + terminal.wait_for(r"\S+ tokens, \S+ without acmctl \| [1-9].*")[0].strip()
    refuses_another_file(terminal, "grep x")
    again, copy = re.findall(r"(?m)^  (acmctl .*?) *$", terminal.leave())
    terminal.start(again)
    terminal.order("recall")
    terminal.leave()
    yield f"and after: {again}"
    terminal.type(f"clear; {copy}")
    resume = terminal.wait_for(r"Resume it with: *\n(\S.*)")[1].strip()
    terminal.start(resume)
    terminal.order("recall")
    refuses_another_file(terminal, "acmctl show --grep x")
    terminal.leave()
    yield f"and after: {resume}"


def too_little_room(terminal: Terminal) -> Iterator[str]:
    (terminal.home / ".claude/settings.json").write_text('{"permissions": {"defaultMode": "default"}}')
    terminal.start(f"acmctl proxy --budget 8k -- {terminal.client}")
    terminal.order("run seq 3", "too little room")
    yield "the warning was on the screen in the first turn"


def own_compaction(terminal: Terminal) -> Iterator[str]:
    """Only the requests are checked: the mock cannot make the compaction item that Codex wants back."""
    terminal.start(f"acmctl proxy --budget +14k -- {terminal.client}")
    terminal.order("work")
    seen = terminal.mock.seen
    for command, ending in [("/context", "Free space")] * (terminal.client == "claude") + [
        ("/compact", "Compacted|remote compact task")
    ]:
        seen.clear()
        terminal.type(command)
        terminal.wait_for(ending)
        long = [one for one in seen if b"Order 1" in one.raw and b"step 10 row" in one.raw]
        check(all(b"[acm " in one.raw for one in long), f"{command} sent the whole history")
        check(long or command == "/context", "/compact sent no history")
        yield f"{command} sent {len(seen)} requests, and the history, cut, to {[one.target for one in long]}"


RUNS = {one.__name__: one for one in (recall, too_little_room, own_compaction)}


def main(description: str, runs: Mapping[str, Mapping[str, Callable[[Terminal], Iterator[str]]]]) -> int:
    """Do the runs that are listed for each client, and return the exit code."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("claude", "codex"):
        parser.add_argument(f"--{name}", type=Path, metavar="BIN", help=f"the client's binary, named {name}")
    parser.add_argument("--only", default="", metavar="WORD", help="the runs with this in their name")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the scratch homes here")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this can reach a network. Run it in a namespace that has only loopback, as --help shows.")
    binaries = {client: binary.absolute() for client in runs if (binary := getattr(options, client))}
    chosen = [
        (binary, *one) for client, binary in binaries.items() for one in runs[client].items() if options.only in one[0]
    ]
    if not chosen:
        parser.error("nothing to run. Name a client with --claude or --codex.")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for binary, name, one in chosen:
            home = Path(tempfile.mkdtemp(prefix="", dir=options.keep or scratch)).resolve()
            with in_thread(Upstream(Model()).listening()) as mock, terminal_for(home, binary, mock) as terminal:
                try:
                    for outcome in one(terminal):
                        print(f"{binary.name}, {name}: {outcome}", flush=True)
                    check(not mock.refused, f"{len(mock.refused)} requests got a 400: {mock.refused[:1]}")
                except CheckError as error:
                    failures += 1
                    print(f"{binary.name}, {name}: FAILED: {error}", flush=True)
    print(f"{len(chosen) - failures} of {len(chosen)} runs passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(__doc__, {"claude": RUNS, "codex": RUNS}))
