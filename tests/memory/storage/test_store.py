import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import pytest

from acmctl.api.ledger import Ledger
from acmctl.base.errors import LedgerWarning
from acmctl.base.times import now
from acmctl.cli import run
from acmctl.memory.events import encode_line
from acmctl.memory.storage import filestore as store_module
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.writes import command_event

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks a warm process")
LEDGER = Path(".acmctl/ledger.jsonl")


def observation(key, value="값"):
    return command_event(now(), type="observe", key=key, value=value, scope={"project": "."})


def write(path, events):
    with FileStore(path).writing() as index:
        FileStore(path).append(index, events)


def keys(path):
    return sorted(entry.key for entry in Ledger(path).list())


def fork(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def kill(process):
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL, "it failed before it was killed"


def write_forever(path, name, receipts):
    warnings.simplefilter("ignore", LedgerWarning)
    append = FileStore._append

    def in_two_pieces(store, data, size):  # a kill hardly ever splits one system call
        append(store, data[: len(data) // 2], size)
        time.sleep(0.02)
        append(store, data[len(data) // 2 :], size)

    FileStore._append = in_two_pieces
    with receipts.open("a", buffering=1) as file:
        for number in range(10**9):
            write(path, [observation(f"{name}-{number}.{part}") for part in range(4)])
            file.write(f"{name}-{number}\n")


@pytest.fixture
def ledger(acmctl):
    """A ledger with the keys a, then b.0 to b.2 in one batch."""
    write(LEDGER, [observation("a")])
    write(LEDGER, [observation(f"b.{part}") for part in range(3)])
    return LEDGER


@forks
@pytest.mark.filterwarnings("ignore::acmctl.base.errors.LedgerWarning")
def test_killed_writers_lose_no_acknowledged_write_and_leave_no_half_batch(ledger):
    chance, receipts = random.Random(1), Path("receipts")
    writers = [fork(write_forever, ledger, f"w{number}", receipts) for number in range(8)]
    try:
        for number in range(8, 208):
            time.sleep(chance.uniform(0, 0.02))
            kill(writers.pop(chance.randrange(8)))
            writers.append(fork(write_forever, ledger, f"w{number}", receipts))
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    indexed = keys(ledger)
    batches = Counter(key.partition(".")[0] for key in indexed if key.startswith("w"))
    acknowledged = set(receipts.read_text().split("\n")[:-1])
    assert acknowledged
    assert FileStore(ledger).side_file("incomplete").exists(), "no kill fell inside a write"
    assert acknowledged <= set(batches)
    assert set(batches.values()) == {4}
    FileStore(ledger).drop_index()
    assert keys(ledger) == indexed


@forks
@pytest.mark.filterwarnings("ignore::acmctl.base.errors.LedgerWarning")
def test_two_writers_finish_while_a_third_is_killed(ledger):
    def add(name):
        Ledger(ledger).add("shared", "one value")
        for number in range(10):
            Ledger(ledger).add(f"{name}.{number}", "v")

    third, writers = fork(write_forever, ledger, "w", Path("receipts")), [fork(add, name) for name in "xy"]
    time.sleep(0.05)
    kill(third)
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert {f"{name}.{number}" for name in "xy" for number in range(10)} <= set(keys(ledger))
    shared = [entry for entry in Ledger(ledger).list("all") if entry.key == "shared"]
    assert [(entry.status, entry.supports) for entry in shared] == [("active", 2)]


def test_a_ledger_cut_at_any_byte_of_its_last_batch_opens_and_the_next_write_moves_the_rest_aside(ledger, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    whole, memory, side = ledger.read_bytes(), Ledger(ledger), FileStore(ledger).side_file("incomplete")
    start = whole.index(b"\n") + 1
    for cut in range(start + 1, len(whole) - 1):
        ledger.write_bytes(whole[:cut])
        side.unlink(missing_ok=True)
        with pytest.warns(LedgerWarning, match=":2: "):
            assert [entry.key for entry in memory.list()] == ["a"]
        with pytest.warns(LedgerWarning):
            write(ledger, [observation("c")])
        assert side.read_bytes().rstrip(b"\n") == whole[start:cut].rstrip(b"\n")
        assert [json.loads(line)["key"] for line in ledger.read_bytes().splitlines()] == ["a", "c"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data[:-1],
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data + b"\xef\xbb\xbf" + data,
        lambda data: data.decode().encode("utf-16"),
    ],
    ids=["no last newline", "CRLF", "blank lines", "BOM", "BOM within", "UTF-16"],
)
def test_a_ledger_that_an_editor_saved_still_works(ledger, acmctl, saved):
    ledger.write_bytes(saved(ledger.read_bytes()))
    assert acmctl("memory", "add", "c", "v").code == 0
    FileStore(ledger).drop_index()
    assert keys(ledger) == ["a", "b.0", "b.1", "b.2", "c"]


def test_unknown_fields_and_event_types_outlive_rewrites(ledger, acmctl):
    base = {"v": 1, "at": "2026-01-01T00:00:00Z", "recorded_at": "2026-01-01T00:00:00Z", "batch": "x", "batch_size": 2}
    foreign = encode_line(base | {"id": "ev_1", "type": "observe", "key": "c", "value": "v", "colour": ["red"]})
    foreign += encode_line(base | {"id": "ev_2", "type": "weigh", "key": "c", "value": {"grams": 3}})
    ledger.write_bytes(ledger.read_bytes() + foreign)
    assert acmctl("memory", "purge", "a", "--yes").code == 0
    assert keys(ledger) == ["b.0", "b.1", "b.2", "c"]
    assert foreign in ledger.read_bytes()


@pytest.mark.parametrize("command", [["list"], ["add", "c", "v"], ["revoke", "a"], ["purge", "a", "--yes"]])
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"b.1"', b'"b.9"', ":3: damaged: its checksum"),
        (b'"b.1"', b"\xff\0", ":3: damaged: not valid JSON"),
        (b"\n", b"\n=======\n", ":2: damaged: a merge conflict marker"),
        (b"\n", b"\n[]\n", ":2: damaged: not a ledger line"),
        (b'"v":1', b'"v":3', ":1: is in format version 3"),
    ],
)
def test_a_damaged_or_newer_ledger_is_refused_and_unchanged(ledger, acmctl, command, old, new, cause):
    ledger.write_bytes(data := ledger.read_bytes().replace(old, new, 1))
    done = acmctl("memory", *command)
    assert (done.code, ledger.read_bytes()) == (2, data)
    assert cause in done.err


@pytest.mark.parametrize(("data", "cause"), [(b"# Notes\n", "is not a ledger"), (b'{"v":3}\n', "version 3")])
def test_repair_leaves_alone_what_it_does_not_understand(ledger, acmctl, data, cause):
    ledger.write_bytes(data)
    done = acmctl("memory", "repair")
    assert (done.code, ledger.read_bytes()) == (2, data)
    assert cause in done.err


def test_repair_keeps_a_copy_and_saves_the_rest_of_a_damaged_batch(ledger, acmctl):
    ledger.write_bytes(data := ledger.read_bytes().replace(b'"b.1"', b'"b.9"'))
    assert (acmctl("memory", "repair", "--dry-run").code, ledger.read_bytes()) == (1, data)
    assert [loss["line"] for loss in acmctl("memory", "repair", "--json").rows] == [3]
    assert [copy.read_bytes() for copy in ledger.parent.glob("*.damaged-*")] == [data]
    assert keys(ledger) == ["a", "b.0", "b.2"]
    assert "sound: 3 lines" in acmctl("memory", "repair").err


def test_a_damaged_index_gives_the_right_answer(ledger, acmctl):
    index, expected = FileStore(ledger).side_file("index"), acmctl("memory", "list", "--json").rows
    sound = index.read_bytes()
    pages = [sound[:at] + b"\xff" * 4096 + sound[at + 4096 :] for at in range(0, len(sound), 4096)]
    changed = [
        sound.replace("값".encode(), b"bad"),
        sound.replace(b"CREATE", b"\xffREATE"),
        sound.replace(b"true", b"tru{"),
    ]
    for damaged in [b"", b"junk", sound[:5000], *changed, *pages]:
        index.write_bytes(damaged)
        assert acmctl("memory", "list", "--json").rows == expected


def test_one_flipped_bit_in_the_index_changes_no_answer(acmctl):
    memory, chance = Ledger(LEDGER, scope="user=ann"), random.Random(3)
    memory.ingest([{"key": f"db.host{n % 20}", "value": f"rack {n} east", "at": 1.7e9 + n} for n in range(40)])
    index = FileStore(LEDGER).side_file("index")

    def answers():
        found = [memory.retrieve("rack 23"), memory.retrieve(key="db.host1*"), memory.list("all")]
        return [*found, memory.add("db.host3", "rack 3 east", at="2026-01-01", dry_run=True).effects[1:] != []]

    expected, sound = answers(), index.read_bytes()
    used = [at for at, byte in enumerate(sound) if byte]
    for at in chance.sample(used, 200):
        index.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << chance.randrange(8)]) + sound[at + 1 :])
        assert answers() == expected, at


