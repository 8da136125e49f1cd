"""Reads the languages, tools, images and packages that a manifest declares, from its text alone."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import orjson

PROJECT = "."
"""The name under which a manifest gives the project's own version."""
_ALIASES = {
    **dict.fromkeys(("jdk", "openjdk", "temurin", "eclipse-temurin", "amazoncorretto"), "java"),
    **dict.fromkeys((".net", "mcr.microsoft.com/dotnet/sdk"), "dotnet"),
    **dict.fromkeys(("spring-boot-starter-parent", "org.springframework.boot"), "spring-boot"),
    "golang": "go",
    "msrv": "rust",
    "postgresql": "postgres",
    "tailwind": "tailwindcss",
    "tailwind-css": "tailwindcss",
    "@angular/core": "angular",
    "@nestjs/core": "nest",
    "@sveltejs/kit": "sveltekit",
    "laravel/framework": "laravel",
    "symfony/framework-bundle": "symfony",
}
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)(?:\[[^\]]*\])?[ (]*(?:[=~>]=? *=?\s*(\d[\d.]*))?")

_Pairs = Iterable[tuple[str, object]]
_Reader = Callable[[str], _Pairs]


def canonical_name(name: str) -> str:
    """Return the one spelling under which both a manifest's name and a line's name are compared."""
    name = re.sub(r"[ _]", "-", name.lower())
    name = re.sub(r"(?<=\w\w\w)\.?js$", "", name)
    return _ALIASES.get(name, name)


def is_manifest(path: str) -> bool:
    """Return True if the file is a manifest or lock file of a format that we can read."""
    return _reader_for(posixpath.basename(path)) is not None


def is_lock(path: str) -> bool:
    """Return True if the file is a package manager's lock file."""
    return path.endswith((".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"))


@lru_cache(maxsize=1024)
def declared_versions(path: str, text: str) -> dict[str, list[str]]:
    """Return each name that the manifest declares, with its versions. A range gives its lowest version."""
    found: dict[str, list[str]] = {}
    reader = _reader_for(posixpath.basename(path))
    for name, wanted in reader(text) if reader else ():
        wanted = wanted.get("version", "") if isinstance(wanted, dict) else wanted
        starts = (re.match(r"[\s>=~^v]*(\d{1,9}(?:\.\d{1,9}){0,2})", part) for part in str(wanted).split("|"))
        found.setdefault(canonical_name(name), []).extend(start[1] for start in starts if start)
    return found


def parse_fields(path: str, text: str) -> dict[str, Any]:
    """Return the fields of a JSON or TOML file, or none if it is broken."""
    try:
        fields = tomllib.loads(text) if path.endswith(".toml") else orjson.loads(text)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def table_at(fields: object, *keys: str) -> dict[str, Any]:
    """Return the table that the keys lead to, or an empty one."""
    for key in keys:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, dict) else {}


