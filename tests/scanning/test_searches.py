"""A scan walks the history once and reads each old file once, and finds what a search of everything would."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl import scan
from acmctl.base import git as asking
from acmctl.scanning.checkout import CheckoutTree
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.words import absent_words
from tests.scanning.repositories import commit, git, write


def subjects():
    return sorted(one.subject for one in scan(".").findings if one.level == "error")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sets(st.text("ab", min_size=1, max_size=4)), st.lists(st.text("ab\n", max_size=8), max_size=4))
def test_a_word_is_absent_only_if_no_text_holds_it_even_overlapping_another(words, texts):
    expected = {word.encode() for word in words if not any(word in text for text in texts)}
    assert absent_words(map(str.encode, words), map(str.encode, texts)) == expected


def test_only_a_whole_word_in_code_or_a_name_is_not_lacking(acmctl):
    commit({"a.py": "first_one second_one\nlong_third_one", "in_name.py": "", "a.md": "in_prose", "a.bin": "\0in_data"})
    lacking = {"third_one", "First_one", "in_prose", "in_data"}
    assert (
        CheckoutTree(Path()).missing_words({"first_one", "second_one", "long_third_one", "in_name", *lacking})
        == lacking
    )


@pytest.mark.parametrize("start", ["HEAD", "HEAD^1", "HEAD^2"])
def test_the_whole_history_gives_the_patches_that_a_walk_for_one_file_does(acmctl, start):
    commit({"AGENTS.md": "one\n\n\n\ntwo\n", "D": "", "M": ""}, "Begin")
    git("branch", "side")
    commit({"AGENTS.md": "uno\n\n\n\ntwo\n"}, "First")
    git("checkout", "-q", "side")
    commit({"AGENTS.md": "one\n\n\n\ndos\n"}, "Second")
    commit({"D": "changed", "M": "changed", "docs/AGENTS.md": ""}, "Other")
    git("checkout", "-q", "-")
    git("merge", "-q", "--no-edit", "side")
    start = start if start == "HEAD" else asking.output(Path(), "rev-parse", start).decode().strip()
    walked, alone = CheckoutTree(Path()).history, CheckoutTree(Path()).history
    assert walked.removals == {}
    expected = [(one, patch) for one, patch in alone.patches(["AGENTS.md"], start) if patch]
    assert walked.patches(["AGENTS.md"], start) == expected
    assert len(expected) == (3 if start == "HEAD" else 2)
    assert walked.patches(["never.md"], start) == []


def test_a_version_of_a_file_is_read_once_and_an_unchanged_file_never(acmctl, monkeypatch):
    commit({"a.py": "old_name = 1\n", "same.py": "kept\n"})
    commit({"b.py": "print(old_name, old_name)"})
    commit({"a.py": "", "b.py": ""})
    read, blobs = [], asking.blobs
    monkeypatch.setattr(asking, "blobs", lambda root, ids, timeout: read.extend(ids) or blobs(root, ids, timeout))
    history = CheckoutTree(Path()).history
    past, (first, second, _) = PastCode(history, ["old_name"]), history.commits_changing(None, [])
    assert past.occurrences(first, ["old_name"]) == {"old_name": [("a.py", "old_name = 1")]}
    assert past.occurrences(second, ["old_name"])["old_name"][1:] == [("b.py", "print(old_name, old_name)")]
    assert len(read) == 2


@pytest.mark.parametrize("staged", [False, True])
def test_a_name_that_an_uncommitted_change_took_away_is_found(acmctl, staged):
    commit({"a.py": "def round_cents(): ...\n", "b.py": "def add_tax(): ...\n" + "pass\n" * 20})
    commit({"AGENTS.md": "Use `round_cents`.\n\nUse `add_tax`.\n"})
    Path("b.py").unlink()
    write({"a.py": "", "c.py": "pass\n" * 20})
    if staged:
        git("add", "-A")
    assert subjects() == ["add_tax", "round_cents"]


def test_an_old_file_that_git_cannot_read_is_named_and_hides_no_other(acmctl):
    commit({"a.py": "lost\n", "b.py": "def round_cents(): ...\n", "AGENTS.md": "Use `round_cents`.\n"})
    blob = subprocess.check_output(["git", "rev-parse", "HEAD:a.py"], text=True).strip()
    commit({"a.py": "", "b.py": ""})
    file = Path(".git/objects", blob[:2], blob[2:])
    file.chmod(0o600)
    file.unlink()
    assert subjects() == ["round_cents"]
    assert blob in scan(".").unseen[0]
