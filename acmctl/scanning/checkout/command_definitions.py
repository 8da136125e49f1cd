"""Patterns for how the common libraries and manifests define a flag or a command. NAME stands for its name."""

_QUOTED = r"""\s*[(=:{]\s*(?:[^()\n]{0,40},\s*)?["'`](?:-\w[, |]+)?(?:--)?NAME["'`\s,=]"""
FLAG_OR_COMMAND_DEFINITION = {
    "flag": (
        rf"(?:add_argument|add_?[fF]lag|[oO]ption|add_?opt|[fF]lags?(?:\(\))?\.\w+|\blong|Arg::new|\.on){_QUOTED}"
        r"|^[ \t]*(?:-\w ?\| ?)?--NAME(?:=\*)?(?: ?\| ?-\w)?\)"  # a shell script's case
        r"""|(?:==|\bcase) *["']--NAME["']"""
        r"|#\[(?:arg|clap)\([^\]]*\blong\b(?! *=)[^\]]*\]\s*(?:pub\S* )?NAME:"
    ),
    "command": (
        rf"(?:add_parser|[cC]ommand(?:::new)?(?<!Command::new)(?<!exec\.Command)|\bUse|AsCommand\(\s*name){_QUOTED}"
        r"""|(?:add_executable\(|set\(\w*EXECUTABLE\w* )\s*"?NAME["\s]"""
        r"""|^\[project\.scripts\][^\[]*^"?NAME"? *=|^\[\[bin\]\]\s*name *= *"NAME"|"bin": *\{[^}]*"NAME":"""
    ),
}
"""For flags, and for commands of several words. Passing a flag to another program does not define it."""

SUBCOMMAND_DEFINITION = (
    r"""(?:\b(?:add_parser|add_subcommand|add_typer|[cC]ommand|group)\((?:\w+, *)?(?:name *= *)?|\bUse: *)"""
    r"""["'`]NAME["'` ]"""
    r"|@[\w.]*(?:command|group)\b.*\n(?:\s*@.*\n)*\s*(?:async )?def NAME\("
)
"""For subcommands of one word. A single word occurs by chance, so this accepts fewer forms than the pattern above."""
