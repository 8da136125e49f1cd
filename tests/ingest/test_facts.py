"""Facts from tool results: each key, and the look-alikes that must give nothing."""

import json

import pytest

from acmctl.ingest.facts import find_facts, trace_folder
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


def patch(*lines):
    return call("apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}, "Success.")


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
    ("git status", "On branch fix/tax\nnothing to commit", "repo.branch", "fix/tax"),
    ("git status -sb", "## v1.2...origin/v1.2 [ahead 1]\n M a.py", "repo.branch", "v1.2"),
    ("git switch -C next", "Switched to a new branch 'next'", "repo.branch", "next"),
    ("git branch --show-current", "trunk\n", "repo.branch", "trunk"),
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
    ("gh pr create --fill", "https://example.com/acme/shop/pull/7", "pr.acme/shop#7.state", "open"),
    ("gh pr merge 7 --repo acme/shop --squash", "", "pr.acme/shop#7.state", "merged"),
    ("cd src && git rm 'old name.py'", "rm 'src/old name.py'", "file.src/old name.py", "deleted"),
    ("mv a.py b.py lib/", "", "file.b.py", "moved:lib/b.py"),
    ("mv a.py lib", "", "file.a.py", "moved:lib/a.py"),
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
        ("rm a.py; echo done", "rm: a.py: No such file or directory\ndone", 0),
        ("false && rm a.py", "", 1),
        ("true || rm a.py", "", 0),
        ("if false; then\n rm a.py\nfi", "", 0),
        ("gh pr merge 7 -R acme/shop --auto", "", 0),
        # Other repositories.
        ("cd ../lib && git remote -v", REMOTES, 0),
        ("git -C /lib status", "On branch main", 0),
        ("cd $OTHER && rm a.py && make test", "", 0),
        ("git push fork", "To example.com:ann/shop.git", 0),
        ("gh repo view acme/lib --json defaultBranchRef", '{"defaultBranchRef":{"name":"main"}}', 0),
        ("gh pr view 7 --json state", '{"state":"OPEN"}', 0),
        # Not installed yet.
        ("bun run lint", "$ biome check .\nbash: line 1: biome: command not found", 127),
        # Files that nobody misses.
        ("rm -rf .git/index.lock /tmp/a.py *.py $FILE dist node_modules run.log .", "", 0),
        ("git rm --cached a.py", "", 0),
        ("touch probe.py && rm probe.py", "", 0),
        # Look-alikes.
        ("cat README.md", "## Usage\nOn branch main", 0),
        ("cat README.md; git status -sb", "## Usage\n", 0),
        ("git status -sb", "## HEAD (no branch)", 0),
        ("grep '^go ' go.mod", "go 1.22.1", 0),
        ("gh pr list -R acme/shop --json state,url", '[{"state":"OPEN","url":"https://e.com/acme/shop/pull/7"}]', 0),
        ("cat > notes.sh <<'EOF'\nrm a.py\nEOF", "", 0),
        ("echo 'a; rm a.py' # ; rm b.py", "a; rm a.py", 0),
        # False conflicts.
        ("go test ./tax/...", "", 0),
        ("go test ./... -run=TestTax", "", 0),
        ("pytest -k tax", "1 passed", 0),
        ("git -C .worktrees/two status", "On branch two", 0),
        # What acmctl said itself.
        ("git status", "<acmctl-memory>\nOn branch main\n</acmctl-memory>", 0),
        ("git status >/dev/null; .venv/bin/acmctl memory list", "On branch main", 0),
        ("git status >/dev/null; uv run acmctl memory list", "On branch main", 0),
        ('git status >/dev/null; echo "$(acmctl memory list)"', "On branch main", 0),
    ],
)
def test_what_only_looks_like_a_fact_gives_nothing(command, output, code):
    assert facts(run(command, output, code)) == {}


def test_a_failing_test_leaves_the_command_standing():
    assert facts(run("make test"), run("make test", "FAIL x", 2)) == {"repo.test_command": "make test"}


def test_a_refused_call_did_nothing():
    records = claude_code([Say("user", "Go on."), Work([("rm a.py", "The user refused.")])])
    records[-1]["message"]["content"][0]["is_error"] = True
    assert findings(records) == []


