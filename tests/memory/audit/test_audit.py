import json
import os
import shlex
from pathlib import Path

import pytest

from acmctl import Ledger
from acmctl.base.times import parse_time
from acmctl.memory.events import Quote
from acmctl.memory.writes import command_event, record_events


@pytest.fixture
def ledger(acmctl):
    Path(".git").mkdir()
    return Ledger()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")


def quoted(ledger, key, value, file, quote, **fields):
    fields |= {"key": key, "value": value, "scope": {"project": "."}, "evidence": Quote(quote, file)}
    with ledger._store.writing() as index:
        record_events(
            ledger._store, index, ledger._policy, [command_event(parse_time("1d"), type="observe", **fields)], False
        )


def types(audit):
    return [finding.type for finding in audit.findings]


def old_fact(ledger):
    ledger.add("-odd key; $(x)", "it's\nold", at="200d", scope="user=ann", evidence="a wiki page")


def inference(ledger):
    ledger.add("db.engine", "postgres", evidence="a wiki page")
    ledger.add("db.engine", "mysql", source="agent_inference")


def rule_and_tool(ledger):
    quoted(ledger, "repo.package_manager", "npm", "AGENTS.md", "a wiki page", rules_file="AGENTS.md")
    ledger.add("repo.package_manager", "pnpm", source="tool")


@pytest.mark.parametrize("choice", [0, 1])
@pytest.mark.parametrize(("make", "found"), [(old_fact, "stale"), (inference, "conflict"), (rule_and_tool, "conflict")])
def test_each_command_offered_settles_the_finding(acmctl, make, found, choice):
    make(Ledger("my 'own' ledger.jsonl"))
    audit = ["memory", "audit", "--ledger", "my 'own' ledger.jsonl"]
    done = acmctl(*audit, "--json")
    assert (done.code, [row["type"] for row in done.rows]) == (1, [found])
    command, text = done.rows[0]["commands"][choice], acmctl(*audit).out
    assert command in text
    assert "a wiki page" in text
    assert acmctl(*shlex.split(command)[1:]).code == 0
    assert acmctl(*audit).code == 0


def test_commands_work_under_a_policy_that_never_revokes(acmctl, ledger):
    old_fact(ledger)
    audit = ["memory", "audit", "--policy", "append-only", "--json"]
    assert acmctl(*shlex.split(acmctl(*audit).rows[0]["commands"][1])[1:]).err == ""
    assert acmctl(*audit).code == 0


def test_a_change_is_a_note_for_a_while_and_expired_progress_is_nothing(acmctl, ledger):
    ledger.add("repo.default_branch", "main", at="3d")
    ledger.add("repo.default_branch", "trunk", at="2d")
    ledger.add("repo.branch", "fix", at="200d")
    ledger.add("db.host", "one", at="60d")
    ledger.add("db.host", "two", at="50d")
    ledger.add("pr.a/b#1.state", "open", at="201d")
    ledger.add("pr.a/b#1.state", "merged", at="200d")
    ledger.add("file.src/old.py", "deleted", at="200d")
    done = acmctl("memory", "audit")
    assert (done.code, len(done.out.splitlines())) == (0, 1)
    assert "repo.default_branch: main -> trunk" in done.out
    assert "db.host: one -> two" in acmctl("memory", "audit", "--as-of", "45d").out


def test_scope_selects(ledger):
    old_fact(ledger)
    assert not ledger.audit(scope="user=ann").ok
    assert ledger.audit(scope="user=bo").ok


