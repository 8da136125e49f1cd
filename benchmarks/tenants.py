"""One user's retrieval among many users, against the same among 20, in a file and in PostgreSQL.

python -m benchmarks.tenants [--users 20000]
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acmctl import Ledger
from tests.postgres import Server

KEYS = ("plan", "city", "contact", "language", "seats", "billing", "device", "diet", "airline", "timezone")
WORDS = ("prefers", "annual", "invoice", "email", "window", "Lisbon", "refund", "team", "mobile", "evening", "gold")
FEW = 20


def records(users: int) -> Iterator[dict[str, Any]]:
    """All users have the same keys, ids and words, which is the worst case for an index that mixes them."""
    chance = random.Random(1)
    for user in range(users):
        scope = {"tenant": f"t{user % FEW}", "user": f"u{user}"}
        for key in KEYS:
            yield {"id": key, "key": key, "value": " ".join(chance.sample(WORDS, 4)), "scope": scope, "at": "1d"}


def medians(ledgers: list[Ledger], rounds: int, **question: str) -> list[float]:
    """In milliseconds. The ledgers take turns, so that the machine's load falls on all alike."""
    times: list[list[float]] = [[] for _ in ledgers]
    for number in range(rounds):
        answers, user = [], number % FEW
        for ledger, taken in zip(ledgers, times, strict=True):
            start = time.perf_counter()
            answers.append(ledger.within({"tenant": f"t{user}", "user": f"u{user}"}).retrieve(**question).text)
            taken.append(1000 * (time.perf_counter() - start))
        assert len(set(answers)) == 1, "the ledgers disagree"
    return [*map(statistics.median, times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        files = [Ledger(Path(folder, f"{users}.jsonl"), "default") for users in (FEW, options.users)]
        databases = [Ledger(server.new_ledger(), "default") for _ in files]
        for users, file, database in zip((FEW, options.users), files, databases, strict=True):
            start = time.perf_counter()
            file.ingest(records(users))
            ingested = time.perf_counter()
            events = file.copy(database.path)
            print(f"{events:,} entries: ingest {ingested - start:.0f} s, copy {time.perf_counter() - ingested:.0f} s")
        print(f"\n| Store | Retrieval | {FEW} users, ms | {options.users:,} users, ms | Ratio |\n|---|---|--:|--:|--:|")
        questions = {"By query": {"query": "annual invoice email"}, "By key": {"key": "plan"}, "All": {}}
        times = {name: medians([*files, *databases], options.rounds, **one) for name, one in questions.items()}
        for store, at in (("File", 0), ("PostgreSQL", 2)):
            for name, taken in times.items():
                few, many = taken[at : at + 2]
                print(f"| {store} | {name} | {few:.1f} | {many:.1f} | {many / few:.2f} |")


if __name__ == "__main__":
    main()
