"""A resolved policy written out, with the place where each value was set."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
import yaml

from acmctl.base.yamlfile import Keys, Origin, Tree

_PLAIN = re.compile(r"(?!(true|false|null)$)([a-z_][\w.-]*|[1-9]\d*[kmhdw])", re.IGNORECASE | re.ASCII)
_COMMENT_COLUMN = 52


class Setting(NamedTuple):
    """One value of a policy, with its keys and the place where it was set."""

    keys: Keys
    value: Any
    origin: Origin

    @property
    def key(self) -> str:
        """Return the keys as one path, such as `compact.pins[0]` or `memory.keys["repo.branch"].exact`."""
        steps = (
            f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{msgspec.json.encode(key).decode()}]"
            for key in self.keys
        )
        return "".join(steps).removeprefix(".")


def settings(tree: Tree) -> Iterator[Setting]:
    """Yield each value that one file sets as a whole: a scalar, a list of words, a pin or a rule."""

    def walk(value: Any, keys: Keys) -> Iterator[Setting]:
        """Yield the settings in the value at `keys`."""
        if value and isinstance(value, dict):
            for key, inner in value.items():
                yield from walk(inner, (*keys, key))
        elif value and isinstance(value, list) and isinstance(value[0], dict):
            yield from (Setting((*keys, at), item, tree.origin((*keys, at))) for at, item in enumerate(value))
        else:  # a list by its first item, since a later file may repeat its heading and leave it empty
            yield Setting(keys, value, tree.origin((*keys, 0) if value and isinstance(value, list) else keys))

    return walk(tree.data, ())


def yaml_lines(tree: Tree) -> Iterator[str]:
    """Yield lines of YAML that load as the same policy, each with a comment on where its value was set."""
    opened: set[Keys] = set()
    for keys, value, origin in settings(tree):
        for depth in range(len(keys) - 1):
            if keys[: depth + 1] not in opened:
                opened.add(keys[: depth + 1])
                yield f"{'  ' * depth}{inline(keys[depth])}:"
        lead = "-" if isinstance(keys[-1], int) else f"{inline(keys[-1])}:"
        line = f"{'  ' * (len(keys) - 1)}{lead} {inline(value)}"
        yield f"{line:{_COMMENT_COLUMN}}  # {origin if origin.file.isprintable() else repr(str(origin))}"


def inline(value: Any) -> str:
    """Return a value as YAML on one line. Numbers have no exponent, which `read_yaml` would not accept."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, float):
        return f"{Decimal(repr(value)):f}"
    if not isinstance(value, str):
        return msgspec.json.encode(value).decode()
    if _PLAIN.fullmatch(value):
        return value
    printable = value.isprintable()
    return yaml.safe_dump(value, default_style="'" if printable else '"', allow_unicode=printable, width=2**30).strip()
