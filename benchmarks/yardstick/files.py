"""Run `acmctl compact` on recorded files and check its output with readers that share no code with it."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import corpus
import score
from text import text


def unpaired(path: Path) -> set[str]:
    parts = corpus.parts(path)
    calls = {call["id"] for part in parts for call in part.get("tool_calls", [])}
    return calls ^ {part["tool_call_id"] for part in parts if part["role"] == "tool"}


def dangling(path: Path) -> set[str]:
    records = list(corpus.records(path)) if path.parent.name == "claude-code" else []
    return {record["parentUuid"] for record in records if record.get("parentUuid")} - {r.get("uuid") for r in records}


def roots(path: Path) -> int:
    records = list(corpus.records(path)) if path.parent.name == "claude-code" else []
    return sum("uuid" in record and not record.get("parentUuid") for record in records) + len(dangling(path))


def has_summary(path: Path) -> bool:
    return any(
        record.get("isCompactSummary")
        or record.get("type") in ("compacted", "compaction")
        or (record.get("subtype") == "compact_boundary" and not record.get("parentUuid"))
        for record in corpus.records(path)
    )


def summary_has_a_past(path: Path) -> bool:
    spoken = (record for record in corpus.records(path) if record.get("type") in ("user", "assistant"))
    return not next(spoken, {}).get("isCompactSummary")


def unseen(path: Path) -> int:
    """Tokens of a Codex file that the model reads and `corpus` leaves out."""
    items = [r.get("payload") or {} for r in corpus.records(path)] if path.parent.name == "codex" else []
    system = {(item.get("base_instructions") or {}).get("text", "") for item in items}
    return sum(map(score._tokens, system)) + sum(len(item.get("encrypted_content") or "") // 4 for item in items)


def faults(original: Path, output: Path, budget: int) -> Iterator[str]:
    options = ["--budget", str(budget), "--tokenizer", "o200k_base"]
    command = ["acmctl", "compact", str(original), *options, "-o", str(output)]
    for arguments in (command, ["acmctl", "verify", str(output), "--original", str(original)]):
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False)
        if done.returncode:
            yield f"{arguments[1]} exits {done.returncode}: {done.stderr.strip()[-200:]}"
            return
    before, after = corpus.load(original), corpus.load(output)
    tokens = sum(map(score.size, after)) + unseen(output)
    if tokens > 1.02 * budget:  # these readers spell arguments and frames in their own way
        yield f"{tokens} tokens"
    if tokens < 0.25 * min(budget, sum(map(score.size, before))):  # reasoning, images and schemas take room unseen here
        yield f"only {tokens} tokens of text, calls and results are left"
    if count := score.invented(corpus.parts(output), corpus.parts(original)):
        yield f"{count} stretches of text are not in the original, or not in its order"
    seen = "\n".join(map(text, after))
    typed = [part for part in corpus.parts(original) if not part.get("injected")]
    for request in (typed[i] for i in score.pins(typed)["request"]):
        if score.size(request) < budget / 8 and text(request).strip() not in seen:
            yield "the current request is not there whole"
    if original.parent.name != "openai-chat" and has_summary(output) and summary_has_a_past(original):
        yield "a harness summary or its boundary was kept although the records behind it are in the file"
    if roots(output) > roots(original):
        yield "the parent chain was broken into more pieces"
    if output.stat().st_size > 40 * budget + 1_000_000:
        yield f"{output.stat().st_size} bytes: cut text or dropped records survive as bookkeeping"
    if ids := unpaired(output) - unpaired(original):
        yield f"{len(ids)} calls or results lost their other half"
    if ids := dangling(output) - dangling(original):
        yield f"{len(ids)} parent links lead nowhere"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=32_000)
    parser.add_argument("--traces", type=Path, required=True, help="the folder of recorded traces")
    options = parser.parse_args()
    paths, failed = corpus.sessions(options.traces), 0
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            output = Path(scratch, path.parent.name, path.name)
            output.parent.mkdir(exist_ok=True)
            if found := list(faults(path, output, options.budget)):
                failed += 1
                print(f"{path.parent.name}/{path.name}: {'; '.join(found)}")
    print(f"{len(paths) - failed} of {len(paths)} files hold at budget {options.budget}")
    return int(failed > 0 or not paths)


if __name__ == "__main__":
    sys.exit(main())
