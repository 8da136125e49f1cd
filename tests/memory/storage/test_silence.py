"""A server that stops answering, and one that is only slow."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from acmctl import AcmError, Ledger
from acmctl.memory.storage.postgres import connections


@pytest.fixture
def database(postgres, monkeypatch):
    monkeypatch.setattr(connections, "WAIT_SECONDS", 1)
    return connections.Database(postgres.url())


def test_a_server_that_stops_answering_is_an_error_and_the_next_call_works(database):
    with pytest.raises(AcmError, match="has not answered"), database.connection() as connection:
        os.kill(backend := connection.info.backend_pid, signal.SIGSTOP)
        try:
            connection.execute("SELECT")
        finally:
            os.kill(backend, signal.SIGCONT)
    with database.connection() as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_a_slow_statement_is_waited_for(database):
    with database.connection() as connection:
        assert connection.execute("SELECT 1 FROM pg_sleep(1.6)").fetchall() == [(1,)]


def test_a_statement_that_never_ends_is_given_up(database, monkeypatch):
    monkeypatch.setattr(connections, "LONGEST_STATEMENT_SECONDS", 0.5)
    with pytest.raises(AcmError, match="has not answered"), database.connection() as connection:
        connection.execute("SELECT pg_sleep(5)")


def test_a_server_that_accepts_a_connection_and_says_nothing_is_an_error(acmctl, monkeypatch):
    monkeypatch.setattr(connections, "WAIT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(AcmError, match="timeout"):
        Ledger(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/memory").list()


def test_threads_that_hold_every_connection_can_each_open_another(postgres):
    database, all_hold_one = connections.Database(postgres.url()), threading.Barrier(connections._MOST_CONNECTIONS)

    def work(_):
        with database.connection():
            all_hold_one.wait(30)
            with database.connection() as second:
                return second.execute("SELECT 1").fetchone()

    with ThreadPoolExecutor(all_hold_one.parties) as pool:
        assert set(pool.map(work, range(all_hold_one.parties))) == {(1,)}
