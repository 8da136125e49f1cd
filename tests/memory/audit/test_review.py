import os
import select
import subprocess
import sys

import pytest

from acmctl import AcmError, Ledger
from tests.conftest import ROOT


@pytest.fixture
def ledger(acmctl, monkeypatch):
    """A conflict of one key, a judge's conflict, and two candidates."""
    monkeypatch.setattr("acmctl.scanning.pairs.find_spec", lambda name: None)
    ledger = Ledger()
    ledger.add("note.000000000001", "Ann lives in Porto.")
    ledger.add("note.000000000002", "Ann lives in Graz.")
    ledger.audit(judge=lambda *_: True)
    ledger.add("db", "mysql")
    for key, value in [("db", "postgres"), ("tea", "green"), ("editor", "vim\x1b[2J")]:
        ledger.add(key, value, source="agent_inference")
    return ledger


def active(ledger):
    return {entry.value for entry in ledger.list()}


def on_a_terminal(*presses):
    """Sends each text at a prompt. Gives the exit code and the screen, and checks that the terminal is restored."""
    termios = pytest.importorskip("termios")
    ours, theirs = os.openpty()
    settings, screen = termios.tcgetattr(theirs), b""
    arguments, environment = [sys.executable, "-m", "acmctl", "memory", "review"], {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | environment) as child:
        try:
            for number, press in enumerate(presses, 1):
                while screen.count(b"quit > ") < number:
                    assert select.select([ours], [], [], 60)[0], screen
                    screen += os.read(ours, 4096)
                os.write(ours, press.encode())
            while b" left." not in screen:
                assert select.select([ours], [], [], 60)[0], screen
                screen += os.read(ours, 4096)
            child.wait(60)
        finally:
            child.kill()
    assert termios.tcgetattr(theirs) == settings
    os.close(ours), os.close(theirs)
    return child.returncode, screen.decode()


def test_one_key_makes_each_decision(ledger):
    code, screen = on_a_terminal("x\n2", "2", "n", "Y")
    assert (code, active(ledger)) == (0, {"postgres", "Ann lives in Graz.", "green"})
    assert "4 decided, 0 left." in screen and "\x1b[2J" not in screen
    assert ledger.audit().ok and list(ledger.review()) == []


@pytest.mark.parametrize("end", ["q", "\x04"])
def test_what_was_decided_before_quitting_stays(ledger, end):
    code, screen = on_a_terminal("s\x1b[2~", "1", end)  # Insert sends a 2
    assert (code, active(ledger)) == (0, {"mysql", "Ann lives in Porto."})
    assert "1 decided, 3 left." in screen


def test_without_a_terminal_it_names_the_commands_for_a_script(acmctl, ledger):
    before, done = ledger.path.read_bytes(), acmctl("memory", "review", stdin="2\n")
    assert (done.code, "audit --json" in done.err, ledger.path.read_bytes()) == (2, True, before)


def test_python_walks_through_the_same_items(ledger):
    assert [(item.type, item.left) for item in ledger.review()][1:3] == [("conflict", 2), ("candidate", 1)]
    assert list(ledger.review(scope="user=nobody")) == []
    with pytest.raises(AcmError, match="one of 1, 2"):
        next(ledger.review()).decide("b")
    for item, key in zip(ledger.review(), "1byn", strict=True):
        item.decide(key)
    assert active(ledger) == {"mysql", "Ann lives in Porto.", "Ann lives in Graz.", "vim\x1b[2J"}
    assert ledger.audit().ok


def test_a_decision_settles_the_other_conflicts_of_its_entry(ledger):
    ledger.add("note.000000000003", "Ann lives in Rome.")
    ledger.audit(judge=lambda older, _: "Porto" in older)
    shown = [item.decide("2") for item in ledger.review() if "Porto" in item.entries[0].value]
    assert len(shown) == 1
