import json
import os
import re
import shutil
import subprocess
import sys
from html import escape
from pathlib import Path

import pytest

from acmctl.analysis.html import page as pages
from tests.builders import Say, chat, claude_code, load, save, steps
from tests.conftest import ROOT

MARKUP = "</script><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\"><!-- $data"
TURNS = [Say("user", MARKUP), *steps(12, 120)]
COMPACT, REPLAY = ("compact", "t.jsonl", "-b", "4k"), ("replay", "t.jsonl", "-b", "4k")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
needs_chromium = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="no Chromium on PATH")


@pytest.fixture(autouse=True)
def trace(acmctl):
    save("t.jsonl", chat(TURNS))


def embedded():
    return json.loads(re.search('id="data">([^<]*)</script>', Path("r.html").read_text("utf-8"))[1])


def rendered(fragment=""):
    """What the page's script made of its <main>, and the title."""
    assert CHROMIUM, "CI is set, and there is no Chromium on PATH"
    root = ["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *root, f"--user-data-dir={Path('profile').resolve()}", "--dump-dom"]
    done = subprocess.run([*command, Path("r.html").resolve().as_uri() + fragment], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return re.search("<title>(.*?)</title>.*?<main>(.*)</main>", done.stdout.decode(), re.S).groups()


def used(monkeypatch, script):
    """Pages run `script` after their own. It leaves what it saw in the title."""
    asset = pages._read_asset
    monkeypatch.setattr(pages, "_read_asset", lambda name: asset(name) + script * (name in ("compact.js", "replay.js")))


def test_the_page_shows_each_marker_of_the_output_and_what_a_reply_lost(acmctl):
    report = "".join(f"Finding {number} is about the module m{number}.\n" for number in range(900))
    save("t.jsonl", chat([Say("user", "Review it."), Say("assistant", report), *TURNS]))
    assert acmctl(*COMPACT, "--bare", "-o", "o.jsonl", "--html", "r.html").code == 0
    segments, sent = embedded()["segments"], load("o.jsonl")
    markers = [marker for segment in segments for marker in segment["markers"]]
    assert markers == re.findall(r"\[acm [^]]*\]", Path("o.jsonl").read_text("utf-8"))
    assert any("cut from the reply" in marker for marker in markers)
    assert (segments[1]["action"], segments[1]["markers"]) == ("cut", [])
    assert "".join(text for kept, text in segments[1]["runs"] if kept).split() == sent[1]["content"].split()
    if CHROMIUM:
        host = next(segment for segment in segments if segment["markers"])
        assert f"<code>{host['markers'][0]}</code>" in rendered(f"#{host['id']}")[1]


def test_the_page_agrees_with_the_lineage_and_the_output(acmctl):
    assert acmctl(*COMPACT, "-o", "o.jsonl", "--lineage", "l.jsonl", "--html", "r.html").code == 0
    segments, rows = embedded()["segments"], [row for row in load("l.jsonl") if "segment_id" in row]
    assert [(s["id"], s["action"], s["reason"], s["after"]) for s in segments] == [
        (row["segment_id"], row["action"], row["reason"], row["tokens_after"]) for row in rows
    ]
    cut = [segment for segment in segments if segment["action"] == "cut"]
    assert cut
    output = Path("o.jsonl").read_text("utf-8")
    for segment in cut:
        assert "".join(text for _, text in segment["runs"]) == acmctl("show", "t.jsonl", segment["id"]).out.rstrip("\n")
        for kept, text in segment["runs"]:
            assert (json.dumps(text)[1:-1] in output) == kept


def test_markup_cannot_leave_the_data_and_nothing_may_load(acmctl):
    acmctl(*COMPACT, "--html", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert embedded()["segments"][0]["runs"] == [[True, MARKUP]]
    assert page.count("<script") == 2 and "<img" not in page
    assert "default-src 'none'" in page and "unsafe-" not in page


def test_the_replay_page_has_each_request_of_each_row(acmctl):
    done = acmctl(*REPLAY, "--json", "--html", "r.html")
    for shown, row in zip(embedded()["rows"], done.rows, strict=True):
        assert len(shown["tokens"]) == row["requests"] == 13
        assert round(sum(shown["tokens"]) / 13) == row["tokens_per_step"]
        assert sum(shown["cost"]) / 13 == pytest.approx(row["cost_per_step"], abs=1)
    assert "module_part" not in Path("r.html").read_text("utf-8")


def test_the_replay_page_lays_conversations_on_top_of_each_other(acmctl):
    save("short.jsonl", chat([Say("user", "go"), *steps(2, 10)]))
    lines = []
    for traces in (["t.jsonl"], ["short.jsonl"], ["t.jsonl", "short.jsonl"]):
        acmctl("replay", *traces, "--html", "r.html")
        lines.append(embedded()["rows"][0])
    long, short, both = lines
    means = [round((one + other) / 2) for one, other in zip(long["tokens"][:3], short["tokens"], strict=True)]
    assert both["tokens"] == means + long["tokens"][3:]
    assert sum(both["cost"]) == pytest.approx(sum(long["cost"] + short["cost"]), abs=0.1)
    assert embedded()["conversations"] == 2


def test_the_page_tells_of_lines_that_were_skipped(acmctl):
    Path("t.jsonl").write_text(Path("t.jsonl").read_text("utf-8").replace("\n", "\n{torn\n", 1), "utf-8")
    acmctl(*COMPACT, "--skip-bad-lines", "--html", "r.html")
    assert any(warning.startswith("t.jsonl:2") for warning in embedded()["warnings"])


@pytest.mark.parametrize("command", ["compact", "replay"])
@pytest.mark.parametrize("target", ["t.jsonl", "o.jsonl", "p.yaml"])
def test_no_input_is_overwritten(acmctl, command, target):
    acmctl(*COMPACT, "-o", "o.jsonl")
    shutil.copy(ROOT / "policies/default.yaml", "p.yaml")
    before = Path(target).read_bytes()
    done = acmctl(command, "o.jsonl", "--policy", "p.yaml", "--html", target)
    assert done.code == 2 and "never overwritten" in done.err
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize(
    ("output", "page", "cause"),
    [("o", "no/r", "cannot be written"), ("no/o", "r", "cannot be written"), ("o", "o", "both -o and --html")],
)
def test_all_outputs_are_written_or_none(acmctl, output, page, cause):
    done = acmctl(*COMPACT, "-o", output, "--html", page)
    assert done.code == 2 and cause in done.err
    assert [path.name for path in Path().iterdir() if path.is_file()] == ["t.jsonl"]


def test_a_new_session_gets_its_page(acmctl):
    save("t.jsonl", claude_code(TURNS))
    assert acmctl(*COMPACT, "--new-session", "--html", "r.html").code == 0
    assert embedded()["format"] == "claude-code" and len(list(Path().glob("*.jsonl"))) == 2


@needs_chromium
def test_in_chromium_a_traces_markup_stays_text(acmctl):
    acmctl(*COMPACT, "--html", "r.html")
    title, main = rendered("#s1")
    assert title == "acmctl compact: t.jsonl"
    assert f"<span>{escape(MARKUP, quote=False)}</span></pre>" in main
    assert "<img" not in main and "<script" not in main
    assert main.count("<details") == main.count("<g ") == len(embedded()["segments"])


@needs_chromium
def test_in_chromium_both_charts_have_a_line_for_each_row(acmctl):
    acmctl(*REPLAY, "-b", "5k", "-b", "6k", "-b", "7k", "--html", "r.html")
    _, main = rendered()
    assert main.count("<path") == 2 * 9 and "NaN" not in main
    assert len(set(re.findall("--colour: ([^;]*)", main))) == 9
    assert "13 requests in 1 conversation" in main


@needs_chromium
def test_in_chromium_keys_search_and_filters_work_across_pages(acmctl, monkeypatch):
    user = """
    const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    const seen = [], count = () => seen.push(byId("count").textContent);
    for (let n = 0; n < 101; n++) press("j");
    count();
    press("k");
    count();
    press("/");
    document.activeElement.value = "MODULE_PART7_";
    document.activeElement.dispatchEvent(new Event("input"));
    count();
    for (const box of document.querySelectorAll("[type=checkbox]")) box.click();
    count();
    byId("map").lastChild.dispatchEvent(new Event("click"));
    count();
    document.title = seen.join("|");
    """
    used(monkeypatch, user)
    save("t.jsonl", chat([Say("user", "go"), *steps(60, 10)]))
    acmctl(*COMPACT, "--html", "r.html")
    assert rendered()[0] == "101–121 of 121|1–100 of 121|1–1 of 1|No segment matches.|101–121 of 121"


@needs_chromium
def test_in_chromium_a_search_marks_its_words_and_enter_goes_to_them(acmctl, monkeypatch):
    user = """
    byId("search").value = "F(X)[0]";
    byId("search").dispatchEvent(new Event("input"));
    byId("search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    const row = document.activeElement.parentNode;
    open(row, matches[0]);
    const box = row.lastChild, marks = (node) => node.querySelectorAll("mark").length;
    document.title = [marks(row.firstChild), marks(box), box.scrollTop > 0, box.textContent === textOf(matches[0])];
    """
    used(monkeypatch, user)
    save("t.jsonl", chat([Say("user", "line\n" * 200 + "f(x)[0] and f(X)[0], not fx0")]))
    acmctl(*COMPACT, "--html", "r.html")
    assert rendered()[0] == "2,2,true,true"
