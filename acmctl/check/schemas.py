"""JSON Schemas, made from the types that read and write the files. schemas/ holds a copy of each."""

from collections.abc import Callable
from typing import Any

import msgspec

from acmctl.base.patterns import Pattern
from acmctl.base.yamlfile import Size
from acmctl.check.spec import CheckFile
from acmctl.compaction.lineage import VERSION as LINEAGE_VERSION
from acmctl.compaction.lineage import Header, Row
from acmctl.memory import events
from acmctl.memory.storage import logfile
from acmctl.policy import Sections
from acmctl.policy.memory import Duration

Schema = dict[str, Any]

_SPELLINGS: dict[type, Schema] = {
    Size: {"type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9][0-9,_.]* ?[kKmM]?$"},
    Duration: {"type": "string", "pattern": "^([Nn]ever|NEVER|[0-9]+([.][0-9]+)? ?([smhdwSMHDW]|[Mm]in|MIN))$"},
    Pattern: {"type": ["string", "number"], "description": "A regular expression."},
}


def policy() -> Schema:
    """A policy file."""
    root, types = _generate(Sections)
    _make_partial(root, types)
    extends = {"type": "string", "default": "default", "description": "A bundled policy's name, or a file."}
    root["properties"] = {"extends": extends, **root["properties"]}
    return _document("policy", root, types)


def check() -> Schema:
    """A check file."""
    return _document("check file", *_generate(CheckFile))


def lineage() -> Schema:
    """A line of a lineage file, or the `_acm` of a compacted record."""
    (row, header), types = msgspec.json.schema_components([Row, Header])
    types["Header"]["properties"]["version"] = {"enum": list(range(1, LINEAGE_VERSION + 1))}
    root = {
        "type": "object",
        "if": {"required": ["segments"]},
        "then": {"properties": {"segments": {"type": "array", "items": row}}},
        "else": row,
        "dependentSchemas": dict.fromkeys(types["Header"]["properties"], header),
    }
    return _document("lineage", root, types)


def ledger() -> Schema:
    """A line of a ledger."""
    (event, envelope), types = msgspec.json.schema_components([events.Event, logfile.Envelope])
    own = {"v": {"enum": [1, events.VERSION]}, "sum": {"type": "string", "pattern": "^[0-9a-f]{16}$"}}
    common = {name: types["Event"]["properties"][name] for name in logfile.COMMON_FIELDS}
    written = types.pop(envelope["$ref"].rpartition("/")[2])
    root = {
        "type": "object",
        "properties": own | common | written["properties"],
        "required": sorted({*own, *common, *written["required"]}),
        # Another type may give a field another meaning.
        "if": {"properties": {"type": {"enum": list(logfile.EVENT_TYPES)}}},
        "then": event,
    }
    return _document("ledger line", root, types)


SCHEMAS: dict[str, Callable[[], Schema]] = {"policy": policy, "check": check, "lineage": lineage, "ledger": ledger}


def _generate(kind: type) -> tuple[Schema, Schema]:
    """The schema of a type, and those of the types in it."""
    _, types = msgspec.json.schema_components([kind], schema_hook=_spelling)
    return types.pop(kind.__name__), types


def _spelling(kind: type) -> Schema:
    return _SPELLINGS.get(kind, {"type": ["string", "number"]})


def _make_partial(schema: Schema, types: Schema) -> None:
    """As policies merge: a mapping may give any of its keys, and a heading may be empty. List items stay whole."""
    if "$ref" in schema:
        schema = types[schema["$ref"].rpartition("/")[2]]
    if schema.get("type") in ("object", "array"):
        schema["type"] = [schema["type"], "null"]
        schema.pop("required", None)
        for inner in (*schema.get("properties", {}).values(), schema.get("additionalProperties") or {}):
            _make_partial(inner, types)


def _document(title: str, root: Schema, types: Schema) -> Schema:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"acmctl {title}"}
    return head | root | head | {"$defs": types}
