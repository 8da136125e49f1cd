"""What a tool's result or a harness's note is to the conversation, beyond its kind. Each harness has its own words."""

import re
from typing import Literal

from acmctl.signals.actions import action
from acmctl.signals.harness import answer_in, heading_length, stated_reason
from acmctl.trace.model import Segment

Role = Literal["answer", "refusal", "approval", "skill", "report", "pointer"]
"""
answer    The user's answer to a question tool.
refusal   The user refused the call, and may have said why.
approval  The user approved the plan in the call.
skill     Instructions that were loaded for a task.
report    What a subagent or a background task sent back.
pointer   It holds no text of its own, but says that an earlier read of the file still stands.
"""

_TOOLS: dict[Role, str] = {
    "answer": r"ask_?user\w*|request_?user_?input\w*|question|ask_followup_question|ask_?human|(?-i:AskQuestion)"
    r"|handoff_to_user|get_user_choice|user_input",
    "approval": r"exit_?plan_?mode|plan_exit",
    "skill": r"skill|(?:activate|use|load)_skill|slashcommand",
    "report": r"agent|task|taskoutput|(?:wait|close|read)_agent|subagent|use_subagents|new_task|delegate\w*",
}
_TOOL = re.compile(r"(?:.*(?:__|\.))?(?:" + "|".join(f"(?P<{r}>{n})" for r, n in _TOOLS.items()) + ")", re.IGNORECASE)
_OPENINGS: dict[Role, str] = {
    "skill": r"Base directory for this skill|<skill[ >_-]",
    "report": r"<(?:task-notification|subagent_notification|teammate-message)[ >]",
}
_OPENING = re.compile(r"\s*(?:" + "|".join(f"(?P<{r}>{words})" for r, words in _OPENINGS.items()) + ")")
_REFUSAL = re.compile(  # only at the very start, or any output that quotes such words would pass for the user's
    r"\W{0,4}(?:(?:Error|error\W+|output\W+|tool_use_error>|Operation Cancelled\] Reason)\W*)?"
    r"(?:The user (?:doesn't want to|rejected|denied|declined)|User (?:rejected|denied|declined)"
    r"|(?:exec(?:_command)? command|patch) rejected by user|The user has declined|status\W+denied\W)"
)
_FEEDBACK = re.compile(
    r'<user_message>|The user (?:has )?provided (?:the following )?feedback|\{"status": ?"approved", ?"feedback"'
)
_POINTER = re.compile(r"(?:<[\w-]+>\s*)?(?:File|Wasted call\W+file) (?:is )?unchanged since", re.IGNORECASE)
_NO_REPORT = re.compile(
    r'Async agent launched|Spawned successfully|\{"status": ?\{\}|<retrieval_status>(?:timeout|not_ready)'
)
_ROLES: dict[str | None, Role] = {role: role for role in _TOOLS}


def role_of(segment: Segment) -> Role | None:
    """Return the special role of a result or of a harness's note, or None, as most have none."""
    if segment.kind not in ("result", "harness"):
        return None
    texts = (
        text[(start := heading_length(text)) : start + 200]
        for body in segment.bodies[segment.call_bodies :]
        for _, text in body.texts
    )
    opening = next(filter(None, texts), "")
    if segment.kind == "harness":
        return _ROLES[match.lastgroup] if (match := _OPENING.match(opening)) else None
    if _REFUSAL.match(opening):
        return "refusal"
    if _FEEDBACK.match(opening) and action(segment).verb not in ("read", "search"):
        return "answer"
    if _POINTER.match(opening):
        return "pointer"
    if tool := _TOOL.fullmatch(segment.tool_name):
        return None if segment.failed or _NO_REPORT.match(opening) else _ROLES[tool.lastgroup]
    return "skill" if any(path.endswith("SKILL.md") for path in files_read(segment, ("SKILL.md",))) else None


def users_words_in(decision: Segment) -> str:
    """Return what the user wrote in an answer or a refusal, or an empty string if they gave no reason."""
    text = "\n".join(decision.texts[sum(len(body.texts) for body in decision.bodies[: decision.call_bodies]) :])
    return stated_reason(text) if role_of(decision) == "refusal" else answer_in(text)


def is_conversation_tool(tool: str) -> bool:
    """True for a tool that asks the user, loads a skill or runs a subagent."""
    return bool(_TOOL.fullmatch(tool))


def files_read(result: Segment, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the files that a result shows, if its call mentions one of `names`. That quick test skips most calls."""
    call = (result.partner or result).text[:1000]
    if result.failed or not any(name in call for name in names):
        return ()
    return action(result).paths if action(result).verb == "read" else ()
