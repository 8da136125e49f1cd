"""A folder of traces, and jobs that misbehave. Other processes import this."""

import os
import signal
from pathlib import Path

from acmctl.batch.jobs import JobResult
from tests.builders import Say, chat, save, steps


def make_traces(count, folder="traces"):
    files = [Path(folder, f"team{n % 2}", f"run{n:02}.jsonl") for n in range(count)]
    for n, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        write = {"type": "memory_write", "key": "deploy.region", "value": f"region-{n}"}
        save(file, [*chat([Say("user", f"Fix job {n}."), *steps(6 + n % 3)]), write])
    return sorted(files)


def tree(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }


def shout(file):
    text = file.read_text()
    if text == "deadly":
        os.kill(os.getpid(), signal.SIGKILL)
    return JobResult(text.upper())
