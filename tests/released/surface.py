"""Describes what a program can rely on in whichever acmctl is importable. It uses only released names.

surface.json is what this gave for 0.2.0 in the folder that test_surface.py lays out,
less the Python names that its docs never showed.
"""

import asyncio
import contextlib
import dataclasses
import inspect
import io
import json
import shlex
import sys
import typing
from importlib import import_module

import typer
from mcp import Client, StdioServerParameters

import acmctl
from acmctl.cli import COMMANDS, run

MEMORY = "--ledger ledger.jsonl --as-of 2026-03-10 --json"
RUNS = [
    "--version",
    "compact chat.jsonl --budget 1k -o new.jsonl",
    "compact chat.jsonl --budget 5",
    "compact absent.jsonl",
    "compact --no-such-option",
    "inspect session.jsonl --json",
    "show chat.small.jsonl s1-s5 --json",
    "show chat.jsonl s999",
    "verify chat.small.jsonl",
    "verify chat.small.jsonl --budget 100 --json",
    "checkpoint session.jsonl --json",
    "anticipate session.jsonl --json",
    "replay session.jsonl --budget 1k --json",
    "check retrieval.check.yaml --json",
    "check retrieval.check.yaml --policy append-only --json",
    "check absent.check.yaml --json",
    "policy list --json",
    "policy show every-key.yaml --json",
    "ingest writes.jsonl --ledger new-ledger.jsonl --json",
    f"memory list --status all {MEMORY}",
    f"memory history api.port {MEMORY}",
    f"memory history no.such.key {MEMORY}",
    f"memory retrieve {MEMORY}",
    f"memory retrieve port --explain {MEMORY}",
    f"memory diff --before append-only {MEMORY}",
    f"memory diff --before append-only --exit-code {MEMORY}",
    f"memory audit {MEMORY}",
    "memory export --ledger ledger.jsonl",
    f"memory diff --before append-only --all-scopes {MEMORY}",
    "memory copy ledger.jsonl copied.jsonl",
    "memory scan AGENTS.md mem0.json --json",
    "memory export --to changes --ledger tenants.jsonl",
    "memory audit --ledger tenants.jsonl --json",
    "show chat.jsonl --grep shelf --json",
    "status --json",
    *(
        f"memory {verb} --ledger new-ledger.jsonl --json"
        for verb in (
            "add cache.size 64",
            "feedback cache.size --success",
            "revoke cache.size",
            "restore cache.size",
            "confirm cache.size",
            "archive cache.size",
            "purge cache.size --yes",
            "repair",
        )
    ),
]


def commands():
    """Each command's arguments in order, and its options by flag."""
    app = typer.Typer(add_completion=False)
    for name in COMMANDS:
        command = import_module(f"acmctl.cli.{name}").command
        app.add_typer(command, name=name) if isinstance(command, typer.Typer) else app.command(name)(command)
    return dict(_leaves("acmctl", typer.main.get_command(app)))


def _leaves(name, command):
    if hasattr(command, "commands"):
        for inner, child in command.commands.items():
            yield from _leaves(f"{name} {inner}", child)
        return
    described = {"arguments": {}, "options": {}}
    for parameter in command.params:
        about = {"required": parameter.required}
        if parameter.default is not None:  # None leaves the choice to the command
            about["default"] = str(parameter.default)
        if parameter.multiple or parameter.nargs == -1:
            about["many"] = True
        if choices := getattr(parameter.type, "choices", None):
            about["choices"] = sorted(map(str, choices))
        if parameter.param_type_name == "argument":
            described["arguments"][str(len(described["arguments"]))] = about
        else:
            flags = parameter.opts + parameter.secondary_opts
            described["options"][flags[0]] = about | {"flags": flags, "takes_value": not parameter.is_flag}
    yield name, described


