"""LoCoMo: the share of a question's evidence turns among the first ten results. docs/benchmarks.md has more.

python benchmarks/locomo.py --data FOLDER
"""

import argparse
import json
import re
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from acmctl import Ledger

RESULTS = 10
NEIGHBOURS = 2  # on each side, within the session
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5, adversarial, has no answer
Finder = Callable[[str], list[str]]


class Turn(NamedTuple):
    id: str
    text: str
    context: str


def turns(conversation: dict[str, Any]) -> Iterator[Turn]:
    for name, session in conversation.items():
        if re.fullmatch(r"session_\d+", name):
            texts = [
                f"{turn['speaker']}: {turn['text']}"
                + (f" [image: {seen}]" if (seen := turn.get("blip_caption")) else "")
                for turn in session
            ]
            for number, turn in enumerate(session):
                around = texts[max(0, number - NEIGHBOURS) : number + NEIGHBOURS + 1]
                yield Turn(turn["dia_id"], texts[number], "\n".join(around))


def bm25(said: list[Turn], context: bool) -> Finder:
    """SQLite's BM25 with stemming, for any word of the question."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5 (id UNINDEXED, text, context, tokenize=porter)")
    db.executemany("INSERT INTO turns VALUES (?, ?, ?)", [(t.id, t.text, t.context if context else "") for t in said])

    def find(question: str) -> list[str]:
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        sql = "SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?"
        return [row[0] for row in db.execute(sql, [terms, RESULTS])]

    return find


def acmctl(said: list[Turn], path: Path, policy: str, context: bool) -> Finder:
    """Each turn is an entry, and its evidence is the passage around it. Policies share the ledger at `path`."""
    ledger, ids = Ledger(path, policy), {f"note.{number:08x}": turn.id for number, turn in enumerate(said)}
    if not path.exists():
        for key, turn in zip(ids, said, strict=True):
            ledger.add(key, turn.text, evidence=turn.context if context else None)
    return lambda question: [ids[entry.key] for entry in ledger.retrieve(question, limit=RESULTS, budget="100k")]


CONTENDERS: dict[str, Callable[[list[Turn], Path], Finder]] = {
    "bm25": lambda said, _: bm25(said, False),
    "bm25+context": lambda said, _: bm25(said, True),
    "default-bare": lambda said, folder: acmctl(said, folder / "bare.jsonl", "default", False),
    "default": lambda said, folder: acmctl(said, folder / "ledger.jsonl", "default", True),
    "semantic": lambda said, folder: acmctl(said, folder / "ledger.jsonl", "semantic", True),
}


def recalls(sample: dict[str, Any], contender: str, folder: Path) -> Iterator[tuple[str, float]]:
    """Each counted question's category and recall. A question whose evidence names no turn is left out."""
    said = list(turns(sample["conversation"]))
    find, known = CONTENDERS[contender](said, folder), {turn.id for turn in said}
    for question in sample["qa"]:
        evidence = known.intersection(re.findall(r"D\d+:\d+", " ".join(question["evidence"])))
        if evidence and question["category"] in CATEGORIES:
            found = evidence.intersection(find(question["question"]))
            yield CATEGORIES[question["category"]], len(found) / len(evidence)


def table(samples: list[dict[str, Any]], contenders: list[str]) -> str:
    """The first half of the conversations is for tuning. The columns by category are of the other half."""
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for number, sample in enumerate(samples):
        with tempfile.TemporaryDirectory() as folder:
            for contender in contenders:
                for category, recall in recalls(sample, contender, Path(folder)):
                    for column in ("all", "tuning") if number < len(samples) // 2 else ("all", "held out", category):
                        scores[contender, column].append(recall)
    columns = [name for name in ("all", "tuning", "held out", *CATEGORIES.values()) if (contenders[0], name) in scores]
    rows = [
        ["", *columns],
        ["---"] * (len(columns) + 1),
        ["questions", *(f"{len(scores[contenders[0], column]):,}" for column in columns)],
        *([f"`{name}`", *(f"{fmean(scores[name, column]):.3f}" for column in columns)] for name in contenders),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds locomo10.json")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args(arguments)
    if not (file := options.data / "locomo10.json").is_file():
        parser.error(f"{file} is missing. It is in the folder data of github.com/snap-research/locomo.")
    print(table(json.loads(file.read_bytes()), list(dict.fromkeys(options.only))))


if __name__ == "__main__":
    main()
