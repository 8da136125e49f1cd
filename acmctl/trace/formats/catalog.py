"""Lists the types of item and block that Anthropic, OpenAI and Codex define, by how acmctl treats them."""

from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import get, list_at, text_at

TEXTS = {"message", "text", "input_text", "output_text", "refusal", "document"}
"""May be cut."""
MEDIA = {"image", "image_url", "input_image", "input_file", "file", "input_audio", "computer_screenshot"}
"""Have a price, and are kept or dropped whole."""
REASONING = {"thinking", "redacted_thinking", "reasoning", "reasoning_text"}
SUMMARIES = {"compaction", "compaction_summary", "context_compaction"}
"""The newest that has content stays."""
CALLS = {
    "tool_use",
    "function",
    "custom",
    "function_call",
    "custom_tool_call",
    "apply_patch_call",
    "clock_call",
    "computer_call",
    "local_shell_call",
    "mcp_approval_request",
    "multi_agent_call",
    "program",
    "shell_call",
    "tool_search_call",
    "video_metadata_call",
    "video_read_call",
}
RESULTS = {
    "tool_result",
    "mcp_approval_response",
    "program_output",
    "tool_search_output",
    *(f"{call}_output" for call in CALLS if call.endswith("_call") and call != "tool_search_call"),
}
SERVER_CALLS = {"server_tool_use", "mcp_tool_use"}
SERVER_RESULTS = {
    "advisor_tool_result",
    "bash_code_execution_tool_result",
    "code_execution_tool_result",
    "mcp_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "web_fetch_tool_result",
    "web_search_tool_result",
}
"""Never cut. Each stays or goes with its call, which may be in an earlier message."""
DIRECTIVES = {
    "additional_tools",
    "compaction_trigger",
    "configuration_update",
    "container_upload",
    "item_reference",
    "mcp_list_tools",
    "mcp_tool_listing",
    "reasoning_deadline",
    "tool_addition",
    "tool_removal",
}
"""Change what the provider does, so they stay whole."""
WHOLE = {
    "agent_message",
    "browser_state",
    "code_interpreter_call",
    "current_time_reminder",
    "encrypted_content",
    "fallback",
    "file_search_call",
    "image_generation_call",
    "input_video_reference",
    "mcp_call",
    "search_result",
    "tool_reference",
    "web_search_call",
}
"""Kept or dropped, never cut."""
KNOWN = TEXTS | MEDIA | REASONING | SUMMARIES | CALLS | RESULTS | SERVER_CALLS | SERVER_RESULTS | DIRECTIVES | WHOLE


def keep_unknown(episode: Episode) -> None:
    """Mark a request's segments of unknown type to be kept whole, since the provider may need them."""
    request = episode.wrapper.value if episode.wrapper else None
    if not (isinstance(request, dict) and "model" in request):
        return
    for record in episode.records[episode.first_new_record :]:
        for segment in record.segments:
            value = get(record.value, *segment.path)
            types = (text_at(part, "type") for part in [value, *(blocks_in(value) if segment.kind == "result" else ())])
            if unknown := next((name for name in types if name and name not in KNOWN), None):
                segment.signed = segment.required = segment.has_unknown_type = True
                segment.warning = f"{unknown[:80]!r} is a type that acmctl does not know, so it stays whole"


def blocks_in(result: Any) -> list[Any]:
    """Return the content blocks of a tool result."""
    return list_at(result, "content") or list_at(result, "output")
