"""Keeps a model's client from taking words in a prompt for files to attach.

Clients do that before the model is asked, so turning its tools off does not stop them. The character that starts such
a mention is written as a JSON escape. Prompts quote users' text as JSON, so the text means what it did.
"""

import re

_AMOUNT = r"[\d-]+[km]?(?![\w:-])"
_MENTIONS = (
    r"@",  # Claude Code and its like attach `@path`.
    rf"\$(?=[\w:-])(?!{_AMOUNT})|(?<=\[)\$",  # Codex attaches the skill `$name` or `[$name](path)`.
    r"\.(?=(?:jpe?g|png|webp|gif|svg|bmp|tiff?|wav|mp[34]|pdf)\b)",  # Ollama attaches a path by its extension.
    r"\A[/!]",  # A prompt that starts so is one of the client's own commands.
)
_MENTION = re.compile("|".join(_MENTIONS), re.IGNORECASE | re.ASCII)


def escape_mentions(prompt: str) -> str:
    """Return the prompt with nothing left in it that a client would expand."""
    return _MENTION.sub(lambda match: _escape(match[0]), prompt)


def restore_mentions(answer: object, prompt: str) -> object:
    """Return a decoded JSON answer with the escapes of `escape_mentions` undone, where the model copied them."""
    match answer:
        case dict():
            return {key: restore_mentions(value, prompt) for key, value in answer.items()}
        case list():
            return [restore_mentions(value, prompt) for value in answer]
        case str():
            for character in set(_MENTION.findall(prompt)):
                if _escape(character) not in prompt:  # or else it may be the user's own text
                    answer = answer.replace(_escape(character), character)
    return answer


def _escape(character: str) -> str:
    """Return the JSON escape for a character."""
    return f"\\u{ord(character):04x}"