@pytest.mark.parametrize(("code", "expected"), [(0, {"repo.test_command": "make test"}), (1, {})])
def test_a_late_result_is_joined_to_its_command(code, expected):
    started = call("exec_command", {"cmd": "make test"}, "Chunk ID: 1\nProcess running with session ID 5\nOutput:\n")
    ended = call("write_stdin", {"session_id": 5}, f"Chunk ID: 2\nProcess exited with code {code}\nOutput:\n", "d")
    assert facts(started) == {}
    assert facts(started, ended) == expected


def test_a_worktree_shares_the_commands_but_not_the_branch():
    both = "git status && make test", "On branch two"
    assert facts(run(*both, workdir="/shop.worktrees/two")) == {"repo.test_command": "make test"}
    assert facts(run(*both, workdir="/shopping")) == {}


def test_a_pull_request_takes_its_repository_from_the_remote():
    merged = run("gh pr view 7 --json state", '{"state":"MERGED"}')
    opened = run("gh pr view 7 --json state", '{"state":"OPEN"}')
    assert facts(run("git remote -v", REMOTES), opened, merged)["pr.acme/shop#7.state"] == "merged"
    assert "pr.acme/shop#7.state" not in facts(run("git remote -v", REMOTES), merged)


def test_what_a_fork_replays_keeps_the_time_and_the_calls_of_its_parent():
    earlier = "2026-03-01T09:00:00Z"
    replayed = run("git status", "On branch draft", call_id="old")
    own = run("git status", "On branch draft", call_id="new", time="2026-03-02T10:05:00Z")
    found = findings([header(branch="next"), header(earlier, branch="main"), *replayed, *own])
    assert [(one.value, one.at, one.call_id) for one in found if one.key == "repo.branch"] == [
        ("next", START, None),
        ("main", earlier, None),
        ("draft", earlier, "old"),
        ("draft", None, "new"),
    ]


def test_installed_only_replaces_not_installed():
    missing, working = run("jq .", "bash: jq: command not found", 127), run("jq .", "{}")
    assert facts(working) == {}
    assert facts(missing, working) == {"tool.jq.installed": "true"}


def test_a_rewritten_file_is_not_gone():
    delete, add = "*** Delete File: /shop/a.py", "*** Add File: a.py\n+pass"
    assert facts(patch(delete)) == {"file.a.py": "deleted"}
    assert facts(patch(delete, add)) == {}
    assert facts(patch(delete), patch(add)) == {"file.a.py": "present"}


def test_a_file_that_moves_back_is_present():
    assert facts(run("mv a.py lib/"), run("mv lib/a.py .")) == {"file.a.py": "present", "file.lib/a.py": "moved:a.py"}


def test_spellings_of_one_command_are_one_finding():
    spellings = ["env GOCACHE=/tmp/go go test ./...", "go test ./... -count=1", "cd /shop; go test ./... 2>&1 | tail"]
    found = findings([header(), *(record for command in spellings for record in run(command))])
    assert [one.value for one in found if one.key == "repo.test_command"] == ["go test ./..."]


def test_metadata_is_reported_when_it_changes():
    records = claude_code([Say("user", "Go on."), Say("assistant", "Yes.")] * 2)
    for record, branch in zip(records, ["main", "main", "HEAD", "next"], strict=True):
        record |= {"gitBranch": branch, "cwd": "/shop"}
    assert [(one.value, one.level) for one in findings(records)] == [("main", "checkout"), ("next", "checkout")]
    assert trace_folder(from_values(records, "trace")) == "/shop"
    assert trace_folder(from_values([{"role": "user", "content": "Hello."}], "trace")) is None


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
        "Command: git branch --show-current\nDirectory: (root)\nOutput: trunk\nError: (none)\nExit Code: 0\nSignal: 0",
        "trunk\n<shellId: 3 completed with exit code 0>",
    ],
)
def test_a_harness_frame_is_not_part_of_the_output(output):
    assert facts(call("bash", {"command": "git branch --show-current"}, output)) == {"repo.branch": "trunk"}
