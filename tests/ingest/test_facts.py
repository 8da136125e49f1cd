"""Facts from tool results: each key, and the look-alikes that must give nothing."""

import json

import pytest

from acmctl.base.times import parse_time
from acmctl.ingest.facts import find_facts
from acmctl.signals.reading import from_values
from tests.builders import FILES, Say, Work, claude_code

START = "2026-03-02T10:00:00Z"
REMOTES = "origin\tgit@example.com:acme/shop.git (fetch)\nfork\tgit@example.com:ann/shop.git (fetch)"


def header(began=START, **git):
    return {"type": "session_meta", "timestamp": START, "payload": {"cwd": "/shop", "timestamp": began, "git": git}}


def call(name, arguments, output, call_id="c", time=START):
    items = [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": call_id, "output": output},
    ]
    return [{"type": "response_item", "timestamp": time, "payload": item} for item in items]


def run(command, output="", code=0, call_id="c", time=START, **more):
    output = f"Chunk ID: 1\nProcess exited with code {code}\nOutput:\n{output}"
    return call("exec_command", {"cmd": command, **more}, output, call_id, time)


def findings(records):
    return list(find_facts(from_values(records, "trace")))


def final(found):
    values = {}
    for one in found:
        if not one.replaces or values.get(one.key, "").startswith(one.replaces):
            values[one.key] = one.value
    return values


def facts(*calls):
    return final(findings([header(), *(record for records in calls for record in records)]))


KEYS = [
    ("git remote -v", REMOTES, "repo.remote", "example.com/acme/shop"),
    ("git push", "To https://ann:pw@example.com/acme/shop.git\n", "repo.remote", "example.com/acme/shop"),
    ("git branch -a", "  remotes/origin/HEAD -> origin/trunk", "repo.default_branch", "trunk"),
    ("git symbolic-ref refs/remotes/origin/HEAD", "refs/remotes/origin/trunk", "repo.default_branch", "trunk"),
    ("gh repo view --json defaultBranchRef", '{"defaultBranchRef":{"name":"trunk"}}', "repo.default_branch", "trunk"),
    ("cat go.mod", "module example.com/shop\n\ngo 1.22.1\n", "repo.go_module", "example.com/shop"),
    ("go test ./tax", "ok  \texample.com/shop/tax\t0.1s", "repo.go_module", "example.com/shop"),
    ("pnpm install --frozen-lockfile", "Done", "repo.package_manager", "pnpm"),
    ("uv run pytest -q 2>&1 | tail -3", "8 passed", "repo.test_command", "uv run pytest"),
    ("mise run lint", "0 issues.", "repo.lint_command", "mise run lint"),
    ("go build ./... && echo done", "done", "repo.build_command", "go build ./..."),
    ("go version", "go version go1.22.1 linux/amd64", "tool.go.version", "1.22.1"),
    ("bun test a.test.ts", "bun test v1.1.4 (abc)\n1 pass", "tool.bun.version", "1.1.4"),
    ("jq . a.json", "zsh:1: command not found: jq", "tool.jq.installed", "false"),
]


@pytest.mark.parametrize("spell", FILES.values(), ids=FILES)
@pytest.mark.parametrize(("command", "output", "key", "value"), KEYS)
def test_each_key_is_found_in_each_format(spell, command, output, key, value):
    assert final(findings(spell([Say("user", "Go on."), Work([(command, output)])]))).get(key) == value


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        # No error does not mean success.
        ("make test | tail", "--- FAIL: TestTax (0.0s)", 0),
        ("npm run lint | tail", 'npm warn Missing script: "lint"', 0),
        ("false && make test", "", 1),
        ("true || make test", "", 0),
        ("if false; then\n make test\nfi", "", 0),
        # Other repositories.
        ("cd ../lib && git remote -v", REMOTES, 0),
        ("git -C /lib remote -v", REMOTES, 0),
        ("cd $OTHER && make test", "", 0),
        ("git push fork", "To example.com:ann/shop.git", 0),
        ("gh repo view acme/lib --json defaultBranchRef", '{"defaultBranchRef":{"name":"main"}}', 0),
        ("cat ../lib/go.mod", "module example.com/lib", 0),
        # Not installed yet.
        ("bun run lint", "$ biome check .\nbash: line 1: biome: command not found", 127),
        # Progress, which goes stale unseen.
        ("git status", "On branch fix/tax\nnothing to commit", 0),
        ("gh pr create --fill", "https://example.com/acme/shop/pull/7", 0),
        ("gh pr merge 7 --repo acme/shop --squash", "", 0),
        ("rm a.py && mv b.py lib/", "", 0),
        # Look-alikes.
        ("cat README.md", REMOTES, 0),
        ("grep '^go ' go.mod", "go 1.22.1", 0),
        ("cat > notes.sh <<'EOF'\nmake test\nEOF", "", 0),
        ("echo 'a; make test' # ; make lint", "a; make test", 0),
        # False conflicts.
        ("go test ./tax/...", "", 0),
        ("go test ./... -run=TestTax", "", 0),
        ("pytest -k tax", "1 passed", 0),
        # What acmctl said itself.
        ("git remote -v", f"<acmctl-memory>\n{REMOTES}\n</acmctl-memory>", 0),
        ("git remote >/dev/null; .venv/bin/acmctl memory list", REMOTES, 0),
        ("git remote >/dev/null; uv run acmctl memory list", REMOTES, 0),
        ('git remote >/dev/null; echo "$(acmctl memory list)"', REMOTES, 0),
    ],
)
def test_what_only_looks_like_a_fact_gives_nothing(command, output, code):
    assert facts(run(command, output, code)) == {}


