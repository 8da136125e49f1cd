"""In the real Claude Code and Codex, on a terminal, `acmctl hook install` does what it says.

    unshare -rn sh -c 'ip link set lo up && python scripts/hooks_with_clients.py --claude BIN --codex BIN'

Needs tmux. Each run has a scratch home, an empty environment and a dummy key.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial

from recall_with_clients import PATIENCE, Terminal, main
from resume_with_clients import check

REMEMBERED, TYPED = "Deploy only on Tuesdays.", "Never touch the billing tables."
CHECKPOINT, OWN_SUMMARY = "# Checkpoint", "wrote its own summary"


def install(terminal: Terminal, flags: str) -> str:
    """Install acmctl in a project that has one rule in its ledger, and return what was printed."""
    add = f"acmctl memory add deploy '{REMEMBERED}' --kind constraint"
    terminal.type(f"clear; {add}; acmctl hook install --client {terminal.client} {flags}")
    return terminal.wait_for(r"(?ms)To undo this.*^ready>\s*\Z").string


def sent_with(terminal: Terminal, order: str) -> str:
    """Give an order, and return the requests that it led to."""
    terminal.mock.seen.clear()
    terminal.order(order)
    return json.dumps([seen.body for seen in terminal.mock.seen])


def check_ingested(terminal: Terminal) -> None:
    ledger, deadline = terminal.home / "work/.acmctl/ledger.jsonl", time.monotonic() + PATIENCE
    while TYPED not in ledger.read_text():
        check(time.monotonic() < deadline, "the session was not ingested")
        time.sleep(0.3)


def codex(terminal: Terminal, flags: str) -> Iterator[str]:
    # With a provider of another name, Codex compacts by an ordinary request, which the mock can answer.
    config = terminal.home / ".codex/config.toml"
    provider = f'[model_providers.mock]\nname = "mock"\nbase_url = "{terminal.mock.url}/v1"\n'
    config.write_text(f'model_provider = "mock"\n{config.read_text()}{provider}')
    install(terminal, flags)
    terminal.type("clear; codex")
    terminal.tmux("send-keys", terminal.wait_for(r"(\d)\. Trust all")[1], "Enter")
    terminal.wait_for("for shortcuts")
    terminal.type(f"From now on: {TYPED}")
    terminal.wait_for("A side request")
    sent = sent_with(terminal, "run seq 3")
    check(REMEMBERED in sent and CHECKPOINT not in sent, "the start brought no memory, or a checkpoint")
    yield "memory arrived at the start"
    terminal.type("/compact")
    terminal.wait_for("(?i)context compacted")
    check(TYPED in sent_with(terminal, "run seq 4").partition(CHECKPOINT)[2], "no checkpoint followed")
    yield "the checkpoint followed its compaction"
    terminal.leave()
    check_ingested(terminal)
    yield "the session was ingested at the end"


def compact_in_claude_code(terminal: Terminal) -> tuple[int, str]:
    """Work and compact. Return how often the compaction called the model, and the requests that followed it."""
    terminal.start("claude")
    terminal.type(f"From now on: {TYPED}")
    terminal.wait_for("A side request")
    check(REMEMBERED in sent_with(terminal, "work"), "the start brought no memory")
    terminal.mock.seen.clear()
    terminal.type("/compact")
    terminal.wait_for("Compacted")
    calls = sum(b"Order 1" in seen.raw and "count_tokens" not in seen.target for seen in terminal.mock.seen)
    return calls, sent_with(terminal, "run seq 3")


def plugin(terminal: Terminal, flags: str) -> Iterator[str]:
    check("warning" not in (said := install(terminal, f"--budget 12k {flags}")), f"it warned:\n{said.rstrip()}")
    calls, sent = compact_in_claude_code(terminal)
    check(not calls and "[acm " in sent, "the plugin did not compact")
    check(CHECKPOINT not in sent, "a checkpoint followed the plugin's compaction")
    check(
        TYPED in sent and terminal.mock.seen[-1].raw.count(REMEMBERED.encode()) == 1, "a rule was lost, or came twice"
    )
    yield "the plugin compacted, and no checkpoint followed"
    terminal.leave()
    check_ingested(terminal)
    yield "the session was ingested at the end"


def plugin_turned_off(terminal: Terminal) -> Iterator[str]:
    settings = terminal.home / ".claude/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"enabledPlugins": {"acmctl@skills-dir": False}}))
    check("does not load" in install(terminal, ""), "install gave no warning")
    calls, sent = compact_in_claude_code(terminal)
    check(calls and TYPED in sent.partition(CHECKPOINT)[2], "no summary ran, or no checkpoint followed")
    terminal.wait_for(OWN_SUMMARY)
    yield "the client's summary ran, the checkpoint followed, and the user was told"


PLACES = {"local": "", "shared": "--shared", "user": "--user"}
RUNS = {
    "claude": {f"plugin_{place}": partial(plugin, flags=flags) for place, flags in PLACES.items()}
    | {"turned_off": plugin_turned_off},
    "codex": {f"hooks_{place}": partial(codex, flags=flags) for place, flags in PLACES.items()},
}

if __name__ == "__main__":
    sys.exit(main(__doc__, RUNS))
