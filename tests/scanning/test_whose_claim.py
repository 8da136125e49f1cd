"""An error needs a line that is about this project, and a name that was the project's own."""

import pytest

from acmctl import scan
from acmctl.scanning.checkout.definitions import defines_identifier
from tests.scanning.repositories import commit, git

pytestmark = pytest.mark.usefixtures("acmctl")


def errors():
    return [one.subject for one in scan(".").findings if one.level == "error"]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("a.py", "    async def addTax(self):"),
        ("a.go", "func (c *Cart) addTax(rate int) {"),
        ("a.go", '\taddTax bool `json:"tax"`'),
        ("a.rs", "    pub(crate) fn addTax() {"),
        ("a.ts", "export const addTax = (cart) => cart"),
        ("a.ts", "  addTax(cart: Cart): Cart {"),
        ("a.java", "  public static List<Item> addTax(Cart cart) {"),
        ("a.cpp", "void Cart::addTax(int rate) {"),
        ("a.swift", "    var addTax = true"),
        ("a.rb", "  def self.addTax"),
    ],
)
def test_a_definition_is_known_in_the_common_languages(file, line):
    assert defines_identifier("addTax", file, line)


@pytest.mark.parametrize(
    "line",
    [
        "  addTax(cart);",
        "  return addTax(cart)",
        "    var addTax = 1;",
        "  addTax = 0",
        "  function addTax() {",
        "// def addTax",
        'get("/c?addTax=1")',
    ],
)
def test_a_use_is_no_definition(line):
    assert not defines_identifier("addTax", "a.js", line)


def test_a_librarys_function_outlives_its_last_call():
    commit({"a.c": "void stop_all() {\n  vStopTask(task);\n}\n", "AGENTS.md": "`stop_all` calls `vStopTask()`.\n"})
    commit({"a.c": "\n"})
    assert errors() == ["stop_all"]


@pytest.mark.parametrize(
    ("text", "stale"),
    [
        ("Set `PROBE_PORT` to reach Probe.\n", False),
        ("Set `PROBE_PORT`, as `src/main.py` expects.\n", True),
        ("See `src/main.py`.\n\n```python\nprint(PROBE_PORT)\n```\n", False),
    ],
)
def test_a_skill_counts_where_it_speaks_of_the_project(text, stale):
    commit({"src/main.py": "env('PROBE_PORT')\n", ".claude/skills/probe/SKILL.md": text})
    commit({"src/main.py": "pass\n"})
    assert [one.level for one in scan(".").findings] == ["error" if stale else "note"]


@pytest.mark.parametrize(
    ("text", "stale"),
    [
        ("Run `npm run e2e`.\n", True),
        ("Run `npm run e2e` from `apps/web/`.\n", False),
        ("# Shop\n\n## Web\n\nRun `npm run e2e`.\n", False),
        ("```sh\ncd apps/w*\nnpm run e2e\n```\n", False),
    ],
)
def test_a_script_may_be_run_in_the_folder_that_the_line_names(text, stale):
    commit({"package.json": '{"scripts": {"e2e": "x"}}', "AGENTS.md": text})
    commit({"package.json": '{"name": "shop"}', "apps/web/package.json": '{"scripts": {"e2e": "x"}}'})
    assert errors() == ["npm run e2e"] * stale


@pytest.mark.parametrize("line", ["It throws late (verified against node@18).", "`lint.yml` targets Node 18."])
def test_a_version_of_a_trial_or_of_another_file_is_not_outdated(line):
    commit({".nvmrc": "18\n", "lint.yml": "nodeVersion: 18\n", "AGENTS.md": line})
    commit({".nvmrc": "22\n"})
    assert errors() == []


@pytest.mark.parametrize(("line", "expected"), [("Stack: Node 18", ["Node 18"]), ("## Node 18 Layout", [])])
def test_a_line_written_after_the_upgrade_counts_only_if_it_gives_the_current_version(line, expected):
    commit({".nvmrc": "18\n"})
    commit({".nvmrc": "22\n"})
    commit({"AGENTS.md": line})
    assert errors() == expected


@pytest.mark.parametrize(
    ("line", "now", "expected"),
    [
        ("Pages are fetched with Httpx.", "# was httpx\n", ["Httpx"]),
        ("Pages are fetched with Httpx.", "import httpx\n", []),
        ("Httpx errors are logged.", "# was httpx\n", []),
    ],
)
def test_a_dropped_library_is_gone_once_nothing_imports_it(line, now, expected):
    commit({"requirements.txt": "httpx>=1\n", "a.py": "import httpx\n", "AGENTS.md": line})
    commit({"requirements.txt": "\n", "a.py": now})
    assert errors() == expected


