"""Consolidate sessions with a model's answers replayed from a folder, and report what that cost.

python -m benchmarks.consolidation SESSIONS WORK [--memora]

The judge looks in WORK for HASH.answer, where HASH is that of the prompt. If there is none, it writes HASH.prompt and
fails. Have a model answer that prompt, and run this again: the ingest carries on. At the end, WORK has the ledger, and
its entries in entries.jsonl. Delete WORK/ledger to replay all answers. With --memora, SESSIONS is a persona's folder in
data/weekly of geniesinc/Memora. Only the dialogue and its dates are ingested, and changes.jsonl gets the labels.
"""

import argparse
import hashlib
import json
import shlex
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path


def replay(work: Path) -> None:
    """Be the judge: print the answer to the prompt on stdin, or fail."""
    prompt = sys.stdin.buffer.read()
    name = hashlib.sha256(prompt).hexdigest()[:12]
    (work / f"{name}.prompt").write_bytes(prompt)
    if not (answer := work / f"{name}.answer").exists():
        sys.exit("no answer yet")
    sys.stdout.buffer.write(answer.read_bytes())


def memora_chats(persona: Path, work: Path) -> list[Path]:
    """Return the persona's sessions, written as lists of messages. They are a minute apart on their day."""
    sessions = [json.loads(file.read_bytes()) for file in sorted(persona.glob("conversations/*.json"))]
    (work / "chats").mkdir(exist_ok=True)
    files = []
    for session in sessions:
        at = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC) + timedelta(minutes=session["session_id"])
        roles = {"user_agent": "user", "ai_agent": "assistant"}
        rows = [
            {"role": roles[turn["speaker"]], "content": turn["message"], "timestamp": at.isoformat()}
            for turn in session["conversation"]
        ]
        files.append(write_rows(work / "chats" / f"{session['session_id']:04}.jsonl", rows))
    labels = [
        {"session": one["session_id"], "operation": one["operation"], **one["operation_details"]}
        for one in sessions
        if one["session_type"] == "preference"
    ]
    write_rows(work / "changes.jsonl", labels)
    return files


def write_rows(file: Path, rows: list[dict]) -> Path:
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return file


def main() -> None:
    from acmctl import AcmError, Ledger
    from acmctl.base.tokens import tokenizer_for

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--memora", action="store_true")
    options = parser.parse_args()
    work = options.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    files = memora_chats(options.sessions, work) if options.memora else sorted(options.sessions.rglob("*.jsonl"))
    ledger = Ledger(work / "ledger" / "ledger.jsonl", scope="project=benchmark")
    try:
        ledger.ingest(files, judge="cmd:" + shlex.join([sys.executable, __file__, "--replay", str(work)]))
    except AcmError as error:
        prompt = max(work.glob("*.prompt"), key=lambda file: file.stat().st_mtime, default=None)
        sys.exit(f"{error}\nprompt: {prompt}\nanswer: {prompt and prompt.with_suffix('.answer')}")
    entries = ledger.list("all")
    write_rows(work / "entries.jsonl", [entry.to_json() for entry in entries])
    answers = sorted(work.glob("*.answer"))
    sent = sum(tokenizer_for().counts([file.with_suffix(".prompt").read_text("utf-8") for file in answers]))
    received = sum(tokenizer_for().counts([file.read_text("utf-8") for file in answers]))
    print(f"{len(files)} sessions, {len(answers)} prompts, {sent:,} tokens in, {received:,} tokens out")
    print(dict(Counter(entry.status for entry in entries)))


if __name__ == "__main__":
    replay(Path(sys.argv[2])) if sys.argv[1:2] == ["--replay"] else main()
