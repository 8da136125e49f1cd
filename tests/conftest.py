import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from acmctl.api.ledger import Ledger
from acmctl.cli import run
from tests.postgres import PG_CTL, Server

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_traces"
RECORDED = Path(os.environ.get("ACMCTL_TEST_DATA", ROOT.parent / "shared"))
"""Recorded traces and public data sets, which are no part of the project. Tests that need them skip without."""

file_only = pytest.mark.parametrize("ledger", ["file"], indirect=True)
needs_recorded = pytest.mark.skipif(not (RECORDED / "traces").is_dir(), reason="no recorded traces")

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def postgres():
    if not PG_CTL and not os.environ.get("ACMCTL_TEST_POSTGRES"):
        pytest.skip("PostgreSQL is not installed: pg_ctl was not found")
    with Server() as server:
        yield server


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """No test writes to the cache of whoever runs it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def acmctl(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, in an empty folder with an empty home."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("ACMCTL_", "CLAUDE_CONFIG_DIR", "CODEX_HOME"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home" / ".cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home" / ".state"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))

    def call(*arguments, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        return Done(code, *capfd.readouterr())

    return call


@pytest.fixture(params=["file", "postgres"])
def ledger(acmctl, tmp_path, request):
    """An empty ledger in each store. The file is in the working directory."""
    in_file = request.param == "file"
    return Ledger(tmp_path / "ledger.jsonl" if in_file else request.getfixturevalue("postgres").new_ledger())
