import pytest

from acmctl.signals.topics import find_topics

RUNNERS = ("npm run", "pnpm", "yarn", "bun", "mise run", "make", "just", "task")
CHOICES = {
    "Use {}": "npm|pnpm|yarn|bun|uv|pip|poetry|pdm|pipenv|conda",
    "Always run {}": "pytest|go test ./...|cargo test|cargo clippy|golangci-lint run|ruff check|go build ./...",
    "Always use {}": "|".join(f"{runner} {script}" for runner in RUNNERS for script in ("test", "lint", "build")),
    "Keep answers {}": "concise|brief|short|terse|succinct|detailed|verbose",
    "Answer {}": "concisely|briefly|in detail",
    "{} in French": "Answer|Reply|Respond|Speak|Talk",
    "{} 문체를 선호합니다": "간결한|자세한|상세한|짧은",
    "{}로 답하세요": "한국어|한글|영어|일본어|중국어",
    "{} trunk": "The default branch is|기본 브랜치는",
}


@pytest.mark.parametrize(("form", "choices"), CHOICES.items(), ids=range(len(CHOICES)))
def test_every_choice_of_a_topic_is_found(form, choices):
    assert [choice for choice in choices.split("|") if not find_topics(form.format(choice))] == []
