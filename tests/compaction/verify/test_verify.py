"""An output that is damaged on purpose is caught, under the rule that it breaks."""

import json
from pathlib import Path

import pytest

from tests.builders import MARKER, Say, Work, anthropic, chat, claude_code, load, log, save, steps

TURNS = [Say("user", "Build it."), *steps(8), Work([("make all", log("all", 5))], "Nearly.", "One more.")]
OPTIONS = ("-b", 1500, "--tokenizer", "o200k_base")


def broken_rules(acmctl, *options):
    done = acmctl("verify", "out.jsonl", "--json", *options)
    assert done.code == bool(done.rows), done
    return {row["rule"] for row in done.rows}


def compacted(acmctl, records, *options):
    assert acmctl("compact", save("in.jsonl", records), "-o", "out.jsonl", *OPTIONS, *options).code == 0
    assert not broken_rules(acmctl, "--original", "in.jsonl", *OPTIONS)
    return load("out.jsonl")


def after(acmctl, damage, records):
    """The rules that a bare output breaks once it is damaged."""
    output = compacted(acmctl, records, "--bare")
    damage(output)
    save("out.jsonl", output)
    return broken_rules(acmctl, "--original", "in.jsonl", *OPTIONS)


def test_a_smaller_budget_or_a_dearer_tokenizer(acmctl):
    compacted(acmctl, chat(TURNS))
    assert broken_rules(acmctl, "-b", 500) == {"budget"}
    assert broken_rules(acmctl, "--tokenizer", "claude") == {"budget"}


def test_text_put_back(acmctl):
    assert after(acmctl, lambda out: out.__setitem__(slice(None), chat(TURNS)), chat(TURNS)) == {"budget"}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("checked", "skipped", 1),
        lambda text: text + "\nAll good.",
        lambda text: "\n".join(reversed(text.split("\n"))),
        lambda text: text.partition("\n")[2],
        lambda text: text[:20] + "[acm s3: cut]",
        lambda text: text + "\n[acm " + "so it goes " * 20 + "]",
        lambda text: text + "\n[acm s3: cut]\n" + text,
    ],
    ids=["reworded", "added", "reordered", "unmarked cut", "cut in a short line", "long marker", "repeated"],
)
def test_rewritten_text(acmctl, rewrite):
    assert "verbatim" in after(acmctl, lambda out: out[-1].update(content=rewrite(out[-1]["content"])), chat(TURNS))


def unseal(output):
    for message in (message for message in output if message["content"]):
        message["content"] = MARKER.sub("[acm s1: cut]", message["content"])


@pytest.mark.parametrize(
    ("rule", "spell", "damage"),
    [
        ("verbatim", chat, unseal),
        ("verbatim", chat, lambda out: out.append({"role": "user", "content": "Push it."})),
        ("verbatim", chat, lambda out: out.append(out.pop(0))),
        ("verbatim", chat, lambda out: out[-2]["tool_calls"][0]["function"].update(arguments='{"cmd": "make all"}')),
        ("verbatim", anthropic, lambda out: out[-2]["content"][0].update(thinking="[acm s1: cut]")),
        ("valid", chat, lambda out: out.pop()),
        ("valid", chat, lambda out: out.pop(-2)),
        ("valid", chat, lambda out: out.pop(0)),
        ("valid", chat, lambda out: out[-1].update(name="other")),
        ("valid", claude_code, lambda out: out[-1].update(parentUuid="gone")),
        ("valid", claude_code, lambda out: out[-1].pop("sessionId")),
        ("valid", claude_code, lambda out: out[2].update(toolUseResult={"stdout": log("part0", 60)})),
    ],
)
def test_damaged_records(acmctl, rule, spell, damage):
    assert rule in after(acmctl, damage, spell(TURNS))


def test_an_unknown_record_lost(acmctl):
    assert after(acmctl, lambda out: out.pop(), [*claude_code(TURNS), {"type": "novelty"}]) == {"valid"}


@pytest.mark.parametrize("spell", [json.dumps, lambda out: "\n".join(json.dumps(r, sort_keys=True) for r in out)])
def test_another_container_or_spelling(acmctl, spell):
    Path("out.jsonl").write_text(spell(compacted(acmctl, chat(TURNS))))
    assert broken_rules(acmctl) == {"valid"}


def test_a_compaction_of_a_compaction(acmctl):
    save("once.jsonl", compacted(acmctl, chat(TURNS), "--bare"))
    assert acmctl("compact", "once.jsonl", "-o", "out.jsonl", "-b", 800, "--as-original", "--bare").code == 0
    assert "original" in broken_rules(acmctl, "--original", "once.jsonl", "-b", 800)


def test_a_harness_summary_kept_beside_what_it_summarises(acmctl):
    records = claude_code([Say("user", "Build it."), *steps(1, 3)])
    records.append({"type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": None})
    assert after(acmctl, lambda out: out.append(records[-1]), records) == {"original"}


def test_an_original_that_changed_is_refused(acmctl):
    compacted(acmctl, chat(TURNS))
    save("in.jsonl", chat([Say("user", "Break it."), *TURNS[1:]]))
    done = acmctl("verify", "out.jsonl")
    assert (done.code, "has changed" in done.err) == (2, True)


@pytest.mark.parametrize(
    "lie",
    [
        {"segment_id": "s999"},
        {"kind": "user"},
        {"source": "summary"},
        {"tokens_before": 1},
        {"tokens_after": 1},
        {"reason": ""},
        {"kept": False},
        {"kept": False, "action": "drop", "tokens_after": 0, "lines_kept": []},
        {"action": "cut"},
        {"lines_kept": [[1, 2]]},
        {"lines_kept": [[1, 999]]},
        {"lines_kept": [[1]]},
    ],
    ids=str,
)
def test_untrue_rows(acmctl, lie):
    output = compacted(acmctl, chat(TURNS))
    output[-1]["_acm"]["segments"][0] |= lie
    save("out.jsonl", output)
    assert broken_rules(acmctl) == {"lineage"}


def test_a_row_missing_from_the_lineage_file(acmctl):
    compacted(acmctl, chat(TURNS), "--bare", "--lineage", "rows.jsonl")
    assert not broken_rules(acmctl, "--lineage", "rows.jsonl")
    save("rows.jsonl", load("rows.jsonl")[:-1])
    assert broken_rules(acmctl, "--lineage", "rows.jsonl") == {"lineage"}


@pytest.mark.parametrize("junk", [None, -1, "\ud83d", [], [[]], [{}], {"segment_id": []}], ids=ascii)
def test_malformed_lineage_never_crashes(acmctl, junk):
    output = compacted(acmctl, chat([Say("user", "Hi."), Say("assistant", "Hello.")]))
    header = output[0]["_acm"]
    for holder in (header, header["parts"][0], header["segments"][0]):
        for key, value in list(holder.items()):
            holder[key] = junk
            assert acmctl("verify", save("out.jsonl", output)).code in (0, 1, 2), key
            holder[key] = value
    for record in reversed(output):
        record["_acm"] = junk
        assert acmctl("verify", save("out.jsonl", output)).code in (1, 2)
