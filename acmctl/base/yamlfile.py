"""YAML files that people write, read as plain data and checked against a type. Errors name the line."""

import difflib
import gzip
import re
import types
import typing
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec
import yaml

from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, decode, read_bytes
from acmctl.base.patterns import MOST_SIZE, Pattern
from acmctl.base.units import parse_size

T = TypeVar("T")
Keys = tuple[str | int, ...]

MOST_CHARACTERS = 1_000_000
MOST_VALUES, MOST_TEXT = 100_000, 10 * MOST_CHARACTERS  # after aliases are expanded
MOST_DEPTH = 32

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,17})(\.\d+)?|\.\d+")
_ADVICE = {
    "^exceeded maximum nesting": "Flatten it.",
    "```": "Remove the Markdown fence.",
    "\t": "Use spaces, not tabs.",
    "\xa0": "Replace the no-break space with a plain one.",
    r"(?m)^ *[–—•] ": "Start a list item with a plain hyphen.",
    "[“‘]": "Use straight quotes.",
    "[\0-\b\x0e-\x1f]": "Remove it.",
    r"(?m)^---\s*$": "Keep one document, without a `---` after it.",
    r"\\": "Put text with a backslash in single quotes.",
}
_CURLY = re.compile("“[^“”]*”|‘[^‘’]*’")
_THOUSANDS = re.compile(r",\d{3}(?![\w.])")
_TYPES = {
    "object": "a mapping",
    "array": "a list",
    "str": "text",
    "null": "nothing",
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
}
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A mapping with known keys."""


class Scalar:
    """A value with a spelling of its own, such as `32k`. The constructor raises `AcmError` for a bad one."""

    def __init__(self, source: Any) -> None:
        self.source = source


class Size(Scalar):
    """A number of tokens, written like `32k`."""

    def __init__(self, source: int | str) -> None:
        super().__init__(source)
        self.tokens = parse_size(source, "size")


@dataclass(frozen=True)
class Origin:
    """The file and line where a value was written."""

    file: str
    line: int

    def error(self, cause: str) -> AcmError:
        """Return an error at this file and line."""
        return AcmError.at(self.file, self.line, cause)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Tree:
    """Plain data, and where each value in it was written."""

    data: Any
    origins: dict[Keys, Origin]

    def origin(self, keys: Keys) -> Origin:
        """Return where the value at `keys`, or the nearest one around it, was written."""
        return next(self.origins[keys[:end]] for end in range(len(keys), -1, -1) if keys[:end] in self.origins)

    def convert(self, kind: type[T]) -> T:
        """Return the data as the type `kind`, or raise an `AcmError` that names the line of the bad value."""
        room = MOST_SIZE

        def decode_within_room(kind: type, value: Any) -> Any:
            """Return a decoded scalar, and raise if the file's patterns together have become too large."""
            nonlocal room
            decoded = _decode_scalar(kind, value)
            if isinstance(decoded, Pattern) and (room := room - decoded.size) < 0:
                cause = f"its patterns together ask for over {MOST_SIZE:,} characters or repeats"
                raise AcmError.at(self.origin(()).file, None, f"{cause}. Use fewer, or + and * for counts.")
            return decoded

        try:
            return msgspec.convert(self.data, kind, dec_hook=decode_within_room)
        except msgspec.ValidationError as error:
            self._raise_at_bad_value(self.data, kind, (), error)

    def _raise_at_bad_value(self, data: Any, kind: Any, keys: Keys, error: Exception) -> NoReturn:
        """Find the innermost value that fails to convert, and raise an `AcmError` with its line and keys."""
        for key, expected in self._expected_child_types(data, kind, keys):
            try:
                msgspec.convert(data[key], expected, dec_hook=_decode_scalar)
            except msgspec.ValidationError as inner:
                self._raise_at_bad_value(data[key], expected, (*keys, key), inner)
        cause = str(error).partition(" - at `")[0].replace("Object missing required field", "needs").rstrip(".")
        if types_named := re.fullmatch("Expected `(.+)`, got `(.+)`", cause):
            wanted = " or ".join(_TYPES.get(name, name) for name in types_named[1].split(" | ") if name != "null")
            given = f"the text {data!r:.80}" if isinstance(data, str) else _TYPES.get(types_named[2], types_named[2])
            cause = f"expected {wanted}, got {given}"
        cause = re.sub(r"(?<=^Expected )`(\w+)`", lambda name: _TYPES.get(name[1], name[0]), cause)
        if choices := _literal_values(kind):
            cause = f"{data!r:.80} is not one of {', '.join(choices)}"
        name = ".".join(key for key in keys if isinstance(key, str)) or "the file"
        raise self.origin(keys).error(f"{name}: {cause[0].lower()}{cause[1:]}.") from None

    def _expected_child_types(self, data: Any, kind: Any, keys: Keys) -> list[tuple[Any, Any]]:
        """Return each key or index of `data` with the type that `kind` expects there. Raise for an unknown key."""
        for option in _union_members(kind):
            base, arguments = typing.get_origin(option), typing.get_args(option)
            if isinstance(data, list) and base in (list, tuple, frozenset):
                return [(index, arguments[0]) for index in range(len(data))]
            if isinstance(data, dict) and base is dict:
                if choices := _literal_values(arguments[0]):
                    self.refuse_unknown(data, choices, keys)
                return [(key, arguments[1]) for key in data]
            if isinstance(data, dict) and isinstance(option, type) and issubclass(option, msgspec.Struct):
                fields = {field.encode_name: field.type for field in msgspec.structs.fields(option)}
                self.refuse_unknown(data, list(fields), keys)
                return [(key, fields[key]) for key in data]
        return []

    def refuse_unknown(self, data: dict[str, Any], valid: list[str], keys: Keys) -> None:
        """Raise `AcmError` if the mapping at `keys` has a key that is not in `valid`."""
        for key in data:
            if key not in valid:
                listed = bool(keys) and isinstance(keys[-1], int) and len(data) == 1
                advice = suggest(key, valid) + (" If the line is plain text, put it in quotes." if listed else "")
                advice = "Write numbers without a comma." if key.isdigit() else advice
                raise self.origin((*keys, key)).error(f"unknown key {key!r:.80}. {advice}")


