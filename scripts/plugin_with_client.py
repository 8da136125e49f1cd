"""In the real Claude Code, on a terminal, the plugin compacts a long session, and gives way when acmctl cannot.

    uv build --wheel && uv venv /tmp/wheel && uv pip install --python /tmp/wheel dist/*.whl
    unshare -rn sh -c 'ip link set lo up && python scripts/plugin_with_client.py --claude BIN --venv /tmp/wheel'

The run named `speed` is the benchmark. Nobody answers a permission prompt, so one fails the run. Needs tmux. Each run
has a scratch home, an empty environment and a dummy key.
"""

import argparse
import base64
import json
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recall_with_clients import Terminal, terminal_for
from resume_with_clients import CheckError, check

sys.path.insert(0, str(Path(__file__).parent.parent))
from acmctl.trace.jsontext import strings
from tests.live.upstream import Reply, Upstream, in_thread, offered, tokens

RULE = "Never touch the folder vendor, whatever happens."
SKILL, FOLDER_RULE = "Sign every report with a heron.", "In this folder, amounts are whole cents."
ACTION, ACTION_STEP = "git tag release-4417", 100
RECALL, SEARCH = "mcp__acmctl__recall", "mcp__acmctl__search"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
ASKS_FOR_SUMMARY = "create a detailed summary"
ROUNDS = 5


def text_of(body: Any) -> str:
    return "\n".join(text for _, text in strings(body["messages"]))


class Model:
    """Does what the newest order says: `Order N: work STEPS`, `delegate`, `recall`, `search` or `rest`."""

    def __init__(self, work: Path) -> None:
        self.work, self.taken, self.steps, self.summaries = work, Counter[str](), 0, 0
        self.wanted = ""
        self.last: Any = None

    def __call__(self, path: str, body: Any) -> Reply:
        text = text_of(body)
        if ASKS_FOR_SUMMARY in text:
            self.summaries += 1
            return Reply("<summary>The model's own summary.</summary>")
        orders = re.findall(r"Order (\d+): (\w+) ?(\d*)", text)
        if not offered(body) or re.search("SUGGESTION MODE|single-line task title", text):
            return Reply("A side request.")
        if not orders:
            return self.as_subagent(text)
        self.last = body
        number, order, count = max(orders, key=lambda order: int(order[0]))
        self.taken[number] += 1
        if order == "work" and self.taken[number] <= int(count):
            return self.step()
        if order == "delegate" and self.taken[number] == 1:
            task = {"description": "Count", "prompt": "Count the stock."}
            return Reply("Delegating.", "Agent", task)
        if order == "recall" and self.taken[number] == 1:
            self.wanted = next(row for at in range(5, 99) if (row := f"step {at} row 77 of the count") not in text)
            return Reply("Recalling.", RECALL, {"query": self.wanted.removesuffix(" the count")})
        if order == "search" and self.taken[number] == 1:
            return Reply("Searching.", SEARCH, {"query": "vendor folder"})
        answer = text_of({"messages": body["messages"][-3:]})
        if order == "delegate" and not re.search("The stock is counted|I lost count", answer):
            return Reply("Waiting for the subagent.")
        wanted = {"recall": self.wanted, "search": RULE, "delegate": "The stock is counted"}.get(order, "")
        return Reply(f"Finished {number}: {'got it' if wanted in answer else 'no luck'}.")

    def step(self) -> Reply:
        self.steps += 1
        count = "Bash", {"command": f"seq -f 'step {self.steps} row %g of the count' 200"}
        special = {
            1: ("Skill", {"skill": "report"}),
            ACTION_STEP: ("Bash", {"command": ACTION}),
        }.get(self.steps)
        if self.steps % 25 == 2:
            special = "Read", {"file_path": str(self.work / "pixel.png")}
        elif self.steps % 10 == 3:
            special = "Read", {"file_path": str(self.work / "billing/prices.txt"), "offset": self.steps, "limit": 2}
        return Reply(f"Step {self.steps}.", *(special or count), f"Thought {self.steps}.", (count,) * bool(special))

    def as_subagent(self, text: str) -> Reply:
        self.taken["subagent"] += 1
        if (step := self.taken["subagent"]) <= 14:
            return Reply("Counting.", "Bash", {"command": f"seq -f 'shelf {step} box %g of the stock' 900"}, "Hm.")
        if step == 15:
            return Reply("Recalling.", RECALL, {"query": "shelf 1 box 450 of"})
        return Reply("The stock is counted." if "shelf 1 box 450 of the stock" in text else "I lost count.")


