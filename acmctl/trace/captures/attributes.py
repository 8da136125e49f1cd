"""A span's attributes as plain values."""

from typing import Any

from acmctl.trace.jsontext import dumps, get, list_at, loads, text_at


def decoded(attributes: Any) -> dict[str, Any]:
    """They are a map, or OTLP's list of keys and typed values."""
    if isinstance(attributes, dict):
        return attributes
    return {text_at(pair, "key"): _plain(get(pair, "value")) for pair in list_at(attributes)}


def _plain(value: Any) -> Any:
    match value:
        case {"arrayValue": array}:
            return [_plain(item) for item in list_at(array, "values")]
        case {"kvlistValue": pairs}:
            return decoded(list_at(pairs, "values"))
        case {"intValue": str(digits)}:  # 64 bits, so JSON has them as text
            return parsed(digits)
        case dict():
            return next(iter(value.values()), None)
    return value


def listed(attributes: dict[str, Any], name: str) -> list[Any]:
    """The list under `name`: as it is, as JSON in a string, or spelt out in keys such as `name.0.message.role`."""
    return list_at(parsed(attributes.get(name))) or numbered(attributes, name)


def numbered(attributes: dict[str, Any], prefix: str) -> list[Any]:
    tree: dict[str, Any] = {}
    for key in (key for key in attributes if key.startswith(f"{prefix}.")):
        *path, last = key.removeprefix(f"{prefix}.").split(".")[:12]
        node: Any = tree
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[last] = attributes[key]
    return list_at(_with_lists(tree))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isascii() and key.isdigit() and len(key) < 9 for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def parsed(value: Any) -> Any:
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError:
        return None


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else dumps(value)
