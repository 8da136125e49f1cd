import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl.api.compacting import Recipe
from acmctl.cli import batches
from tests.batch.fleet import make_traces, tree
from tests.conftest import SAMPLES

COMPACT = ("compact", "-b", "2k")


@pytest.fixture(autouse=True)
def traces(acmctl):
    return make_traces(4)


def test_a_folder_is_mirrored_with_the_bytes_of_single_runs(acmctl, traces):
    Path("traces/packed.jsonl.gz").write_bytes(gzip.compress(traces[0].read_bytes()))
    done = acmctl(*COMPACT, "traces", "-o", "many", "--lineage", "many", "--html", "pages")
    assert (done.code, done.out) == (0, "") and "Wrote 5 traces to many" in done.err
    for inner in tree("traces"):
        Path("one", inner).parent.mkdir(parents=True, exist_ok=True)
        acmctl(*COMPACT, f"traces/{inner}", "-o", f"one/{inner}", "--lineage", f"one/{inner}.lineage.jsonl")
        assert acmctl("verify", f"many/{inner}", "--lineage", f"many/{inner}.lineage.jsonl").code == 0
    assert tree("many") == tree("one") and len(tree("many")) == 10
    assert set(tree("pages")) == {f"{inner}.html" for inner in tree("traces")}


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["traces/team0"], {"run00.jsonl", "run02.jsonl"}),
        (["traces/team0/run00.jsonl"], {"run00.jsonl"}),
        (["traces/team0/run00.jsonl", "traces/team0/../team0/run02.jsonl"], {"run00.jsonl", "run02.jsonl"}),
        (["traces/team0/run00.jsonl", "traces/team1"], {"team0/run00.jsonl", "team1/run01.jsonl", "team1/run03.jsonl"}),
    ],
)
def test_the_tree_starts_at_the_folder_that_the_inputs_share(acmctl, names, written):
    assert acmctl(*COMPACT, *names, "-o", "out/").code == 0
    assert set(tree("out")) == written


def test_an_output_folder_inside_the_input_is_not_read_again(acmctl):
    for _ in range(2):
        assert "Wrote 4 traces" in acmctl(*COMPACT, "traces", "-o", "traces/small").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["traces"], "Add -o DIR"),
        (["traces", "-o", "traces"], "never overwritten"),
        (["traces", "-o", "traces/team0/run00.jsonl"], "is a file's name"),
        (["traces", "-o", "out", "--html", "report.html"], "is a file's name"),
        (["traces", "-", "-o", "out"], "cannot be part of a batch"),
        (["traces", "--last", "-o", "out"], "would be a batch"),
        (["traces", "--new-session"], "serves one trace"),
        (["traces", "", "-o", "out"], "name is empty"),
        (["traces", "-o", "out", "--tokenizer", "nonesuch"], "unknown tokenizer"),
        (["traces", "-o", "out", "--format", "nonesuch"], "unknown format"),
        (["empty", "-o", "out"], "empty: holds no"),
    ],
)
def test_a_batch_that_cannot_work_is_refused_once_and_writes_nothing(acmctl, arguments, words):
    Path("empty").mkdir()
    before, done = tree("."), acmctl(*COMPACT, *arguments)
    assert done.code == 2 and done.err.count(words) == 1
    assert tree(".") == before


def test_compacting_outputs_back_does_not_overwrite_their_originals(acmctl):
    acmctl(*COMPACT, "traces", "-o", "out")
    before, done = tree("traces"), acmctl(*COMPACT, "out", "-o", "traces")
    assert done.code == 2 and tree("traces") == before


@pytest.mark.parametrize("command", [(*COMPACT, "-o", "out"), ("inspect",), ("replay",), ("check",)])
def test_a_bad_file_is_reported_and_stops_nothing(acmctl, command):
    good = acmctl(*command, "traces")
    done = acmctl(*command, "missing.jsonl", "x" * 300, "traces")
    assert (good.code, done.code) == (0, 2) and "error: missing.jsonl" in done.err and "4 traces" in done.err
    assert done.out.splitlines()[:1] == good.out.splitlines()[:1]


