import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from acmctl.batch import jobs
from tests.batch.fleet import make_traces, tree

COMPACT = ("compact", "traces", "-b", "2k", "-o", "out")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and permissions")


@pytest.fixture
def run(acmctl, monkeypatch):
    """Gives what a command printed, and the files that it worked on. `stop` interrupts it at that file."""
    make_traces(4)
    attempt = jobs.attempt

    def call(*arguments, stop=None):
        worked = []

        def watched(job, file):
            if file.name == stop:
                raise KeyboardInterrupt
            worked.append(file.name)
            return attempt(job, file)

        monkeypatch.setattr(jobs, "attempt", watched)
        return acmctl(*arguments), worked

    return call


def remembered():
    return list((user_cache_path("acmctl", appauthor=False) / "batches").glob("*"))


@pytest.mark.parametrize(
    "command",
    [COMPACT, ("inspect", "traces", "--json"), ("replay", "traces"), ("check", "traces"), ("ingest", "traces")],
    ids=lambda command: command[0],
)
def test_a_rerun_does_only_what_was_left_and_says_the_same(run, command):
    assert run(*command, stop="run01.jsonl")[0].code == 130
    resumed, worked = run(*command)
    assert worked == ["run01.jsonl", "run03.jsonl"] and "finished 2 of 4 files" in resumed.err
    assert remembered() == []
    shutil.rmtree(".acmctl", ignore_errors=True)
    written, (whole, worked) = tree("out"), run(*command)
    assert len(worked) == 4 and resumed.err.endswith(whole.err) and tree("out") == written
    without_ms = [line[:-4] if command[0] == "replay" else line for line in (resumed.out + whole.out).splitlines()]
    assert without_ms[: len(without_ms) // 2] == without_ms[len(without_ms) // 2 :]


@pytest.mark.parametrize(
    ("change", "again"),
    [
        (lambda: Path("out/team0/run00.jsonl").unlink(), ["run00.jsonl"]),
        (lambda: Path("out/team0/run02.jsonl").write_text('{"_acm": 1}'), ["run02.jsonl"]),
        (lambda: Path("traces/team0/run00.jsonl").write_text('{"role": "user", "content": "Hi."}'), ["run00.jsonl"]),
        (lambda: Path("p.yaml").write_text("compact: {half_life: 3}"), ["run00.jsonl", "run02.jsonl"]),
        (lambda: [entry.write_bytes(b"\x80torn") for entry in remembered()], ["run00.jsonl", "run02.jsonl"]),
        (lambda: [os.utime(entry, (0, 0)) for entry in remembered()], ["run00.jsonl", "run02.jsonl"]),
    ],
    ids=["output gone", "output changed", "input changed", "policy changed", "journal torn", "journal old"],
)
def test_what_changed_since_is_done_again(run, change, again):
    Path("p.yaml").write_text("extends: default")
    run(*COMPACT, "--policy", "p.yaml", stop="run01.jsonl")
    change()
    assert run(*COMPACT, "--policy", "p.yaml")[1] == [*again, "run01.jsonl", "run03.jsonl"]


@pytest.mark.parametrize("command", ["check", "replay"])
def test_a_compaction_is_looked_at_again_when_its_original_changed(run, command):
    run(*COMPACT)
    run(command, "out", stop="run01.jsonl")
    Path("traces/team0/run00.jsonl").unlink()
    done, _ = run(command, "out")
    assert done.code and "run00.jsonl" in done.out + done.err


def test_a_later_file_stays_the_newer_evidence_though_it_was_read_first(run):
    first, second = "traces/team0/run00.jsonl", "traces/team0/run02.jsonl"
    run("ingest", second, first, stop="run00.jsonl")
    assert run("ingest", first, second)[1] == ["run00.jsonl"]
    assert [row["value"] for row in run("memory", "list", "--json")[0].rows] == ["region-2"]


@posix_only
def test_a_journal_that_others_can_write_is_not_read(run):
    run(*COMPACT, stop="run01.jsonl")
    remembered()[0].parent.chmod(0o777)
    assert len(run(*COMPACT)[1]) == 4


def test_ingest_carries_on_in_another_process(acmctl):
    make_traces(2)
    Path("traces/team1/z.jsonl").write_text('{"role": \n{}\n')
    command = [sys.executable, "-m", "acmctl", "ingest", "traces"]
    said = [subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONHASHSEED": n}).stderr for n in "123"]
    assert [b"finished 2 of 3" in text for text in said] == [False, True, True]


def test_a_batch_needs_no_cache_folder(run, monkeypatch):
    monkeypatch.setattr("acmctl.base.folders.user_cache_path", lambda *_, **__: Path("traces/team0/run00.jsonl"))
    assert run(*COMPACT)[0].code == 0 and len(tree("out")) == 4


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_real_interruption_leaves_no_worker_and_the_rerun_completes_it(acmctl, how):
    make_traces(30)
    command = [sys.executable, "-m", "acmctl", *COMPACT, "-j", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while len(remembered()) < 2 and process.poll() is None:
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT) if how == "SIGINT" else process.kill()
        said = process.communicate(timeout=60)[1]  # ends when the last worker has let go of stderr
    assert process.returncode == (130 if how == "SIGINT" else -9) and b"Traceback" not in said
    assert "Carrying on" in acmctl(*COMPACT).err
    acmctl(*COMPACT[:-1], "new")
    assert {name: data for name, data in tree("out").items() if not name.endswith(".tmp")} == tree("new")
