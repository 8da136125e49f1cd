"""Scan commits that made a line of a rules file stale, as a pull request's check would. docs/benchmarks.md has more.

python benchmarks/since.py --labels rot-same-commit.tsv --clones FOLDER

Each label's commit changed the code and mended the line at once. The line is put back here, as if that was forgotten.
"""

import argparse
import csv
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from rot import check_out, run


def scan(folder: Path, *options: str) -> tuple[list[dict[str, Any]], float]:
    """Return the scan's findings, and the seconds that it took."""
    start = time.perf_counter()
    printed = run(folder, sys.executable, "-m", "acmctl", "memory", "scan", ".", "--json", *options)
    return list(map(json.loads, printed.splitlines())), time.perf_counter() - start


def identity(row: dict[str, Any], folder: Path) -> tuple[str, ...]:
    """Return what tells a finding from others, wherever its line has moved in the file."""
    return (
        row["file"],
        row["type"],
        row["subject"],
        (folder / row["file"]).read_text("utf-8").split("\n")[row["line"] - 1],
    )


def measure(label: dict[str, str], clones: Path, folder: Path) -> Counter[str]:
    base, file = label["before_commit"], folder / label["file"]
    check_out(clones / label["repo"].replace("/", "+"), base, folder)
    unmended = file.read_bytes()
    at_base, full_seconds = scan(folder)
    old = {identity(row, folder) for row in at_base if row["level"] == "error"}
    run(folder, "git", "reset", "--quiet", "--hard", label["fix_commit"])
    file.write_bytes(unmended)
    author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    run(folder, "git", *author, "commit", "--quiet", "--amend", "--no-edit", "--allow-empty", "--", str(file.resolve()))
    rows, seconds = scan(folder, "--since", base)
    errors = [row for row in rows if row["level"] == "error"]
    at_label = [row for row in errors if (folder / row["file"]).samefile(file) and row["line"] == int(label["line"])]
    token, subjects = label["token"].lower().strip("/"), [(row["subject"] or "\0").lower() for row in at_label]
    found = any(token.lstrip("v") in subject or subject.strip("/") in token for subject in subjects)
    repeated = sum(identity(row, folder) in old for row in errors)
    print(
        f"{label['repo']} {label['token']}: {'found' if found else 'missed'} {subjects}, {len(errors)} errors, "
        f"{repeated} of the base's {len(old)}, {seconds:.1f} s against {full_seconds:.1f} s",
        flush=True,
    )
    return Counter(found=int(found), labels=1, errors=len(errors), repeated=repeated, old=len(old))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, required=True, help="as for rot.py, with fix_commit")
    parser.add_argument("--clones", type=Path, required=True, help="holds a full clone OWNER+NAME of each repository")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for label in csv.DictReader(options.labels.read_text("utf-8").splitlines(), delimiter="\t"):
        with tempfile.TemporaryDirectory() as folder:
            total.update(measure(label, options.clones, Path(folder)))
    print("\n| Found as errors | Errors | Errors at the base | Of those, reported again |\n|--:|--:|--:|--:|")
    print(f"| {total['found']} of {total['labels']} | {total['errors']} | {total['old']} | {total['repeated']} |")


if __name__ == "__main__":
    main()
