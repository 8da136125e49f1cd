import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from acmctl import Ledger
from tests.ingest.test_facts import header, run

POLICY = """extends: default
memory:
  rules:
    - {pattern: 'region is (?P<name>\\w+)', key: deploy.region, value: '{name}'}
"""


def write(name, *rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return name


def entries(acmctl, status="active"):
    return acmctl("memory", "list", "--status", status, "--json").rows


def values(acmctl, status="active"):
    return sorted(row["value"] for row in entries(acmctl, status))


def ledger():
    return Path(".acmctl/ledger.jsonl").read_bytes()


def step(output, call="call_1"):
    function = {"name": "bash", "arguments": '{"command": "./status"}'}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": call, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call, "content": output},
    ]


def chat(*outputs, task="Look around."):
    steps = [row for number, output in enumerate(outputs) for row in step(output, f"call_{number}")]
    return [{"role": "user", "content": task}, *steps]


def session(folder, name="s1"):
    shared = {"sessionId": name, "cwd": str(folder), "timestamp": "2026-08-11T10:00:00Z", "parentUuid": None}
    call = {"type": "tool_use", "id": f"toolu_{name}", "name": "Bash", "input": {"command": "./status"}}
    result = {"type": "tool_result", "tool_use_id": f"toolu_{name}", "content": f"region is {name}"}
    turns = [("user", "Look around."), ("assistant", [call]), ("user", [result])]
    return [
        {**shared, "type": role, "uuid": f"u{number}", "message": {"role": role, "content": content}}
        for number, (role, content) in enumerate(turns)
    ]


@pytest.fixture
def ingest(acmctl):
    Path("policy.yaml").write_text(POLICY)

    def call(*arguments):
        done = acmctl("ingest", *arguments, "--policy", "policy.yaml")
        assert done.code == 0, done.err
        return done

    return call


def test_other_systems_spellings_are_understood(acmctl, ingest):
    style = {"scope": "user", "type": "writing_preference", "source": "user_instruction"}
    rows = [
        {"id": "mem_old", "key": "branch", "value": "main", "created_at": "2026-08-01"},
        {
            "key": "repo.default_branch",
            "value": "trunk",
            "evidence": "git",
            "supersedes": ["mem_old"],
            "at": "2026-08-11",
        },
        {**style, "content": "짧게 쓴다.", "created_at": "2026-07-25"},
        {**style, "content": "길게 쓴다.", "created_at": "2026-07-01"},
        {"key": "ports", "value": [80, 443], "scope": {"team": "pay"}, "confidence": 0.9},
        {
            "scope": "session",
            "kind": "constraint",
            "content": "No pushes.",
            "source": "user",
            "expiresAt": "2999-01-01",
        },
    ]
    done = ingest(write("w.jsonl", *rows))
    found = {row["value"]: row for row in entries(acmctl)}
    assert set(found) == {"trunk", "짧게 쓴다.", "[80,443]", "No pushes."}
    assert (found["짧게 쓴다."]["key"], found["짧게 쓴다."]["kind"]) == ("user.writing_preference", "preference")
    assert (found["[80,443]"]["scope"], found["[80,443]"]["confidence"]) == ({"team": "pay"}, "high")
    assert found["trunk"]["evidence"][0]["quote"] == "git"
    assert f"--scope session={found['No pushes.']['scope']['session']}" in done.err
    assert "No pushes." not in acmctl("memory", "retrieve", "--scope", "session=other").out
    assert "4 added, 0 supported, 2 revoked, 0 left as candidates" in done.err


def test_a_revocation_record_revokes_and_an_unmatched_one_warns(acmctl, ingest):
    rows = [{"id": 7, "key": "a", "value": "1"}, {"revoked_memory_id": 7}, {"revoked_memory_id": "nobody"}]
    assert "matches no entry so far: nobody" in ingest(write("w.jsonl", *rows)).err
    assert values(acmctl, "revoked") == ["1"]


def test_a_revoked_row_displaces_nothing(acmctl, ingest):
    ingest(write("w.jsonl", {"key": "a", "value": "1"}, {"key": "a", "value": "2", "status": "revoked"}))
    assert (values(acmctl), values(acmctl, "revoked")) == (["1"], ["2"])


def test_the_scope_option_never_widens_a_write(acmctl, ingest):
    ingest(write("w.jsonl", {"scope": "session=4", "content": "x"}, {"key": "k", "value": "y"}), "--scope", "user=ann")
    scopes = {row["value"]: row["scope"] for row in entries(acmctl)}
    assert scopes == {"x": {"session": "4", "user": "ann"}, "y": {"user": "ann"}}


