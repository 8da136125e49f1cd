"""acmctl search"""

import re
import shutil
import sys
import textwrap
from typing import Annotated

from typer import Argument, Option

from acmctl.api.searching import Searched, search
from acmctl.base.escaping import inert
from acmctl.base.times import stamp
from acmctl.base.units import plural
from acmctl.base.words import query_terms, spaced_terms
from acmctl.cli.options import Json
from acmctl.cli.progress import progress_bar
from acmctl.cli.terminal import one_line, print_row, say, styled, warn

_WIDEST = 110  # columns
_WORD = re.compile(r"\w+[+#]*")


def command(
    query: Annotated[str, Argument(metavar="QUERY", help="A question or some words, in quotes.")],
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Traces or folders. Else this project's sessions.")
    ] = None,
    all: Annotated[bool, Option("--all", help="Search every project's sessions.")] = False,
    since: Annotated[str | None, Option(metavar="TIME", help="Only what was said since then, as in 30d.")] = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens.")] = "2k",
    json: Json = False,
) -> None:
    """Find what was said in past sessions, and whether it still holds. It needs no set-up.

    \b
    Examples:
      acmctl search "why did we drop Redis?"
      acmctl search "release checklist" --all --since 30d
      acmctl search "refund policy" traces/ --json
    """
    with progress_bar("Reading sessions") as progress:
        searched = search(query, paths or None, all=all, since=since, budget=budget, jobs=None, progress=progress)
    warn(searched.warnings)
    if not searched:
        say(f"Nothing in {plural(searched.sessions, 'session')} matches. Try other words.")
        return
    print_answer(searched, json, query)
    if sys.stdout.isatty() and not json:
        best = next(iter(searched))
        say(f"Read a whole exchange with: acmctl show {best.ref}")
        if best.resume:
            say(f"Resume the first one's session with: {one_line(best.resume)}")


def print_answer(searched: Searched, json: bool, query: str = "") -> None:
    """Print a search's passages: as JSON, laid out for a terminal, or as text for a prompt."""
    if json:
        for found in searched:
            print_row(vars(found) | {"at": found.at and stamp(found.at)})
    elif sys.stdout.isatty():
        _print_for_terminal(searched, query)
    else:
        print(searched.text)


def _print_for_terminal(searched: Searched, query: str) -> None:
    """Print the passages wrapped and in colour, with the query's words in bold."""
    sought = query_terms(query)
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    wrapper = textwrap.TextWrapper(width, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    for exchange in searched.exchanges:
        print(styled(exchange.heading, "bold"))
        for found in exchange.passages:
            print(" ", styled(found.speaker, "green" if found.speaker == "user" else "cyan"), styled(found.ref, "dim"))
            for line in filter(str.strip, inert(found.text).split("\n")):
                print(_emphasised(wrapper.fill(line), sought))
            if found.why:
                print(styled(wrapper.fill(one_line(f"{found.status}: {found.why}", None)), "red"))
        print()


def _emphasised(text: str, sought: list[str]) -> str:
    """Return the text with each word in bold that has one of the query's terms."""

    def shown(word: re.Match[str]) -> str:
        """Return the word, in bold if it has one of the terms."""
        return styled(word[0], "bold") if any(term in spaced_terms(word[0]) for term in sought) else word[0]

    return _WORD.sub(shown, text)
