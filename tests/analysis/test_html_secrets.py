import json
import re
from pathlib import Path

import pytest

from acmctl.base.secrets import MASK
from tests.builders import Say, Work, chat, save, steps

TOKEN = "gh" + "p_" + "aB3d" * 9


def report(acmctl, turns, command="compact", name="t.jsonl"):
    save(name, chat(turns))
    assert acmctl(command, name, "-b", "4k", "--html", "r.html").code == 0
    return Path("r.html").read_text("utf-8")


def segments(page):
    return json.loads(re.search('id="data">([^<]*)</script>', page)[1])["segments"]


def test_kept_and_dropped_secrets_are_masked_in_place(acmctl):
    work = Work([(f"deploy --token {TOKEN}", f"used {TOKEN} twice: {TOKEN}.")])
    page = report(acmctl, [Say("user", f"Use {TOKEN} here"), work, *steps(60)])
    assert TOKEN not in page
    texts = ["".join(text for _, text in segment["runs"]) for segment in segments(page)[:3]]
    assert texts == [f"Use {MASK} here", f"deploy --token {MASK}", f"used {MASK} twice: {MASK}."]


def test_a_secret_that_a_cut_splits_is_masked_on_both_sides(acmctl):
    body = "".join(f"{'Zm9v' * 14}{number:08}\n" for number in range(400))
    key = "-----BEGIN PRIV" + f"ATE KEY-----\n{body}-----END PRIV" + "ATE KEY-----"
    page = report(acmctl, [Say("user", "Show it."), Work([("cat id", f"before\n{key}\nafter")])])
    assert "Zm9v" not in page
    runs = segments(page)[-1]["runs"]
    assert [False, MASK] in runs
    assert runs[0] == [True, f"before\n{MASK}"] and runs[-1] == [True, f"{MASK}\nafter"]


def test_an_argument_is_masked_by_its_name(acmctl):
    page = report(acmctl, [Say("user", "Log in."), Work([({"user": "ann", "password": "swordfish"}, "ok")])])
    assert segments(page)[1]["runs"] == [[True, f"ann\n{MASK}"]]


@pytest.mark.parametrize("command", ["compact", "replay"])
def test_a_secret_in_a_files_name_is_masked(acmctl, command):
    page = report(acmctl, [Say("user", "Go."), *steps(3)], command, f"{TOKEN}.jsonl")
    assert TOKEN not in page and f"{MASK}.jsonl" in page
