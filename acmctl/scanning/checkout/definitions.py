"""Whether a line of code defines a name. A name that the code only uses may be a library's, and outlive that use."""

import re

_COMMENT = re.compile(r"\s*(?://|/?\*|#\s)")
_KEYWORD = (
    r"def|defp|defmacro|defmodule|fn|func|fun|function|class|struct|enum|interface|trait|protocol|type|typealias|"
    r"record|object|module|mod|union|define|macro_rules!|scope|attr_reader|attr_accessor"
)
_NOT_A_TYPE = r"return|new|await|throw|else|yield|defer|go|try|import|use|using|if|while|not|and|or|in|assert|raise"
_DEFINITIONS = (
    rf"\b(?:{_KEYWORD})\*? +(?:\([^)]*\) *|[\w.]+\.|:)?NAME\b",
    r"(?:^|\b(?:export|pub\S*|private|protected|internal|static|declare) +)(?:const|let|var|val) +NAME\b",
    # A method, a field or a property of a language that writes the type first.
    rf"^\s*(?!(?:{_NOT_A_TYPE}|const|let|var|auto)\b)(?:[\w:.]+(?:<.*>|\[\])?[*&?]* +)+[*&]?(?:\w+::)*NAME *[({{;]",
    r"^\s*(?:public|private|protected|internal|static|readonly)\b[^=(]*\bNAME *[=:?]",
    r"(?:^|\bself\.|\bthis\.|@)NAME *=(?![=>])",
    r"^\s*(?:pub\S* +NAME:|NAME(?:\(.*\)(?::[^;]+)? *\{$| +[*\[\]]*\w[\w.]*(?: *`|$)))",
)
_KEYS = (r"^\s*(?:self\.)?NAME\??:(?!:)", r"""["'`]NAME["'`]""")
"""Patterns for a field, a setting, or the name of a tool or an event. A call to a library looks the same."""
_NESTED_FUNCTION = re.compile(r"\s+(?:async )?function\b")
_WORD = re.compile(r"[A-Z]?[a-z0-9]+")
_CONSTANT = re.compile(r"[A-Z][A-Z0-9_]+")
_MEMBERS_ARE_VARIABLES = (".swift", ".kt", ".scala")


def defines_identifier(name: str, file: str, line: str) -> bool:
    """Return True if the line of the file defines the name for other code. A local variable does not count."""
    if _COMMENT.match(line) or (_NESTED_FUNCTION.match(line) and not file.endswith(".php")):
        return False
    if _CONSTANT.fullmatch(name):
        return True  # to read a variable of the environment is how a program defines it
    patterns = list(_DEFINITIONS)
    if file.endswith(_MEMBERS_ARE_VARIABLES):
        patterns.append(r"\b(?:var|let|val) +NAME\b")
    if len(_WORD.findall(name)) > 2:  # a shorter key, such as `initialData`, occurs in many libraries
        patterns += _KEYS
    return bool(re.search("|".join(patterns).replace("NAME", name), line[:500].rstrip()))
