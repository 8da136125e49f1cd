"""Scan commits that made a line of a rules file stale, as a pull request's check would. docs/benchmarks.md has more.

python benchmarks/since.py --labels rot-same-commit.tsv --clones FOLDER
python benchmarks/since.py --time vercel+ai --baseline PROGRAM --clones FOLDER

Each label's commit changed the code and mended the line at once. The line is put back here, as if that was forgotten.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

TIMED_COMMITS = 7


def git(folder: Path, *arguments: str, given: str = "") -> str:
    words = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", *arguments]
    return subprocess.run(words, cwd=folder, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def clone(source: Path, commits: list[str], folder: Path) -> None:
    """Clone into the empty folder. Files that the source lacks, as a mirror may its largest, count as empty."""
    git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(source.resolve()), ".")
    empty = git(folder, "hash-object", "-w", "--stdin").strip()
    objects = git(folder, "rev-list", "--objects", "--quiet", "--missing=print", *commits).split()
    git(folder, "update-ref", "--stdin", given="".join(f"create refs/replace/{one[1:]} {empty}\n" for one in objects))
    git(folder, "pack-refs", "--all")


def scan(folder: Path, *options: str, program: str = "") -> tuple[list[dict[str, Any]], float]:
    """Return the scan's findings, and the seconds that it took."""
    start = time.perf_counter()
    command = [program] if program else [sys.executable, "-m", "acmctl"]
    words = [*command, "memory", "scan", ".", "--json", *options]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return list(map(json.loads, done.stdout.splitlines())), time.perf_counter() - start


def identity(row: dict[str, Any], folder: Path) -> tuple[str, ...]:
    """Return what tells a finding from others, wherever its line has moved in the file."""
    return (
        row["file"],
        row["type"],
        row["subject"],
        (folder / row["file"]).read_text("utf-8").split("\n")[row["line"] - 1],
    )


def finds(label: dict[str, str], rows: list[dict[str, Any]], folder: Path) -> bool:
    """Return True if an error stands at the label's line, and its subject and the label's token overlap."""
    at_line = [row for row in rows if row["level"] == "error" and row["subject"] and row["line"] == int(label["line"])]
    subjects = [row["subject"].lower() for row in at_line if (folder / row["file"]).samefile(folder / label["file"])]
    token = label["token"].lower().strip("/")
    return any(token.removeprefix("v") in subject or subject.strip("/") in token for subject in subjects)


def measure(label: dict[str, str], folder: Path) -> Counter[str]:
    base, file = label["before_commit"], folder / label["file"]
    git(folder, "checkout", "--quiet", "--force", "--detach", base)
    unmended = file.read_bytes()
    at_base, full_seconds = scan(folder)
    old = {identity(row, folder) for row in at_base if row["level"] == "error"}
    git(folder, "checkout", "--quiet", "--force", "--detach", label["fix_commit"])
    file.write_bytes(unmended)
    git(folder, "add", "--force", "--", str(file.resolve()))
    tree = git(folder, "write-tree", "--missing-ok").strip()
    git(folder, "update-ref", "HEAD", git(folder, "commit-tree", tree, "-p", base, "-m", "The change").strip())
    rows, seconds = scan(folder, "--since", base)
    errors = [row for row in rows if row["level"] == "error"]
    found, found_by_full = (finds(label, some, folder) for some in (rows, scan(folder)[0]))
    repeated = sum(identity(row, folder) in old for row in errors)
    print(
        f"{label['repo']} {label['token']}: found {found} (by a full scan {found_by_full}), {len(errors)} errors, "
        f"{repeated} of the base's {len(old)}, {seconds:.1f} s against {full_seconds:.1f} s",
        flush=True,
    )
    return Counter(found=int(found), labels=1, errors=len(errors), repeated=repeated, old=len(old))


def compare_speed(source: Path, baseline: str) -> None:
    """Print the median seconds, over a repository's last commits, of --since and of a full scan by each program."""
    seconds = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone(source, ["HEAD"], folder)
        for commit in git(folder, "rev-list", "--first-parent", "-n", str(TIMED_COMMITS), "HEAD").split():
            git(folder, "checkout", "--quiet", "--force", "--detach", commit)
            time.sleep(1)  # git reads again each file that is as new as its index
            git(folder, "status", "--short")
            seconds.append((scan(folder, "--since", "HEAD~1")[1], scan(folder)[1], scan(folder, program=baseline)[1]))
            print(commit[:8], *(f"{one:.2f}" for one in seconds[-1]), flush=True)
    since, full, old = map(statistics.median, zip(*seconds, strict=True))
    print(f"--since {since:.2f} s: {since / full:.2f} of a full scan, {since / old:.2f} of the baseline's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, help="as for rot.py, with fix_commit")
    parser.add_argument("--clones", type=Path, required=True, help="holds a full clone OWNER+NAME of each repository")
    parser.add_argument("--time", metavar="OWNER+NAME", help="time this repository's last commits instead")
    parser.add_argument("--baseline", default="", help="with --time, the acmctl program of another version")
    options = parser.parse_args()
    if options.time:
        compare_speed(options.clones / options.time, options.baseline)
        return
    if not options.labels:
        parser.error("give --labels or --time")
    total: Counter[str] = Counter()
    labels = list(csv.DictReader(options.labels.read_text("utf-8").splitlines(), delimiter="\t"))
    for repo in dict.fromkeys(label["repo"] for label in labels):
        own = [label for label in labels if label["repo"] == repo]
        with tempfile.TemporaryDirectory() as folder:
            clone(options.clones / repo.replace("/", "+"), [label["fix_commit"] for label in own], Path(folder))
            for label in own:
                total.update(measure(label, Path(folder)))
    print("\n| Found as errors | Errors | Errors at the base | Of those, reported again |\n|--:|--:|--:|--:|")
    print(f"| {total['found']} of {total['labels']} | {total['errors']} | {total['old']} | {total['repeated']} |")


if __name__ == "__main__":
    main()