def test_a_lock_held_too_long_stops_a_writer_but_no_reader(ledger, acmctl, monkeypatch):
    monkeypatch.setattr(store_module, "LOCK_SECONDS", 0.05)
    data = ledger.read_bytes()
    FileStore(ledger).drop_index()
    with FileStore(ledger).locked():
        done = acmctl("memory", "add", "c", "v")
        assert len(keys(ledger)) == 4
    assert (done.code, ledger.read_bytes()) == (2, data)
    assert "held its lock" in done.err


def restricted(restrict, path, *command):
    """The exit code and output of a command, run in a child that has first called `restrict`."""
    ours, theirs = multiprocessing.Pipe()

    def child():
        reader, writer = os.pipe()
        sys.stdout = sys.stderr = os.fdopen(writer, "w", encoding="utf-8")
        restrict()
        code = run(["memory", *command, "--ledger", str(path)])
        sys.stdout.flush()
        theirs.send((code, os.read(reader, 65536).decode()))

    fork(child).join()
    assert ours.poll(), "the command crashed"
    return ours.recv()


@forks
@pytest.mark.parametrize("folder_mode", [0o555, 0o777], ids=["folder", "file"])
def test_what_is_read_only_can_be_read_and_is_not_changed(acmctl, monkeypatch, folder_mode):
    def drop_privileges():
        if not os.getuid():
            os.setuid(65534)

    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        path = Path(folder, "ledger.jsonl")
        for command in (["add", "a", "kept"], ["list"], ["purge", "a", "--dry-run"]):  # imports all that a child needs
            assert acmctl("memory", *command, "--ledger", path).code == 0
        data = path.read_bytes()
        for other in Path(folder).glob("*.jsonl.*"):
            other.unlink()
        path.chmod(0o444)
        Path(folder).chmod(folder_mode)
        code, output = restricted(drop_privileges, path, "list")
        assert (code, "kept" in output) == (0, True), output
        for command in (["add", "b", "v"], ["purge", "a", "--yes"]):
            code, output = restricted(drop_privileges, path, *command)
            assert (code, path.read_bytes()) == (2, data)
            assert "cannot be written (Permission denied)" in output


@forks
@pytest.mark.parametrize(("command", "room"), [(["add", "c", "v"], 50), (["purge", "a", "--yes"], -500)])
def test_a_write_that_runs_out_of_room_changes_nothing(ledger, command, room):
    import resource

    data = ledger.read_bytes()
    code, output = restricted(
        lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(data) + room,) * 2), ledger, *command
    )
    assert (code, ledger.read_bytes()) == (2, data)
    assert "cannot be written (File too large)" in output
    assert keys(ledger) == ["a", "b.0", "b.1", "b.2"]
