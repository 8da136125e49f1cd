"""`--fail-on` and `--report` mean the same to every command that has them."""

from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest

TWICE = "- Keep every migration in its own commit.\n" * 2


def scan(acmctl, error):
    Path("AGENTS.md").write_text(TWICE + "- Read [the guide](docs/guide.md) first.\n" * error)
    return "memory", "scan"


def audit(acmctl, error):
    Path("AGENTS.md").write_text("# Rules\n\n- Use yarn.\n")
    Path("CLAUDE.md").write_text("# Rules\n\n- Use pnpm.\n")
    acmctl("ingest", "AGENTS.md", *["CLAUDE.md"] * error)
    acmctl("memory", "add", "editor", "vim")
    acmctl("memory", "add", "editor", "helix")
    return "memory", "audit"


@pytest.fixture(params=[scan, audit])
def prepare(request, acmctl):
    return lambda error: request.param(acmctl, error)


def test_notes_fail_only_when_asked_to(acmctl, prepare):
    command = prepare(error=False)
    assert {row["level"] for row in acmctl(*command, "--json").rows} == {"note"}
    assert [acmctl(*command, *more).code for more in ([], ["--fail-on", "error"], ["--fail-on", "note"])] == [0, 0, 1]


def test_a_report_fails_what_the_exit_code_fails(acmctl, prepare):
    command = prepare(error=False)
    for level, failures, word in (("error", 0, "::notice "), ("note", 1, "::error ")):
        done = acmctl(*command, "--report", "junit", "--fail-on", level)
        assert done.code == int(fromstring(done.out).get("failures")) == failures
        assert acmctl(*command, "--report", "github", "--fail-on", level).out.startswith(word)


def test_an_annotation_stands_at_the_line_of_the_rules_file(acmctl, prepare):
    done = acmctl(*prepare(error=True), "--report", "github")
    assert done.code == 1
    assert done.out.partition(",title")[0] in ("::error file=AGENTS.md,line=3", "::error file=CLAUDE.md,line=3")
    assert all(line.startswith("::") for line in done.out.splitlines())


@pytest.mark.parametrize("command", ["memory scan", "memory audit", "check"])
def test_two_formats_at_once_are_refused(acmctl, command):
    done = acmctl(*command.split(), "--json", "--report", "junit")
    assert (done.code, done.out) == (2, "")
    assert "Choose one" in done.err