def test_other_json_in_a_folder_is_passed_over_but_not_if_named(acmctl):
    Path("traces/package.json").write_text('{"name": "web"}')
    done = acmctl("inspect", "traces")
    assert done.code == 0 and "Inspected 4 traces. Passed over 1 other file." in done.err
    assert acmctl("inspect", "traces", "traces/package.json").code == 2
    assert acmctl("ingest", "traces").code == 0


def test_a_lineage_is_not_taken_for_a_trace(acmctl, traces):
    acmctl(*COMPACT, traces[0], "--lineage", "rows.jsonl")
    assert "is a lineage" in acmctl("inspect", "rows.jsonl").err


def test_a_bug_on_one_file_is_exit_70_and_the_rest_are_done(acmctl, monkeypatch):
    compact = Recipe.compact
    monkeypatch.setattr(Recipe, "compact", lambda r, whole: 1 / 0 if "01" in whole.trace.name else compact(r, whole))
    done = acmctl(*COMPACT, "traces", "-o", "out")
    assert done.code == 70 and "run01.jsonl: acmctl has a bug" in done.err and len(tree("out")) == 3


def test_inspect_gives_each_traces_rows_and_their_sum(acmctl, traces):
    rows = acmctl("inspect", "traces", "--json").rows
    assert rows == [row for file in traces for row in acmctl("inspect", file, "--json").rows]
    assert {row["trace"] for row in rows} == set(map(str, traces))
    total = sum(row["tokens"] for row in rows if row["type"] == "total")
    assert acmctl("inspect", "traces").out.startswith(f"{total:,} tokens in 4 traces")


def test_ingest_of_a_folder_takes_rules_files_but_no_other_markdown(acmctl):
    Path("traces/AGENTS.md").write_text("- Never force-push.\n")
    Path("traces/README.md").write_text("- Never read this.\n")
    assert "Read 5 files" in acmctl("ingest", "traces").err
    listed = acmctl("memory", "list").out
    assert "force-push" in listed and "read this" not in listed


def test_one_bad_file_stops_ingest_and_nothing_is_written(acmctl):
    Path("traces/team1/torn.jsonl").write_text('{"role": \n{}\n')
    done = acmctl("ingest", "traces")
    assert done.code == 2 and "torn.jsonl" in done.err and not Path(".acmctl").exists()


def test_processes_give_what_one_gives(acmctl):
    Path("mine.yaml").write_text("compact:\n  pins: [{pattern: 'module_part1_30 '}]\n  kinds: {result: {cap: 500}}\n")
    Path("traces/team0/torn.jsonl").write_text('{"role": \n{}\n')

    def everything(jobs):
        options = ("-j", jobs, "--policy", "mine.yaml")
        done = [
            acmctl(*COMPACT, "traces", "-o", "out", *options),
            acmctl("inspect", "traces", "--json", "-j", jobs),
            acmctl("check", "traces", SAMPLES / "checks", "--json", "-j", jobs),
        ]
        replayed = [row | {"ms_per_step": 0} for row in acmctl("replay", "traces", "-b", "2k", "--json", *options).rows]
        acmctl("ingest", "traces", "--skip-bad-lines", "--ledger", f"{jobs}.jsonl", *options)
        history = acmctl("memory", "history", "deploy.region", "--ledger", f"{jobs}.jsonl", "--json").rows
        written = tree("out")
        Path("out").rename(f"out{jobs}")
        return done, replayed, written, [json.dumps([row["value"], row["status"]]) for row in history]

    alone = everything(1)
    assert all(alone) and everything(2) == alone