@pytest.mark.parametrize(
    ("one", "other", "found"),
    [
        ("Always squash commits.", "Don't squash commits", ["contradiction"]),
        ("Indent with tabs", "Indent with spaces", ["contradiction"]),
        ("The timeout is 30 seconds", "The timeout is 60 seconds", ["contradiction"]),
        ("이모지를 사용하세요", "이모지를 사용하지 마세요", ["contradiction"]),
        ("Always run the linter.", "Run the linter", ["duplicate"]),
        ("Use pnpm", "Never use npm", []),
        ("Never use yarn", "Never use npm", []),
        ("Ticket 12 needs review", "Ticket 13 needs review", []),
        ("Run lint before tests", "Run tests before lint", []),
    ],
)
def test_keyless_entries_that_repeat_or_disagree_are_notes(acmctl, ledger, one, other, found):
    ledger.add("note.00000001", one)
    ledger.add("note.00000002", other)
    audit = ledger.audit()
    assert (types(audit), audit.ok) == (found, True)
    for finding in audit.findings:
        acmctl(*shlex.split(finding.commands[0])[1:])
        assert [entry.value for entry in ledger.list()] == [other]


def test_a_short_value_is_a_duplicate_only_under_a_like_key(ledger):
    for key in ("repo.default_branch", "defaultBranch", "deploy.from"):
        ledger.add(key, "main")
    [finding] = ledger.audit().findings
    assert {entry.key for entry in finding.entries} == {"repo.default_branch", "defaultBranch"}


HEAD = {".git/refs/remotes/origin/HEAD": "ref: refs/remotes/origin/trunk\n"}
ORIGIN = {".git/config": '[remote "origin"]\n\turl = git@example.com:new/app.git\n'}
SCRIPTS = {"package.json": {"scripts": {"check": "touch ran"}}}


@pytest.mark.parametrize(
    ("key", "value", "files", "after"),
    [
        ("repo.default_branch", "main", HEAD, ["trunk"]),
        ("repo.remote", "example.com/old/app", ORIGIN, ["example.com/new/app"]),
        ("repo.go_module", "old/app", {"go.mod": "module new/app\n"}, ["new/app"]),
        ("repo.package_manager", "npm", {"pnpm-lock.yaml": ""}, ["pnpm"]),
        ("repo.package_manager", "npm", {"package.json": {"packageManager": "yarn@4"}}, ["yarn"]),
        ("repo.lint_command", "npm run lint", SCRIPTS, []),
        ("app.config", "src/config.py", {"src/a.py": ""}, []),
    ],
)
def test_a_fix_records_what_the_workspace_shows(acmctl, ledger, key, value, files, after):
    ledger.add(key, value, source="tool", at="1d")
    write(files)
    before, audit = ledger.path.read_bytes(), ["memory", "audit", "--workspace", "."]
    assert acmctl("memory", "audit").code == 0
    assert acmctl(*audit).code == 1
    assert "- revoked" in acmctl(*audit, "--fix", "--dry-run").out
    assert ledger.path.read_bytes() == before
    assert acmctl(*audit, "--fix").code == 0
    assert [entry.value for entry in ledger.list()] == after
    again = ledger.audit(".", fix=True)
    assert (again.ok, again.fixed) == (True, [])


@pytest.mark.parametrize(
    ("key", "value", "files"),
    [
        ("repo.remote", "https://example.com/New/app.git", ORIGIN),
        ("repo.package_manager", "npm", {"pnpm-lock.yaml": "", "package-lock.json": ""}),
        ("repo.package_manager", "uv", {"pnpm-lock.yaml": "", "package.json": "{broken"}),
        ("repo.lint_command", "npm run check", SCRIPTS),
        ("repo.lint_command", "bun run eslint", SCRIPTS),
        ("repo.test_command", "touch ran", {}),
        ("docs.site", "example.com/guide.html", {}),
        ("note.00000001", "Never commit `src/secrets.env`", {"src/a.py": ""}),
    ],
)
def test_the_workspace_is_silent_where_it_cannot_tell(ledger, key, value, files):
    ledger.add(key, value, source="tool")
    write(files)
    assert ledger.audit(".").findings == []
    assert not Path("ran").exists()


def test_an_old_origin_head_does_not_count_against_a_fetched_branch(ledger):
    write(HEAD | {".git/refs/remotes/origin/next": "0" * 40})
    os.utime(next(iter(HEAD)), (1e9, 1e9))
    ledger.add("repo.default_branch", "next")
    assert ledger.audit(".").ok


