"""The purge of one user in two sizes of ledger, and how long another tenant's retrieval takes meanwhile.

python -m benchmarks.purge [--users 20000]
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from unittest.mock import patch

from acmctl import Ledger
from benchmarks.tenants import records
from tests.postgres import Server


def purge(location: Path | str, user: str) -> float:
    """Return the seconds that the purge took."""
    ledger = Ledger(location, "default")
    start = time.perf_counter()
    assert ledger.purge(scope={"user": user}).receipt
    return time.perf_counter() - start


def purge_beside_a_reader(ledger: Ledger, user: str) -> tuple[float, float]:
    """Return the seconds that a purge took in another process, and those of the slowest retrieval in this one."""
    other, slowest = ledger.within({"tenant": "t0", "user": "u0"}), 0.0
    expected = other.retrieve("annual invoice").text
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        purging = pool.submit(purge, ledger.path, user)
        while not purging.done():
            start = time.perf_counter()
            assert other.retrieve("annual invoice").text == expected
            slowest = max(slowest, time.perf_counter() - start)
            time.sleep(0.02)
    return purging.result(), slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sizes = options.users // 10, options.users
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict("os.environ", HOME=folder, XDG_CACHE_HOME=folder, XDG_STATE_HOME=folder),  # a purge empties caches
        Server() as server,
    ):
        files = [Ledger(Path(folder, f"{users}.jsonl"), "default") for users in sizes]
        databases = [Ledger(server.new_ledger(), "default") for _ in sizes]
        for users, file, database in zip(sizes, files, databases, strict=True):
            file.ingest(records(users))
            file.copy(database.path)
        print(f"| Store | {sizes[0]:,} users, s | {sizes[1]:,} users, s | Ratio | Slowest retrieval, s | Share |")
        print("|---|--:|--:|--:|--:|--:|")
        for name, ledgers in (("File", files), ("PostgreSQL", databases)):
            rounds = [[purge_beside_a_reader(one, f"u{n + 1}") for one in ledgers] for n in range(options.rounds)]
            small, large = (median(taken[size][0] for taken in rounds) for size in (0, 1))
            wait = max(taken[1][1] for taken in rounds)
            print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} | {wait:.2f} | {wait / large:.3f} |")


if __name__ == "__main__":
    main()
