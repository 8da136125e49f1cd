import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import zstandard

from acmctl import AcmError, search
from acmctl.base.folders import Cache
from acmctl.history import sources
from acmctl.trace.sessions import project_pattern, sessions_of
from tests.history.sessions import session

pytestmark = pytest.mark.usefixtures("acmctl")


def git(folder, *arguments):
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def claude(name, cwd, kept_for=None):
    file = Path.home() / ".claude/projects" / project_pattern(kept_for or cwd) / f"{name}.jsonl"
    session(file, "2026-03-02", f"The cache is {name}.", "Noted.", cwd=cwd)
    return file


def codex(name, cwd, folder="sessions/2026/03/02", packed=False, **header):
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": f"The cache is {name}."}]}
    records = [("session_meta", {"id": name, "cwd": str(cwd), **header}), ("response_item", message)]
    data = "".join(json.dumps({"type": kind, "payload": payload}) + "\n" for kind, payload in records).encode()
    file = Path.home() / ".codex" / folder / f"rollout-{name}.jsonl{'.zst' * packed}"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(zstandard.compress(data) if packed else data)
    return file


def found(**options):
    return {one.text.removeprefix("The cache is ")[:-1] for one in search("cache", **options) if one.speaker == "user"}


@pytest.fixture
def shop(acmctl, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "a/b-c", "git@example.com:pay/shop.git"))
    return folder


@pytest.mark.parametrize("client", [claude, codex])
@pytest.mark.parametrize("asked_in", ["a/b-c", "a/b-c/src", "tree", "tree/lib"])
def test_a_project_is_its_repository_with_its_worktrees(shop, tmp_path, monkeypatch, client, asked_in):
    git(shop, "worktree", "add", tmp_path / "tree")
    for folder in (shop / "src", tmp_path / "tree/lib"):
        folder.mkdir()
    ours = {"root": shop, "below": shop / "src", "deleted": shop / "old", "worktree": tmp_path / "tree/lib"}
    others = {"namesake": tmp_path / "a/b/c", "nested": shop / "vendor/x", "sibling": tmp_path / "a/b-c2"}
    for name, folder in (ours | others).items():
        client(name, repository(folder) if name in others else folder)
    client("above", tmp_path / "a")
    monkeypatch.chdir(tmp_path / asked_in)
    assert found() == set(ours)
    assert found(all=True) == {*ours, *others, "above"}


def test_the_newest_session_is_not_a_namesakes(shop, tmp_path):
    ours = claude("ours", shop)
    claude("namesake", tmp_path / "a/b/c")
    assert sessions_of(shop) == [ours]


def test_outside_a_repository_a_project_is_one_folder(tmp_path):
    (tmp_path / "notes").mkdir()
    claude("here", tmp_path)
    claude("below", tmp_path / "notes")
    assert found() == {"here"}


def test_a_worktree_that_is_gone_still_counts(shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "tree")
    shutil.rmtree(tmp_path / "tree")
    claude("listed", tmp_path / "tree")
    codex("pruned", tmp_path / "gone", git={"repository_url": "https://ann:hunter2@example.com/pay/shop"})
    codex("nested", shop / "vendor/x", git={"repository_url": "https://example.com/pay/other"})
    codex("clone", repository(tmp_path / "clone"), git={"repository_url": "https://example.com/pay/shop"})
    assert found() == {"listed", "pruned"}
    assert b"hunter2" not in (Cache.SESSIONS.folder / "index.sqlite").read_bytes()


def test_sessions_follow_a_renamed_project_if_the_user_moved_them(shop, tmp_path):
    claude("moved", tmp_path / "old-name", kept_for=shop)
    claude("left", tmp_path / "old-name")
    assert found() == {"moved"}


def test_archived_and_compressed_rollouts_are_searched_and_subagents_are_not(shop):
    codex("archived", shop, "archived_sessions")
    codex("packed", shop, packed=True)
    codex("both", shop, packed=True)
    codex("both", shop)
    codex("helper", shop, source={"subagent": "review"})
    claude("agent-1", shop)
    assert found() == found(all=True) == {"archived", "packed", "both"}
    assert search("cache").sessions == 3


def test_only_a_changed_file_is_opened_to_learn_its_project(shop, tmp_path, monkeypatch):
    claude("ours", shop)
    file = codex("second", shop)
    assert found() == {"ours", "second"}
    codex("second", tmp_path / "elsewhere")
    opened, start_of = [], sources.start_of
    monkeypatch.setattr(sources, "start_of", lambda file, _: opened.append(file) or start_of(file))
    assert found() == {"ours"} and opened == [file]


def test_a_damaged_file_is_named_only_to_the_project_that_holds_it(shop, tmp_path):
    claude("ours", shop)
    for file in (claude("broken", shop), claude("theirs", tmp_path / "other")):
        file.write_text('{"parentUuid": nu\n')
    codex("odd", "relative\0folder")
    (warning,) = search("cache").warnings
    assert "broken.jsonl" in warning and found() == {"ours"}


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_session_that_was_started_through_a_link_counts(shop, tmp_path):
    (tmp_path / "link").symlink_to(shop)
    codex("linked", tmp_path / "link")
    assert found() == {"linked"}


@pytest.mark.parametrize(("everywhere", "way_out"), [(False, "--all"), (True, "CODEX_HOME")])
def test_no_session_is_an_error_with_a_way_out(everywhere, way_out):
    with pytest.raises(AcmError, match=way_out):
        search("cache", all=everywhere)
