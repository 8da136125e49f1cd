"""Compact, resume and work, three times over, with the real Claude Code and Codex against a mock provider.

    unshare -rn sh -c 'ip link set lo up && python scripts/resume_with_clients.py --claude BIN --codex BIN SESSION...'

Each session is copied into a scratch home. The clients get an empty environment and a dummy key.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mock_provider import Json, Reply, serve, shell_call

from acmctl.signals.reading import from_values, read_trace
from acmctl.trace.faults import find_faults
from acmctl.trace.jsontext import strings
from acmctl.trace.reader import ParsedTrace

ROUNDS = 3
WORK = (["seq -f 'left %g' 900", "seq -f 'right %g' 900"], ["ls no-such-file"], [])
"""The commands of each reply in a round: two in parallel, one that fails, then the end."""


class CheckError(Exception):
    pass


def check(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def read(file: Path) -> ParsedTrace:
    return read_trace(file.read_bytes(), str(file))


@dataclass
class Sandbox:
    home: Path
    binary: Path
    is_claude: bool
    model: str | None
    """Codex is held to the recorded one, because it compacts by itself when the model changes."""

    def run(self, *command: object, **variables: str) -> str:
        environment = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", **variables}
        environment["PYTHONPATH"] = str(Path(__file__).resolve().parent.parent)  # this checkout, not an installed one
        words = list(map(str, command))
        done = subprocess.run(
            words, cwd=self.home, env=environment, input="", capture_output=True, text=True, timeout=120
        )
        check(
            not done.returncode, f"{' '.join(words[1:])}: exit {done.returncode}: {(done.stdout + done.stderr)[-900:]}"
        )
        return done.stdout

    def acmctl(self, *arguments: object) -> str:
        return self.run(sys.executable, "-m", "acmctl", *arguments)

    def plant(self, trace: ParsedTrace) -> None:
        """Put a recorded session where the client would have left it, had it been started in the scratch home."""
        assert trace.source
        if self.is_claude:
            name = "".join(c if c.isalnum() else "-" for c in str(self.home))
            file, edits = self.home / ".claude/projects" / name / "recorded.jsonl", {}
        else:
            file = self.home / ".codex/sessions/2026/01/01/rollout-recorded.jsonl"
            edits = {(0, "payload", "cwd"): str(self.home), (0, "payload", "source"): "cli"}
        file.parent.mkdir(parents=True)
        file.write_bytes(trace.source.write(edits))

    def work(self, session: str, prompt: str) -> list[Json]:
        """Resume the session for one turn, and return the requests that the client sent."""
        requests: list[Json] = []

        def answer(request: Json) -> Reply:
            commands = WORK[min(len(requests), len(WORK) - 1)]
            requests.append(request)
            return Reply(f"Step {len(requests)} of: {prompt}", [shell_call(request, command) for command in commands])

        with serve(answer) as url:
            if self.is_claude:
                quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
                command = (
                    self.binary,
                    "--resume",
                    session,
                    "-p",
                    prompt,
                    "--allowedTools",
                    "Bash(seq *)",
                    "Bash(ls *)",
                )
                self.run(*command, ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy", **quiet)
            else:
                (self.home / ".codex/config.toml").write_text(f'openai_base_url = "{url}/v1"\nmodel = "{self.model}"\n')
                self.run(self.binary, "exec", "--skip-git-repo-check", "resume", session, prompt, CODEX_API_KEY="dummy")
        (self.home / f"requests-{session}.json").write_text(json.dumps(requests))
        return requests


def check_requests(compacted: ParsedTrace, requests: list[Json], format: str) -> str:
    check(len(requests) == len(WORK), f"{len(requests)} requests, not {len(WORK)}: the client sent some of its own")
    sent = [from_values([request], "the request", format) for request in requests]
    for trace in sent:
        unpaired = [fault for fault in find_faults(trace.episodes[0], trace.format) if fault.subject]
        check(not unpaired, f"the request holds {unpaired[:3]}")
    kept = Counter(s.call_id for s in compacted.segments if s.kind == "call" and s.partner)
    missing = kept - Counter(s.call_id for s in sent[0].segments if s.kind == "call")
    check(not missing, f"{missing.total()} of {kept.total()} kept calls are not in the request: {list(missing)[:3]}")
    text = "\n".join([*(s.text for s in sent[0].segments), *(text for _, text in strings(requests[0]))])
    said = [s for s in compacted.segments if s.kind in ("user", "reply", "result")]
    lost = [s.id for s in said if not all(line.strip() in text for line in s.text.split("\n"))]
    check(not lost, f"{len(lost)} of {len(said)} kept texts are not in the request: {lost[:5]}")
    results = [s.text for s in sent[-1].segments if s.kind == "result"][-3:]
    check("right 900" in "".join(results), f"the client did not run the commands: {[r[:200] for r in results]}")
    return f"{kept.total()} calls and {len(said)} texts reached the request"


def rounds(sandbox: Sandbox, budget: str) -> None:
    prompts: list[str] = []
    for number in range(1, ROUNDS + 1):
        session = sandbox.acmctl("compact", "--last", "--new-session", "--budget", budget).split()[-1]
        (file,) = sandbox.home.rglob(f"*{session}.jsonl")
        compacted = read(file)
        parts = compacted.values[0]["_acm"]["parts"]
        check(len(parts) == number, f"the original has {len(parts)} parts in round {number}")
        prompts.append(f"Round {number}: count to 900 twice.")
        requests = sandbox.work(session, prompts[-1])
        added = read(file).records[len(compacted.records) :]
        check(
            added and not any(record.is_compaction_boundary for record in added),
            "the client compacted, or wrote elsewhere",
        )
        figures = check_requests(compacted, requests, "anthropic" if sandbox.is_claude else "responses")
        check(all(prompt in json.dumps(requests[0]) for prompt in prompts), "an earlier round's prompt is missing")
        sandbox.acmctl("verify", "--last")
        first = parts[0]["records"] + 1
        shown = sandbox.acmctl("show", "--last", f"s{first}-s{10**9}")
        check(all(prompt in shown for prompt in prompts), "show lacks a prompt of a later part")
        check(shown.count("left 450\n") == number, "show lacks the whole output of a later part")
        print(f"  round {number}: {figures}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", nargs="+", type=Path, help="recorded Claude Code or Codex sessions")
    parser.add_argument("--claude", type=Path, help="Claude Code's binary")
    parser.add_argument("--codex", type=Path, help="Codex's binary")
    parser.add_argument("--budget", default="32k")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the scratch homes and the requests here")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this can reach a network. Run it in a namespace that has only loopback, as --help shows.")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for path in options.sessions:
            trace = read(path)
            if not (binary := {"claude-code": options.claude, "codex": options.codex}.get(trace.format.name)):
                parser.error(f"{path}: no client was named for the format {trace.format.name}")
            home = Path(tempfile.mkdtemp(prefix=f"{path.stem}-", dir=options.keep or scratch)).resolve()
            sandbox = Sandbox(home, binary.absolute(), trace.format.name == "claude-code", trace.model)
            sandbox.plant(trace)
            print(path.name, flush=True)
            try:
                rounds(sandbox, options.budget)
            except (CheckError, subprocess.TimeoutExpired) as error:
                failures += 1
                print(f"  FAILED: {error}", flush=True)
    print(f"{len(options.sessions) - failures} of {len(options.sessions)} sessions passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
