"""The tool calls in a script, with those of their arguments that stand in its text. Nothing is run."""

import contextlib
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_BRANCHES = frozenset({"if_statement", "ternary_expression", "switch_statement", "while_statement", "for_statement"})
_DEFERRED = frozenset({"catch_clause", "function_declaration", "function_expression", "arrow_function"})
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
_UNKNOWN = "$UNKNOWN"  # in a command, it reads as what only the shell could tell
_MOST_NODES, _LONGEST = 50_000, 1_000_000  # nested loops and joined strings multiply


class ScriptCall(NamedTuple):
    """A call to a tool that a script makes."""

    tool: str
    arguments: Any
    """None stands for each value that only running the script would tell."""
    certain: bool = True
    """False under a condition, or in a function that may never be called."""


def calls_in(script: str) -> list[ScriptCall]:
    """Return each `tools.NAME(...)` call in order. A call in a loop over a literal list is given for each element."""
    from tree_sitter import Parser

    root, reader = Parser(_language()).parse(script.encode(errors="replace")).root_node, _ScriptReader()
    if not root.has_error:  # else none of it ran
        with contextlib.suppress(RecursionError):
            reader.value(root, True)
    return reader.calls


@cache
def _language() -> "Language":
    """Return tree-sitter's grammar of JavaScript, loading it on first use."""
    import tree_sitter_javascript
    from tree_sitter import Language

    return Language(tree_sitter_javascript.language())


class _ScriptReader:
    """Walks a script's syntax tree, follows its literal values, and collects its tool calls."""

    def __init__(self) -> None:
        self.calls: list[ScriptCall] = []
        self._names: dict[str, Any] = {}
        self._visits = 0

    def value(self, node: "Node | None", certain: bool) -> Any:
        """Return the value of a literal or of a name bound to one, or None. Record any tool calls on the way."""
        self._visits += 1
        if node is None or self._visits > _MOST_NODES:
            return None
        field, children = node.child_by_field_name, _children(node)
        match node.type:
            case "string" | "template_string":
                return self._string(children, certain)
            case "number":
                return int(_text(node)) if _text(node).isdecimal() and len(_text(node)) < 20 else None
            case "identifier" | "shorthand_property_identifier":
                return self._names.get(_text(node))
            case "array":
                return [self.value(child, certain) for child in children]
            case "object":
                pairs = [(c.child_by_field_name("key") or c, c.child_by_field_name("value") or c) for c in children]
                return {_text(key).strip("\"'"): self.value(value, certain) for key, value in pairs}
            case "member_expression":
                owner = self.value(field("object"), certain)
                return owner.get(_text(field("property"))) if isinstance(owner, dict) else None
            case "binary_expression":
                joins = _text(field("operator")) == "+"
                sides = [self.value(field("left"), certain), self.value(field("right"), certain and joins)]
                return _joined(sides) if joins and any(isinstance(side, str) for side in sides) else None
            case "variable_declarator" | "assignment_expression":
                self._bind(field("name") or field("left"), self.value(field("value") or field("right"), certain))
            case "for_in_statement":
                elements = self.value(field("right"), certain) if _text(field("operator")) == "of" else None
                self._loop(field("left"), elements, field("body"), certain)
            case "call_expression":
                return self._call(field("function"), field("arguments"), certain)
            case _:
                for index, child in enumerate(children):
                    skippable = node.type in _DEFERRED or (index > 0 and node.type in _BRANCHES)
                    self.value(child, certain and not skippable)
        return None

    def _string(self, pieces: "list[Node]", certain: bool, raw: bool = False) -> str:
        """Return the text of a string or a template. With `raw`, its escape sequences stay as they are."""
        return _joined(
            [
                self.value(next(iter(_children(piece)), None), certain)
                if piece.type == "template_substitution"
                else _unescaped(_text(piece))
                if piece.type == "escape_sequence" and not raw
                else _text(piece)
                for piece in pieces
            ]
        )

    def _call(self, function: "Node | None", arguments: "Node | None", certain: bool) -> Any:
        """Record a call to a tool, or follow `map`, `forEach`, `join` or `String.raw`. Return its value if known."""
        given = _children(arguments)
        if _text(function) == "String.raw":
            return self._string(given, certain, raw=True)
        owner = function and function.child_by_field_name("object")
        method = _text(function and function.child_by_field_name("property"))
        subject = self.value(owner or function, certain)
        if method in ("map", "forEach") and given and given[0].type == "arrow_function":
            field = given[0].child_by_field_name
            self._loop(next(iter(_children(field("parameters"))), field("parameter")), subject, field("body"), certain)
            return None
        values = [self.value(node, certain) for node in given]
        if _text(owner) == "tools" and method:
            self.calls.append(ScriptCall(method, values[0] if values else {}, certain))
        elif method == "join" and isinstance(subject, list) and values and isinstance(values[0], str):
            return _joined([piece for element in subject for piece in (values[0], element)][1:])
        return None

    def _loop(self, name: "Node | None", elements: Any, body: "Node | None", certain: bool) -> None:
        """Read a loop's body once for each element, or once as uncertain if the elements are unknown."""
        known = isinstance(elements, list)
        for element in elements if known else [None]:
            self._bind(name, element)
            self.value(body, certain and known)

    def _bind(self, pattern: "Node | None", value: Any) -> None:
        """Assign the value to a name, or its parts to the names in a destructuring pattern."""
        if pattern and pattern.type == "array_pattern":
            for index, name in enumerate(_children(pattern)):
                self._bind(name, value[index] if isinstance(value, list) and index < len(value) else None)
        elif pattern and pattern.type == "object_pattern":
            for name in _children(pattern):
                self._bind(name, value.get(_text(name)) if isinstance(value, dict) else None)
        else:
            self._names[_text(pattern)] = value if _is_small_enough(value) else None


def _is_small_enough(value: Any) -> bool:
    """True if the value has fewer than 2,000 parts. A script can double a value again and again."""
    waiting = [value]
    for _ in range(2000):
        if not waiting:
            return True
        last = waiting.pop()
        waiting += last.values() if isinstance(last, dict) else last if isinstance(last, list) else ()
    return False


def _children(node: "Node | None") -> "list[Node]":
    """Return the node's named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def _text(node: "Node | None") -> str:
    """Return the node's source text, or an empty string for no node."""
    return node.text.decode() if node and node.text else ""


def _joined(pieces: list[Any]) -> str:
    """Return the pieces as one string, with a placeholder for each unknown piece or for an overlong result."""
    texts = [str(piece) if isinstance(piece, str | int) else _UNKNOWN for piece in pieces]
    return "".join(texts) if sum(map(len, texts)) <= _LONGEST else _UNKNOWN


def _unescaped(escape: str) -> str:
    """Return the character that an escape sequence in a JavaScript string stands for."""
    if escape[1] not in "ux" or len(escape) == 2:
        return _ESCAPES.get(escape[1:], escape[1:])
    code = int(escape[2:].strip("{}"), 16)
    return chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else "\ufffd"
