import os
import subprocess

import pytest

from acmctl.base import git

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the repository's programs are shell scripts")


def plain_git(folder, *words):
    author = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    return subprocess.run(["git", *author, *words], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def repo(tmp_path):
    """One commit, an edit of the same size, and `program`, which leaves the file `ran` when it is started."""
    folder = tmp_path / "repo"
    folder.mkdir()
    (folder / "a.txt").write_text("one\n")
    (folder / ".gitattributes").write_text("*.txt filter=x=y diff=x\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        plain_git(folder, *words).check_returncode()
    (folder / "a.txt").write_text("two\n")
    (tmp_path / "program").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    (tmp_path / "program").chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("setting", "words", "expected"),
    [
        ("core.fsmonitor", "status --porcelain", b" M a.txt"),
        ("filter.x=y.clean", "status --porcelain", b" M a.txt"),
        ("filter.x=y.process", "ls-files --modified", b"a.txt"),
        ("filter.x=y.clean", "blame a.txt", b"two"),
        ("diff.x.textconv", "blame HEAD a.txt", b"one"),
        ("diff.x.textconv", "log -p", b"+one"),
    ],
)
def test_a_program_that_plain_git_would_start_is_not_run(repo, setting, words, expected):
    plain_git(repo, "config", setting, str(repo.parent / "program"))
    plain_git(repo, "config", "filter.x=y.required", str(setting.startswith("filter")))
    assert expected in git.output(repo, *words.split())
    assert not (repo.parent / "ran").exists()
    plain_git(repo, *words.split())
    assert (repo.parent / "ran").exists()


def test_the_folder_decides_the_repository_even_inside_a_git_hook(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo.parent / "elsewhere"))
    assert git.names(git.output(repo, "ls-tree", "-z", "--name-only", "HEAD")) == [".gitattributes", "a.txt"]
    assert git.output(repo, "grep", "two") == b"a.txt:two\n"


def test_there_is_no_output_outside_a_repository_or_without_git(repo, monkeypatch):
    assert git.output(repo.parent, "log") is None
    monkeypatch.setenv("PATH", "")
    assert git.output(repo, "log") is None
