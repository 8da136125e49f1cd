"""Traces that resemble a known format closely enough to have been misread."""

import json

ASIDE = "Leave the invoices table alone, please."


def listing(n):
    return "\n".join(f"def rate_{n}_{line}(parcel): return parcel.weight * {line + 7 * n}" for line in range(12))


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "sessionId": "s"} | (
        {"content": content} if content else {}
    )


def session(during=(), after=(), steps=5):
    """A Claude Code session, with records `during` its second call, and `after` its last reply."""
    records = [{"type": "user", "message": {"role": "user", "content": "Find where rates are rounded."}}]
    for n in range(steps):
        call = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": f"cat rates{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": listing(n)}
        records.append({"type": "assistant", "message": {"id": f"m{n}", "role": "assistant", "content": [call]}})
        records += during if n == 1 else ()
        records.append({"type": "user", "message": {"role": "user", "content": [result]}})
    records += [{"type": "assistant", "message": {"id": "m", "role": "assistant", "content": "In rates3.py."}}, *after]
    parent, linked = None, []
    for n, record in enumerate(records):
        if record["type"] != "queue-operation":
            record, parent = {"uuid": f"u{n}", "parentUuid": parent, "sessionId": "s", **record}, f"u{n}"
        linked.append(record)
    return linked


def rows(column="trajectory"):
    def messages(n):
        steps = [[("ai", f"open rates{step}.py"), ("user", listing(n + step))] for step in range(3)]
        return [
            {"role": role, "text": text} for step in [[("user", f"Task {n}: mend it.")], *steps] for role, text in step
        ]

    return [{"instance_id": f"rates-{n}", column: messages(n), "exit_status": "submitted"} for n in range(3)]


def letta_code(arguments="argsText", result="resultText"):
    calls = [
        {"kind": "tool_call", "name": "Read", arguments: json.dumps({"file_path": f"rates{n}.py"}), result: listing(n)}
        for n in range(5)
    ]
    return [{"kind": "user", "text": "Find where rates are rounded."}, *calls, calls[0] | {"resultOk": False}]


def hermes(*fields):
    messages = [{"role": "user", "content": "Find where rates are rounded."}]
    for n in range(5):
        thought = f"The rounding may be in module {n}, since that one weighs the parcels. " * 4
        stored = {
            field: [{"type": "reasoning.text", "text": thought}] if "details" in field else thought for field in fields
        }
        call = {"id": f"c{n}", "type": "function", "function": {"name": "read", "arguments": f'{{"path": "r{n}.py"}}'}}
        messages.append({"role": "assistant", "content": f"Module {n} next.", **stored, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": listing(n)})
    return messages


def amp():
    messages = [{"role": "user", "content": [{"type": "text", "text": "Find where rates are rounded."}]}]
    runs = [{"status": "done", "result": {"output": listing(n), "exitCode": n}} for n in range(4)]
    for n, run in enumerate([*runs, {"status": "error", "error": {"message": "There is no such file."}}]):
        call = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"cmd": f"cat rates{n}.py"}}
        messages.append({"role": "assistant", "content": [call]})
        messages.append({"role": "user", "content": [{"type": "tool_result", "toolUseID": f"t{n}", "run": run}]})
    return [{"id": "T-1", "messages": messages}]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


ORIGINALS = {
    "queue": session([queue("enqueue", ASIDE), queue("remove")]),
    "rows": rows(),
    "letta-code": letta_code(),
    "hermes": hermes("reasoning", "reasoning_content"),
}
"""The folder `read_by_0_2_0` has what that release made of each, with `compact --budget 700`."""
