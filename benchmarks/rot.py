"""Find stale names that maintainers later fixed in their rules files. docs/benchmarks.md has the method.

python benchmarks/rot.py --labels rot.tsv --clones FOLDER --ctxlint PROGRAM
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple


class Reported(NamedTuple):
    file: str
    line: int
    error: bool
    text: str


def acmctl(_: str, folder: Path) -> Iterator[Reported]:
    printed = run(folder, sys.executable, "-m", "acmctl", "memory", "scan", ".", "--json")
    for row in map(json.loads, printed.splitlines()):
        if row["type"] in ("missing", "outdated"):
            yield Reported(row["file"], row["line"], row["level"] == "error", row["subject"])


def ctxlint(program: str, folder: Path) -> Iterator[Reported]:
    """Its checks of names alone, as for acmctl."""
    printed = run(folder, program, "--format", "json", "--checks", "paths,commands")
    for file in json.loads(printed)["files"]:
        for issue in file["issues"]:
            yield Reported(file["path"], issue["line"], issue["severity"] == "error", issue["message"])


def run(folder: Path, *words: str) -> str:
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.stderr.endswith("incomplete.\n"):  # the clone lacks some files, and what was missed counts as missed
        print(f"  {done.stderr.splitlines()[0]}")
    elif done.returncode not in (0, 1) and not done.stdout:
        sys.exit(f"{' '.join(words)} failed: {done.stderr}")
    return done.stdout


def check_out(clone: Path, commit: str, folder: Path) -> int:
    """Put the commit into the empty folder, and return its number of files. Those that the clone lacks are empty."""
    run(folder, "git", "clone", "--shared", "--no-checkout", str(clone.resolve()), ".")
    run(folder, "git", "update-ref", "--no-deref", "HEAD", commit)
    run(folder, "git", "read-tree", "HEAD")
    subprocess.run(["git", "checkout-index", "--all", "--index"], cwd=folder, capture_output=True)
    for name in filter(None, run(folder, "git", "ls-files", "-z", "--deleted").split("\0")):
        (folder / name).touch()
    time.sleep(1)  # git reads again each file that is as new as its index
    run(folder, "git", "update-index", "-q", "--refresh")
    return run(folder, "git", "ls-files", "-z").count("\0")


def matches(label: dict[str, str], report: Reported, folder: Path) -> bool:
    """True if the report is at the label's line and names its token, with or without the folders above."""
    name = label["token"].strip("/").replace("/", " ").split()[-1]
    same_file = (folder / report.file).resolve() == (folder / label["file"]).resolve()
    return same_file and report.line == int(label["line"]) and name in report.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, required=True, help="repo, before_commit, file, line and token, as TSV")
    parser.add_argument("--clones", type=Path, required=True, help="holds a full clone OWNER+NAME of each repository")
    parser.add_argument("--ctxlint", help="the program of the npm package @yawlabs/ctxlint")
    options = parser.parse_args()
    tools: dict[str, Callable[[str, Path], Iterator[Reported]]] = {"acmctl": acmctl}
    tools |= {"ctxlint": ctxlint} if options.ctxlint else {}
    commits = defaultdict(list)
    for label in csv.DictReader(options.labels.read_text("utf-8").splitlines(), delimiter="\t"):
        commits[label["repo"], label["before_commit"]].append(label)
    totals: dict[str, Counter[str]] = {tool: Counter() for tool in tools}
    for (repo, commit), labels in commits.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            print(repo, commit[:8], check_out(options.clones / repo.replace("/", "+"), commit, folder), "files")
            for tool, scan in tools.items():
                start = time.perf_counter()
                reports = list(scan(options.ctxlint, folder))
                spent = time.perf_counter() - start
                errors = [report for report in reports if report.error]
                missed = [label for label in labels if not any(matches(label, one, folder) for one in errors)]
                print(f"  {tool}: {spent:.1f} s, {len(errors)} errors, missed {[label['token'] for label in missed]}")
                totals[tool].update(found=len(labels) - len(missed), labels=len(labels), ms=round(spent * 1000))
                totals[tool].update(errors=len(errors), findings=len(reports))
    print("\n| Tool | Found as errors | Errors | All findings | Seconds |\n|---|--:|--:|--:|--:|")
    for tool, total in totals.items():
        found = f"{total['found']} of {total['labels']}"
        print(f"| {tool} | {found} | {total['errors']} | {total['findings']} | {total['ms'] / 1000:.0f} |")


if __name__ == "__main__":
    main()
