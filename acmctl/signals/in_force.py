"""What a harness has put in force: the mode, the rules of folders, and the skill that was loaded last."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator

from acmctl.signals.actions import RULES_FILE
from acmctl.signals.harness import TextRange, launches_skill, reminders
from acmctl.signals.roles import files_read, role_of
from acmctl.trace.model import Segment

_RECENT_CALLS = 40  # a folder is being worked in while one of so many last calls names it
_OPENING = 200  # characters of a note that say what it is about
_MODE = re.compile(r"(?i)\b(?:plan(?:ning)?|read-only|ask|operational|collaboration)[ _]mode")
_MODE_GOES_ON = re.compile(r"(?i)mode (?:is )?still active|\bsparse\b")
_MODE_ENDS = re.compile(r"(?i)\bexited\b|mode_exit|no longer (?:in|active)|mode: default|from plan to")
_RULES_HEADING = re.compile(
    r"(?:Contents of|Instructions from:) (\S+\.mdc?)\b|# (AGENTS\.md) instructions(?: for (\S+))?"
)
_RULES_NAMES = ("AGENTS", "CLAUDE", "GEMINI", ".mdc", ".cursorrules")
_SETTINGS_FOLDER = re.compile(r"(?:^|/)\.\w+/rules(?:/.*)?$")


class InForce:
    """Tracks the current mode, the rules of folders and the last skill as a conversation grows."""

    def __init__(self) -> None:
        self.mode: list[TextRange] = []
        """The notice of the current mode. Empty in the ordinary mode."""
        self.mode_notices: dict[Segment, list[TextRange]] = {}
        self.mode_change: TextRange | None = None
        """What last set or ended a mode, which outdates every notice before it."""
        self._skill: list[TextRange] = []
        self._rules: dict[str, TextRange] = {}  # by the path of their file, the newest last
        self._calls: deque[Segment] = deque(maxlen=_RECENT_CALLS)

    def add(self, segment: Segment) -> None:
        """Record any mode, rules file or skill that the next segment brings or ends."""
        if segment.kind == "call" or segment.arguments:
            self._calls.append(segment)
        if segment.by_agent:
            return
        role = role_of(segment)
        if role == "skill" and not launches_skill(segment.text):
            self._skill = TextRange.all_of(segment)
        elif role == "approval" and self.mode:
            self.mode, self.mode_change = [], TextRange(segment, 0, 0, 1)
        elif segment.kind == "result":
            for path in filter(RULES_FILE.search, files_read(segment, _RULES_NAMES)):
                self._add_rules(path, max(TextRange.all_of(segment), key=_length, default=None))
        for note in _notes(segment) if role in (None, "answer", "refusal", "approval", "pointer") else ():
            opening = note.words[:_OPENING] if segment.kind == "result" or not segment.tool else _label(segment)
            if heading := _RULES_HEADING.search(note.words, 0, 3 * _OPENING):
                self._add_rules(heading[1] or posixpath.join(heading[3] or "", heading[2]), note)
            elif segment.kind == "memory" and (file := next(filter(RULES_FILE.search, segment.texts[:2]), None)):
                self._add_rules(file, note)
            elif segment.kind != "memory" and _MODE.search(opening):
                self._add_mode(note, opening)

    def standing(self) -> list[list[TextRange]]:
        """Return the rules of each folder that is being worked in, newest first, and then the last skill if recent."""
        named = " ".join(call.text[:500] for call in self._calls).replace("\\", "/")
        rules = [
            [rules]
            for path, rules in reversed(self._rules.items())
            if not rules.segment.turn or re.search(rf"(?<![\w-]){re.escape(_governed_folder(path))}(?![\w.-])", named)
        ]
        oldest = self._calls[0].index if len(self._calls) == _RECENT_CALLS else 0
        return [*rules, [text_range for text_range in self._skill if text_range.segment.index >= oldest]]

    def _add_rules(self, path: str, text_range: TextRange | None) -> None:
        """Record the range as the newest text of the rules file at `path`."""
        if text_range:
            self._rules.pop(path, None)
            self._rules[path] = text_range

    def _add_mode(self, note: TextRange, opening: str) -> None:
        """Record a note that starts, ends or repeats a mode. `opening` is the part of it that says which."""
        self.mode_notices.setdefault(note.segment, []).append(note)
        if not (self.mode and _MODE_GOES_ON.search(opening)):  # a reminder points back at the full notice
            self.mode, self.mode_change = [] if _MODE_ENDS.search(opening) else [note], note


def _notes(segment: Segment) -> Iterator[TextRange]:
    """Yield what a harness wrote in a segment: its reminders, or else all of a segment that is the harness's own."""
    found = list(reminders(segment)) if segment.kind in ("user", "result", "harness", "memory") else []
    is_own = segment.kind in ("harness", "memory") or segment.text.startswith("<collaboration_mode>")
    yield from found or (sorted(TextRange.all_of(segment), key=_length)[-1:] if is_own else ())


def _label(attachment: Segment) -> str:
    """Return the type of a note that a log holds as fields, followed by those fields that are single words."""
    return " ".join([attachment.tool, *(text for text in attachment.texts if text.isalpha())])


def _governed_folder(path: str) -> str:
    """Return the name of the folder that a rules file applies to, or "" for the working directory."""
    return posixpath.basename(_SETTINGS_FOLDER.sub("", posixpath.dirname(posixpath.normpath(path.replace("\\", "/")))))


def _length(text_range: TextRange) -> int:
    """Return the number of characters in the range."""
    return text_range.end - text_range.start
