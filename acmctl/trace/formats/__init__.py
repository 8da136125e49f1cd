"""The formats, one file each. To add one, subclass `Format` and list it here."""

import re
from functools import cache

from acmctl.trace.formats.adk import Adk
from acmctl.trace.formats.amp import Amp
from acmctl.trace.formats.anthropic import Anthropic
from acmctl.trace.formats.atif import Atif
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.bedrock import Bedrock
from acmctl.trace.formats.claude_code import ClaudeCode
from acmctl.trace.formats.cline import Cline
from acmctl.trace.formats.codex import Codex
from acmctl.trace.formats.copilot_cli import CopilotCli
from acmctl.trace.formats.cursor import Cursor
from acmctl.trace.formats.events import Events
from acmctl.trace.formats.gemini import Gemini
from acmctl.trace.formats.gemini_cli import GeminiCli
from acmctl.trace.formats.goose import Goose
from acmctl.trace.formats.langchain import LangChain
from acmctl.trace.formats.openai_chat import OpenAIChat
from acmctl.trace.formats.opencode import Opencode
from acmctl.trace.formats.openhands import OpenHands
from acmctl.trace.formats.openhands_sdk import OpenHandsSdk
from acmctl.trace.formats.pi import Pi
from acmctl.trace.formats.pydantic_ai import PydanticAi
from acmctl.trace.formats.qwen import Qwen
from acmctl.trace.formats.responses import Responses
from acmctl.trace.formats.vercel import Vercel
from acmctl.trace.model import REVISION

_SESSIONS = (Codex, Qwen, ClaudeCode, Pi, CopilotCli, Atif, GeminiCli, OpenHands, OpenHandsSdk, Opencode, Adk, Cursor)
_MESSAGES = (LangChain, PydanticAi, Goose, Vercel, Gemini, Bedrock, Responses, Cline, Anthropic, Events, OpenAIChat)
_CONVERSATION_FIELD = re.compile(
    rb'"(?:role|type|speaker|from)"\s*:\s*"(?:user|human|assistant|session_meta|response_item)"|"parentUuid"\s*:'
)


@cache
def formats_of(revision: int) -> dict[str, Format]:
    """Return a revision's formats by name, in the order of detection, which puts the most specific first."""
    return {
        format.name: format(revision) for format in (*_SESSIONS, Amp, *_MESSAGES) if format.first_revision <= revision
    }


FORMATS = formats_of(REVISION)


def looks_like_conversation(data: bytes) -> bool:
    """Return True if bytes have a field that marks a conversation, whether or not they parse as JSON."""
    return bool(_CONVERSATION_FIELD.search(data))