def test_other_projects_and_links_out_of_the_folder_are_left_alone(ledger, tmp_path_factory):
    write(HEAD)
    for scope in ("project=/elsewhere", "checkout=/elsewhere", "user=ann"):
        ledger.add("repo.default_branch", "main", scope=scope)
    outside = tmp_path_factory.mktemp("outside") / "go.mod"
    outside.write_text("module other\n")
    Path("go.mod").symlink_to(outside)
    ledger.add("repo.go_module", "mine")
    assert ledger.audit(".").findings == []


def test_a_fix_renews_an_old_entry_that_the_workspace_bears_out(ledger):
    write(HEAD)
    ledger.add("repo.default_branch", "trunk", at="200d")
    assert not ledger.audit(".").ok
    assert ledger.audit(".", fix=True).ok


@pytest.mark.parametrize("fields", [{}, {"rules_file": "NOTES.md"}])
def test_a_quote_that_left_its_file_is_stale(ledger, fields):
    quoted(ledger, "style.width", "100", "NOTES.md", "Wrap at 100 columns.", **fields)
    write({"NOTES.md": "- **Wrap** at\n  100 columns"})
    assert ledger.audit(".").ok
    write({"NOTES.md": "- Wrap at 1000 columns."})
    assert types(ledger.audit(".")) == ["stale"]
    assert ledger.audit(".", fix=True).ok
    assert ledger.list("revoked")[0].revocation.reason == "evidence_gone"


def test_a_fix_leaves_a_rule_for_a_person_to_settle(ledger):
    write({"AGENTS.md": "Use npm.", "pnpm-lock.yaml": "", "src/a.py": ""})
    quoted(ledger, "repo.package_manager", "npm", "AGENTS.md", "Use npm.", rules_file="AGENTS.md", kind="constraint")
    ledger.add("note.00000001", "Follow `src/style.md`", kind="constraint")
    assert types(ledger.audit(".")) == ["stale", "missing"]
    assert types(ledger.audit(".", fix=True)) == ["conflict", "missing"]


@pytest.mark.parametrize("flags", ["--fix", "--workspace nowhere", "--workspace . --fix --as-of 1d"])
def test_bad_usage_is_refused(acmctl, ledger, flags):
    old_fact(ledger)
    done = acmctl("memory", "audit", *flags.split())
    assert (done.code, done.out) == (2, "")


def test_audit_and_ingest_agree_on_what_a_rules_file_holds(acmctl, ledger):
    rules = "# Rules\n\n- **Never** edit a merged migration.\n"
    write({"sub/AGENTS.md": rules + "- Always keep amounts in cents.\n"})
    acmctl("ingest", "sub/AGENTS.md")
    assert ledger.audit(".").findings == []
    write({"sub/AGENTS.md": rules})
    [finding] = ledger.audit(".").findings
    assert (finding.message, "cents" in finding.entries[0].value) == ("sub/AGENTS.md no longer holds it", True)
    assert ledger.audit(".", fix=True).ok
    acmctl("ingest", "sub/AGENTS.md")
    assert ["migration" in entry.value for entry in ledger.list()] == [True]


def test_one_sighting_against_two_entries_is_one_support(ledger):
    write(HEAD | {"AGENTS.md": "- The default branch is master.\n"})
    ledger.add("repo.default_branch", "main", source="tool", at="1d")
    ledger.ingest("AGENTS.md")
    ledger.audit(".", fix=True)
    assert [entry.supports for entry in ledger.list() if entry.value == "trunk"] == [1]


def test_a_rule_whose_keyed_entry_was_revoked_goes_with_it(acmctl, ledger):
    write({"AGENTS.md": "# Rules\n\n- Use npm for packages.\n- Never edit a merged migration.\n"})
    ledger.ingest("AGENTS.md")
    assert ledger.audit().findings == []
    acmctl("memory", "add", "repo.package_manager", "pnpm", "--kind", "constraint")
    assert sorted(entry.value for entry in ledger.list()) == ["Rules: Never edit a merged migration.", "pnpm"]
