"""Versions and tools that a later commit outdated."""

import json

import pytest

from acmctl import scan
from tests.scanning.repositories import commit, write

pytestmark = pytest.mark.usefixtures("acmctl")

NODE = '{"engines": {"node": ">=%s"}}'
REACT = '{"dependencies": {"react": "^%s"}}'


def found():
    return [(one.type, one.level) for one in scan(".").findings]


CHANGES = [
    ("package.json", NODE, "18", "22", "- **Node.js**: Version 18"),
    ("package.json", NODE, "18", "22", "| Node | v18, v20 or v22 |"),
    ("package.json", NODE, "18", "22", "Install Node >=18 and a C compiler."),
    ("package.json", REACT, "18.2.0", "19.0.0", "# The dashboard (React 18)"),
    ("package.json", '{"packageManager": "pnpm@%s"}', "9.1.0", "10.0.0", "We use `pnpm@9.1.0`."),
    ("package.json", '{"version": "%s"}', "2.3.0", "3.0.0", "Kiln is a build cache (v2.3.x) for monorepos."),
    (".nvmrc", "v%s\n", "20.1.0", "22.0.0", "Node 20 is required."),
    ("go.mod", "module m\n\ngo %s\n", "1.24.0", "1.25.0", "- Go 1.24+"),
    ("go.mod", "require (\n\texample.com/a/cobra v%s\n)\n", "1.8.0", "1.9.1", "CLI: Cobra v1.8"),
    ("Cargo.toml", '[package]\nrust-version = "%s"\n', "1.70", "1.85", "You must get Rust (MSRV: 1.70) first."),
    ("rust-toolchain.toml", '[toolchain]\nchannel = "%s"\n', "1.70.0", "1.85.0", "Rust toolchain 1.70"),
    ("pyproject.toml", '[project]\nrequires-python = ">=%s"\n', "3.9", "3.11", "Requires Python 3.9 or later."),
    ("requirements.txt", "Django==%s\n", "4.2.1", "5.1.0", "A Django 4.2 application"),
    (".ruby-version", "%s\n", "3.2.2", "3.4.1", "Ruby 3.2"),
    ("Gemfile", 'gem "rails", "~> %s"\n', "7.1", "8.0", "Stack: Rails 7.1, Hotwire"),
    ("composer.json", '{"require": {"php": "^%s"}}', "8.1", "8.3", "PHP 8.1+"),
    ("pom.xml", "<java.version>%s</java.version>", "17", "21", "Build with JDK 17."),
    ("build.gradle", "id 'org.springframework.boot' version '%s'", "2.7.1", "3.3.0", "- Spring Boot 2.7"),
    ("app.csproj", "<TargetFramework>net%s</TargetFramework>", "8.0", "9.0", "Targets .NET 8."),
    (".tool-versions", "nodejs %s\n", "20.1.0", "22.0.0", "Node.js 20"),
    ("mise.toml", '[tools]\nterraform = "%s"\n', "1.5.7", "1.9.0", "Terraform 1.5"),
    ("Dockerfile", "FROM golang:%s-alpine\n", "1.22.1", "1.22.6", "The image is golang:1.22.1-alpine."),
    ("compose.yaml", "services:\n  db:\n    image: postgres:%s\n", "15", "17", "Database: PostgreSQL 15"),
]


@pytest.mark.parametrize(("file", "text", "old", "new", "line"), CHANGES)
def test_a_version_is_outdated_by_the_commit_that_changed_it(file, text, old, new, line):
    commit({file: text % old, "AGENTS.md": f"{line}\n"})
    commit({file: text % new}, "Upgrade")
    commit({file: text % new + "\n"}, "Tidy")
    [finding] = scan(".").findings
    assert (finding.type, finding.level) == ("outdated", "error")
    assert new in finding.message
    assert '"Upgrade"' in finding.evidence


@pytest.mark.parametrize("line", ["`toSorted` is safe (Safari 16+, Node 20+).", "**Also: React 16.8+**"])
def test_a_version_that_dates_a_feature_is_no_finding(line):
    commit({"package.json": '{"engines": {"node": "22"}, "dependencies": {"react": "19"}}', "AGENTS.md": line})
    assert found() == []


