import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger, search, show
from acmctl.base.folders import Cache
from acmctl.base.tokens import tokenizer_for
from acmctl.cli import search as search_command
from tests.builders import save
from tests.history.sessions import project, session

pytestmark = pytest.mark.usefixtures("acmctl")

REDIS, SQLITE = "We use Redis for the cache.", "We go with SQLite, because ops will not run Redis."
RULE = "From now on, always squash the commits before a merge."


def by_text(query, paths="s", **options):
    return {found.text: found for found in search(query, paths, **options)}


def test_show_prints_the_whole_exchange_without_a_trace(acmctl):
    project()
    ref = by_text("Redis")[REDIS].ref
    assert [row["text"] for row in acmctl("show", ref, "--json").rows] == ["What should the cache be?", REDIS]
    shutil.rmtree(Cache.SESSIONS.folder)
    with pytest.raises(AcmError, match="run that search again"):
        show(ref)
    assert REDIS in acmctl("show", "s", ref).out
    with pytest.raises(AcmError, match="not a passage's ref"):
        show("p_12")


def test_show_finds_this_projects_passage_after_the_index_was_deleted(monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Path("client").absolute()))
    project("client/projects/" + "".join(c if c.isalnum() else "-" for c in str(Path.cwd())), cwd=Path.cwd())
    ref = by_text("Redis", None)[REDIS].ref
    shutil.rmtree(Cache.SESSIONS.folder)
    assert REDIS in show(ref).text


def test_a_revoked_passage_is_left_out_until_it_is_restored(acmctl):
    project()
    ref = by_text("Redis")[REDIS].ref
    acmctl("memory", "revoke", ref, "--reason", "a mistake")
    assert REDIS not in by_text("Redis") and SQLITE in by_text("Redis")
    assert [(one.status, "a mistake" in one.why) for one in show(ref) if one.ref == ref] == [("revoked", True)]
    acmctl("memory", "restore", ref)
    assert by_text("Redis")[REDIS].why is None
    assert not Ledger().retrieve("Redis cache").entries
    acmctl("memory", "revoke", ref)
    assert REDIS not in by_text("Redis")


@pytest.mark.parametrize("is_ref", [True, False])
def test_a_replaced_passage_is_shown_with_what_replaced_it(is_ref):
    project()
    found = by_text("Redis")
    successor = found[SQLITE].ref if is_ref else Ledger().add("cache", "SQLite").entry.id
    Ledger().revoke(found[REDIS].ref, replaced_by=successor)
    found = by_text("Redis")
    assert found[REDIS].status == "revoked" and "SQLite" in found[REDIS].why and found[SQLITE].status == "latest"
    assert [entry.key for entry in Ledger().retrieve("cache SQLite Redis").entries] == ([] if is_ref else ["cache"])
    for budget in range(200, 400, 20):
        assert tokenizer_for().count(search("Redis", "s", budget=budget).text) <= budget


def test_a_row_is_revoked_in_the_ledger_of_its_own_project(acmctl):
    for name in ("one", "two"):
        Path(name, ".git").mkdir(parents=True)
        session(f"s/{name}.jsonl", "2026-03-02" if name == "one" else "2026-03-03", REDIS, cwd=Path(name).absolute())
    (row,) = acmctl("search", "Redis", "s/one.jsonl", "--json").rows
    search("Redis", "s")
    with pytest.raises(AcmError, match="several projects"):
        Ledger().revoke(row["ref"])
    with pytest.raises(AcmError, match="would not look in"):
        Ledger("other.jsonl").revoke(row["ref"], paths=row["file"])
    acmctl("memory", "revoke", stdin=json.dumps(row))
    assert [path.parts[0] for path in Path().glob("**/ledger.jsonl")] == ["one"]
    assert [Path(found.file).stem for found in search("Redis", "s")] == ["two"]


@pytest.mark.parametrize("verb", ["revoke", "purge"])
@pytest.mark.parametrize("is_dated", [True, False])
def test_the_evidence_of_an_entry_goes_with_it(verb, is_dated):
    turns = [RULE, "I will squash them."]
    Path("s").mkdir()
    if is_dated:
        session("s/a.jsonl", "2026-03-02", *turns)
    else:
        save("s/a.jsonl", [{"role": r, "content": t} for r, t in zip(["user", "assistant"], turns, strict=True)])
    entry, ref = Ledger().ingest("s/a.jsonl").entry, by_text("squash")[RULE].ref
    getattr(Ledger(), verb)(entry.id)
    assert list(by_text("squash")) == ["I will squash them."]
    if verb == "purge":
        assert "squash" not in Ledger().path.read_text()
        with pytest.raises(AcmError, match="was purged"):
            show(ref, "s")
    session("s/b.jsonl", "2099-01-01" if verb == "purge" else "2026-04-01", RULE)
    assert by_text("squash")[RULE].file.endswith("b.jsonl")