@pytest.mark.parametrize("array", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "rumour"},
        {"source": "web"},
        {"scope": "galaxy"},
        {"scope": 3},
        {"timestamp": "soon"},
        {"expiresAt": {}},
        {"key": " "},
        {"key": ["a"]},
        {"value": None},
        {"status": "odd"},
    ],
    ids=str,
)
def test_one_bad_write_creates_nothing(acmctl, fault, array):
    rows = [{"key": "a", "value": "1"}, {"key": "b", "value": "2", **fault}]
    write("bad.json", *rows)
    if array:
        Path("bad.json").write_text("[" + ",\n".join(map(json.dumps, rows)) + "]")
    done = acmctl("ingest", write("good.jsonl", {"key": "c", "value": "3"}), "bad.json")
    assert (done.code, "bad.json:2: " in done.err, Path(".acmctl").exists()) == (2, True, False)
    assert "bad.json:2: " in acmctl("ingest", "good.jsonl", "bad.json", "--skip-bad-lines").err
    assert values(acmctl) == ["1", "3"]


def test_stdin_and_a_dry_run(acmctl):
    done = acmctl("ingest", "--dry-run", "--json", stdin='[{"key": "a", "value": "1"}]')
    assert [(row["key"], row["change"]) for row in done.rows] == [("a", "added")]
    assert not Path(".acmctl").exists()


def test_of_undated_files_the_later_wins(acmctl, ingest):
    ingest(write("b.jsonl", *chat("nothing", "region is west")), write("a.jsonl", *chat("region is east")))
    assert values(acmctl) == ["east"]


def test_listed_rows_give_an_empty_ledger_the_same_state(acmctl, ingest):
    old = Ledger()
    old.add("branch", "main", at="9d")
    old.add("branch", "trunk", at="8d")
    old.add("branch", "trunk", at="2d")
    old.add("branch", "dev", source="agent_inference", at="1d")
    old.add("tone", "dry", kind="preference", source="agent_inference", scope="user=ann")
    old.confirm("tone")
    old.add("hunch", "retry", source="agent_inference")
    old.feedback("hunch", True), old.feedback("hunch", True)
    old.add("db", "open"), old.add("job", "nightly", depends_on="db"), old.revoke("db", reason="closed")
    old.add("token", "short", at="3d", expires="1d")
    Path("CLAUDE.md").write_text("- Never edit generated files.\n")
    ingest("CLAUDE.md")
    write("export.jsonl", *(entry.to_json() for entry in old.list("all")))
    new = Ledger("other.jsonl")
    new.ingest("export.jsonl")

    def state(book):
        fields = ("id", "status", "source", "created_at", "confirmed_at", "rules_files", "depends_on", "supersedes")
        return sorted([getattr(entry, name) for name in fields] for entry in book.list("all"))

    assert state(new) == state(old)
    assert new.retrieve(scope="user=ann").text == old.retrieve(scope="user=ann").text
    assert old.ingest("export.jsonl").events == new.ingest("export.jsonl").events == 0


def test_a_memory_graph_holds_no_conflicts(acmctl, ingest):
    ann = {"type": "entity", "name": "Ann", "entityType": "Person", "observations": ["likes tea", "lives in Oslo"]}
    knows = [{"type": "relation", "from": "Ann", "to": name, "relationType": "knows"} for name in ("Bo", "Cy")]
    ingest(write("memory.jsonl", ann, *knows))
    assert values(acmctl) == ["Ann (Person): likes tea", "Ann (Person): lives in Oslo", "Ann knows Bo", "Ann knows Cy"]
    assert "nothing new" in ingest(write("memory.jsonl", *knows, ann)).err


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: [{"messages": rows}]])
def test_a_copy_or_a_grown_trace_adds_only_what_is_new(acmctl, ingest, wrap):
    ingest(write("t.jsonl", *wrap(chat("region is east"))))
    before = ledger()
    ingest("t.jsonl", write("copy.jsonl", *wrap(chat("region is east"))))
    assert ledger() == before
    ingest(write("t.jsonl", *wrap(chat("region is east", "region is west", "region is east"))))
    assert (values(acmctl), ledger().count(b"\n")) == (["east"], 3)


def test_a_write_inside_a_trace_takes_the_nearest_earlier_time(acmctl, ingest):
    ingest(write("t.jsonl", *session("/a"), {"type": "memory_write", "key": "a", "value": "1", "scope": "session"}))
    [row] = [row for row in entries(acmctl, "all") if row["key"] == "a"]
    assert (row["created_at"], row["scope"]) == ("2026-08-11T10:00:00Z", {"session": "s1"})


def test_a_compacted_trace_is_read_from_its_original(acmctl, ingest):
    filler = ["\n".join(f"line {n} of output {m}" for n in range(300)) for m in range(8)]
    write("t.jsonl", *chat(f"{filler[0]}\nregion is east\n{filler[1]}", *filler[2:]))
    assert acmctl("compact", "t.jsonl", "--budget", "2k", "-o", "small.jsonl").code == 0
    assert "region is" not in Path("small.jsonl").read_text("utf-8")
    ingest("small.jsonl")
    assert values(acmctl) == ["east"]
    assert "nothing new" in ingest("t.jsonl").err
    Path("t.jsonl").unlink()
    assert "nothing new" in ingest("small.jsonl").err


