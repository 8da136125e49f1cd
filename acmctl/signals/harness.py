"""The words that harnesses put around text. They are recognised in every format, since one session comes in many."""

import re

from acmctl.policy.compact import Kind

_SPEAKERS: dict[Kind, str] = {
    "result": r"<returncode>|OBSERVATION:|<tool_response>|New Terminal Output:|<bash-std(?:out|err)>",
    "summary": r"This session is being continued from|Another language model started to solve",
    "memory": r"# AGENTS\.md instructions|<(?:user_instructions|memory|memories|acmctl-memory)[ >]"
    r"|<system-reminder>[^<]{0,400}(?:# claudeMd|Contents of \S+\.md)",
    "document": r"<(?:documents?|file_content|search_results?)[ >]",
    "harness": r"<(?:system-reminder|task-notification|local-command-\w+|bash-input|environment_context|turn_aborted"
    r"|subagent_notification|skill|ide_\w+|environment_details|user_shell_command|user-prompt-submit-hook)>"
    r"|<teammate-message "
    r"|\[Request interrupted|\[Image[: ][^\n]*\]\s*$|Caveat: The messages below|Base directory for this skill",
}
_NOTES = r"(?:\[acm [^\]\n]*\])++\s*"  # acmctl's own, which may stand before any text
_SPEAKER = re.compile(
    rf"\s*(?:{_NOTES})?(?:" + "|".join(f"(?P<{kind}>{start})" for kind, start in _SPEAKERS.items()) + ")"
)
_REMINDERS = re.compile(r"\s*(?:<system-reminder>.*?</system-reminder>\s*)++(?=\S)", re.DOTALL)
_COMMAND = re.compile(r"\s*<command-")
_RUN_HEADER = re.compile(
    r"(?:Command: .*\n)?(?:(?:Chunk ID|Wall time|Process |Exit code|Original token).*\n)+Output:\n"
)


def speaker_of(text: str) -> Kind | None:
    """What a text in the user's role is, going by its opening. None if the person typed it."""
    if (match := _SPEAKER.match(text)) and not _REMINDERS.match(text):
        return next(speaker for speaker in _SPEAKERS if speaker == match.lastgroup)
    return None


def is_slash_command(text: str) -> bool:
    return bool(_COMMAND.match(text))


def is_command_output(text: str) -> bool:
    """True for what a client printed for a slash command that it answered itself."""
    return text.lstrip().startswith("<local-command-std")


def header_length(output: str) -> int:
    """The number of characters that the harness put before what a command printed."""
    header = _RUN_HEADER.match(output, 0, 2000)
    return header.end() if header else 0
