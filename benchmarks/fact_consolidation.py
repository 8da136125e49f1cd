"""FactConsolidation, of MemoryAgentBench: does retrieval return the newest of conflicting facts, and chains of them?

python benchmarks/fact_consolidation.py --data FOLDER

FOLDER holds memoryagentbench/Conflict_Resolution.json and mquake/cloze_templates.json.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from acmctl import Ledger

POLICIES = ("default", "append-only", "last-write-wins")
LENGTHS = ("6k", "32k", "64k", "262k")
TUNED_ON = ("6k", "32k")
RESULTS = 10
HOPS = 3  # the longest questions chain four facts


class Fact(NamedTuple):
    subject: str
    relation: str
    value: str

    @property
    def key(self) -> str:
        return f"{self.subject}.{self.relation}"


class Task(NamedTuple):
    length: str
    multi_hop: bool
    facts: list[Fact]
    questions: list[tuple[str, list[str]]]


def facts_of(context: str, templates: list[str]) -> Iterator[Fact]:
    """The longest template that fits a sentence gives its subject and value, and the relation's words."""
    patterns = {
        re.compile(re.escape(text).replace(r"\[X\]", "(.+?)").replace("__", "(.+)") + r"\."): " ".join(
            text.replace("[X]", "").replace("__", "").lower().split()
        )
        for text in sorted(templates, key=len, reverse=True)
    }
    for sentence in re.findall(r"^\d+\. (.*)$", context, re.MULTILINE):
        for pattern, relation in patterns.items():
            if match := pattern.fullmatch(sentence):
                yield Fact(match[1], relation, match[2])
                break
        else:
            sys.exit(f"no template fits {sentence!r}. Add one to mquake/cloze_templates.json.")


def tasks_of(data: Path, lengths: list[str]) -> Iterator[Task]:
    templates = json.loads((data / "mquake/cloze_templates.json").read_bytes())
    for row in json.loads((data / "memoryagentbench/Conflict_Resolution.json").read_bytes()):
        _, hop, length = row["metadata"]["source"].split("_")
        if length in lengths:
            facts = list(facts_of(row["context"], list(templates.values())))
            yield Task(length, hop == "mh", facts, list(zip(row["questions"], row["answers"], strict=True)))


def write(path: Path, facts: list[Fact]) -> None:
    writes = path.with_suffix(".writes.jsonl")
    records = ({"type": "memory_write", "key": fact.key, "value": fact.value} for fact in facts)
    writes.write_text("".join(json.dumps(record) + "\n" for record in records))
    Ledger(path, "default").ingest(writes)


def misses(ledger: Ledger, task: Task, hops: int) -> Iterator[tuple[str, list[str], str]]:
    """The questions, with their answers and first result, for which no result has an answer as its whole value."""
    for question, answers in task.questions:
        found = ledger.retrieve(question, limit=RESULTS if task.multi_hop else 1, hops=hops)
        if not any(entry.value in answers for entry in found):
            yield question, answers, f"{found[0].key}: {found[0].value}" if found else ""


def is_outdated(task: Task, question: str, answers: list[str]) -> bool:
    """Whether no chain of newest facts leads from a subject in the question to an answer. It asks no ledger."""
    newest = {fact.key: fact for fact in task.facts}.values()
    reached = {fact.subject for fact in newest if fact.subject.lower() in question.lower()}
    for _ in range(HOPS + 1 if task.multi_hop else 1):
        reached = {fact.value for fact in newest if fact.subject in reached}
        if not reached.isdisjoint(answers):
            return False
    return True


def rows(task: Task, path: Path, policies: list[str], show_misses: bool) -> Iterator[list[str]]:
    total = len(task.questions)
    reachable = total - sum(is_outdated(task, *asked) for asked in task.questions)
    for hops in (HOPS, 0) if task.multi_hop else (0,):
        missed = {policy: list(misses(Ledger(path, policy), task, hops)) for policy in policies}
        for question, answers, first in missed[policies[0]] if show_misses and (hops or not task.multi_hop) else ():
            whose = "data" if is_outdated(task, question, answers) else "retrieval"
            print(task.length, whose, question, answers, first, sep="\t", file=sys.stderr)
        name = f"Multi-hop, `--hops {hops}`" if task.multi_hop else "Single hop"
        shares = [f"{right / total:.0%}" for right in (*(total - len(m) for m in missed.values()), reachable)]
        yield [name, task.length, "tuning" if task.length in TUNED_ON else "held out", *shares]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--lengths", nargs="+", choices=LENGTHS, default=LENGTHS)
    parser.add_argument("--policies", nargs="+", default=POLICIES)
    parser.add_argument("--misses", action="store_true", help="list the first policy's misses on stderr")
    options = parser.parse_args(arguments)
    try:
        tasks = list(tasks_of(options.data, options.lengths))
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. docs/benchmarks.md says what --data must hold.")
    table, ledgers = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for task in tasks:
            path = ledgers.setdefault(tuple(task.facts), Path(folder, f"{len(ledgers)}.jsonl"))
            if not path.exists():
                write(path, task.facts)
            table += rows(task, path, options.policies, options.misses)
    head = ["Questions", "Length", "Part", *(f"`{policy}`" for policy in options.policies), "Reachable"]
    for row in [head, ["---"] * len(head), *sorted(table, key=lambda row: row[0], reverse=True)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