def test_a_failing_test_leaves_the_command_standing():
    assert facts(run("make test"), run("make test", "FAIL x", 2)) == {"repo.test_command": "make test"}


def test_a_refused_call_did_nothing():
    records = claude_code([Say("user", "Go on."), Work([("make test", "The user refused.")])])
    records[-1]["message"]["content"][0]["is_error"] = True
    assert findings(records) == []


@pytest.mark.parametrize(("code", "expected"), [(0, {"repo.test_command": "make test"}), (1, {})])
def test_a_late_result_is_joined_to_its_command(code, expected):
    started = call("exec_command", {"cmd": "make test"}, "Chunk ID: 1\nProcess running with session ID 5\nOutput:\n")
    ended = call("write_stdin", {"session_id": 5}, f"Chunk ID: 2\nProcess exited with code {code}\nOutput:\n", "d")
    assert facts(started) == {}
    assert facts(started, ended) == expected


@pytest.mark.parametrize("words", ["Command running in background", "Command was manually backgrounded by user"])
def test_a_command_that_went_to_the_background_has_not_passed(words):
    def found(output):
        return findings(claude_code([Say("user", "Go on."), Work([("make test", output)])]))

    assert found("ok")
    assert found(f"{words} with ID: b1") == []


def test_a_worktree_shares_the_commands():
    assert facts(run("make test", workdir="/shop.worktrees/two")) == {"repo.test_command": "make test"}
    assert facts(run("make test", workdir="/shopping")) == {}


def test_what_a_fork_replays_keeps_the_time_and_the_calls_of_its_parent():
    earlier, later = "2026-03-01T09:00:00Z", "2026-03-02T10:05:00Z"
    replayed, own = run("make test", call_id="old"), run("make test", call_id="new", time=later)
    found = findings([header(), header(earlier), *replayed, *own])
    assert [(one.at, one.call_id) for one in found if one.key == "repo.test_command"] == [
        (parse_time(earlier), "old"),
        (parse_time(later), "new"),
    ]


def test_installed_only_replaces_not_installed():
    missing, working = run("jq .", "bash: jq: command not found", 127), run("jq .", "{}")
    assert facts(working) == {}
    assert facts(missing, working) == {"tool.jq.installed": "true"}


def test_spellings_of_one_command_are_one_finding():
    spellings = ["env GOCACHE=/tmp/go go test ./...", "go test ./... -count=1", "cd /shop; go test ./... 2>&1 | tail"]
    found = findings([header(), *(record for command in spellings for record in run(command))])
    assert [one.value for one in found if one.key == "repo.test_command"] == ["go test ./..."]


def test_a_header_gives_the_remote_and_not_the_branch():
    records = [header(branch="next", repository_url="git@example.com:acme/shop.git"), *run("ls")]
    assert final(findings(records)) == {"repo.remote": "example.com/acme/shop"}


@pytest.mark.parametrize("spell", FILES.values(), ids=FILES)
def test_a_trace_that_has_grown_only_adds_findings(spell):
    turns = [Say("user", "Go on."), *(Work([(command, output)]) for command, output, *_ in KEYS)]
    found = [
        [(one.key, one.value, one.segment) for one in findings(spell(turns[:n]))] for n in range(2, len(turns) + 1)
    ]
    assert len(found[-1]) > len(KEYS)
    assert all(part == found[-1][: len(part)] for part in found)


@pytest.mark.parametrize(
    "output",
    [
        "Command: node --version\nDirectory: (root)\nOutput: v20.1.0\nError: (none)\nExit Code: 0\nSignal: 0",
        "v20.1.0\n<shellId: 3 completed with exit code 0>",
    ],
)
def test_a_harness_frame_is_not_part_of_the_output(output):
    assert facts(call("bash", {"command": "node --version"}, output)) == {"tool.node.version": "20.1.0"}
