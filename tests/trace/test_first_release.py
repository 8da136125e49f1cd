"""Outputs that commit 9c83a4e made, with `compact NAME.json -b 180`, of inputs that are now read otherwise."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "first_release"
LOG = "".join(f"line {n} of the log\n" for n in range(30))
NAMES = ["atif", "capture", "copilot", "gemini", "gemini_cli", "langchain", "openhands", "spans"]


@pytest.mark.parametrize("name", NAMES)
def test_it_still_verifies_shows_and_compacts_again(acmctl, name):
    output = FOLDER / f"{name}.out.json"
    assert (verified := acmctl("verify", output)).code == 0, verified.out + verified.err
    cut = output.read_text().partition("acmctl show TRACE ")[2].split()[0]
    assert acmctl("show", output, cut).out == LOG
    assert acmctl("compact", output, "-b", "170", "-o", "again.json").code == 0
    assert acmctl("verify", "again.json").code == 0


@pytest.mark.parametrize(("name", "cut"), [("capture", "s3"), ("spans", "s2")])
def test_so_does_one_without_lineage(acmctl, name, cut):
    output, original = FOLDER / f"{name}.bare.json", FOLDER / f"{name}.json"
    assert acmctl("verify", output, "--original", original, "-b", "180").code == 0
    assert acmctl("verify", output, "--original", original, "-b", "50").code == 1
    assert acmctl("show", output, cut, "--original", original).out == LOG


def test_a_new_output_names_its_reading(acmctl):
    messages = json.loads(acmctl("compact", FOLDER / "capture.json", "-b", "1k").out)["messages"]
    assert (len(messages), messages[0]["_acm"]["reading"]) == (6, 2)
