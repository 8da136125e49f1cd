"""The languages, tools, images and packages that a manifest declares, read from its text alone."""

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


def canonical(name: str) -> str:
    """Return the one spelling under which both a manifest's name and a line's name are compared."""
    name = re.sub(r"[ _]", "-", name.lower())
    name = re.sub(r"(?<=\w\w\w)\.?js$", "", name)
    return _ALIASES.get(name, name)


def is_manifest(path: str) -> bool:
    return _reader(posixpath.basename(path)) is not None


def is_lock(path: str) -> bool:
    return path.endswith((".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"))


@lru_cache(maxsize=1024)
def declared(path: str, text: str) -> dict[str, list[str]]:
    """Return each name that the manifest declares, with its versions. A range gives its lowest version."""
    found: dict[str, list[str]] = {}
    reader = _reader(posixpath.basename(path))
    for name, wanted in reader(text) if reader else ():
        wanted = wanted.get("version", "") if isinstance(wanted, dict) else wanted
        starts = (re.match(r"[\s>=~^v]*(\d{1,9}(?:\.\d{1,9}){0,2})", part) for part in str(wanted).split("|"))
        found.setdefault(canonical(name), []).extend(start[1] for start in starts if start)
    return found


def parsed(path: str, text: str) -> dict[str, Any]:
    """Return the fields of a JSON or TOML file, or none if it is broken."""
    try:
        fields = tomllib.loads(text) if path.endswith(".toml") else orjson.loads(text)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def table(fields: object, *keys: str) -> dict[str, Any]:
    """Return the table that the keys lead to, or an empty one."""
    for key in keys:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, dict) else {}


