import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from acmctl.base import extras
from acmctl.batch import cluster as clusters
from acmctl.batch.runner import Runner
from tests.batch.fleet import make_traces, shout, tree
from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
COMPACT = ("compact", "traces", "-b", "2k", "-o")


def start_cluster(folder, workers):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=60,
        local_directory=folder, scheduler_kwargs={"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Real processes on loopback, in another working directory than the command's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        with start_cluster(tmp_path_factory.mktemp("dask"), 2) as running:
            yield running


@pytest.mark.parametrize("where", ["processes", "cluster"])
def test_a_death_costs_only_the_file_that_always_causes_it(acmctl, request, where):
    files = [Path(f"{n}.txt") for n in range(6)]
    for file, text in zip(files, ["a", "b", "c", "deadly", "d", "e"], strict=True):
        file.write_text(text)
    address = request.getfixturevalue("cluster").scheduler_address if where == "cluster" else None
    with Runner(2, address) as runner:
        endings = dict(runner.run(shout, files))
    assert list(endings) == files and "3.txt: its worker died" in endings.pop(files[3]).message
    assert [ending.value for ending in endings.values()] == ["A", "B", "C", "D", "E"]


def test_a_worker_killed_mid_run_changes_no_byte(acmctl, cluster):
    make_traces(40)
    at_the_kill = []
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victim = next(iter(client.run(os.getpid).values()))

    def kill():
        while not list(Path("dask").rglob("*.jsonl")):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        at_the_kill.append(len(list(Path("dask").rglob("*.jsonl"))))

    threading.Thread(target=kill, daemon=True).start()
    assert acmctl(*COMPACT, "dask", "--scheduler", cluster.scheduler_address).code == 0
    acmctl(*COMPACT, "serial", "-j", "1")
    assert at_the_kill[0] < 40 and len(tree("dask")) == 40 and tree("dask") == tree("serial")


@pytest.mark.parametrize("command", [("inspect", "--json"), ("check", "--json"), ("replay",), ("ingest", "--dry-run")])
def test_every_command_says_on_a_cluster_what_it_says_here(acmctl, cluster, command):
    make_traces(3)
    Path("traces/key.jsonl").write_text('{"role": "user", "content": "Use AKIAIOSFODNN7EXAMPL3."}')
    here, there = (acmctl(*command, "traces", *more) for more in ((), ("--scheduler", cluster.scheduler_address)))
    ms = -4 if command == ("replay",) else None
    assert here.out and [line[:ms] for line in there.out.split("\n")] == [line[:ms] for line in here.out.split("\n")]
    assert there.code == here.code and there.err.endswith(here.err)


def test_a_worker_of_another_release_is_refused(acmctl, cluster, monkeypatch):
    make_traces(2)
    monkeypatch.setattr(clusters, "__version__", "9.9")
    done = acmctl(*COMPACT, "out", "--scheduler", cluster.scheduler_address)
    assert done.code == 2 and "need acmctl 9.9" in done.err and not tree("out")


def test_a_cluster_that_goes_away_is_an_error_and_no_hang(acmctl, tmp_path):
    make_traces(2)
    empty = start_cluster(tmp_path / "dask", 0)

    def close():
        while len(empty.scheduler.tasks) < 2:
            time.sleep(0.01)
        empty.close()

    threading.Thread(target=close, daemon=True).start()
    done = acmctl(*COMPACT, "out", "--scheduler", empty.scheduler_address)
    assert done.code == 2 and "Waiting for a worker" in done.err and "connection is lost" in done.err


def test_no_scheduler_is_a_clear_error(acmctl, monkeypatch):
    make_traces(2)
    monkeypatch.setattr(clusters, "CONNECT_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in (f"127.0.0.1:{silent.getsockname()[1]}", "nonesuch://127.0.0.1:1", ""):
            done = acmctl(*COMPACT, "out", "--scheduler", address)
            assert done.code == 2 and "no Dask scheduler answers" in done.err


def test_without_the_extra_it_says_how_to_install_it(acmctl, monkeypatch):
    make_traces(2)
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "pip install '.[dask]'" in acmctl("inspect", "traces", "--scheduler", "127.0.0.1:1").err
