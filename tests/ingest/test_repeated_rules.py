import json
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger
from acmctl.base.folders import Cache
from acmctl.live.hooks import answer

ASKED = [
    "ok, add the export button and write small commits",
    "can you speed up the parser, write small commits when you can?",
    "let's fix the login page. Small commits please, and write small commits",
    "yes, write small commits",
]


@pytest.fixture(autouse=True)
def project(acmctl, tmp_path, monkeypatch):
    (tmp_path / "project" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")


def session(day, *texts, name=None):
    """Write a Claude Code session. One with another `name` is a fork of that day's."""
    name, rows = name or f"s{day}", []
    for text in texts:
        for role, content in (("user", text), ("assistant", "Done.")):
            place = {"uuid": f"u{len(rows)}", "parentUuid": rows[-1]["uuid"] if rows else None, "sessionId": name}
            at = f"2026-05-{day:02}T10:{len(rows):02}:00Z"
            rows.append({"type": role, **place, "timestamp": at, "message": {"role": role, "content": content}})
    (path := Path(f"{name}.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sessions(texts=ASKED):
    return [session(day, text) for day, text in enumerate(texts, 1)]


def entries(status="all"):
    return Ledger().list(status=status) if Ledger().exists() else []


@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_a_repeated_clause_is_one_candidate_however_often_it_is_typed(one_at_a_time):
    files = sessions()
    for batch in [*files, *files] if one_at_a_time else [files, files]:
        Ledger().ingest(batch)
    (entry,) = entries()
    assert entry.value.startswith("Write small commits")
    assert (entry.status, entry.supports) == ("candidate", 4)
    assert [one.quote for one in entry.evidence][:2] == ASKED[:2]


def test_the_hook_finds_it_though_no_single_session_makes_a_ledger():
    for number, file in enumerate(sessions(ASKED[:2])):
        assert not Ledger().exists(), number
        answer(json.dumps({"hook_event_name": "SessionEnd", "transcript_path": str(file.absolute())}).encode())
    assert [entry.supports for entry in entries()] == [2]


def test_forks_and_repeats_within_a_session_count_once():
    Ledger().ingest([session(1, ASKED[0], ASKED[3]), session(1, ASKED[0], ASKED[1], name="fork")])
    assert entries() == []
    Ledger().ingest(session(2, ASKED[3]))
    Ledger().ingest(session(1, ASKED[0], ASKED[1], ASKED[2], name="another-fork"))
    assert [entry.supports for entry in entries()] == [2]


@pytest.mark.parametrize(
    "text",
    [
        "can you look at the comments on the PR?",
        "why is the lint job failing?",
        "skip the slow tests for now",
        "fix the broken lint job",
        "let me look over the release plan",
        "[cron:1 nightly] Write small commits.",
        "the guide says:\nwrite small commits",
        "```\nwrite small commits\n```",
    ],
)
def test_questions_one_off_orders_and_the_words_of_others_are_not_offered(text):
    Ledger().ingest(sessions([text] * 4))
    assert entries() == []


def test_a_repair_with_its_occasion_is_a_rule():
    Ledger().ingest(
        sessions(["add it and fix failing tests before committing", "ok, fix failing tests before committing"])
    )
    assert [entry.value for entry in entries()] == ["Fix failing tests before committing."]


def test_a_ban_does_not_support_its_opposite():
    Ledger().ingest(sessions(["fix it and squash the commits", "fix it, but do not squash the commits"]))
    assert entries() == []


@pytest.mark.parametrize("file", ["CLAUDE.md", "AGENTS.md"])
def test_what_a_rules_file_says_is_not_offered(file):
    Path(file).write_text("# Git\n\n- Write small, focused commits.\n")
    Ledger().ingest(sessions())
    assert entries() == []


def test_a_rejected_candidate_does_not_come_back_in_other_words():
    Ledger().ingest(sessions(ASKED[:2]))
    Ledger().revoke(entries()[0].id)
    Ledger().ingest([session(day, "and write small commits as you go") for day in (7, 8, 9)])
    assert [entry.status for entry in entries()] == ["revoked"]


def test_a_dry_run_and_a_deleted_session_are_not_remembered():
    first, second, third, _ = sessions()
    Ledger().ingest(first, dry_run=True)
    Ledger().ingest(second)
    second.unlink()
    Ledger().ingest(third)
    assert entries() == []


def test_a_purged_rule_leaves_the_cache_and_stays_out():
    Ledger().ingest(files := sessions())
    assert list(Cache.REMARKS.folder.glob("*/*"))
    Ledger().purge(entries()[0].id)
    assert not list(Cache.REMARKS.folder.glob("*/*"))
    Ledger().ingest(files[1:])
    assert entries() == []


def test_a_damaged_cache_costs_only_what_it_held():
    files = sessions()
    Ledger().ingest(files[0])
    next(Cache.REMARKS.folder.glob("*/*")).write_bytes(b"\xc1 damaged")
    Ledger().ingest(files[1:])
    assert [entry.supports for entry in entries()] == [3]


@pytest.mark.parametrize("before", [b"", b"# Notes\r\n\r\n## Never\r\n\r\n- Use tabs", b"## Rules\n\n- Be brief.\n"])
def test_review_adds_the_most_repeated_rule_to_the_rules_file_once(before):
    Path("CLAUDE.md").write_bytes(before)
    Ledger().ingest([*sessions(), *(session(day, "update the changelog when done") for day in (8, 9))])
    next(Ledger().review(dry_run=True)).decide("w")
    assert Path("CLAUDE.md").read_bytes() == before
    next(Ledger().review()).decide("w")
    after = Path("CLAUDE.md").read_bytes()
    assert after.startswith(before)
    assert after.count(b"## Rules") == after.count(b"- Write small commits") == 1
    Ledger().ingest(["CLAUDE.md", session(12, ASKED[3])])
    (rule,) = [one for one in entries() if "small commits" in one.value and one.status != "archived"]
    assert (rule.status, rule.rules_files) == ("active", ("CLAUDE.md",))
    assert "Never" not in rule.value


def test_a_rule_goes_to_the_file_that_its_client_reads():
    Path("CLAUDE.md").write_text("Be brief.\n")
    Ledger().ingest([file.rename(f"rollout-{file}") for file in sessions()])
    assert next(Ledger().review()).choices["w"].label == "add to AGENTS.md"


def test_a_rule_is_not_written_into_an_open_fence_or_out_of_the_project(tmp_path):
    Ledger().ingest(sessions())
    Path("CLAUDE.md").write_text("```\ncode\n")
    with pytest.raises(AcmError, match="open code fence"):
        next(Ledger().review()).decide("w")
    Path("CLAUDE.md").rename(tmp_path / "elsewhere.md")
    Path("CLAUDE.md").symlink_to(tmp_path / "elsewhere.md")
    with pytest.raises(AcmError, match="leads out"):
        next(Ledger().review()).decide("w")
    assert [entry.status for entry in entries()] == ["candidate"]
