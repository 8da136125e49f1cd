from pathlib import Path

import pytest

from acmctl.batch import runner, workers
from acmctl.batch.discover import may_be_trace, walk


def test_a_folder_stands_for_its_traces_but_not_for_hidden_or_installed_ones(tmp_path):
    wanted = ["a.json", "b.jsonl.gz", "c.ndjson", "runs/d.traj"]
    others = ["notes.txt", ".hidden/e.json", "node_modules/f.json", "env/pyvenv.cfg", "env/g.json"]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = filter(may_be_trace, walk(tmp_path, lambda *failure: pytest.fail(str(failure))))
    assert [file.relative_to(tmp_path).as_posix() for file in found] == wanted


@pytest.mark.parametrize(
    ("cores", "megabytes", "processes"), [(64, 10, []), (64, 30, [3]), (2, 30, [2]), (64, 200, [8])]
)
def test_by_default_there_is_a_process_for_each_core_and_8_mb_up_to_eight(cores, megabytes, processes, monkeypatch):
    started = []

    class Processes(workers.Processes):
        def __init__(self, count):
            started.append(count)

        def close(self):
            pass

    monkeypatch.setattr(workers, "Processes", Processes)
    monkeypatch.setattr(runner, "_cores", lambda: cores)
    monkeypatch.setattr(runner, "weight", lambda _: 1_000_000)
    with runner.Runner(jobs=None) as batch:
        batch.each(print, [Path(f"{number}.json") for number in range(megabytes)])
    assert started == processes
