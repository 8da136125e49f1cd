import shutil
import subprocess
from pathlib import Path

import pytest

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.writes import record_events
from acmctl.policy import load_policy
from tests.memory.storage.test_store import LEDGER, keys, observation

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="no git")


def holders(word, folder=LEDGER.parent):
    return [path.name for path in folder.iterdir() if word.encode() in path.read_bytes()]


def ingest(path, events):
    with FileStore(path).writing() as index:
        return record_events(FileStore(path), index, load_policy(None).memory, events, False).events


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def commit(*folders):
    for folder in folders:
        git(folder, "add", ".")
        git(folder, "commit", "-m", "Change the ledger")


@pytest.fixture
def clones(acmctl):
    git(".", "init", "-b", "main", "one")
    ingest("one" / LEDGER, [observation("pet", "zebrafish")])
    commit("one")
    git(".", "clone", "one", "two")
    return "one" / LEDGER, "two" / LEDGER


def merge():
    commit("one", "two")
    git("two", "pull", "--no-rebase", "--no-edit")
    git("one", "pull", "--no-rebase", "../two", "main")


@pytest.mark.filterwarnings("ignore::acmctl.base.errors.LedgerWarning")
def test_a_purged_user_is_in_no_file_and_no_search_and_another_user_remains(acmctl):
    memory = Ledger(LEDGER)
    memory.add("pet", "zebrafish", scope="user=ann", evidence="I keep a zebrafish")
    memory.add("pet", "tortoise", scope="user=bo")
    memory.revoke("pet", scope="user=ann", reason="the zebrafish left")
    memory.restore("pet", scope="user=ann")
    LEDGER.write_bytes(LEDGER.read_bytes() + b"zebrafish\n")
    memory.repair()
    shutil.copy(LEDGER, LEDGER.with_name(".acmctl-killed.tmp"))
    LEDGER.with_name(".acmctl-other.tmp").write_text("another command's output")
    memory.add("food", "zebrafish flakes", scope="user=ann")
    LEDGER.write_bytes(LEDGER.read_bytes()[:-9])
    assert "zebrafish" in acmctl("memory", "retrieve", "zebrafish", "--scope", "user=ann").out
    assert len(holders("zebrafish")) == 4

    assert acmctl("memory", "purge", "--scope", "user=ann", "--yes").code == 0
    assert "zebrafish" not in acmctl("memory", "retrieve", "zebrafish", "--scope", "user=ann").out
    assert holders("zebrafish") == holders('"ann"') == []
    assert "tortoise" in acmctl("memory", "retrieve", "tortoise", "--scope", "user=bo").out
    assert LEDGER.with_name(".acmctl-other.tmp").exists()


def test_what_a_purged_entry_superseded_stays_revoked(acmctl):
    memory = Ledger(LEDGER)
    memory.add("branch", "main")
    memory.purge(memory.add("branch", "trunk").entry.id)
    assert [(entry.value, entry.status) for entry in memory.list("all")] == [("main", "revoked")]


def test_what_fell_with_a_purged_entry_stays_revoked(acmctl):
    memory = Ledger(LEDGER)
    memory.add("branch", "main")
    memory.add("deploy", "push to it", depends_on="branch")
    memory.revoke("branch")
    memory.purge("branch")
    assert [(entry.key, entry.status) for entry in memory.list("all")] == [("deploy", "revoked")]


def test_a_reason_that_quotes_the_purged_value_is_pointed_out(acmctl):
    memory = Ledger(LEDGER)
    memory.add("pet", "zebrafish")
    memory.add("food", "seeds")
    memory.revoke("food", reason="a zebrafish eats none")
    assert memory.purge("pet").still_quoted == ["food"]


def test_a_second_ingest_does_not_bring_it_back(acmctl):
    write = '{"type": "memory_write", "key": "%s", "value": "%s"}\n'
    Path("writes.jsonl").write_text(write % ("pet", "zebrafish") + write % ("food", "seeds"))
    assert acmctl("ingest", "writes.jsonl").code == 0
    Ledger(LEDGER).purge("pet")
    Path("grown.jsonl").write_text(Path("writes.jsonl").read_text() + write % ("toy", "ball"))
    assert acmctl("ingest", "writes.jsonl", "grown.jsonl").code == 0
    assert (keys(LEDGER), holders("zebrafish")) == (["food", "toy"], [])


@needs_git
def test_two_clones_merge_without_a_conflict(clones):
    one, two = clones
    ingest(one, [observation("pet", "tortoise")])
    ingest(two, [observation("food", "seeds")])
    merge()
    for path in clones:
        assert [entry.value for entry in Ledger(path).list()] == ["seeds", "tortoise"]
    tracked = subprocess.check_output(["git", "-C", "two", "ls-files"], text=True).split()
    assert [Path(name).name for name in tracked] == [".gitattributes", ".gitignore", "ledger.jsonl"]


@needs_git
def test_purged_text_that_a_merge_brings_back_is_hidden_and_erased_at_the_next_write(clones):
    """Both clones ingested the purged event, in batches of their own. The rest of each batch must survive."""
    one, two = clones
    both = observation("pet", "zebrafish")
    ingest(one, [both, observation("from.one")])
    ingest(two, [both, observation("from.two")])
    Ledger(one).purge("pet")
    merge()
    for path in clones:
        assert keys(path) == ["from.one", "from.two"]
        assert holders("zebrafish", path.parent) == ["ledger.jsonl"]
        Ledger(path).add("later", "v")
        assert holders("zebrafish", path.parent) == []
        assert keys(path) == ["from.one", "from.two", "later"]


def test_purging_a_user_never_erases_a_namesake_of_another_tenant(tmp_path):
    ledger = Ledger(tmp_path / "ledger.jsonl")
    acme, globex = (ledger.within({"tenant": tenant, "user": "ann"}) for tenant in ("acme", "globex"))
    acme.add("city", "Porto")
    globex.add("city", "Ghent")
    with pytest.raises(AcmError, match="2 tenants have a user of that name"):
        ledger.purge(scope={"user": "ann"}, reason="request")
    assert "Porto" in acme.retrieve().text
    ledger.purge(scope={"tenant": "acme", "user": "ann"}, reason="request")
    assert (acme.retrieve().text, "Ghent" in globex.retrieve().text) == ("", True)
