import json
import sys

import pytest
from rich.cells import cell_len

from tests.conftest import SAMPLES

CODING = SAMPLES / "coding_run.jsonl"
LISTING = "\n".join(f"def function_number_{n}(argument): return {n}" for n in range(40))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def of_type(done, name):
    assert done.code == 0, done.err
    return [row for row in done.rows if row["type"] == name]


def ran(command, output):
    return {"role": "tool", "tool": "bash", "command": command, "content": output}


@pytest.mark.parametrize("sample", [CODING, *sorted((SAMPLES / "formats").iterdir())], ids=lambda path: path.name)
def test_every_breakdown_adds_up_to_what_compact_counts(acmctl, sample):
    done = acmctl("inspect", sample, "--json", "--top", 1000)
    (total,) = of_type(done, "total")
    assert f"{total['tokens']:,} -> " in acmctl("compact", sample, "-b", "1m").err
    for name in ("episode", "kind", "segment"):
        assert sum(row["tokens"] for row in of_type(done, name)) == total["tokens"]
    assert of_type(done, "growth")[-1]["tokens"] == total["tokens"]
    in_tools = sum(row["tokens"] for row in of_type(done, "kind") if row["kind"] in ("call", "result"))
    assert sum(row["call_tokens"] + row["result_tokens"] for row in of_type(done, "tool")) == in_tools


def test_the_largest_result_is_named_by_its_command(acmctl):
    (largest,) = of_type(acmctl("inspect", CODING, "--json", "--top", 1), "segment")
    assert (largest["kind"], largest["tool"]) == ("result", "bash")
    assert largest["preview"].startswith("pytest -v tests/integration")


def test_a_file_read_again_with_a_change_is_a_repeat_and_other_output_is_not(acmctl):
    other = LISTING.replace("function", "method")
    trace = lines(ran("cat a.py", LISTING), ran("cat b.py", other), ran("cat a.py", LISTING.replace("_7(", "_x(")))
    done = acmctl("inspect", "--json", stdin=trace)
    (repeat,) = of_type(done, "repeat")
    assert (repeat["segment_id"], repeat["repeated_in"]) == ("s1", ["s3"])
    assert 0.9 * repeat["tokens"] < repeat["repeated_tokens"] < repeat["tokens"]


def test_episodes_are_separate_prompts_and_do_not_repeat_each_other(acmctl):
    trace = lines(*({"messages": [{"role": "user", "content": text}]} for text in (LISTING, LISTING * 2, LISTING)))
    done = acmctl("inspect", "--json", stdin=trace)
    assert [row["episode"] for row in of_type(done, "episode")] == [2, 1, 3]
    assert of_type(done, "repeat") == []
    assert "3 episodes, each its own prompt" in acmctl("inspect", stdin=trace).out


def test_the_current_part_is_the_last_summary_and_what_follows(acmctl):
    def said(role, text, **more):
        return {"type": role, "message": {"role": role, "content": text}, **more}

    def session(*records):
        return lines(*({**r, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n, r in enumerate(records)))

    boundary = {"type": "system", "subtype": "compact_boundary"}
    summary = said("user", "We read the listing. " * 9, isCompactSummary=True)
    past = [said("user", LISTING), said("assistant", "Read."), boundary, summary]
    recent = [said("user", "Go on."), said("assistant", "Done.")]
    (alone,) = of_type(acmctl("inspect", "--json", stdin=session(summary, *recent)), "total")
    done = acmctl("inspect", "--json", stdin=session(*past, *past, *recent))
    (total,), places = of_type(done, "total"), of_type(done, "harness_compaction")
    assert total["current_tokens"] == alone["tokens"] < total["tokens"]
    assert [place["line"] for place in places] == [3, 7]
    assert places[1]["tokens_before"] == places[0]["tokens_before"] + places[0]["tokens_after"]
    assert f"from line 7 on, is {alone['tokens']} tokens" in acmctl("inspect", stdin=session(*past, *past, *recent)).out


def test_a_pipe_gets_no_bars_and_no_colour(acmctl):
    assert acmctl("inspect", CODING).out.isascii()


def test_a_terminal_gets_bars_and_aligned_text_that_fits_and_stays_text(acmctl, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "70")
    korean = {**ran("[/INST] \x1b[2J" + "환불 " * 40, LISTING), "tool": "주문조회"}
    out = acmctl("inspect", stdin=lines(korean, ran("ls", "a"))).out
    assert "█" in out and "[/INST] \\x1b[2J" in out and "\x1b" not in out
    assert max(map(cell_len, out.splitlines())) <= 70
    first, second = (line for line in out.splitlines() if line.startswith(("s1 ", "s2 ")))
    assert cell_len(first.partition("[/INST]")[0]) == cell_len(second.removesuffix("ls"))


def test_a_preview_masks_secrets(acmctl):
    token = "ghp_" + "a1B2c3" * 6
    done = acmctl("inspect", "--json", stdin=lines({"role": "user", "content": f"Push with {token} now"}))
    assert [row["preview"] for row in of_type(done, "segment")] == ["Push with [masked] now"]