@pytest.mark.parametrize(("now", "expected"), [("", ["shop cart export"]), ('ALIASES = ["export"]\n', [])])
def test_a_subcommand_of_the_projects_program_is_an_error_once_it_is_gone(now, expected):
    cart = 'parser.add_parser("cart")\n'
    commit(
        {
            "pyproject.toml": '[project.scripts]\nshop = "cli:main"\n',
            "cli.py": cart + "@cart.command()\ndef export(): ...\n",
            "AGENTS.md": "Run `shop cart export`, `shop cart apples` or `docker export`.\n",
        }
    )
    commit({"cli.py": cart + now})
    assert errors() == expected


def test_a_folder_that_was_split_gets_no_new_name():
    files = {f"app/{name}": f"{name}\n" * 9 for name in ("a.png", "b.png", "main.js")}
    commit({**files, "AGENTS.md": "The code is in `app/`.\n"})
    git("mv", "app/main.js", "main.js")
    git("mv", "app", "public")
    commit({})
    assert [(one.subject, one.replacement) for one in scan(".").findings] == [("app/", None)]


def test_a_folder_that_moved_deeper_is_reported():
    commit({"plugins/a.js": "one\n", "src/main.js": "", "AGENTS.md": "Tools are in `plugins/`.\n"})
    git("mv", "plugins", "src/plugins")
    commit({})
    assert [(one.subject, one.replacement) for one in scan(".").findings] == [("plugins/", "src/plugins/")]


@pytest.mark.parametrize(("line", "expected"), [("Run `report --verbose`.", ["--verbose"]), ("`curl --verbose`", [])])
def test_a_flag_of_one_word_counts_only_beside_its_program(line, expected):
    commit({"tools/report.py": 'parser.add_argument("--verbose")\n', "AGENTS.md": line})
    commit({"tools/report.py": "pass\n"})
    assert errors() == expected


def test_code_that_moved_to_another_repository_keeps_its_names_but_not_its_paths():
    commit({"mcp/tools.py": "def list_nodes(): ...\n", "AGENTS.md": "Call `list_nodes`, from `mcp/tools.py`.\n"})
    git("rm", "-rq", "mcp")
    commit({}, "Extract the server to its own repo")
    assert errors() == ["mcp/tools.py"]


@pytest.mark.parametrize(
    ("line", "stale"),
    [
        ("- Run tests with the built-in runner (Node 18)", False),
        ("## Streams (Node 18)", False),
        ("## Modern Node (18+)", False),
        ("See the Node 18 Release Notes.", False),
        ("- **Backend** (Node 18)", True),
        ("We run Node 18 LTS.", True),
    ],
)
def test_a_release_that_brought_a_feature_is_not_outdated(line, stale):
    commit({".nvmrc": "18\n", "AGENTS.md": line})
    commit({".nvmrc": "22\n"})
    assert errors() == ["Node 18"] * stale


@pytest.mark.parametrize(
    ("now", "stale"),
    [
        ({"cli/registry.js": "register({ name: 'export', run })\n"}, False),
        ({"commands/export.js": "export default class {}\n"}, False),
        ({"web/button.js": "track('export')\n"}, True),
    ],
)
def test_a_subcommand_may_move_to_an_unknown_way_of_defining_it(now, stale):
    cart = "program.command('cart')\n"
    commit(
        {
            "package.json": '{"bin": {"shop": "main.js"}}',
            "main.js": cart + "program.command('export')\n",
            "AGENTS.md": "Run `shop cart` and `shop export`.\n",
        }
    )
    commit({"main.js": cart, **now})
    assert errors() == ["shop export"] * stale


def test_a_name_that_shows_a_style_is_an_example():
    commit({"a.py": "def list_carts(): ...\n", "AGENTS.md": "Tools are in **snake_case**: `list_carts`.\n"})
    commit({"a.py": "\n"})
    assert [one.level for one in scan(".").findings] == ["note"]


def test_an_archived_file_gets_notes_and_is_not_rewritten():
    commit({"src/tax.js": "one\n", "archive/plan/AGENTS.md": "Rates are in `src/tax.js`.\n"})
    git("mv", "src/tax.js", "src/rates.js")
    commit({})
    assert [(one.level, one.replacement) for one in scan(".").findings] == [("note", None)]


