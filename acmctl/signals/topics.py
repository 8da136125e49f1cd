"""Known topics in a sentence, English or Korean, spelt as the facts from tool results are, so that the two meet."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from acmctl.policy.memory import EntryKind
from acmctl.signals.sentences import LONGEST, plain


class Topic(NamedTuple):
    """A known key with the value that a sentence gives it, such as the package manager to use."""

    key: str
    value: str
    kind: EntryKind
    whole: bool
    """The sentence says nothing else."""


def _word(choices: str) -> str:
    """Return a pattern for one of the choices as a whole word. A Korean particle may follow it."""
    return rf"(?<![a-z0-9_./-])(?P<value>{choices})(?![a-z0-9_/-]|\.[a-z0-9])"


def _tool(names: str) -> list[str]:
    """Return the patterns for sentences that choose one of these tools."""
    name = _word(names)
    return [
        rf"\b(?:use|uses|prefer|stick (?:to|with)|switch(?:ed)? to) (?:only )?{name}"
        r"(?= ?(?:$|[,.;:!(—–-]|(?:instead|not|never|over|rather|only|here|from now|going|please|and|as|because)\b"
        r"|(?:for|in|to) (?:all|every\w*|this|the (?:repo|project)|install|manag|packag|dependenc)))",
        rf"\bpackage manager(?: is|:) {name}",
        rf"\binstall (?:dependencies|packages) with {name}",
        rf"{name} ?(?:을|를|만|으로|로)? (?:사용|써|쓰|쓴|씁|쓸)[가-힣]*",
        rf"패키지 (?:매니저|관리자)[는:] {name}",
    ]


def _command(english: str, korean: str, programs: str, scripts: str) -> list[str]:
    """Return the patterns for sentences that name the command for a job."""
    command = _word(rf"{programs}|(?:(?:npm|pnpm|yarn|bun|mise)(?: run)?|make|just|task) (?:{scripts})")
    command += r"(?: --?[a-z][\w=-]{0,30}){0,5}(?<! -k)(?=$|[,;!)가-힣]|[.:](?: |$)| (?:[(—–#가-힣]|- "
    command += r"|(?:to|before|after|for|or|and|not|instead|from|when)\b))"
    return [
        rf"(?:^|\b(?:run|always) (?:the |all )?)(?:{english})(?::| with| using| via) {command}",
        rf"\b(?:{english}) command(?: is|:) {command}",
        rf"\b(?:run|use) {command} (?:to (?:run (?:the |all )?)?|for )(?:{english})\b",
        rf"\b(?:always|must) (?:run|use) {command}",
        rf"\b(?:run|use) {command} (?=before (?:each|every|committing|pushing))",
        rf"(?:{korean})(?: 명령어?)?[는은:] (?:항상 )?{command}",
    ]


_LANGUAGES = (
    "afrikaans|albanian|amharic|arabic|armenian|azerbaijani|basque|belarusian|bengali|bosnian|bulgarian|burmese"
    "|cantonese|catalan|chinese|croatian|czech|danish|dutch|english|esperanto|estonian|farsi|filipino|finnish|flemish"
    "|french|galician|georgian|german|greek|gujarati|hausa|hebrew|hindi|hungarian|icelandic|indonesian|irish|italian"
    "|japanese|kannada|kazakh|khmer|korean|kurdish|latvian|lithuanian|macedonian|malay|malayalam|maltese|mandarin"
    "|marathi|mongolian|nepali|norwegian|persian|polish|portuguese|punjabi|romanian|russian|serbian|sinhala|slovak"
    "|slovenian|somali|spanish|swahili|swedish|tagalog|tamil|telugu|thai|turkish|ukrainian|urdu|uzbek|vietnamese"
    "|welsh|yoruba|zulu"
)
_SPELLINGS = {
    **dict.fromkeys(("brief", "short", "terse", "succinct", "concisely", "briefly", "간결", "짧"), "concise"),
    **dict.fromkeys(("verbose", "in detail", "자세", "상세"), "detailed"),
    **{"한국어": "Korean", "한글": "Korean", "영어": "English", "일본어": "Japanese", "중국어": "Chinese"},
    **{name: name.title() for name in _LANGUAGES.split("|")},
}
_STYLE = _word("concise|brief|short|terse|succinct|detailed|verbose")
_ANSWERS = r"(?:answers|replies|responses|explanations|writing|prose)"
_BRANCH = _word(r"(?!(?:not|the|an?|now|still|\w+ed|\w+ing|\w+ly)\b)[a-z0-9](?:[a-z0-9_./-]{0,60}[a-z0-9])?")
_FORMS = {
    "repo.package_manager": _tool("npm|pnpm|yarn|bun"),
    "repo.python_package_manager": _tool("uv|pip|poetry|pdm|pipenv|conda"),
    "repo.test_command": _command(
        "tests?|test suite", "테스트", r"go test \./\.\.\.|cargo test|(?:uv run |poetry run )?pytest", "test"
    ),
    "repo.lint_command": _command(
        "lint(?:er|ing)?", "린트", r"cargo clippy|golangci-lint run(?: \./\.\.\.)?|ruff check(?: \.)?", "lint"
    ),
    "repo.build_command": _command("build(?:ing)?", "빌드", r"go build \./\.\.\.|cargo build", "build"),
    "repo.default_branch": [
        rf"\bdefault branch(?: is(?: now| called)?|:| (?:has )?(?:moved|changed)(?: from \S+)? to) {_BRANCH}"
        r"(?=$|[,.;!]| (?:now|not|[(—–-]))",
        rf"^{_word('main|master|trunk|develop')} is (?:now )?(?:the|our) default branch",
        rf"기본 브랜치[는가:] (?:이제 )?{_BRANCH}",
    ],
    "user.writing_preference": [
        rf"\b(?:keep|make) (?:your |all )?{_ANSWERS} {_STYLE}",
        rf"\b(?:prefer|like|want|give|write) (?:me )?(?:more )?{_STYLE} {_ANSWERS}",
        r"(?:^|(?<=always )|(?<=please )|(?<=now on, ))(?:be|answer|reply|respond|write) (?:more )?"
        r"(?P<value>concise(?:ly)?|brief(?:ly)?|terse|in detail)(?=$|[,.;!]| from now)",
        r"(?P<value>간결|자세|상세|짧)[한은] (?:문체|답변|설명)[을를] (?:선호|원)[가-힣]*",
        r"(?:(?:답변|대답|설명|문체)[은는] (?:항상 )?|(?:항상|앞으로는?|다음부터는?) )(?P<value>간결|자세|상세|짧)"
        r"(?:하게|히|게) (?:답|대답|설명|작성|써|해)[가-힣]*",
    ],
    "user.language": [
        r"\b(?:answer|reply|respond|speak|talk)(?: to me| me)?(?: only)? in " + _word(_LANGUAGES),
        r"(?P<value>한국어|한글|영어|일본어|중국어)로만? (?:답|대답|응답|말|대화)[가-힣]*",
    ],
}
_RUNNERS = "npm|yarn|bun|mise|make|just|task|cargo|go "
_CUES = {
    "repo.package_manager": re.compile("npm|yarn|bun"),
    "repo.python_package_manager": re.compile("uv|pip|poetry|pdm|conda"),
    "repo.test_command": re.compile(f"pytest|(?:{_RUNNERS}).*test"),
    "repo.lint_command": re.compile(f"clippy|golangci|ruff|(?:{_RUNNERS}).*lint"),
    "repo.build_command": re.compile(f"(?:{_RUNNERS}).*build"),
    "repo.default_branch": re.compile("default branch|기본 브랜치"),
    "user.writing_preference": re.compile("concise|brief|short|terse|succinct|detail|verbose|간결|자세|상세|짧"),
    "user.language": re.compile("answer|reply|respond|speak|talk|한국어|한글|영어|일본어|중국어"),
}
"""What each of a topic's forms holds, in lower case. Most sentences have none, and are spared the slow forms."""
_CLAUSE = re.compile(r"[,;—–]|[.!] | but ", re.IGNORECASE)
_DENIED_BEFORE = (
    r"(?i)n't\b|\b(?:not|dont|never|no|cannot|avoid|stop|used to|instead of|rather than|can|could|may|might)\b"
)
_DENIED_AFTER = r"[가-힣]*(?:지|지는) ?(?:마|말|않)|[가-힣]*면 안| ?(?:금지|[이가] 아니|말고|대신)"
_LIMITED = (
    r"(?i)\?$|\b(?:if|unless|whether|except|for now|this time|this once|for this one|only (?:for|in|when))\b|이번|경우"
    r"|^(?:in|for|inside|under|on|when) (?!this (?:repo|project)|all\b|the future)"
)
_FILLER = (
    r"(?i)\b(?:always|please|from now on|going forward|remember|that|we|i|you|the|our|this|in|repo|repository|project"
    r"|only|must|should|here|now|not|never|instead of|rather than|over|or|and|use|npm|pnpm|yarn|bun|pip)\b"
    r"|항상|앞으로는?|다음부터는?|이제|말고|대신|반드시|입니다|이다|이야|주세요|줘|으?로|실행\w*|\W"
)