def suggest(word: str, valid: list[str]) -> str:
    """Return a sentence that names the nearest valid word, or all of them where none is near."""
    nearest = difflib.get_close_matches(word[:100].lower(), valid, 1, 0.5)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(valid)}."


def to_plain_data(value: Any) -> Any:
    """Return a converted value as dicts, lists and scalars again."""
    return msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.source)


def read_yaml(path: Path, name: str | None = None) -> Tree:
    """Return the data in a YAML file, with the line of each value. `name` is what errors call the file.

    Only `true`, `false`, `null` and plain numbers are anything but text, so `no` and `1:30` stay as written.
    """
    name = name or str(path)
    text = _read_limited(path, name)
    try:
        _check_depth_and_size(text, name)
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        line = mark.line if mark else text.encode().count(b"\n", 0, getattr(error, "position", 0))
        problem = problem.removeprefix("but ")
        raise AcmError.at(
            name, line + 1, f"not valid YAML ({problem}). {_syntax_advice(problem, text, line)}"
        ) from None
    builder = _Builder(text, name)
    data = builder.build(root, ()) if root else None
    return Tree({} if data is None else data, builder.origins)


def _read_limited(path: Path, name: str) -> str:
    """Return the file's text. Reading stops at the size limit, since a huge trace may be named by mistake."""
    most = 4 * (MOST_CHARACTERS + 1)
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file).read(most + 1)
    except (OSError, EOFError, zlib.error):
        data = read_bytes(path)  # which names the cause
    if len(data) > most or len(text := decode(as_utf8(data, name), name)) > MOST_CHARACTERS:
        raise AcmError.at(name, None, f"is over {MOST_CHARACTERS:,} characters. Check that it is the file you meant.")
    return text


def _syntax_advice(problem: str, text: str, line: int) -> str:
    """Return a sentence on how to fix a syntax error, from the parser's message and the text near `line`."""
    near = "\n".join([problem, *re.split("\r\n?|\n", text)[max(line - 1, 0) : line + 1]])
    general = "Check the indentation, and quote text that holds : # * [ or {."
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, near)), general)