def _npm(text: str) -> Iterator[tuple[str, object]]:
    fields = parsed(".json", text)
    for section in ("engines", "volta", "dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from table(fields, section).items()
    yield from re.findall(r"^(\w+)@(.+)", str(fields.get("packageManager")))
    yield PROJECT, fields.get("version")


def _composer(text: str) -> Iterator[tuple[str, object]]:
    fields = parsed(".json", text)
    for name, wanted in (table(fields, "require") | table(fields, "require-dev")).items():
        yield name, wanted
        if name.partition("/")[0] == name.partition("/")[2]:  # phpunit/phpunit is known as PHPUnit
            yield name.partition("/")[0], wanted


def _pyproject(text: str) -> Iterator[tuple[str, object]]:
    fields = parsed(".toml", text)
    project, poetry = table(fields, "project"), table(fields, "tool", "poetry")
    groups = (*table(project, "optional-dependencies").values(), *table(fields, "dependency-groups").values())
    for group in (project.get("dependencies"), table(fields, "tool", "uv").get("dev-dependencies"), *groups):
        if isinstance(group, list):
            yield from _requirements("\n".join(one for one in group if isinstance(one, str)))
    for part in (poetry, *table(poetry, "group").values()):
        yield from table(part, "dependencies").items()
    yield "python", project.get("requires-python")
    yield PROJECT, project.get("version") or poetry.get("version")


def _requirements(text: str) -> _Pairs:
    return [(found[1], found[2]) for found in map(_REQUIREMENT.match, text.splitlines()) if found]


def _cargo(text: str) -> Iterator[tuple[str, object]]:
    fields = parsed(".toml", text)
    for part in (fields, table(fields, "workspace"), *table(fields, "target").values()):
        for section in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from table(part, section).items()
        yield "rust", table(part, "package").get("rust-version")
        yield PROJECT, table(part, "package").get("version")


def _go(text: str) -> Iterator[tuple[str, object]]:
    yield from _patterns(go=r"^(?:go |toolchain go)(\S+)")(text)
    for module, version in re.findall(r"^(?:require)?[ \t]+(\S+/\S+) (v\S+)\r?$", text, re.MULTILINE):
        parts = re.sub(r"/v\d+$", "", module).split("/")
        yield from (("/".join(parts[start:]), version) for start in range(len(parts)))


def _mise(text: str) -> _Pairs:
    tools = table(parsed(".toml", text), "tools").items()
    return [(name, "|".join(map(str, wanted)) if isinstance(wanted, list) else wanted) for name, wanted in tools]


def _patterns(*pairs: str, **named: str) -> _Reader:
    """Return a reader. Each of `pairs` captures a name and a version, and each of `named` the version of that name."""

    def read(text: str) -> Iterator[tuple[str, object]]:
        for pattern in pairs:
            yield from re.findall(pattern, text, re.MULTILINE)
        for name, pattern in named.items():
            for version in re.findall(pattern, text, re.MULTILINE):
                yield PROJECT if name == "project" else name, version

    return read


_IMAGE = r"(?:docker\.io/)?(?:library/)?([\w./-]+):([\w.-]+)"
_READERS: dict[str, _Reader] = {
    r"package\.json": _npm,
    r"pnpm-workspace\.yaml": _patterns(r"^ +['\"]?([@\w./-]+)['\"]?: +['\"]?([\^~]?\d\S*)"),
    r"package-lock\.json": _patterns(r'^ {4}"node_modules/((?:@[^/"]+/)?[^/"]+)": \{\s+"version": "([^"]+)'),
    r"\.nvmrc|\.node-version": _patterns(node=r"\A(\S+)"),
    r"pyproject\.toml": _pyproject,
    r"requirements[\w.-]*\.txt": _requirements,
    r"(?:uv|poetry|pdm)\.lock": _patterns(r'^name = "([^"]+)"\s+version = "([^"]+)'),
    r"\.python-version": _patterns(python=r"^(\d\S*)"),
    r"go\.mod": _go,
    r"Cargo\.toml": _cargo,
    r"rust-toolchain(?:\.toml)?": _patterns(rust=r'^(?:channel *= *")?(\d[\d.]*)'),
    r"Gemfile|.*\.gemspec": _patterns(
        r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w-]+)["'](?:, *["']([^"']+))?""",
        ruby=r"""(?:^ruby|required_ruby_version *=) *["']([^"']+)""",
    ),
    r"Gemfile\.lock": _patterns(r"^ {4}([\w-]+) \((\d[^)]*)"),
    r"\.ruby-version": _patterns(ruby=r"\A(?:ruby-)?(\S+)"),
    r"composer\.json": _composer,
    r"composer\.lock": _patterns(r'^ {12}"name": "([^"]+)",\s+"version": "([^"]+)'),
    r"pom\.xml": _patterns(
        r"<artifactId>([^<]+)</artifactId>(?:\s*<version>([^<]+))?",
        r"<([\w-]+)\.version>([^<]+)",
        java=r"<(?:maven\.compiler\.(?:source|release)|release)>(?:1\.)?(\d+)",
    ),
    r"build\.gradle(?:\.kts)?": _patterns(
        r"""["'][\w.-]+:([\w.-]+):(\d[^"']*)["']""",
        r"""\bid[ (]+["']([\w.-]+)["']\)? version ["']([^"']+)""",
        java=r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|JavaVersion\.VERSION_(?:1_)?)(\d+)",
        kotlin=r'kotlin\("\w+"\) version "([^"]+)',
    ),
    r"libs\.versions\.toml": lambda text: table(parsed(".toml", text), "versions").items(),
    r"gradle-wrapper\.properties": _patterns(gradle=r"/gradle-(\d[\d.]*)"),
    r"\.java-version": _patterns(java=r"\A(?:1\.)?(\d\S*)"),
    r".*\.[cf]sproj|Directory\.\w+\.props": _patterns(
        r'<Package(?:Reference|Version) Include="([^"]+)"(?: Version="([^"]+))?',
        dotnet=r"[>;]net(\d+\.\d+)",
    ),
    r"global\.json": lambda text: [("dotnet", table(parsed(".json", text), "sdk"))],
    r"CMakeLists\.txt": _patterns(
        r"(?i)^[ \t]*(?:FetchContent_Declare|find_package)\(\s*([\w-]+)()",
        cmake=r"(?i)^cmake_minimum_required *\(VERSION (\d[\d.]*)",
        project=r"(?i)^project *\([^)]*?\bVERSION\s+(\d[\d.]*)",
    ),
    r"\.tool-versions": _patterns(r"^([\w-]+)[ \t]+(?:[a-z]+-)?(\S+)"),
    r"\.?mise\.toml": _mise,
    r"(?:Docker|Container)file(?:\.[\w-]+)?|.*\.Dockerfile": _patterns(rf"^(?i:FROM) +(?:--\S+ +)?{_IMAGE}"),
    r"(?:docker-)?compose[\w.-]*\.ya?ml": _patterns(rf"^ +image: +['\"]?{_IMAGE}"),
}
_FILE_NAME = re.compile("|".join(f"({pattern})" for pattern in _READERS))


def _reader(name: str) -> _Reader | None:
    found = _FILE_NAME.fullmatch(name)
    return list(_READERS.values())[found.lastindex - 1] if found and found.lastindex else None