def test_retrieval_output_in_a_trace_is_no_evidence(acmctl, ingest):
    acmctl("memory", "add", "where", "region is east")
    text, row = acmctl("memory", "retrieve").out, acmctl("memory", "retrieve", "--json").out
    forms = [text, text.replace("</acmctl-memory>", ""), row, f"$ x\n{json.dumps(json.loads(row), indent=2)}"]
    forms.append(json.dumps({"output": f"ok\n{row}"}))
    assert "nothing new" in ingest(write("t.jsonl", *chat(*forms, task=text))).err
    ingest(write("t.jsonl", *chat(f"{text}{row}region is west")))
    assert values(acmctl, "all") == ["region is east", "west"]


def test_traces_of_several_repositories(acmctl, ingest, tmp_path):
    folders = [tmp_path / "work/app", tmp_path / "home/app"]
    for number, folder in enumerate(folders):
        (folder / ".git").mkdir(parents=True)
        write(f"{number}.jsonl", *session(folder, f"s{number}"))
    assert "project=@cwd" in ingest("0.jsonl", "1.jsonl", "--dry-run").err
    refused = acmctl("ingest", "0.jsonl", "1.jsonl", "--policy", "policy.yaml")
    assert (refused.code, "project=@cwd" in refused.err, Ledger().exists()) == (2, True, False)
    assert "warning" not in ingest("0.jsonl", "1.jsonl", "--scope", "project=@cwd").err
    assert {row["scope"]["project"] for row in entries(acmctl, "all")} == {folder.as_posix() for folder in folders}


def test_since_takes_the_recent_sessions(acmctl, ingest, tmp_path):
    assert acmctl("ingest", "--since", "7d").code == 2
    folder = tmp_path / "home/.claude/projects" / "".join(c if c.isalnum() else "-" for c in str(tmp_path))
    folder.mkdir(parents=True)
    for name, days in [("old", 30), ("new", 1)]:
        os.utime(write(folder / f"{name}.jsonl", *session(tmp_path, name)), (time.time() - days * 86_400,) * 2)
    ingest("--since", "7d")
    assert values(acmctl, "all") == ["new"]
    assert "nothing new" in ingest("--last").err


RULES = ["Never edit generated files.", "Ask before deleting a fixture.", "Keep the changelog in order."]


def rules(*texts):
    Path("CLAUDE.md").write_text("".join(f"- {text}\n" for text in texts))
    os.utime("CLAUDE.md", (1.7e9, 1.7e9))  # as after a checkout of an older version, its time does not advance
    return "CLAUDE.md"


def test_a_rule_can_leave_and_come_back(acmctl, ingest):
    for _ in range(2):
        ingest(rules(*RULES[:2]))
        assert values(acmctl) == sorted(RULES[:2])
        assert "nothing new" in ingest("CLAUDE.md").err
        ingest(rules(RULES[0]))
        assert [row["revocation"]["reason"] for row in entries(acmctl, "revoked")] == ["evidence_gone"]
        assert "nothing new" in ingest("CLAUDE.md").err
    ingest(rules())
    assert values(acmctl) == []


def test_an_unrelated_edit_revives_nothing(acmctl, ingest):
    ingest(rules(RULES[0]))
    acmctl("memory", "revoke", entries(acmctl)[0]["id"])
    os.utime(rules(*RULES))
    ingest("CLAUDE.md")
    assert values(acmctl) == sorted(RULES[1:])


def test_a_committed_rule_has_the_time_of_its_commit(acmctl, ingest, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-01-02T03:04:05Z")
    for command in (["init"], ["add", rules(RULES[0])], ["commit", "-m", "rules"]):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *command], check=True, capture_output=True)
    ingest(Path("CLAUDE.md").absolute())
    assert [(e["created_at"], e["rules_files"]) for e in entries(acmctl)] == [("2026-01-02T03:04:05Z", ["CLAUDE.md"])]


@pytest.mark.parametrize(("call_id", "supports"), [("call_Zq81mPx04LbT7wKd", 1), ("call_1", 2)])
def test_a_call_that_a_fork_replays_is_one_piece_of_evidence(acmctl, ingest, call_id, supports):
    for name, began in [("parent.jsonl", "2026-03-01T10:00:00Z"), ("fork.jsonl", "2026-03-02T09:00:00Z")]:
        ingest(write(name, header(began), *run("make test", call_id=call_id)))
    assert [row["supports"] for row in entries(acmctl, "all")] == [supports]


def test_finding_nothing_says_so_and_leaves_an_empty_ledger(acmctl, ingest):
    assert "found no facts" in ingest(write("quiet.jsonl", *chat("ok"))).err
    assert acmctl("memory", "retrieve").code == 0
