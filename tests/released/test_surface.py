"""A program written against 0.2.0 keeps working: today's surface holds all of surface.json."""

import json
import shutil
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.live.conftest import start, upstream  # noqa: F401
from tests.released.conftest import FILES_0_2
from tests.released.surface import PARTS

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_bytes())
RETIRED = {
    "/acmctl memory repair/options/--scope is gone": "`memory repair --scope`",
    """/Trace/members/replay/budget/default was "'+32k'" and is 'None'""": "`replay` without `--budget`",
}
"""What was broken on purpose, and the words by which the changelog gives the upgrade step."""


def breaks(old, new, place=""):
    """What `new` has lost or changed, and what it newly requires. Other additions are compatible."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name not in new:
                yield f"{place}/{name} is gone"
            elif (name, value) != ("required", True):
                yield from breaks(value, new[name], f"{place}/{name}")
        for name in new.keys() - old.keys():
            if isinstance(new[name], dict) and new[name].get("required") is True:
                yield f"{place}/{name} is new and required"
    elif isinstance(old, list) and isinstance(new, list):
        yield from (f"{place}/{item} is gone" for item in old if item not in new)
    elif old != new:
        yield f"{place} was {old!r} and is {new!r}"


@pytest.mark.parametrize("part", PARTS)
def test_the_released_surface_is_still_there(part, stored):
    shutil.copy(FILES_0_2 / "mem0.json", "mem0.json")
    shutil.copy(FILES_0_2 / "ledger.jsonl", "tenants.jsonl")
    assert [found for found in breaks(RELEASED[part], PARTS[part]()) if found not in RETIRED] == []


@pytest.mark.parametrize("words", RETIRED.values())
def test_the_changelog_names_what_was_retired(words):
    assert words in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize(("route", "key"), RELEASED["proxy_routes"].items())
def test_the_proxy_compacts_on_each_released_route(route, key, start, upstream):  # noqa: F811
    turns = [
        {"role": role, "content": "".join(f"turn {turn} line {line} of a long talk\n" for line in range(40))}
        for turn, role in enumerate(["user", "assistant"] * 10)
    ]
    body = {"model": "any", "max_tokens": 9, key: [*turns, {"role": "user", "content": "Now sum up what we said."}]}
    assert start().send(body, route).status == 200
    sent = json.dumps(upstream.seen[-1].body)
    assert "[acm " in sent and len(sent) < len(json.dumps(body))


@pytest.mark.parametrize(
    ("new", "count"),
    [
        ({"a": {"required": False, "flags": ["--all", "-a", "-A"]}, "b": {"required": False}}, 0),
        ({"a": {"required": False, "flags": ["--all"]}}, 1),
        ({"a": {"required": True, "flags": ["--all", "-a"]}}, 1),
        ({"b": {"required": True}}, 2),
    ],
)
def test_only_a_loss_or_a_new_demand_is_a_break(new, count):
    assert len(list(breaks({"a": {"required": False, "flags": ["--all", "-a"]}}, new))) == count