def test_the_evidence_of_a_replaced_entry_names_the_present_value():
    session("s/a.jsonl", "2026-03-02", RULE, "Understood.")
    ledger = Ledger()
    ledger.revoke(ledger.ingest("s/a.jsonl").entry.id, replaced_by=ledger.add("merges", "rebase").entry.id)
    ledger.add("merges", "keep every commit")
    assert by_text("squash")[RULE].why.endswith('Now: merges = "keep every commit"')
    session("s/b.jsonl", "2026-04-01", RULE)
    assert [found.status for found in search("squash", "s") if found.file.endswith("b.jsonl")] == ["latest"]


@pytest.mark.parametrize("how", ["revoke", "purge"])
def test_a_short_answer_does_not_bring_back_a_hidden_question(how):
    offer = "The vault of the Porto office holds the keys.\n\nA) Keep the vault\nB) Move to Zanzibar\n\nWhich one?"
    session("s/a.jsonl", "2026-03-02", "Where do the keys go?", offer, "b", "Moved the keys.")
    assert any("Zanzibar" in text and text != offer for text in by_text("Zanzibar keys"))
    if how == "revoke":
        Ledger().revoke(by_text("vault Porto")[offer].ref)
    else:
        Ledger().purge(Ledger().add("keys", "vault", evidence="The vault of the Porto office").entry.id)
    assert "Zanzibar" not in search("Zanzibar keys", "s").text


def test_a_damaged_ledger_keeps_its_sessions_out_and_says_so():
    project()
    Ledger().add("cache", "SQLite")
    Ledger().path.write_text("nonsense\n" + Ledger().path.read_text())
    searched = search("Redis", "s")
    assert not searched and "memory repair" in searched.warnings[0]


def commit(day, message):
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T12:00:00Z")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        git = ["git", "-C", "repo", "-c", "user.name=a", "-c", "user.email=a@example.com", *command]
        subprocess.run(git, check=True, env=os.environ | dates)


def test_git_marks_only_what_went_after_it_was_said():
    Path("repo/src").mkdir(parents=True)
    Path("repo/src/redis_cache.py").write_text("pass\n")
    Path("repo/src/app.py").write_text("def warm_cache(): ...\n")
    commit("2026-03-01", "Add the cache")
    said = {
        "path": ("2026-03-02", "The cache lives in `src/redis_cache.py`."),
        "symbol": ("2026-03-03", "The cache is filled by `warm_cache`."),
        "kept": ("2026-03-04", "The cache starts in `src/app.py`, and is tuned in `src/tuning.py`."),
        "report": ("2026-04-01", "For the cache I deleted these:\n\n- `src/redis_cache.py`\n- `warm_cache`"),
        "after": ("2026-05-01", "A guide on the cache mentions `src/redis_cache.py` and `warm_cache`."),
    }
    for name, (day, text) in said.items():
        session(f"s/{name}.jsonl", day, "Go on.", text, cwd=Path("repo").absolute())

    def marks():
        found = [one for name in said for one in search("cache", f"s/{name}.jsonl")]
        return {Path(one.file).stem: one.why for one in found if one.status == "outdated"}

    assert marks() == {}
    Path("repo/src/redis_cache.py").unlink()
    Path("repo/src/app.py").write_text("pass\n")
    commit("2026-04-01", "Drop Redis")
    assert marks().keys() == {"path", "symbol"}
    assert all('(2026-04-01, "Drop Redis")' in why for why in marks().values())


def test_the_best_exchange_comes_with_its_request_before_the_one_that_led_up_to_it():
    turns = [
        "Where does the rates cache go?",
        "A rates cache, in Redis.",
        "Fine, for ops knows it well.",
        "The rates cache is done.",
    ]
    session("s/a.jsonl", "2026-03-02", *turns)
    assert [found.text for found in search("rates cache", "s")] == turns[2:] + turns[:2]
    assert [one.heading for one in search("rates cache", "s").exchanges] == ["2026-03-02", "Earlier, 2026-03-02"]


def test_a_clients_instructions_before_a_request_are_not_the_users():
    notes = "<system_instruction>\nA branch.</system_instruction>\n<system-instruction>Go.</system-instruction>"
    session("s/a.jsonl", "2026-03-02", f"{notes}\nDelete the branch.", "Done.")
    assert [found.text for found in search("branch", "s") if found.speaker == "user"] == ["Delete the branch."]


def test_a_purge_of_a_ref_says_how_to_go_on(acmctl):
    Ledger().add("cache", "Redis")
    assert "memory revoke p_0123456789" in acmctl("memory", "purge", "p_0123456789", "--yes").err


def test_a_terminal_shows_the_querys_words_in_bold(monkeypatch, capfd):
    session("s/a.jsonl", "2026-03-02", "Caching is in Redis.", "Done.")
    monkeypatch.setattr(search_command, "styled", lambda text, style: f"<{style}>{text}</>")
    search_command._print_for_terminal(search("is it cached?", "s"), "is it cached?")
    assert "    <bold>Caching</> is in Redis.\n" in capfd.readouterr().out


def test_a_search_of_all_projects_names_each(monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Path("client").absolute()))
    project("client/projects/-srv-shop")
    searched = search("invoice", all=True)
    assert "# 2026-04-01 in shop\n" in searched.text and {found.project for found in searched} == {"/srv/shop"}
