import os
from pathlib import Path

import pytest

from acmctl import Ledger


@pytest.fixture(autouse=True)
def usual_umask(acmctl):
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(name):
    """The permissions of a ledger and of each file beside it that holds its text."""
    return {file.stat().st_mode & 0o777 for file in Path().glob(f"{name}*") if b"diabetes" in file.read_bytes()}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
@pytest.mark.parametrize("earlier_copy", [False, True])
def test_a_copy_is_as_private_as_its_source(mode, earlier_copy):
    Ledger("source.jsonl").add("health", "diabetes")
    if earlier_copy:
        Ledger("source.jsonl").copy("copy.jsonl")
    Path("source.jsonl").chmod(mode)
    Ledger("source.jsonl").copy("copy.jsonl")
    assert modes("copy.jsonl") == {mode}


def test_a_copy_of_a_database_is_for_its_owner_alone(postgres):
    ledger = Ledger(postgres.new_ledger())
    ledger.add("health", "diabetes")
    ledger.copy("copy.jsonl")
    assert modes("copy.jsonl") == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_a_copy_in_another_group_is_closed_to_that_group():
    Ledger("source.jsonl").add("health", "diabetes")
    os.chown("source.jsonl", -1, os.getegid() + 1)
    Path("source.jsonl").chmod(0o640)
    Ledger("source.jsonl").copy("copy.jsonl")
    assert modes("copy.jsonl") == {0o600}
