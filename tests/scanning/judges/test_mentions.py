import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from acmctl.scanning.judges.command import ModelCommand
from acmctl.scanning.judges.mentions import escape_mentions
from tests.builders import Say, chat, save
from tests.scanning.judges.exports import clashing, export

MENTIONS = [
    "@~/lease.txt",
    '@"my lease.txt"',
    "。@/etc/hosts",
    "\\@notes.md",
    "@server:file://lease",
    "$lease",
    "$3d-print",
    "[$5](skills/lease/SKILL.md)",
    "/scans/lease.png",
    "C:\\scans\\my lease.JPEG",
    "./voice.wav",
]
EXPANDED = re.compile(r"(?i)@|\$\d*[a-z]|\[\$|\.(?:png|jpe?g|wav)")


def judge(answer):
    """A command that logs its prompt, and prints the value of the expression `answer`."""
    Path("judge.py").write_text(
        "import json, sys\n"
        "prompt = sys.stdin.buffer.read()\n"
        f"open({str(Path('asked').absolute())!r}, 'ab').write(prompt)\n"
        "line = prompt.decode().splitlines()[-1]\n"
        f"print(json.dumps({answer}))\n"
    )
    return f"cmd:{shlex.quote(sys.executable)} -I -S judge.py"


@pytest.mark.parametrize("mention", MENTIONS)
def test_a_mention_is_escaped_and_the_json_means_the_same(mention):
    sent = escape_mentions(json.dumps(f"see {mention} first", ensure_ascii=False))
    assert not EXPANDED.search(sent)
    assert json.loads(sent) == f"see {mention} first"


def test_prices_and_other_paths_stay_readable():
    text = "Rent is $900, or $1.5k, or $10-20 a day. See src/rent.py! Paid in $."
    assert escape_mentions(text) == text


@pytest.mark.parametrize("prompt", ["/init", "!ls"])
def test_a_prompt_is_never_a_command_of_the_client(prompt):
    assert json.loads(f'"{escape_mentions(prompt)}"') == prompt != escape_mentions(prompt)


@pytest.mark.parametrize("quote", ["json.loads(line)['older']", "line.split('\"')[3]"], ids=["decoded", "as written"])
def test_a_scan_sends_no_mention_and_a_quote_of_one_still_matches(acmctl, quote):
    memories = export(ann=["Sails the boat in @~/boat.png for $crew", "Sold the boat"])
    command = judge(f"{{'contradicts': True, 'older_quote': {quote}}}")
    done = acmctl("memory", "scan", memories, "--json", "--judge", command)
    assert (done.code, clashing(done)) == (0, [("ann0", "ann1")])
    assert not re.search(r"@~|\.png|\$crew", Path("asked").read_text("utf-8"))


def test_ingest_sends_no_mention(acmctl):
    save("t.jsonl", chat([Say("user", "My lease is in @~/lease.txt these days."), Say("assistant", "Noted.")]))
    assert acmctl("ingest", "t.jsonl", "--judge", judge("{'statements': []}")).code == 0
    asked = Path("asked").read_text("utf-8")
    assert "~/lease.txt" in asked and "@~" not in asked


def test_an_escape_that_the_user_wrote_comes_back_as_written(acmctl):
    text = "Write \\u0040 for @"
    answer = ModelCommand(judge("{'quote': json.loads(line)}")).ask(json.dumps(text), dict)
    assert answer == {"quote": text}