def _read_package_json(text: str) -> Iterator[tuple[str, object]]:
    """Yield each tool and package in a package.json with its wanted version, and then the project's own version."""
    fields = parse_fields(".json", text)
    for section in ("engines", "volta", "dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from table_at(fields, section).items()
    yield from re.findall(r"^(\w+)@(.+)", str(fields.get("packageManager")))
    yield PROJECT, fields.get("version")


def _read_composer_json(text: str) -> Iterator[tuple[str, object]]:
    """Yield each package that a composer.json requires, with its wanted version."""
    fields = parse_fields(".json", text)
    for name, wanted in (table_at(fields, "require") | table_at(fields, "require-dev")).items():
        yield name, wanted
        if name.partition("/")[0] == name.partition("/")[2]:  # phpunit/phpunit is known as PHPUnit
            yield name.partition("/")[0], wanted


def _read_pyproject(text: str) -> Iterator[tuple[str, object]]:
    """Yield each dependency in a pyproject.toml with its version, and the versions of Python and of the project."""
    fields = parse_fields(".toml", text)
    project, poetry = table_at(fields, "project"), table_at(fields, "tool", "poetry")
    groups = (*table_at(project, "optional-dependencies").values(), *table_at(fields, "dependency-groups").values())
    for group in (project.get("dependencies"), table_at(fields, "tool", "uv").get("dev-dependencies"), *groups):
        if isinstance(group, list):
            yield from _read_requirements("\n".join(one for one in group if isinstance(one, str)))
    for part in (poetry, *table_at(poetry, "group").values()):
        yield from table_at(part, "dependencies").items()
    yield "python", project.get("requires-python")
    yield PROJECT, project.get("version") or poetry.get("version")


def _read_requirements(text: str) -> _Pairs:
    """Return the name and the lowest version of each package in a list of Python requirements."""
    return [(found[1], found[2]) for found in map(_REQUIREMENT.match, text.splitlines()) if found]


def _read_cargo_toml(text: str) -> Iterator[tuple[str, object]]:
    """Yield each crate in a Cargo.toml with its wanted version, and the versions of Rust and of the project."""
    fields = parse_fields(".toml", text)
    for part in (fields, table_at(fields, "workspace"), *table_at(fields, "target").values()):
        for section in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from table_at(part, section).items()
        yield "rust", table_at(part, "package").get("rust-version")
        yield PROJECT, table_at(part, "package").get("version")


def _read_go_mod(text: str) -> Iterator[tuple[str, object]]:
    """Yield Go's version and each module's. A module is given under every ending of its path, such as `gin`."""
    yield from _regex_reader(go=r"^(?:go |toolchain go)(\S+)")(text)
    for module, version in re.findall(r"^(?:require)?[ \t]+(\S+/\S+) (v\S+)\r?$", text, re.MULTILINE):
        parts = re.sub(r"/v\d+$", "", module).split("/")
        yield from (("/".join(parts[start:]), version) for start in range(len(parts)))


def _read_mise_toml(text: str) -> _Pairs:
    """Return each tool in a mise.toml with its wanted versions."""
    tools = table_at(parse_fields(".toml", text), "tools").items()
    return [(name, "|".join(map(str, wanted)) if isinstance(wanted, list) else wanted) for name, wanted in tools]


def _regex_reader(*pairs: str, **named: str) -> _Reader:
    """Return a function that finds names and their versions in a manifest's text by regular expressions.

    Each of `pairs` captures a name and a version. Each of `named` captures only the version of its keyword.
    """

    def read(text: str) -> Iterator[tuple[str, object]]:
        """Yield each name and version that the patterns find in the text."""
        for pattern in pairs:
            yield from re.findall(pattern, text, re.MULTILINE)
        for name, pattern in named.items():
            for version in re.findall(pattern, text, re.MULTILINE):
                yield PROJECT if name == "project" else name, version

    return read


_IMAGE = r"(?:docker\.io/)?(?:library/)?([\w./-]+):([\w.-]+)"
_READERS: dict[str, _Reader] = {
    r"package\.json": _read_package_json,
    r"pnpm-workspace\.yaml": _regex_reader(r"^ +['\"]?([@\w./-]+)['\"]?: +['\"]?([\^~]?\d\S*)"),
    r"package-lock\.json": _regex_reader(r'^ {4}"node_modules/((?:@[^/"]+/)?[^/"]+)": \{\s+"version": "([^"]+)'),
    r"\.nvmrc|\.node-version": _regex_reader(node=r"\A(\S+)"),
    r"pyproject\.toml": _read_pyproject,
    r"requirements[\w.-]*\.txt": _read_requirements,
    r"(?:uv|poetry|pdm)\.lock": _regex_reader(r'^name = "([^"]+)"\s+version = "([^"]+)'),
    r"\.python-version": _regex_reader(python=r"^(\d\S*)"),
    r"go\.mod": _read_go_mod,
    r"Cargo\.toml": _read_cargo_toml,
    r"rust-toolchain(?:\.toml)?": _regex_reader(rust=r'^(?:channel *= *")?(\d[\d.]*)'),
    r"Gemfile|.*\.gemspec": _regex_reader(
        r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w-]+)["'](?:, *["']([^"']+))?""",
        ruby=r"""(?:^ruby|required_ruby_version *=) *["']([^"']+)""",
    ),
    r"Gemfile\.lock": _regex_reader(r"^ {4}([\w-]+) \((\d[^)]*)"),
    r"\.ruby-version": _regex_reader(ruby=r"\A(?:ruby-)?(\S+)"),
    r"composer\.json": _read_composer_json,
    r"composer\.lock": _regex_reader(r'^ {12}"name": "([^"]+)",\s+"version": "([^"]+)'),
    r"pom\.xml": _regex_reader(
        r"<artifactId>([^<]+)</artifactId>(?:\s*<version>([^<]+))?",
        r"<([\w-]+)\.version>([^<]+)",
        java=r"<(?:maven\.compiler\.(?:source|release)|release)>(?:1\.)?(\d+)",
    ),
    r"build\.gradle(?:\.kts)?": _regex_reader(
        r"""["'][\w.-]+:([\w.-]+):(\d[^"']*)["']""",
        r"""\bid[ (]+["']([\w.-]+)["']\)? version ["']([^"']+)""",
        java=r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|JavaVersion\.VERSION_(?:1_)?)(\d+)",
        kotlin=r'kotlin\("\w+"\) version "([^"]+)',
    ),
    r"libs\.versions\.toml": lambda text: table_at(parse_fields(".toml", text), "versions").items(),
    r"gradle-wrapper\.properties": _regex_reader(gradle=r"/gradle-(\d[\d.]*)"),
    r"\.java-version": _regex_reader(java=r"\A(?:1\.)?(\d\S*)"),
    r".*\.[cf]sproj|Directory\.\w+\.props": _regex_reader(
        r'<Package(?:Reference|Version) Include="([^"]+)"(?: Version="([^"]+))?',
        dotnet=r"[>;]net(\d+\.\d+)",
    ),
    r"global\.json": lambda text: [("dotnet", table_at(parse_fields(".json", text), "sdk"))],
    r"CMakeLists\.txt": _regex_reader(
        r"(?i)^[ \t]*(?:FetchContent_Declare|find_package)\(\s*([\w-]+)()",
        cmake=r"(?i)^cmake_minimum_required *\(VERSION (\d[\d.]*)",
        project=r"(?i)^project *\([^)]*?\bVERSION\s+(\d[\d.]*)",
    ),
    r"\.tool-versions": _regex_reader(r"^([\w-]+)[ \t]+(?:[a-z]+-)?(\S+)"),
    r"\.?mise\.toml": _read_mise_toml,
    r"(?:Docker|Container)file(?:\.[\w-]+)?|.*\.Dockerfile": _regex_reader(rf"^(?i:FROM) +(?:--\S+ +)?{_IMAGE}"),
    r"(?:docker-)?compose[\w.-]*\.ya?ml": _regex_reader(rf"^ +image: +['\"]?{_IMAGE}"),
}
_FILE_NAME = re.compile("|".join(f"({pattern})" for pattern in _READERS))


def _reader_for(name: str) -> _Reader | None:
    """Return the function that reads a manifest with this file name, or None if there is none."""
    found = _FILE_NAME.fullmatch(name)
    return list(_READERS.values())[found.lastindex - 1] if found and found.lastindex else None