def test_a_trace_where_an_output_would_go_is_not_replaced(acmctl, traces):
    Path("traces/small/team0").mkdir(parents=True)
    (other := Path("traces/small/team0/run00.jsonl")).write_bytes(text := traces[1].read_bytes())
    done = acmctl(*COMPACT, "traces", "-o", "traces/small")
    assert done.code == 2 and "is no output of acmctl" in done.err and other.read_bytes() == text
    assert "traces/small: is not searched" in done.err and "Wrote 3 traces" in done.err


@pytest.mark.parametrize("quoted", ["[acm s4: 12 lines cut]", "_acm"])
def test_a_trace_that_only_quotes_a_mark_of_ours_is_not_replaced(acmctl, quoted):
    Path("out/team0").mkdir(parents=True)
    (other := Path("out/team0/run00.jsonl")).write_text(text := json.dumps({"role": "user", "content": quoted}))
    assert acmctl(*COMPACT, "traces", "-o", "out").code == 2 and other.read_text() == text


def test_bare_outputs_are_replaced_whether_or_not_they_were_cut(acmctl):
    assert [acmctl("compact", "traces", "--bare", "-b", size, "-o", "out").code for size in ("1m", "2k", "3k")] == [
        0
    ] * 3


def test_an_earlier_output_of_a_file_that_fails_is_pointed_out(acmctl, traces):
    acmctl(*COMPACT, "traces", "-o", "out")
    traces[0].write_text("[")
    assert "out/team0/run00.jsonl: is left as it was" in acmctl(*COMPACT, "traces", "-o", "out").err


@pytest.mark.parametrize("folder", ["traces", "out"])
def test_the_replay_page_replaces_no_trace_in_a_folder_and_no_original(acmctl, traces, folder):
    acmctl(*COMPACT, "traces", "-o", "out")
    before, done = tree("traces"), acmctl("replay", folder, "--html", traces[0])
    assert done.code == 2 and tree("traces") == before


def test_a_trace_counts_once_however_it_is_reached(acmctl, traces):
    Path("empty").mkdir()
    assert "Inspected 4 traces" in acmctl("inspect", "traces", "empty", traces[0].absolute(), "traces/team1/..").err
    acmctl(*COMPACT, "traces", "-o", "traces/small")
    assert "Replayed 4 traces" in acmctl("replay", "traces").err


def test_stdin_may_be_one_of_many(acmctl, traces):
    done = acmctl("replay", *traces[:2], "-", "-j", 2, stdin=traces[2].read_bytes())
    assert done.code == 0 and "in 3 conversations" in done.out


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_outputs_are_as_private_as_their_trace(acmctl, traces):
    traces[0].chmod(0o600)
    acmctl(*COMPACT, "traces", "-o", "out", "--html", "out")
    acmctl(*COMPACT, traces[0], "--html", "one.html")
    names = ("out/team0/run00.jsonl", "out/team0/run00.jsonl.html", "one.html")
    assert {Path(name).stat().st_mode & 0o777 for name in names} == {0o600}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX pipes")
@pytest.mark.parametrize("command", [(*COMPACT, "-o", "out"), ("inspect", "--json"), ("replay",)])
def test_a_closed_pipe_neither_hides_a_bad_file_nor_stops_the_writing(command):
    Path("traces/a.json").write_text("[")
    unread, pipe = os.pipe()
    os.close(unread)
    done = subprocess.run([sys.executable, "-m", "acmctl", *command, "traces"], stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert (done.returncode, len(tree("out"))) == (2, 4 if command[0] == "compact" else 0)


def test_a_terminal_gets_a_progress_bar(acmctl, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(batches, "LONG_WORK", 0)
    assert "Inspecting" not in acmctl("inspect", "traces").err
    Path("traces/[red]\x1b[2J.json").write_text("[")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    acmctl("inspect", "traces")
    shown = terminal.getvalue()
    assert "Inspecting" in shown and "5/5" in shown and "error: traces/[red]\\x1b[2J.json" in shown
