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

_SCALAR_SCHEMAS: dict[type, Schema] = {
    Size: {"type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9][0-9,_.]* ?[kKmM]?$"},
    Duration: {"type": "string", "pattern": "^([Nn]ever|NEVER|[0-9]+([.][0-9]+)? ?([smhdwSMHDW]|[Mm]in|MIN))$"},
    Pattern: {"type": ["string", "number"], "description": "A regular expression."},
}


def policy_schema() -> Schema:
    """Return the JSON Schema of a policy file."""
    root, types = _generate(Sections)
    _make_partial(root, types)
    extends = {"type": "string", "default": "default", "description": "A bundled policy's name, or a file."}
    root["properties"] = {"extends": extends, **root["properties"]}
    return _document("policy", root, types)


def check_schema() -> Schema:
    """Return the JSON Schema of a check file."""
    return _document("check file", *_generate(CheckFile))


def lineage_schema() -> Schema:
    """Return the JSON Schema of a line in a lineage file, which is also that of a compacted record's `_acm`."""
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


def ledger_schema() -> Schema:
    """Return the JSON Schema of a line in a ledger."""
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


SCHEMAS: dict[str, Callable[[], Schema]] = {
    "policy": policy_schema,
    "check": check_schema,
    "lineage": lineage_schema,
    "ledger": ledger_schema,
}


def _generate(kind: type) -> tuple[Schema, Schema]:
    """Return the schema of a type, and by name the schemas of the types inside it."""
    _, types = msgspec.json.schema_components([kind], schema_hook=_scalar_schema)
    return types.pop(kind.__name__), types


def _scalar_schema(kind: type) -> Schema:
    """Return the schema of one of acmctl's own scalar types, such as a size or a duration."""
    return _SCALAR_SCHEMAS.get(kind, {"type": ["string", "number"]})


def _make_partial(schema: Schema, types: Schema) -> None:
    """Change a schema in place so that any key may be missing and any section empty, as in a policy that extends one.

    The items of a list must still be complete.
    """
    if "$ref" in schema:
        schema = types[schema["$ref"].rpartition("/")[2]]
    if schema.get("type") in ("object", "array"):
        schema["type"] = [schema["type"], "null"]
        schema.pop("required", None)
        for inner in (*schema.get("properties", {}).values(), schema.get("additionalProperties") or {}):
            _make_partial(inner, types)


def _document(title: str, root: Schema, types: Schema) -> Schema:
    """Return a complete JSON Schema document from its root schema and the types that it refers to."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"acmctl {title}"}
    return head | root | head | {"$defs": types}
