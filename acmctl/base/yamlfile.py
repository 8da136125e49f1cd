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
    def __init__(self, source: int | str) -> None:
        super().__init__(source)
        self.tokens = parse_size(source, "size")


@dataclass(frozen=True)
class Origin:
    file: str
    line: int

    def error(self, cause: str) -> AcmError:
        return AcmError.at(self.file, self.line, cause)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Tree:
    """Plain data, and where each value in it was written."""

    data: Any
    origins: dict[Keys, Origin]

    def origin(self, keys: Keys) -> Origin:
        """Where the value at `keys`, or the nearest one around it, was written."""
        return next(self.origins[keys[:end]] for end in range(len(keys), -1, -1) if keys[:end] in self.origins)

    def convert(self, kind: type[T]) -> T:
        room = MOST_SIZE

        def decode_within_room(kind: type, value: Any) -> Any:
            nonlocal room
            decoded = _decode(kind, value)
            if isinstance(decoded, Pattern) and (room := room - decoded.size) < 0:
                cause = f"its patterns together ask for over {MOST_SIZE:,} characters or repeats"
                raise AcmError.at(self.origin(()).file, None, f"{cause}. Use fewer, or + and * for counts.")
            return decoded

        try:
            return msgspec.convert(self.data, kind, dec_hook=decode_within_room)
        except msgspec.ValidationError as error:
            self._blame(self.data, kind, (), error)

    def _blame(self, data: Any, kind: Any, keys: Keys, error: Exception) -> NoReturn:
        """Descend to the value at fault. msgspec's own message leaves out the keys of mappings."""
        for key, expected in self._children(data, kind, keys):
            try:
                msgspec.convert(data[key], expected, dec_hook=_decode)
            except msgspec.ValidationError as inner:
                self._blame(data[key], expected, (*keys, key), inner)
        cause = str(error).partition(" - at `")[0].replace("Object missing required field", "needs").rstrip(".")
        if types_named := re.fullmatch("Expected `(.+)`, got `(.+)`", cause):
            wanted = " or ".join(_TYPES.get(name, name) for name in types_named[1].split(" | ") if name != "null")
            given = f"the text {data!r:.80}" if isinstance(data, str) else _TYPES.get(types_named[2], types_named[2])
            cause = f"expected {wanted}, got {given}"
        cause = re.sub(r"(?<=^Expected )`(\w+)`", lambda name: _TYPES.get(name[1], name[0]), cause)
        if choices := _choices(kind):
            cause = f"{data!r:.80} is not one of {', '.join(choices)}"
        name = ".".join(key for key in keys if isinstance(key, str)) or "the file"
        raise self.origin(keys).error(f"{name}: {cause[0].lower()}{cause[1:]}.") from None

    def _children(self, data: Any, kind: Any, keys: Keys) -> list[tuple[Any, Any]]:
        for option in _options(kind):
            base, arguments = typing.get_origin(option), typing.get_args(option)
            if isinstance(data, list) and base in (list, tuple, frozenset):
                return [(index, arguments[0]) for index in range(len(data))]
            if isinstance(data, dict) and base is dict:
                if choices := _choices(arguments[0]):
                    self.refuse_unknown(data, choices, keys)
                return [(key, arguments[1]) for key in data]
            if isinstance(data, dict) and isinstance(option, type) and issubclass(option, msgspec.Struct):
                fields = {field.encode_name: field.type for field in msgspec.structs.fields(option)}
                self.refuse_unknown(data, list(fields), keys)
                return [(key, fields[key]) for key in data]
        return []

    def refuse_unknown(self, data: dict[str, Any], valid: list[str], keys: Keys) -> None:
        for key in data:
            if key not in valid:
                listed = bool(keys) and isinstance(keys[-1], int) and len(data) == 1
                advice = suggest(key, valid) + (" If the line is plain text, put it in quotes." if listed else "")
                advice = "Write numbers without a comma." if key.isdigit() else advice
                raise self.origin((*keys, key)).error(f"unknown key {key!r:.80}. {advice}")


def suggest(word: str, valid: list[str]) -> str:
    """A sentence that names the nearest valid word, or all of them where none is near."""
    nearest = difflib.get_close_matches(word[:100].lower(), valid, 1, 0.5)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(valid)}."


def to_plain_data(value: Any) -> Any:
    """A converted value as plain data again."""
    return msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.source)


def read_yaml(path: Path, name: str | None = None) -> Tree:
    """Only `true`, `false`, `null` and plain numbers are anything but text, so `no` and `1:30` stay as written."""
    name = name or str(path)
    text = _read(path, name)
    try:
        _check_shape(text, name)
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        line = mark.line if mark else text.encode().count(b"\n", 0, getattr(error, "position", 0))
        problem = problem.removeprefix("but ")
        raise AcmError.at(name, line + 1, f"not valid YAML ({problem}). {_advice(problem, text, line)}") from None
    builder = _Builder(text, name)
    data = builder.build(root, ()) if root else None
    return Tree({} if data is None else data, builder.origins)


def _read(path: Path, name: str) -> str:
    """No more than a file within the limit could take, since this may be a trace that was named by mistake."""
    most = 4 * (MOST_CHARACTERS + 1)
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file).read(most + 1)
    except (OSError, EOFError, zlib.error):
        data = read_bytes(path)  # which names the cause
    if len(data) > most or len(text := decode(as_utf8(data, name), name)) > MOST_CHARACTERS:
        raise AcmError.at(name, None, f"is over {MOST_CHARACTERS:,} characters. Check that it is the file you meant.")
    return text


def _advice(problem: str, text: str, line: int) -> str:
    near = "\n".join([problem, *re.split("\r\n?|\n", text)[max(line - 1, 0) : line + 1]])
    general = "Check the indentation, and quote text that holds : # * [ or {."
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, near)), general)


def _check_shape(text: str, name: str) -> None:
    """Before composing, which is costly, and in which the C parser overflows its stack on deep nesting."""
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
        here = self.origins.setdefault(keys, self._origin(node))
        if len(keys) > MOST_DEPTH or len(self.origins) > MOST_VALUES or self._characters > MOST_TEXT:
            raise here.error(f"holds too much, or its aliases expand too far. Keep it to {MOST_VALUES:,} values.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise here.error(f"tags such as {node.tag!r:.80} are not supported. Quote text that starts with '!'.")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        text = self._scalar(node, is_pattern=keys[-1:] in (("pattern",), ("command",)))
        if getattr(node, "style", None):
            return text
        if _NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        return _WORDS.get(text.lower(), text)

    def _mapping(self, node: yaml.Node, keys: Keys) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            origin = self._origin(key)
            if not isinstance(key, yaml.ScalarNode):
                raise origin.error("a key must be plain text. Quote it.")
            if (name := self._scalar(key)) in mapping:
                raise origin.error(f"key {name!r:.80} stands twice. Keep one of them.")
            self.origins[(*keys, name)] = origin
            mapping[name] = self.build(value, (*keys, name))
        return mapping

    def _scalar(self, node: Any, is_pattern: bool = False) -> str:
        """Warns of what is valid YAML, but seldom says what its writer meant."""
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
        return Origin(self._name, node.start_mark.line + 1)


def _decode(kind: type, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected text or a number")
    try:
        return kind(str(value) if kind is Pattern else value)
    except AcmError as error:
        raise ValueError(str(error)) from None


def _options(kind: Any) -> tuple[Any, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def _choices(kind: Any) -> list[str]:
    literals = (option for option in _options(kind) if typing.get_origin(option) is typing.Literal)
    return [choice for literal in literals for choice in typing.get_args(literal)]
