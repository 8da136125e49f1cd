from pathlib import Path

import pytest

from acmctl import Ledger


@pytest.mark.parametrize(
    "location",
    [
        '"postgresql://ann:hunter2@localhost/memory"',
        "'postgres://ann:hunter2@localhost/memory'",
        " postgresql://ann:hunter2@localhost/memory",
        "DATABASE_URL=postgresql://ann:hunter2@localhost/memory",
        "POSTGRESQL://ann:hunter2@localhost/memory",
        "postgresql:/ann:hunter2@localhost/memory",
        "postgresql+psycopg://ann:hunter2@localhost/memory",
        "mysql://ann:hunter2@localhost/memory",
        "jdbc:postgresql://localhost/memory?password=hunter2",
        "jdbc:postgresql:memory?password=hunter2",
        "pgsql:host=localhost;password=hunter2",
        "ann:hunter2@localhost/memory",
        "ann:hun/ter hunter2@localhost",
        "host=localhost password=hunter2",
        "host=/run/postgresql dbname=memory",
        "connect_timeout=5 password = 'a/b hunter2.jsonl'",
        "Server=localhost;User Id=ann;Pwd=hunter2",
        "localhost/memory?password=hunter2",
        "service=memory",
    ],
)
def test_a_connection_string_is_refused_unquoted_and_makes_no_file(acmctl, location):
    Ledger("source.jsonl").add("city", "Oslo")
    before = set(Path().iterdir())
    for words in (["list", "--ledger"], ["add", "k", "v", "--ledger"], ["copy", "source.jsonl"]):
        done = acmctl("memory", *words, location)
        assert (done.code, "connection string" in done.err, "hunter2" in done.out + done.err) == (2, True, False)
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "name", ["user=ann.jsonl", "data/user=ann/ledger", "ann@example.com.jsonl", "10:30.jsonl", "./host=a password=b"]
)
def test_a_file_with_an_odd_name_is_still_a_file(acmctl, name):
    Ledger(name).add("city", "Oslo")
    assert "Oslo" in Path(name).read_text()
