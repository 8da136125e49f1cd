"""Write the sample traces, byte for byte the same on every run: python sample_traces/generate.py [OUT_DIR]

Everything in them is made up. Signatures and encrypted reasoning are placeholders that no provider would accept.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

import coding
import sessions
import support
import writers


def write(path: Path, trace: dict | Iterable[dict]) -> None:
    """Write a request body as one document, and anything else as JSON Lines."""
    records, indent = ([trace], 2) if isinstance(trace, dict) else (trace, None)
    text = "".join(json.dumps(record, ensure_ascii=False, indent=indent) + "\n" for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the sample traces.")
    parser.add_argument("out_dir", nargs="?", type=Path, default=Path(__file__).parent)
    out = parser.parse_args().out_dir
    write(out / "coding_run.jsonl", writers.chat_messages(coding.long_run()))
    write(out / "support_ko.jsonl", support.events())
    for day, session in sessions.BY_DAY.items():
        name = session.__name__.replace("_", "-")
        write(out / "sessions" / f"{name}.jsonl", writers.claude_code(session().steps, name, day))
    for name, writer in {
        "openai-chat.json": writers.openai_chat,
        "anthropic.json": writers.anthropic,
        "responses.json": writers.responses,
        "claude-code.jsonl": writers.claude_code,
        "codex.jsonl": writers.codex,
        "pi.jsonl": writers.pi,
        "events.jsonl": writers.events,
    }.items():
        write(out / "formats" / name, writer(coding.short_run()))


if __name__ == "__main__":
    main()