def find_topics(sentence: str) -> list[Topic]:
    """Return the topics that the sentence affirms without a condition, leaving out a key given two values."""
    text = plain(sentence)
    if len(text) > LONGEST or re.search(_LIMITED, text):
        return []
    found = list(_affirmed(text))
    unique = {topic.key: topic for topic in reversed(found)}
    return [topic for topic in unique.values() if all(t.value == topic.value for t in found if t.key == topic.key)]


def _affirmed(text: str) -> Iterator[Topic]:
    """Yield each topic that the text names and does not deny."""
    lower = text.lower()
    for key, form in [(key, form) for key, forms in _FORMS.items() if _CUES[key].search(lower) for form in forms]:
        for match in re.finditer(form, text, re.IGNORECASE):  # compiled on first use, since that takes 0.1 s
            before, after = text[: match.start()], text[match.end() :]
            if re.search(_DENIED_BEFORE, _CLAUSE.split(before)[-1]):
                continue
            if any(re.match(_DENIED_AFTER, text[at:]) for at in range(match.end("value"), match.end() + 1)):
                continue
            value = match["value"]
            kind: EntryKind = "preference" if key.startswith("user.") else "constraint"
            if key == "repo.default_branch":
                kind = "fact"
            else:
                value = _SPELLINGS.get(value.lower(), value.lower())
                value = re.sub(r"^(npm|pnpm|yarn) run test$", r"\1 test", value)
            yield Topic(key, value, kind, not re.sub(_FILLER, "", f"{before} {after}"))
