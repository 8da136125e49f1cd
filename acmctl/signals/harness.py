"""The words that harnesses put around text. They are recognised in every format, since one session comes in many."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from acmctl.policy.compact import Kind
from acmctl.trace.jsontext import strings, text_at
from acmctl.trace.model import Segment

_TALKS = r"(?:attempt_completion|\w+_mode_respond)\b"  # Cline's tools whose result is what the user says next
_HEADING = r"\[\w+(?:\s[^\n]*|\sfor\s'(?s:.*?)')?\]\sResult:"  # Cline's, which quotes a command with its line ends
_SPEAKERS: dict[Kind, str] = {
    "result": r"<returncode>|OBSERVATION:|<tool_response>|New Terminal Output:|<bash-std(?:out|err)>"
    r"|EXECUTION RESULT of \[[\w.-]+\]:"
    r"|(?:Call id: \S+\n)?Observation:\n|(?:Call id: \S+\n)?Error:\n(?s:.{0,9999}?)Now let's retry"
    rf"|(?!\[{_TALKS}){_HEADING}",
    "summary": r"This session is being continued from|Another language model started to solve"
    r"|<state_snapshot>",
    "memory": r"# AGENTS\.md instructions|<(?:user_instructions|memory|memories|acmctl-memory)[ >]"
    r"|<system-reminder>[^<]{0,400}(?:# claudeMd|Contents of \S+\.md)",
    "document": r"<(?:documents?|file_content|search_results?)[ >]"
    r"|Files attached by the user:\s+<file_content |This is file [\w-]+:\Z",
    "harness": r"<(?:system-reminder|task-notification|local-command-\w+|bash-input|environment_context|turn_aborted"
    r"|subagent_notification|skill|ide_\w+|environment_details|user_shell_command|user-prompt-submit-hook)>"
    r"|<user_info>(?!(?s:.*)<user_query>)|This is the (?:Gemini CLI|Qwen Code)\. We are setting up the context"
    r"|<teammate-message |<(?:session_context|hook_context|qwen:[\w-]+|info-msg|explicit_instructions)[ >]"
    rf"|\[{_TALKS}[^\n]*\] Result:(?!(?s:.*)<(?:feedback|user_message)>)|\[ERROR\] You did not use a tool"
    r"|\[TASK RESUMPTION\](?!(?s:.*)<user_message>)|\(The user did not provide a new message"
    r"|The user has provided feedback on the results\.[^<]*\Z"
    r"|\s*# (?:TODO LIST UPDATE|task_progress) |Now proceed and carry out this plan\.$|System: Potential loop"
    r"|\[Request interrupted|\[Image[: ][^\n]*\]\s*$|Caveat: The messages below|Base directory for this skill",
}
_NOTES = r"(?:\[acm [^\]\n]*\])++\s*"  # acmctl's own, which may stand before any text
_SPEAKER = re.compile(
    rf"\s*(?:{_NOTES})?(?:" + "|".join(f"(?P<{kind}>{start})" for kind, start in _SPEAKERS.items()) + ")"
)
_OPENING_HEADING = re.compile(rf"{_HEADING}\s*")
_REMINDERS = re.compile(r"\s*(?:<(system-reminder|system[_-]instruction)>.*?</\1>\s*)++(?=\S)", re.DOTALL)
_COMMAND = re.compile(r"\s*<command-")
_COMMAND_PARTS = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_CLIENT_NOTES = re.compile(
    r"\A<current_datetime>[^<]*</current_datetime>|<system([_-])reminder>(?:(?!<system.reminder>).)*</system\1reminder>\Z",
    re.DOTALL,
)
_WRAPPED = re.compile(
    r"(?:\A|\n)<(task|user_query|user_message|user_input|feedback|answer)(?: mode=\"\w+\")?>\s*(.*)</\1>", re.DOTALL
)
_WRAPPER_OPENS = ("<task>", "<user_", "<timestamp>", "<feedback>", "<answer>", "[", "The user ", "New ")
_BEFORE_ANSWER = re.compile(
    r"\A(?:User has answered your questions|Your questions have been answered|User (?:responded|selected)): "
    r"|\AUser has provided the following answers:"
)
_BEFORE_REASON = re.compile(r"the user said:|following (?:reason for the rejection|feedback):|\"feedback\": ?")
_AFTER_USER = re.compile(r"\. You can now continue with |\n\nNote: The user's next message")
_STOCK_PROMPT = re.compile(
    r"\s*(?:You are (?:Codex|Claude Code|Cline|the GitHub Copilot CLI)\b|You are [^\n]{0,60} running in the Codex CLI"
    r"|You are an interactive (?:agent|CLI tool) that helps users|You are an agent working with the user toward"
    r"|# Environment\nYou have been invoked|Available agent types for the Agent tool"
    r"|<(?:permissions instructions|collaboration_mode|(?:skills|apps|plugins)_instructions|model_switch)>)"
)
_RUN_HEADER = re.compile(
    r"(?:Command: .*\n)?(?:(?:Chunk ID|Wall time|Process |Exit code|Original token).*\n)+Output:\n"
)
_MID_TURN = re.compile(
    r"\[OUT-OF-BAND USER MESSAGE[^\]]{0,300}\]\s*(.*?)\s*\[/OUT-OF-BAND USER MESSAGE\]"
    r"|<system-reminder>\s*The user sent (?:a new|the following) message[^\n:]{0,40}:\s*(.*?)\s*"
    r"(?:\n\n(?:IMPORTANT: After|This is how Claude Code|Please address this)[^<]*)?</system-reminder>",
    re.DOTALL,
)
_REMINDER = re.compile(r"^<(system[-_]reminder)>(?:(?!<\1>).)*?</\1>", re.DOTALL | re.MULTILINE)
_TAIL = 8000  # characters at the end of a result, in which a harness may have added the user's words


class TextRange(NamedTuple):
    """A range of characters in one of a segment's texts."""

    segment: Segment
    text: int
    start: int
    end: int

    @classmethod
    def all_of(cls, segment: Segment) -> list["TextRange"]:
        """Return one range for the whole of each text in the segment."""
        return [cls(segment, index, 0, len(text)) for index, text in enumerate(segment.texts)]

    @property
    def words(self) -> str:
        """Return the text in this range."""
        return self.segment.texts[self.text][self.start : self.end]


