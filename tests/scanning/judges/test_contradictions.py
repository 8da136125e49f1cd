from pathlib import Path

import pytest

from tests.scanning.judges.exports import clashing, export


@pytest.fixture
def scan(acmctl):
    def call(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, "utf-8")
        done = acmctl("memory", "scan", "--json")
        rows = [row for row in done.rows if row["type"] == "contradiction"]
        return done.code, [(row["level"], row["file"], row["line"]) for row in rows]

    return call


def test_two_files_that_disagree_are_an_error_with_both_places(scan, acmctl):
    files = {"AGENTS.md": "# Setup\n\n- Indent with tabs.\n", "CLAUDE.md": "# Editing\n\nIndent with spaces.\n"}
    assert scan(files) == (1, [("error", "AGENTS.md", 3)])
    assert acmctl("memory", "scan").out == (
        'AGENTS.md:3: contradiction: "Indent with tabs." contradicts CLAUDE.md:3\n'
        '    "Indent with spaces." (rules: tabs against spaces)\n'
    )


def test_within_a_file_it_is_one_note_even_if_the_file_has_a_copy(scan):
    text = "- Indent with tabs.\n- Indent with spaces.\n"
    assert scan({"AGENTS.md": text, "CLAUDE.md": text}) == (0, [("note", "AGENTS.md", 1)])


def test_a_narrower_rule_may_differ(scan):
    assert scan({"CLAUDE.md": "Indent with tabs.\n", "web/CLAUDE.md": "Indent with spaces.\n"}) == (0, [])


def test_headings_tell_subjects_apart(scan):
    text = "## Shop\n\n- Use npm.\n- The port is 3000.\n\n## Admin\n\n- Use pnpm.\n- The port is 4000.\n"
    assert scan({"AGENTS.md": text, "CLAUDE.md": text}) == (0, [])


def test_an_item_under_never_is_a_ban(scan):
    ban = "## Never\n\n- Commit generated files\n"
    assert scan({"AGENTS.md": ban, "CLAUDE.md": "Do not commit generated files.\n"}) == (0, [])
    assert scan({"CLAUDE.md": "Commit generated files.\n"}) == (1, [("error", "AGENTS.md", 3)])


def test_a_store_gives_notes_within_one_user_the_older_id_first(acmctl):
    done = acmctl("memory", "scan", export(ann=["Lives in Turin", "Lives in Oslo"], bob=["Lives in Bern"]), "--json")
    assert (done.code, clashing(done)) == (0, [("ann0", "ann1")])
    assert done.rows[0]["message"] == '"Lives in Turin" is outdated by ann1 of 2001-01-01'


def test_a_fact_that_came_back_outdates_the_one_between(acmctl):
    done = acmctl("memory", "scan", export(ann=["Lives in Turin", "Lives in Oslo", "Lives in Turin"]), "--json")
    assert clashing(done) == [("ann1", "ann2")]


def test_a_negating_prefix_agrees_with_a_ban(scan):
    files = {"AGENTS.md": "- Never deploy with an admin token.\n", "CLAUDE.md": "- Deploy with a non-admin token.\n"}
    assert scan(files) == (0, [])


def test_a_list_of_cases_to_test_is_no_choice(scan):
    assert scan({"AGENTS.md": "For a new setting:\n\n- Test it enabled\n- Test it disabled\n"}) == (0, [])


@pytest.mark.parametrize("subject", ["They", "Entries"])
def test_a_nested_item_speaks_of_its_parent(scan, subject):
    text = (
        f"- Disk caches\n  - Are large\n  - {subject} survive a restart\n"
        f"- Memory caches\n  - Are small\n  - {subject} do not survive a restart\n"
    )
    assert scan({"AGENTS.md": text}) == (0, [])
