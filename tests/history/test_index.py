import gzip
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from acmctl import search
from acmctl.base.folders import Cache
from acmctl.history.index import with_index
from tests.history.sessions import project, session

pytestmark = pytest.mark.usefixtures("acmctl")


def index():
    return Cache.SESSIONS.folder / "index.sqlite"


def files_read(query="Redis"):
    counts = [0]
    search(query, "s", progress=lambda done, _: counts.append(done))
    return counts[-1]


def test_only_what_is_new_is_read():
    project()
    assert [files_read(), files_read()] == [3, 0]
    session("s/b.jsonl", "2026-04-01", "Round the invoice totals.", "Rounded.", "Add a currency.", "Added euros.")
    assert files_read() == 1 and search("euros", "s") and not search("cents", "s")


def test_a_deleted_session_is_forgotten_even_by_a_search_elsewhere():
    project()
    session("other/x.jsonl", "2026-04-01", "Our codename is zanzibar.", "Noted.")
    assert search("zanzibar", "other") and b"zanzibar" in index().read_bytes()
    Path("other/x.jsonl").unlink()
    search("Redis", "s")
    assert b"anzibar" not in index().read_bytes()


def test_a_search_sees_only_the_files_that_it_names():
    project()
    before = search("Redis", "s").text
    session("other/x.jsonl", "2026-07-01", "Redis is back for the other shop.", "Noted.")
    assert search("Redis", "other") and search("Redis", "s").text == before


def test_the_index_is_private_and_holds_no_secret():
    token = "ghp_" + "a1B2c3" * 6
    session("s/a.jsonl", "2026-04-01", f"Push with {token} today.", "Pushed.")
    assert "Push with [masked] today." in search("push", "s").text
    assert token[4:].lower().encode() not in index().read_bytes().lower()
    assert sys.platform == "win32" or stat.S_IMODE(index().stat().st_mode) == 0o600


def outdate(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 7")


@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        outdate,
        lambda path: path.write_bytes(b"no database" * 500),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"opening", b"\xc1pening")),
    ],
)
def test_a_lost_outdated_or_damaged_index_is_built_anew(harm):
    project()
    before = search("Redis", "s").text
    harm(index())
    assert search("Redis", "s").text == before


def test_a_bad_file_is_named_each_time_and_the_others_are_searched(acmctl):
    project()
    Path("s/bad.jsonl.gz").write_bytes(gzip.compress(Path("s/a.jsonl").read_bytes())[:40])
    Path("s/package.json").write_text('{"name": "shop"}')
    for _ in range(2):
        done = acmctl("search", "Redis", "s")
        assert done.code == 0 and "SQLite" in done.out and "bad.jsonl.gz" in done.err and "package" not in done.err


def test_a_line_that_is_still_being_written_is_read_once_it_is_whole():
    whole = Path(project()[2]).read_bytes()
    Path("s/c.jsonl").write_bytes(whole[:-60])
    searched = search("SQLite", "s")
    assert "because ops" in searched.text and "replaces" not in searched.text and not searched.warnings
    Path("s/c.jsonl").write_bytes(whole)
    assert "replaces" in search("SQLite", "s").text


def test_an_index_that_another_run_has_replaced_is_kept():
    path, seen = Cache.SESSIONS.folder / "index.sqlite", []

    def work(index):
        seen.append(index.starts())
        if len(seen) == 1:
            path.rename(path.with_name("damaged"))
            with_index(lambda other: other.save_starts({"a.jsonl": ([1], None)}))
            raise sqlite3.DatabaseError("malformed")

    with_index(work)
    assert seen == [{}, {"a.jsonl": ([1], None)}]


def test_runs_at_once_give_the_same_answer():
    project()
    command = [sys.executable, "-m", "acmctl", "search", "Redis", "s"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {run.communicate()[0] for run in runs} == {search("Redis", "s").text + "\n"}
