"""A scan as a required check: what it blames on a branch, what it leaves out, and when it cannot tell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT
from tests.scanning.repositories import commit, git, moved, write

RULES = "- Rates are in `src/tax.py`.\n- Start in `src/main.py`.\n- Amounts go through `roundCents`.\n"
KEY = "q8Zr4Lw9Xv2Nk7Hj5Tb3"


@pytest.fixture
def branch(acmctl):
    """A branch that starts at `base`, where the first line of CLAUDE.md is stale already."""
    moved({"CLAUDE.md": RULES, "src/money.py": "def roundCents(): ...\n"})
    git("branch", "base")


def found(acmctl, *arguments):
    rows = acmctl("memory", "scan", "--json", *arguments).rows
    return [(row["file"], row["line"], row["type"], row["level"]) for row in rows]


def lines_since_base(acmctl):
    return [line for _, line, _, _ in found(acmctl, "--since", "base")]


def test_old_rot_fails_a_full_scan_and_not_a_branch(acmctl, branch):
    commit({"src/levy.py": "RATE = 20  # the tax\n"})
    done = acmctl("memory", "scan", "--since", "base")
    assert (acmctl("memory", "scan").code, done.code) == (1, 0)
    assert "since base: ok." in done.err
    assert "behaviour is not checked" in done.err


@pytest.mark.parametrize("committed", [True, False])
def test_what_the_branch_broke_is_reported(acmctl, branch, committed):
    Path("src/main.py").unlink()
    (commit if committed else write)({"src/money.py": "def to_cents(): ...\n"})
    assert lines_since_base(acmctl) == [2, 3]


def test_what_the_base_did_after_the_branch_left_it_is_not_the_branchs(acmctl, branch):
    git("checkout", "-q", "base")
    commit({"CLAUDE.md": "- Start in `src/main.py`.\n"})
    git("checkout", "-q", "-")
    assert lines_since_base(acmctl) == []


@pytest.mark.parametrize("text", [f"# Shop\n\n{RULES}", RULES.replace("Rates are", "All rates live")])
def test_moving_or_rewording_a_stale_line_does_not_bring_it_in(acmctl, branch, text):
    commit({"CLAUDE.md": text})
    assert lines_since_base(acmctl) == []


@pytest.mark.parametrize("folder", ["docs", "a b", "bücher"])
@pytest.mark.parametrize("committed", [True, False])
def test_a_new_dead_link_and_a_new_secret_are_reported(acmctl, branch, folder, committed):
    (commit if committed else write)({f"{folder}/AGENTS.md": f"See [it](./setup.md).\n\nAPI_KEY={KEY}\n"})
    assert lines_since_base(acmctl) == [1, 3]


def test_moving_a_file_away_from_its_links_is_reported(acmctl):
    commit({"a/AGENTS.md": "See [it](./setup.md).\n\nSee [that](./never.md).\n", "a/setup.md": "", "b/x.py": ""})
    git("branch", "base")
    git("mv", "a/AGENTS.md", "b/AGENTS.md")
    commit({})
    assert lines_since_base(acmctl) == [1]


def test_only_a_contradiction_with_a_new_side_is_reported(acmctl):
    old = "- Never use tabs for indentation.\n"
    commit({"CLAUDE.md": "- Always use tabs for indentation.\n- Always squash commits.\n", "AGENTS.md": old})
    git("branch", "base")
    commit({"AGENTS.md": f"{old}- Never squash commits.\n"})
    assert (len(found(acmctl)), lines_since_base(acmctl)) == (2, [2])


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", ""])
def test_an_unknown_base_is_an_error(acmctl, branch, ref):
    done = acmctl("memory", "scan", f"--since={ref}")
    assert done.code == 2
    assert "git knows no commit" in done.err


def test_findings_of_one_commit_are_shown_as_one(acmctl, branch):
    Path("src/main.py").unlink()
    commit({"src/money.py": ""})
    done = acmctl("memory", "scan")
    assert "2 errors in 3 places" in done.err
    assert "    same commit: CLAUDE.md:3: roundCents" in done.out
    assert acmctl("memory", "scan", "--report", "github").out.count("::error") == 2


def test_a_shallow_clone_exits_2_unless_it_proves_an_error(acmctl, branch):
    git("clone", "-q", "--depth", "1", Path.cwd().as_uri(), "clone")
    done = acmctl("memory", "scan", "clone")
    assert (done.code, "incomplete" in done.err) == (2, True)
    write({"clone/AGENTS.md": "See [it](./setup.md).\n"})
    assert acmctl("memory", "scan", "clone").code == 1


@pytest.mark.parametrize(
    ("section", "files"),
    [
        ("", ["CLAUDE.md", "old/CLAUDE.md"]),
        ("exclude: [old/]", ["CLAUDE.md"]),
        ("exclude: [/CLAUDE.md]", ["old/CLAUDE.md"]),
        ("exclude: ['!vendor/']", ["CLAUDE.md", "old/CLAUDE.md", "vendor/x/CLAUDE.md"]),
        ("exclude_types: [missing]", []),
    ],
)
def test_the_policy_excludes_paths_and_types(acmctl, section, files):
    names = ["CLAUDE.md", "old/CLAUDE.md", "vendor/x/CLAUDE.md"]
    commit(dict.fromkeys(names, "See [it](./setup.md).\n") | {".acmctl/policy.yaml": f"scan:\n  {section}\n"})
    assert [file for file, *_ in found(acmctl)] == files


@pytest.mark.parametrize("section", ["exclude_types: [mising]", "exclude: ['a\\']", "exclude: old"])
def test_a_bad_exclusion_names_its_file(acmctl, section):
    commit({"CLAUDE.md": RULES, ".acmctl/policy.yaml": f"scan:\n  {section}\n"})
    done = acmctl("memory", "scan")
    assert (done.code, "policy.yaml:" in done.err) == (2, True)


@pytest.mark.parametrize(
    "name", [".claude/skills/a/SKILL.md", ".agents/skills/a/more/b.md", ".claude/commands/a.md", ".claude/agents/a.md"]
)
def test_the_projects_own_skills_commands_and_agents_are_read(acmctl, name):
    moved({name: RULES.splitlines()[0] + "\n- Write [a link](./page.md).\n"})
    assert [one for one in found(acmctl) if "error" in one] == [(name, 1, "missing", "error")]


@pytest.mark.parametrize(
    "sample", ["evals/files/b.md", "evals/shop/CLAUDE.md", "tests/evals/b.md", "docs/examples/b.md"]
)
def test_a_skills_samples_are_left_out(acmctl, sample):
    moved({".claude/skills/a/SKILL.md": "", f".claude/skills/a/{sample}": RULES})
    assert found(acmctl) == []


def test_a_name_in_another_script_is_followed_too(acmctl):
    commit({"CLAUDE.md": "- Rates are in `src/税率.py`.\n", "src/税率.py": "RATE = 19\n", "src/main.py": ""})
    git("branch", "base")
    Path("src/税率.py").unlink()
    commit({})
    assert lines_since_base(acmctl) == [1]


def test_a_skill_may_differ_from_the_rules(acmctl):
    commit({"CLAUDE.md": "- Never squash commits.\n", ".claude/commands/tidy.md": "- Always squash commits.\n"})
    assert found(acmctl) == []


@pytest.mark.parametrize(
    ("sign", "errors"),
    [
        ({}, 1),
        ({"skills-lock.json": json.dumps({"skills": {"pdf": {"sourceType": "local"}}})}, 1),
        ({"skills-lock.json": json.dumps({"skills": {"pdf": {"sourceType": "github"}}})}, 0),
        ({".agents/skills/pdf/LICENSE.txt": ""}, 0),
        ({".agents/skills/pdf/SKILL.md": "---\nname: pdf\nlicense: MIT\n---\n"}, 0),
    ],
)
def test_an_installed_skill_is_left_out(acmctl, sign, errors):
    moved({".agents/skills/pdf/SKILL.md": "", ".agents/skills/pdf/AGENTS.md": RULES, **sign})
    assert len(found(acmctl)) == errors


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        (f"API_KEY={KEY}", ["error"]),
        (f"API_KEY=dummy-{KEY}", []),
        (f"ANTHROPIC_API_KEY=sk-ant-api03-mock-{KEY * 3}", []),
        (f"BASE_URL=http://localhost:8080 API_KEY={KEY} make run", ["note"]),
        (f"Start the mock on 127.0.0.1:8080.\nAPI_KEY={KEY}", ["note"]),
        (f"DB_HOST=localhost\nAPI_KEY={KEY}", ["error"]),
        (f"BASE_URL=http://localhost:8080 ANTHROPIC_API_KEY=sk-ant-api03-{KEY * 3}", ["error"]),
    ],
)
def test_a_key_for_a_mock_is_no_error(acmctl, text, levels):
    commit({"CLAUDE.md": f"{text}\n"})
    assert [level for *_, level in found(acmctl)] == levels


@pytest.mark.skipif(os.name == "nt", reason="the action runs on Linux and macOS")
def test_the_action_deepens_a_shallow_clone_and_annotates_the_branch(acmctl, branch):
    Path("src/main.py").unlink()
    commit({})
    git("clone", "-q", "--depth", "1", Path.cwd().as_uri(), "clone")
    Path("acmctl").symlink_to(sys.prefix)  # in place of the step that installs
    steps = {
        step.get("name"): step.get("run", "")
        for step in yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"]
    }
    assert not any("${{" in script for script in steps.values())
    inputs = {
        "SCAN_PATH": "clone",
        "SCAN_SINCE": "origin/base",
        "SCAN_FAIL_ON": "error",
        "RUNNER_TEMP": str(Path.cwd()),
    }
    script = steps["Fetch the history"] + steps["Scan"]
    done = subprocess.run(["bash", "-ec", script], env=os.environ | inputs, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("::error")) == (1, 1), done.stderr
    assert done.stdout.startswith("::error file=clone/CLAUDE.md,line=2,")