@dataclass
class Run:
    terminal: Terminal
    model: Model
    venv: Path

    def acmctl(self, *words: str | Path) -> str:
        home = self.terminal.home
        environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
        command = [self.venv / "bin/acmctl", *words]
        done = subprocess.run(command, cwd=home / "work", env=environment, capture_output=True, text=True, check=False)
        check(done.returncode == 0, f"acmctl {words} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def prepare(self, *options: str) -> None:
        home = self.terminal.home
        allowed = {"defaultMode": "default", "allow": ["Bash(seq *)", "Bash(git tag *)", "Skill"]}
        files = {
            ".claude/settings.json": json.dumps({"permissions": allowed}),
            "work/.claude/skills/report/SKILL.md": f"---\nname: report\ndescription: Reports\n---\n{SKILL}\n",
            "work/billing/CLAUDE.md": FOLDER_RULE,
            "work/billing/prices.txt": "100\n" * 300,
        }
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        (home / "work/pixel.png").write_bytes(base64.b64decode(PIXEL))
        git = ["git", "-C", str(home / "work"), "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run([*git, "init", "-q"], check=True)
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
        self.acmctl("hook", "install", *options)

    @property
    def session(self) -> Path:
        return max(self.terminal.home.glob(".claude/projects/*/*.jsonl"), key=lambda file: file.stat().st_mtime)

    def compact(self, outcome: str, focus: str = "") -> dict[str, Any]:
        """Type /compact, and return what the client recorded of it."""
        known = len(compactions(self.session))
        self.terminal.type(f"/compact {focus}".strip())
        deadline = time.monotonic() + 60
        while len(found := compactions(self.session)) == known and time.monotonic() < deadline:
            time.sleep(0.2)
        screen = self.terminal.wait_for(outcome).string
        check(len(found) > known, f"/compact did nothing:\n{screen}")
        return found[-1]

    def holds(self, *texts: str) -> None:
        sent = text_of(self.model.last)
        for text in texts:
            check(text in sent, f"the last request lacks {text!r}")


def compactions(file: Path) -> list[dict[str, Any]]:
    lines = file.read_text().split("\n")[:-1]
    return [json.loads(line)["compactMetadata"] for line in lines if '"subtype":"compact_boundary"' in line]


def long_session(run: Run) -> Iterator[str]:
    terminal, model, compacted = run.terminal, run.model, "(Compacted|Rebuilt) the conversation from"
    run.prepare("--budget", "16k", "--at", "80k")
    terminal.start("claude")
    terminal.order(f"work 70. {RULE}")
    run.compact(compacted)
    terminal.order("delegate")
    terminal.order("work 65")
    terminal.order("work 65")
    run.compact(compacted, "step 150 row 123")
    terminal.order("rest")
    run.holds(RULE, ACTION, SKILL, FOLDER_RULE, "step 150 row 123 of")
    check("# Checkpoint" not in text_of(model.last), "a checkpoint followed acmctl's own compaction")
    session, made = run.session, compactions(run.session)
    triggers = Counter(one["trigger"] for one in made)
    check(len(made) >= 5 and len(triggers) == 2, f"too few compactions: {triggers}")
    yield f"{model.steps} steps, {dict(triggers)}: {[(one['preTokens'], one['postTokens']) for one in made]}"
    check(made[-1]["postTokens"] < 1.2 * made[0]["postTokens"], "the last compaction is larger than the first")
    check(any(map(compactions, session.with_suffix("").rglob("agent-*.jsonl"))), "the subagent was not compacted")
    yield "the rule, the action, the skill, the folder's rule and the focus are in the last request"
    terminal.order("recall")
    terminal.order("search")
    yield "a dropped line came back, in the subagent too, and a search was answered"
    size = tokens(model.last["messages"])
    terminal.leave()

    for how, option in (("resumed", ""), ("forked", " --fork-session")):
        terminal.start(f"claude --resume {session.stem}{option}")
        terminal.order("rest")
        run.holds(RULE, ACTION, SKILL, FOLDER_RULE)
        check(0.9 < tokens(model.last["messages"]) / size < 1.3, f"the {how} session has another size")
        if option:
            run.compact(compacted, "the release")
            terminal.order("recall")
            run.holds(RULE, ACTION, SKILL)
        terminal.leave()
        found = run.acmctl("show", run.session, "--grep", f"^{ACTION}$|^Step 200[.]").splitlines()
        check(len(found) == 2, f"records of the {how} session do not count once: {found}")
        yield f"the session {how}"

    terminal.start(f"claude --resume {session.stem}")
    rewind(terminal, "Order 4: work")
    run.compact(compacted, "the release")
    terminal.order("rest")
    run.holds(RULE, ACTION, "Order 3: work")
    check(not re.search("Order [4-8]:|Step 200", text_of(model.last)), "what was rewound came back")
    terminal.leave()
    yield "the session rewound into the compacted part, and was compacted from there"
    small = terminal.home / "small.jsonl"
    run.acmctl("compact", session, "--budget", "16k", "-o", small)
    for words in (["verify", small], *([name, session] for name in ("inspect", "checkpoint", "replay", "ingest"))):
        run.acmctl(*words)
    check(not model.summaries, f"the model was asked for {model.summaries} summaries")
    yield "no compaction called the model, and the commands read the session"


def rewind(terminal: Terminal, prompt: str) -> None:
    terminal.type("/rewind")
    terminal.wait_for("Rewind")
    for _ in range(20):
        terminal.tmux("send-keys", "Up")
        time.sleep(0.3)
        if re.search(f"❯ .*{prompt}", terminal.wait_for("").string.rpartition("Rewind")[2]):
            break
    terminal.tmux("send-keys", "Enter")
    terminal.wait_for("Restore conversation")
    terminal.tmux("send-keys", "Enter")
    time.sleep(1)
    terminal.tmux("send-keys", "C-c")  # the prompt has been put back to be edited
    time.sleep(1)


def falling_back(run: Run) -> Iterator[str]:
    """The plugin is pointed at a program that stands in for acmctl, while the hooks keep the real one."""
    terminal, model, program = run.terminal, run.model, run.terminal.home / "stand-in"
    run.prepare("--budget", "8k")
    settings = next(terminal.home.rglob("settings.mjs"))
    added = f"settings.commands = {json.dumps([[str(program)]])};\n"
    settings.write_text(settings.read_text() + added)
    terminal.start("claude")
    cases = [("removed", "", "stand-in"), ("failing", "echo broken >&2; exit 1", "broken")]
    for how, script, said in [*cases, ("hanging", "exec sleep 100", "no answer in 30 seconds")]:
        if script:
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o700)
        terminal.order(f"work 8. {RULE}")
        summaries = model.summaries
        run.compact(f"own summary runs: .*{said}")
        terminal.order("rest")
        check(model.summaries == summaries + 1, "the client's summary did not run")
        run.holds("The model's own summary.", RULE)
        yield f"acmctl {how}: the user was told, the summary ran, and the checkpoint followed"
    program.write_text(f"#!/bin/sh\nexec {run.venv}/bin/acmctl hook run\n")
    terminal.order("work 8")
    run.compact("Compacted the conversation from")
    terminal.order("rest")
    run.holds("Order 1: work")
    check("The model's own summary." not in text_of(model.last), "the summary was compacted, not the original")
    yield "acmctl back: it compacted from the original"


def at_a_prompt(run: Run) -> Iterator[str]:
    """The context is too large already when the user types, or the provider says that it is."""
    terminal = run.terminal
    run.prepare("--at", "900k")
    terminal.start("claude")
    terminal.order(f"work 55. {RULE}")
    terminal.leave()
    run.acmctl("hook", "install", "--at", "80k")
    terminal.start("claude --continue")
    terminal.order("rest")
    terminal.wait_for("Compacted the conversation from")
    yield "a prompt set off a compaction, and was answered"
    terminal.mock.limit = tokens(run.model.last) + 20_000
    terminal.order("work 20")
    refused = terminal.mock.refused
    check(refused and all("too long" in fault for fault in refused), f"the provider's refusals were {refused}")
    refused.clear()
    run.holds(RULE, "Order 2: rest")
    check(not run.model.summaries, "the model was asked for a summary")
    check(len(run.acmctl("show", run.session, "--grep", "Order 2").splitlines()) == 1, "the prompt does not count once")
    yield "after the provider's refusal of a long prompt, the turn went on"


def speed(run: Run) -> Iterator[str]:
    """Each round resumes the same session, and takes the client's own measure of its /compact."""
    terminal, saved = run.terminal, run.terminal.home / "saved.jsonl"
    run.prepare("--at", "900k")
    terminal.start("claude")
    terminal.order("work 130")
    terminal.leave()
    session = run.session
    shutil.copy(session, saved)
    inside, outside = [], []
    for _ in range(ROUNDS):
        shutil.copy(saved, session)
        terminal.start(f"claude --resume {session.stem}")
        made = run.compact("Compacted the conversation from")
        inside.append(made["durationMs"] / 1000)
        terminal.leave()
        start = time.perf_counter()
        run.acmctl("compact", saved, "--budget", "32k", "-o", terminal.home / "small.jsonl")
        outside.append(time.perf_counter() - start)
    ours, plain = statistics.median(inside), statistics.median(outside)
    yield f"{made['preTokens']:,} tokens: /compact {ours:.2f} s, acmctl compact {plain:.2f} s, ratio {ours / plain:.2f}"
    check(ours <= 2 * plain, "/compact took more than twice as long")


RUNS = (long_session, falling_back, at_a_prompt, speed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--claude", type=Path, metavar="BIN", required=True, help="the client's binary, named claude")
    parser.add_argument("--venv", type=Path, metavar="FOLDER", required=True, help="where acmctl is installed")
    parser.add_argument("--only", default="", metavar="WORD", help="the runs with this in their name")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the scratch homes here")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this can reach a network. Run it in a namespace that has only loopback, as --help shows.")
    if not (chosen := [one for one in RUNS if options.only in one.__name__]):
        parser.error(f"no run has {options.only} in its name.")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for one in chosen:
            home = Path(tempfile.mkdtemp(prefix="", dir=options.keep or scratch)).resolve()
            model = Model(home / "work")
            with (
                in_thread(Upstream(model, keep=False).listening()) as mock,
                terminal_for(home, options.claude.absolute(), mock) as terminal,
            ):
                try:
                    for outcome in one(Run(terminal, model, options.venv.absolute())):
                        print(f"{one.__name__}: {outcome}", flush=True)
                    check(not mock.refused, f"{len(mock.refused)} requests got a 400: {mock.refused[:1]}")
                except CheckError as error:
                    failures += 1
                    print(f"{one.__name__}: FAILED: {error}\nrefused: {mock.refused[:3]}", flush=True)
                    (home / "last-request.json").write_text(json.dumps(model.last))
    print(f"{len(chosen) - failures} of {len(chosen)} runs passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