@pytest.mark.parametrize(
    "line",
    [
        "`fetch` has been built in since Node 18.",
        "Use `fetch` (Node 18+).",
        "Node 18 added `fetch`.",
        "Node 24 is what we run.",
        "Do not use Node 18.",
    ],
)
def test_a_line_that_an_upgrade_leaves_true_is_no_finding(line):
    commit({"package.json": NODE % "18", "AGENTS.md": line})
    commit({"package.json": NODE % "22"})
    assert found() == []


def test_a_version_that_was_wrong_from_the_start_is_a_note():
    commit({"package.json": NODE % "22", "AGENTS.md": "Node.js 18"})
    assert found() == [("outdated", "note")]


def test_a_version_that_another_package_still_uses_is_no_finding():
    commit({"package.json": REACT % "18", "site/package.json": REACT % "18", "AGENTS.md": "The site: React 18"})
    commit({"package.json": REACT % "19"})
    assert found() == []


def test_a_lock_file_decides_what_a_range_leaves_open():
    lock = '[[package]]\nname = "django"\nversion = "%s"\n'
    manifest = '[project]\ndependencies = ["django>=4"]\n'
    commit({"pyproject.toml": manifest, "uv.lock": lock % "5.1.2", "AGENTS.md": "Django 5.1"})
    assert found() == []
    write({"uv.lock": lock % "5.2.0"})
    assert found() == [("outdated", "error")]


@pytest.mark.parametrize("file", ["package.json", "pyproject.toml", "Cargo.toml", "mise.toml", "global.json"])
@pytest.mark.parametrize("text", ["", "[1]", "{", "project = 1\ntools = 2\ntarget = [3]", '{"engines": 1}', b"\xff"])
def test_a_broken_manifest_proves_nothing(file, text):
    commit({file: text, "AGENTS.md": "Node 18, Python 3.9, Rust 1.70"})
    assert found() == []


@pytest.mark.parametrize(
    ("before", "after", "line", "stale"),
    [
        ({"packageManager": "yarn@4.0.0"}, {"packageManager": "pnpm@9.0.0"}, "Use yarn.", True),
        ({"packageManager": "yarn@4.0.0"}, {"packageManager": "pnpm@9.0.0"}, "Use pnpm, not yarn.", False),
        ({"devDependencies": {"jest": "^29"}}, {"devDependencies": {"vitest": "^3"}}, "Tests run with Jest.", True),
        ({"devDependencies": {"jest": "^29"}}, {"devDependencies": {"vitest": "^3"}}, "Vitest has Jest's API.", False),
        ({}, {"devDependencies": {"vitest": "^3"}}, "Our users test with Jest.", False),
    ],
)
def test_a_change_of_tool_outdates_a_line(before, after, line, stale):
    commit({"package.json": json.dumps(before), "CLAUDE.md": f"{line}\n"})
    commit({"package.json": json.dumps(after)})
    assert found() == [("outdated", "error")] * stale


def test_a_package_manager_that_the_project_never_had_is_a_note():
    commit({"package.json": '{"packageManager": "pnpm@9.0.0"}', "CLAUDE.md": "Use yarn.\n"})
    assert found() == [("outdated", "note")]


def test_a_version_that_came_true_after_its_line_can_be_outdated_too():
    commit({".nvmrc": "22\n", "AGENTS.md": "Node 20"})
    commit({".nvmrc": "20\n"})
    commit({".nvmrc": "24\n"})
    assert found() == [("outdated", "error")]


@pytest.mark.parametrize(
    ("line", "levels"),
    [
        ("The site is built on React 18.", ["error"]),
        ("The site is built on React 17.", ["note"]),
        ("Pin a peer, e.g. React 18.", []),
        ("We previously used React 18.", []),
        ("Avoid React 18.", []),
        ("```yaml\ncatalog:\n  react: ^18\n```\n", ["note"]),
    ],
)
def test_a_line_that_gives_the_version_from_before_an_upgrade_is_an_error(line, levels):
    commit({"package.json": REACT % "18"})
    commit({"package.json": REACT % "19"})
    commit({"AGENTS.md": line})
    assert found() == [("outdated", level) for level in levels]