def _check_depth_and_size(text: str, name: str) -> None:
    """Raise `AcmError` if the YAML is nested too deeply or has too many values.

    This runs before composing, which is costly, and in which the C parser overflows its stack on deep nesting.
    """
    depth = 0
    for number, event in enumerate(yaml.parse(text, _Loader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            line = event.start_mark.line if event.start_mark else 0
            raise AcmError.at(name, line + 1, f"is nested over {MOST_DEPTH} deep. Flatten it.")
        if number > 3 * MOST_VALUES:  # a value takes at most three events: its key, its start and its end
            raise AcmError.at(name, None, f"holds over {MOST_VALUES:,} values. Check that it is the file you meant.")


class _Builder:
    """Turns the nodes of one file into plain data."""

    def __init__(self, text: str, name: str) -> None:
        self.origins: dict[Keys, Origin] = {(): Origin(name, 1)}
        self._text, self._name, self._characters = text.removeprefix("\ufeff"), name, 0

    def build(self, node: yaml.Node, keys: Keys) -> Any:
        """Return the node at `keys` as plain data, and record the line of each value in it."""
        here = self.origins.setdefault(keys, self._origin(node))
        if len(keys) > MOST_DEPTH or len(self.origins) > MOST_VALUES or self._characters > MOST_TEXT:
            raise here.error(f"holds too much, or its aliases expand too far. Keep it to {MOST_VALUES:,} values.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise here.error(f"tags such as {node.tag!r:.80} are not supported. Quote text that starts with '!'.")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._build_mapping(node, keys)
        text = self._scalar_text(node, is_pattern=keys[-1:] in (("pattern",), ("command",)))
        if getattr(node, "style", None):
            return text
        if _NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        return _WORDS.get(text.lower(), text)

    def _build_mapping(self, node: yaml.Node, keys: Keys) -> dict[str, Any]:
        """Return a mapping node as a dict, refusing a key that is repeated or is not text."""
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            origin = self._origin(key)
            if not isinstance(key, yaml.ScalarNode):
                raise origin.error("a key must be plain text. Quote it.")
            if (name := self._scalar_text(key)) in mapping:
                raise origin.error(f"key {name!r:.80} stands twice. Keep one of them.")
            self.origins[(*keys, name)] = origin
            mapping[name] = self.build(value, (*keys, name))
        return mapping

    def _scalar_text(self, node: Any, is_pattern: bool = False) -> str:
        """Return a scalar node's text, and warn if it is valid YAML that seldom says what its writer meant."""
        text: str = node.value
        self._characters += len(text)
        doubt = None
        if not node.style and _CURLY.fullmatch(text):
            doubt = "keeps its curly quotes, which YAML takes for text. Use straight ones"
        elif not node.style and (text.startswith("\xa0") or ":\xa0" in text):
            doubt = "holds a no-break space, which YAML takes for text. Use a plain one"
        elif not node.style and text.isdigit() and _THOUSANDS.match(self._text, node.end_mark.index):
            doubt = "ends at the comma after it. Write a number without commas, and a list with a space after each"
        elif is_pattern and "\b" in text:
            doubt = r"holds a backspace, which is what \b means in double quotes. Use single quotes"
        elif is_pattern and node.style in ("|", ">") and text.find("\n") == len(text) - 1:
            doubt = f"must match its line end too. Write {node.style}- to leave that out"
        if doubt:
            warnings.warn(f"{self._origin(node)}: {text!r:.80} {doubt}.", stacklevel=1)
        return text

    def _origin(self, node: yaml.Node) -> Origin:
        """Return the file and line at which the node starts."""
        return Origin(self._name, node.start_mark.line + 1)


def _decode_scalar(kind: type, value: Any) -> Any:
    """Return a text or number as `kind`, such as a `Size` or a `Pattern`. Raise ValueError for a bad one."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected text or a number")
    try:
        return kind(str(value) if kind is Pattern else value)
    except AcmError as error:
        raise ValueError(str(error)) from None


def _union_members(kind: Any) -> tuple[Any, ...]:
    """Return the members of a union type, or just the type if it is not a union."""
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def _literal_values(kind: Any) -> list[str]:
    """Return the values that a `Literal` type, or a union with one, allows."""
    literals = (option for option in _union_members(kind) if typing.get_origin(option) is typing.Literal)
    return [choice for literal in literals for choice in typing.get_args(literal)]
