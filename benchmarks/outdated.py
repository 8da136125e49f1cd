"""Which outdated memories does `acmctl memory scan` find, with each judge, and how many of its findings are right?

python benchmarks/outdated.py stores.jsonl [--judge local] [--judge 'cmd:COMMAND']

Each line of the file has a memory's `store`, `id`, `text` and `date`, and the id that it is `outdated_by`, or null.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import acmctl

Row = dict[str, Any]


class Score(NamedTuple):
    judge: str
    true: int
    right: int
    findings: int
    asked: int | None = None


def found_pairs(rows: Sequence[Row], judge: Any, one_user: bool = False) -> set[tuple[str, ...]]:
    """The ids of each contradiction, the older first, in a mem0 export with a user for each store."""
    records = [
        {
            "id": row["id"],
            "memory": row["text"],
            "user_id": "everyone" if one_user else row["store"],
            "created_at": f"{row['date']}T00:00:00Z",
        }
        for row in rows
    ]
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export.json")
        export.write_text(json.dumps({"results": records}), "utf-8")
        result = acmctl.scan(export, judge=judge)
    if result.unread or result.warnings:
        print(*result.unread, *result.warnings, sep="\n")
    return {finding.ids for finding in result.findings if finding.type == "contradiction"}


def scores(rows: Sequence[Row], judges: Sequence[str]) -> Iterator[Score]:
    true = {(row["id"], row["outdated_by"]) for row in rows if row["outdated_by"]}
    texts = {row["id"]: row["text"] for row in rows}
    labelled = {(texts[older], texts[newer]) for older, newer in true}
    asked: list[tuple[str, str]] = []

    def knows_the_labels(older: str, newer: str) -> bool:
        """Misses only the pairs that it is not asked about, and so measures how they are picked."""
        asked.append((older, newer))
        return (older, newer) in labelled

    for name, one_user in (("knows the labels", False), ("knows the labels, one user", True)):
        asked.clear()
        found = found_pairs(rows, knows_the_labels, one_user)
        yield Score(name, len(true), len(found & true), len(found), len(asked))
    for judge in judges:
        found = found_pairs(rows, judge)
        yield Score(judge, len(true), len(found & true), len(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--judge", action="append", default=["rules"], help="a judge to measure beside rules")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.stores.read_text("utf-8").splitlines() if line.strip()]
    print("| Judge | Pairs found | Findings that are right | Pairs asked for each memory |\n|---|---|---|---|")
    for score in scores(rows, arguments.judge):
        found, right = (
            f"{score.right} of {whole} ({score.right / whole:.0%})" if whole else "none"
            for whole in (score.true, score.findings)
        )
        asked = "" if score.asked is None else f"{score.asked / len(rows):.1f}"
        print(f"| {score.judge} | {found} | {right} | {asked} |", flush=True)


if __name__ == "__main__":
    main()