def runs():
    """The exit code of each of RUNS, and the JSON types that each field of its rows takes."""
    described = {}
    for line in RUNS:
        out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
            code = run(shlex.split(line))
        out.seek(0)
        fields = {}
        for row in [json.loads(text) for text in out if text.startswith("{")]:
            for field, kind in _fields(row):
                fields.setdefault(field, set()).update({kind} - {"NoneType"})
        described[line] = {"exit": code, "fields": {name: sorted(kinds) for name, kinds in sorted(fields.items())}}
    return described


def _fields(row, prefix=""):
    for name, value in row.items():
        yield prefix + name, "number" if type(value) in (int, float) else type(value).__name__
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield from _fields(inner, f"{prefix}{name}.")


def mcp_tools():
    async def listed():
        arguments = ["-m", "acmctl", "mcp", "--ledger", "ledger.jsonl", "--trace", "chat.jsonl"]
        home = {"PYTHONPATH": inspect.getfile(acmctl).removesuffix("__init__.py") + ".."}
        async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=home)) as client:
            return (await client.list_tools()).tools

    return {
        tool.name: {
            name: {"required": name in tool.input_schema.get("required", ())}
            | {key: schema[key] for key in ("type", "default", "enum") if key in schema}
            for name, schema in tool.input_schema["properties"].items()
        }
        for tool in asyncio.run(listed())
    }


def exports():
    """The signature of each exported function, and the bases and members of each exported class."""
    return {name: _described(getattr(acmctl, name)) for name in acmctl.__all__}


def _described(thing):
    if inspect.isfunction(thing):
        return _signature(thing)
    if not inspect.isclass(thing):
        return {}
    if typing.is_typeddict(thing):
        return {"keys": sorted(thing.__annotations__)}
    protocols = ("__init__", "__call__", "__iter__", "__len__", "__getitem__")
    names = {name for name in dir(thing) if not name.startswith("_") and not hasattr(Exception, name)}
    names |= {name for name in protocols if inspect.isfunction(getattr(thing, name, None))}
    names |= {name for name in getattr(thing, "__annotations__", ()) if not name.startswith("_")}
    if dataclasses.is_dataclass(thing) or hasattr(thing, "__struct_fields__"):
        names.discard("__init__")  # calls return these; callers do not make them
    members = {name: _described(getattr(thing, name, None)) for name in sorted(names)}
    bases = [base.__name__ for base in thing.__mro__[1:-1] if base.__name__ in acmctl.__all__ or base is UserWarning]
    return {"bases": bases, "members": members}


def _signature(function):
    described = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
        about = {"required": parameter.default is parameter.empty and not stars}
        if parameter.default is not parameter.empty:
            about["default"] = repr(parameter.default)
        if parameter.kind <= parameter.VAR_POSITIONAL:
            about["position"] = place
        described[stars or parameter.name] = about
    return described


def returned():
    """The public attributes of what calls return, which covers types that have no exported name."""
    ledger = acmctl.Ledger("returned.jsonl")
    ingested = ledger.ingest(["writes.jsonl"])
    written = ledger.add("cache.size", "64")
    retrieved, diff, audit = ledger.retrieve(explain=True), ledger.diff("append-only"), ledger.audit()
    values = {
        "Ledger": ledger,
        "BudgetError": acmctl.BudgetError("too small", 9),
        "ingest": ingested,
        "add": written,
        "add.effects": written.effects[0],
        "add.entry": written.entry,
        "history": ledger.history("api.port")[0],
        "retrieve": retrieved,
        "retrieve.explanations": retrieved.explanations[0],
        "diff": diff,
        "diff.differences": diff.differences[0],
        "audit": audit,
        "audit.findings": audit.findings[0],
        "purge": ledger.purge("cache.size"),
        "repair": ledger.repair(),
        "scan": acmctl.scan("mem0.json"),
        "Trace": acmctl.Trace("chat.jsonl"),
    }
    return {
        call: [name for name in dir(value) if name[0] != "_" and not hasattr(Exception, name)]
        for call, value in values.items()
    }


PARTS = {part.__name__: part for part in (commands, runs, mcp_tools, exports, returned)}
