"""A stand-in for Claude Code's side of a compaction. It writes the session's file as 2.1.358 does."""

import json
from itertools import count

from acmctl.live.hooks import answer

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


class Client:
    def __init__(self, file, **fields):
        self.file, self.fields, self.held, self.last = file, fields, [], None
        self.numbers, self.steps = count(1), 0
        file.parent.mkdir(parents=True, exist_ok=True)

    def write(self, **record):
        record = {"parentUuid": self.last, **self.fields, **record, "uuid": f"u{next(self.numbers)}"}
        with self.file.open("a") as stream:
            stream.write(json.dumps(record) + "\n")
        self.held.append(record)
        self.last = record["uuid"]

    def say(self, content, **fields):
        self.write(type="user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, context=1000):
        usage = {"input_tokens": context, "output_tokens": 9}
        message = {"id": f"m{next(self.numbers)}", "role": "assistant", "model": "claude-opus-5", "usage": usage}
        for block in blocks:
            self.write(type="assistant", message={**message, "content": [block]})

    def attach(self, kind, text, **fields):
        rendered = [{"content": f"<system-reminder>\n{text}\n</system-reminder>"}]
        self.write(type="attachment", attachment={"type": kind, "content": text, **fields}, rendered=rendered)

    def call(self, tool, arguments, output, context=1000):
        self.steps += 1
        self.reply(
            {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
            {"type": "text", "text": f"Step {self.steps}."},
            {"type": "tool_use", "id": f"t{self.steps}", "name": tool, "input": arguments},
            context=context,
        )
        self.say([{"type": "tool_result", "tool_use_id": f"t{self.steps}", "content": output}])

    def work(self, steps, context=1000):
        for step in range(self.steps + 1, self.steps + 1 + steps):
            rows = "\n".join(f"step {step} row {row} of the count" for row in range(60))
            self.call("Bash", {"command": f"./count billing/{step}"}, rows, context)

    def ask(self, event, **call):
        call = {"hook_event_name": event, "transcript_path": str(self.file), **call}
        return json.loads(answer(json.dumps(call).encode()))

    def compact(self, budget=4000, trigger="manual", **call):
        handles = [record["uuid"] for record in self.held if not is_hidden(record)]
        reply = self.ask("PluginCompact", handles=handles, budget=budget, trigger=trigger, **call)
        if "rows" in reply:
            self.install(reply["rows"])
        return reply

    def install(self, rows):
        groups = {}
        for record in self.held:
            if not is_hidden(record):
                groups[record["uuid"]] = [record]
            elif groups:
                groups[next(reversed(groups))].append(record)
        self.write(type="system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.last)
        self.held = []
        self.attach("date", "Today's date is 2027-01-02.")
        for row in rows:
            for record in groups[row["handle"]] if "handle" in row else ():
                self.write(**{**record, "parentUuid": self.last, "copyOf": record["uuid"]})
            if "handle" not in row:
                self.rebuild(row)

    def rebuild(self, row):
        blocks = [
            {"type": "tool_result", "tool_use_id": one["tool_use_id"], "content": one["text"]}
            for one in row.get("toolResults", ())
        ]
        blocks += [{"type": "text", "text": row["text"]}] if row["text"] else []
        blocks += [
            {"type": "tool_use", "id": one["tool_use_id"], "name": one["tool"], "input": one["input"]}
            for one in row["toolUses"]
        ]
        if row["role"] == "user":
            self.say(blocks, rowSource="hook")
        else:
            self.write(type="assistant", message={"role": "assistant", "model": "<synthetic>", "content": blocks})

    def rewind(self, prompt):
        place = next(place for place, record in enumerate(self.held) if prompt in json.dumps(record))
        del self.held[place:]
        self.last = self.held[-1]["uuid"] if self.held else None

    def fork(self, file):
        """Go on in a file that starts at the newest boundary."""
        lines = self.file.read_text().splitlines(keepends=True)
        file.write_text("".join(lines[max(at for at, line in enumerate(lines) if "compact_boundary" in line) :]))
        self.file = file

    @property
    def messages(self):
        """What the next request holds."""
        messages = []
        for record in self.held:
            message = record.get("message") or {"role": "user", "content": record["rendered"][0]["content"]}
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if not messages or messages[-1]["role"] != message["role"]:
                messages.append({"role": message["role"], "content": []})
            messages[-1]["content"] += blocks
        return messages

    @property
    def sent(self):
        return json.dumps(self.messages)


def is_hidden(record):
    return record["type"] == "attachment" or record.get("isMeta")
