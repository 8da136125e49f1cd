"""Flags, commands, tasks, dependencies and globs that a later commit took away."""

from pathlib import Path

import pytest

from acmctl import scan
from tests.scanning.repositories import commit, git

pytestmark = pytest.mark.usefixtures("acmctl")


def errors():
    return [one.subject for one in scan(".").findings if one.level == "error"]


DEFINITIONS = [
    ("cli.py", 'parser.add_argument(\n    "--dry-run",\n)\n', "Pass `--dry-run` first.", "--dry-run"),
    ("main.go", 'cmd.Flags().BoolVar(&dry, "dry-run", false, "")\n', "Flags: --dry-run", "--dry-run"),
    ("cli.js", "program.option('-d, --dry-run', 'Only print')\n", "```\nkiln --dry-run\n```", "--dry-run"),
    ("cli.rs", "#[arg(long)]\npub dry_run: bool,\n", "Pass `--dry-run` first.", "--dry-run"),
    ("run.sh", "case $1 in\n  --dry-run) x=1;;\nesac\n", "Pass `--dry-run` first.", "--dry-run"),
    ("Warm.php", "#[AsCommand('app:warm')]\n", "Run `bin/console app:warm`.", "app:warm"),
    ("main.go", '&cobra.Command{\n\tUse: "warm-cache [dir]",\n}\n', "Run `kiln warm-cache`.", "warm-cache"),
    ("pyproject.toml", '[project.scripts]\nkiln-admin = "a:b"\n', "- **kiln-admin** manages it.", "kiln-admin"),
    ("go.mod", "require (\n\texample.com/ann/router v1.0.0\n)\n", "HTTP goes through ann/router.", "ann/router"),
    ("requirements.txt", "celery==5.0\n", "Jobs run on Celery.", "Celery"),
    ("mise.toml", '[tasks."db:seed"]\nrun = "x"\n', "Run `mise run db:seed`.", "mise run db:seed"),
    ("Taskfile.yml", "tasks:\n  seed:\n    cmd: x\n", "Run `task seed`.", "task seed"),
    ("composer.json", '{"scripts": {"seed": "x"}}', "Run `composer seed`.", "composer seed"),
    ("pyproject.toml", '[tool.poe.tasks]\nseed = "x"\n', "Run `uv run poe seed`.", "poe seed"),
]


@pytest.mark.parametrize(("file", "text", "line", "subject"), DEFINITIONS)
def test_a_name_is_an_error_once_its_definition_is_gone(file, text, line, subject):
    commit({file: text, "AGENTS.md": f"{line}\n"})
    assert errors() == []
    commit({file: ""})
    assert errors() == [subject]


@pytest.mark.parametrize(("file", "text", "line", "subject"), DEFINITIONS)
def test_a_name_that_was_gone_before_its_line_was_written_is_no_error(file, text, line, subject):
    commit({file: text})
    commit({file: ""})
    commit({"AGENTS.md": f"{line}\n"})
    assert errors() == []


def test_another_programs_flag_is_no_error():
    commit({"ci.py": 'run(["git", "fetch", "--prune-tags"])\n', "AGENTS.md": "Fetch with `--prune-tags`.\n"})
    commit({"ci.py": ""})
    assert errors() == []


def test_a_dropped_package_that_the_code_still_speaks_of_is_no_error():
    commit({"requirements.txt": "redis==5\n", "AGENTS.md": "Sessions live in Redis.\n"})
    commit({"requirements.txt": "aioredis==2\n"})
    assert errors() == []


def test_a_task_that_became_a_script_of_mise_is_no_error():
    commit({"mise.toml": '[tasks."db:seed"]\nrun = "x"\n', "AGENTS.md": "Run `mise run db:seed`.\n"})
    commit({"mise.toml": "", "mise-tasks/db/seed": "#!/bin/sh\n"})
    assert errors() == []


@pytest.mark.parametrize(
    ("glob", "dead"),
    [
        ("api/tax/**/*.py", True),
        ("api/{tax,fees}/*.py", True),
        ("**/*.py", False),
        ("*.py", False),
        ("api/planned/**", False),
    ],
)
def test_a_glob_that_a_move_left_without_files_is_an_error(glob, dead):
    commit({"api/tax/rate.py": "RATE = 19\n", ".claude/rules/tax.md": f'---\npaths:\n  - "{glob}"\n---\nUse cents.\n'})
    Path("apps").mkdir()
    git("mv", "api", "apps/api")
    commit({})
    assert [(one.subject, one.line) for one in scan(".").findings] == [(glob, 3)] * dead


def test_a_line_speaks_for_the_packages_of_its_own_folder():
    commit({"a/requirements.txt": "celery\n", "b/requirements.txt": "celery\n", "a/AGENTS.md": "Jobs run on Celery."})
    commit({"b/requirements.txt": ""})
    assert errors() == []
    commit({"a/requirements.txt": "", "b/requirements.txt": "celery\n"})
    assert errors() == ["Celery"]


def test_a_guide_to_leaving_a_package_is_no_error():
    commit({"requirements.txt": "celery\n", "AGENTS.md": "Help with migrating each job from Celery to plain threads."})
    commit({"requirements.txt": ""})
    assert errors() == []