def reminders(segment: Segment) -> Iterator[TextRange]:
    """Yield each note that a harness put in a segment between tags. In a result they stand last."""
    for index, text in enumerate(segment.texts):
        if "</system" in (text[-30:] if segment.kind == "result" else text):
            yield from (TextRange(segment, index, *note.span()) for note in _REMINDER.finditer(text))


def mid_turn_messages(segment: Segment) -> Iterator[tuple[TextRange, str]]:
    """Yield each message that was typed during a call and added to its result: all of it, and the user's own words."""
    for index, text in enumerate(segment.texts):
        if "USER MESSAGE]" in text or "The user sent " in text:
            for found in _MID_TURN.finditer(text, max(len(text) - _TAIL, 0)):
                yield TextRange(segment, index, *found.span()), found[1] or found[2] or ""


def speaker_of(text: str) -> Kind | None:
    """Return what a text in the user's role really is, judging by its start, or None if the person typed it."""
    if (match := _SPEAKER.match(text)) and not _REMINDERS.match(text):
        return next(speaker for speaker in _SPEAKERS if speaker == match.lastgroup)
    return None


def is_stock_prompt(text: str) -> bool:
    """True for system text that a coding client ships, and sends again in every session."""
    return bool(_STOCK_PROMPT.match(text))


def is_placeholder(reply: str) -> bool:
    """True for the reply that a client writes itself where the model gave none."""
    return reply == "No response requested."


def is_slash_command(text: str) -> bool:
    """True if the text is a client's record of a slash command that the user typed."""
    return bool(_COMMAND.match(text))


def command_words(text: str) -> list[str]:
    """Return the name of a slash command, followed by its arguments if it has any."""
    parts = dict(_COMMAND_PARTS.findall(text))
    return [words for part in ("name", "args") if (words := parts.get(part, "").strip())]


def without_notes(text: str) -> str:
    """Return a typed message or a file's text without what the client put before and after it."""
    text = text[before.end() :] if (before := _REMINDERS.match(text)) else text
    return _CLIENT_NOTES.sub("", unwrapped(text).strip()).strip()


def unwrapped(text: str) -> str:
    """Return what was typed, without the tags that some clients put around it."""
    wrapped = _WRAPPED.search(text) if text.startswith(_WRAPPER_OPENS) or text.endswith("</user_query>") else None
    return wrapped[2].strip() if wrapped else text


def answer_in(result: str) -> str:
    """Return the user's answer from the result of a question tool."""
    return _AFTER_USER.split(_BEFORE_ANSWER.sub("", without_notes(result)))[0]


def reason_in(refusal: str) -> str:
    """Return why the user refused a call or, if no reason is marked, the harness's own words about the refusal."""
    reason = _BEFORE_REASON.split(without_notes(refusal), maxsplit=1)[-1]
    return _AFTER_USER.split(reason)[0].partition(" The tool use was rejected (")[0].strip()


def stated_reason(refusal: str) -> str:
    """Return the reason that the user gave for a refusal, or an empty string if they gave none."""
    return reason_in(refusal) if _BEFORE_REASON.search(refusal, 0, 400) else ""


def launches_skill(result: str) -> bool:
    """True for the result after which a client sends a skill's text in the user's role."""
    return result.startswith("Launching skill: ")


def is_command_output(text: str) -> bool:
    """True for what a client printed for a slash command that it answered itself."""
    return text.lstrip().startswith("<local-command-std")


def heading_length(result: str) -> int:
    """Return the length of the heading that marks a text in the user's role as a tool's result, or 0."""
    heading = _OPENING_HEADING.match(result)
    return heading.end() if heading else 0


def header_length(output: str) -> int:
    """Return the number of characters that the harness put before what a command printed."""
    header = _RUN_HEADER.match(output, 0, 2000)
    return header.end() if header else 0


def questions_in(call: Segment) -> list[str]:
    """Return the questions that a call to a question tool puts to the user."""
    return [text for path, text in strings(call.arguments) if path and path[-1] in ("question", "prompt")]


def description_of(call: Segment) -> str:
    """Return the short description that the agent gave a call, such as a subagent's task, if it gave one."""
    return text_at(call.arguments, "description")


def workdir_of(call: Segment) -> str:
    """Return the folder in which the call asks for its command to run, or an empty string."""
    return next(filter(None, (text_at(call.arguments, key) for key in ("workdir", "cwd", "dir_path"))), "")


def overwrote_file(result: str) -> bool:
    """Return True if a write tool's result says that the file was there before."""
    return "has been updated" in result[:400]