def test_a_minimum_written_after_the_upgrade_is_meant():
    commit({".nvmrc": "18\n"})
    commit({".nvmrc": "22\n"})
    commit({"AGENTS.md": "You need Node 18+."})
    assert errors() == []


@pytest.mark.parametrize(
    ("number", "count"), [("4111111111111111", 0), ("4242 4242 4242 4242", 0), ("4539148803436467", 1)]
)
def test_a_card_number_that_repeats_itself_is_for_tests(number, count):
    commit({"AGENTS.md": f"Pay with {number} at the till.\n"})
    assert len(errors()) == count


@pytest.mark.parametrize(
    ("label", "stale"), [("- Use:", True), ("- Avoid:", False), ("- **Removed (breaking, in 2.0):**", False)]
)
def test_a_label_that_bans_or_retires_covers_its_whole_line(label, stale):
    commit({"a.py": "def add_tax(): ...\n", "AGENTS.md": f"{label} `round()` (any mode), followed by `add_tax()`.\n"})
    commit({"a.py": "pass\n"})
    assert errors() == ["add_tax"] * stale


def test_an_old_major_version_that_the_code_imports_by_name_is_still_in_use():
    commit({"package.json": '{"dependencies": {"zod": "^3.1.0"}}', "AGENTS.md": "Validation: Zod v3\n"})
    commit({"package.json": '{"dependencies": {"zod": "^4.0.0"}}'})
    assert errors() == ["Zod v3"]
    commit({"a.ts": 'import { z } from "zod/v3";\n'})
    assert errors() == []


@pytest.mark.parametrize("line", ["  NAME?: boolean;", 'server.tool("NAME", handler)'])
def test_a_key_is_the_projects_own_only_if_its_name_is_long(line):
    assert defines_identifier("addSalesTax", "a.ts", line.replace("NAME", "addSalesTax"))
    assert not defines_identifier("addTax", "a.ts", line.replace("NAME", "addTax"))


@pytest.mark.parametrize(("file", "stale"), [("src/a.py", True), ("tests/a.py", False), (".hooks/a.py", False)])
def test_a_helper_of_a_test_or_a_hook_shares_its_name_by_chance(file, stale):
    commit({file: "def create_file(): ...\n", "AGENTS.md": "Write with `create_file`.\n"})
    commit({file: "pass\n"})
    assert errors() == ["create_file"] * stale


def test_a_line_that_the_removal_rewrote_is_a_note():
    row = "| `new_job` in `src/jobs.py` | %s |\n"
    commit({"src/jobs.py": "def new_job(): ...\n", "src/main.py": "", "AGENTS.md": row % "the same"})
    git("rm", "-q", "src/jobs.py")
    commit({"AGENTS.md": row % "`start`"})
    assert [one.level for one in scan(".").findings] == ["note", "note"]


@pytest.mark.parametrize(
    ("line", "stale"), [("Edit `src/index.js`.", True), ("Say: fixed index.js", False), ("(e.g. src/index.js)", False)]
)
def test_an_agents_file_makes_up_short_names_and_examples(line, stale):
    commit({"src/index.js": "1\n", "src/main.js": "", ".claude/agents/team.md": line})
    git("rm", "-q", "src/index.js")
    commit({})
    assert [one.level for one in scan(".").findings] == ["error" if stale else "note"]


def test_an_example_keeps_its_version_and_an_escaped_link_is_text():
    text = "## Example\n\n```markdown\nWe now run on Node 18.\nNode 18\n```\n\nWrite \\[settings\\](./config.md).\n"
    commit({".nvmrc": "18\n", "AGENTS.md": text})
    commit({".nvmrc": "22\n"})
    assert scan(".").findings == ()


@pytest.mark.parametrize("file", ["make/lint.mak", "make/lint"])
def test_a_target_may_have_moved_to_an_included_file(file):
    commit({"Makefile": "lint:\n\truff\nfmt:\n\tblack\n", "AGENTS.md": "Run `make lint` and `make fmt`.\n"})
    commit({"Makefile": "include make/*\n", file: "lint:\n\truff\n"})
    assert errors() == ["make fmt"]


def test_a_variable_that_the_instructions_set_for_themselves_is_not_the_projects():
    text = "```sh\nBASE_TAG=$(git describe)\nAPI_PORT=80 ./serve\n```\n\nReport `BASE_TAG`.\n"
    commit({"serve": "echo $BASE_TAG $API_PORT\n", "AGENTS.md": text})
    commit({"serve": "echo\n"})
    assert errors() == ["API_PORT"]
