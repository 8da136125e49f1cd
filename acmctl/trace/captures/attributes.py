"""A span's attributes as plain values."""

from typing import Any

from acmctl.trace.jsontext import dumps, get, list_at, loads, text_at


def attributes_as_dict(attributes: Any) -> dict[str, Any]:
    """Return a span's attributes as a dict. They may be given as one, or as OTLP's list of typed values."""
    if isinstance(attributes, dict):
        return attributes
    return {text_at(pair, "key"): _from_otlp_value(get(pair, "value")) for pair in list_at(attributes)}


def _from_otlp_value(value: Any) -> Any:
    """Return one of OTLP's typed values, such as `{"intValue": "3"}`, as a plain Python value."""
    match value:
        case {"arrayValue": array}:
            return [_from_otlp_value(item) for item in list_at(array, "values")]
        case {"kvlistValue": pairs}:
            return attributes_as_dict(list_at(pairs, "values"))
        case {"intValue": str(digits)}:  # 64 bits, so JSON has them as text
            return parse_if_string(digits)
        case dict():
            return next(iter(value.values()), None)
    return value


def list_attribute(attributes: dict[str, Any], name: str) -> list[Any]:
    """Return the list under `name`, stored as it is, as JSON in a string, or in keys such as `name.0.role`."""
    return list_at(parse_if_string(attributes.get(name))) or list_from_dotted_keys(attributes, name)


def list_from_dotted_keys(attributes: dict[str, Any], prefix: str) -> list[Any]:
    """Return the list that keys such as `prefix.0.role` and `prefix.1.role` spell out."""
    tree: dict[str, Any] = {}
    for key in (key for key in attributes if key.startswith(f"{prefix}.")):
        *path, last = key.removeprefix(f"{prefix}.").split(".")[:12]
        node: Any = tree
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[last] = attributes[key]
    return list_at(_numbered_dicts_to_lists(tree))


def _numbered_dicts_to_lists(node: Any) -> Any:
    """Return the value with each dict whose keys are all numbers turned into a list."""
    if not isinstance(node, dict):
        return node
    if node and all(key.isascii() and key.isdigit() and len(key) < 9 for key in node):
        return [_numbered_dicts_to_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _numbered_dicts_to_lists(value) for key, value in node.items()}


def parse_if_string(value: Any) -> Any:
    """Return the JSON in a string, or None if it is invalid. Any other value is returned as it is."""
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError:
        return None


def as_text(value: Any) -> str:
    """Return a string as it is, "" for None, and any other value as JSON."""
    return "" if value is None else value if isinstance(value, str) else dumps(value)
