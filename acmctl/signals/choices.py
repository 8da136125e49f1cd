"""Which of the options in a reply a short answer picks, such as "b", "let's do 1 and 3" or "only the second"."""

import re

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_LONGEST_OPTION = 400  # characters
_OPTION = re.compile(r"(?im)^[-#*|( \t]*(?:(?:option|approach|plan) \(?([a-f1-9])\b|([a-f1-9])\**(?:[.):]| [—–|-]))")
_NAMED = re.compile(
    r"(?<![\w.'’/-])(?:([b-f1-9]|A(?! [a-z]{4})|a(?=$|[.,)!+]| (?:and|or|please|is|sounds)\b)|(?<=option )a)"
    rf"|([B-F])|(?i:({'|'.join(_ORDINALS)})))(?![\w'’/-]|\.\w)"
)


def chosen_options(reply: str, answer: str) -> list[tuple[int, int]]:
    """Return the range in `reply` of each option that `answer` picks. If lists share labels, the last one counts."""
    if not (named := [match[0].lower() for match in _NAMED.finditer(answer.strip())]):
        return []
    starts = list(_OPTION.finditer(reply))
    options = {}
    for option, following in zip(starts, [*starts[1:], None], strict=False):
        end = min(following.start() if following else len(reply), option.start() + _LONGEST_OPTION)
        is_heading = "#" in option[0] or reply[option.start() : end].partition("\n")[0].rstrip(": ").endswith("**")
        paragraphs = re.finditer(r"\n[ \t]*\n", reply[option.start() : end])
        breaks = [option.start() + found.start() for found in paragraphs][is_heading:]
        options[(option[1] or option[2]).lower()] = option.start(), min(breaks, default=end)
    last_is_a_number = bool(starts) and (starts[-1][1] or starts[-1][2]).isdigit()
    ordinals = dict(zip(_ORDINALS, "123456" if last_is_a_number else "abcdef", strict=True))
    return sorted({options[label] for name in named if (label := ordinals.get(name, name)) in options})
