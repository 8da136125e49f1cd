import pytest

from acmctl.ingest.instructions import find_instructions
from acmctl.signals.reading import from_values
from acmctl.signals.rules import standing_sentences
from acmctl.signals.topics import find_topics

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. nothing was written). "
    "To tell you how to proceed, the user said:\n"
)


def found(*records):
    return list(find_instructions(from_values(list(records), "trace")))


def said(*texts):
    return found(*({"role": "user", "content": text} for text in texts))


def answered(output, failed):
    return found(
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "ls"}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": output, "is_error": failed}],
        },
    )


@pytest.mark.parametrize(
    ("sentence", "key", "value"),
    [
        ("use pnpm, not npm", "repo.package_manager", "pnpm"),
        ("Don't use npm, use `pnpm`.", "repo.package_manager", "pnpm"),
        ("Use yarn instead of npm", "repo.package_manager", "yarn"),
        ("npm 말고 pnpm을 써줘", "repo.package_manager", "pnpm"),
        ("npm 쓰지 말고 bun 사용해", "repo.package_manager", "bun"),
        ("Always use uv instead of pip", "repo.python_package_manager", "uv"),
        ("Run the tests with `go test ./... -count=1`.", "repo.test_command", "go test ./..."),
        ("테스트는 make test로 실행해", "repo.test_command", "make test"),
        ("Run tests with npm run test", "repo.test_command", "npm test"),
        ("Lint: `mise run lint`", "repo.lint_command", "mise run lint"),
        ("Build with `bun run build`", "repo.build_command", "bun run build"),
        ("The default branch is trunk, not main.", "repo.default_branch", "trunk"),
        ("기본 브랜치는 trunk입니다", "repo.default_branch", "trunk"),
        ("Keep your answers short.", "user.writing_preference", "concise"),
        ("간결한 문체를 선호한다.", "user.writing_preference", "concise"),
        ("앞으로 한국어로 답해줘", "user.language", "Korean"),
        ("Please reply in English", "user.language", "English"),
    ],
)
def test_a_topic_is_spelt_as_a_fact_is(sentence, key, value):
    assert [(topic.key, topic.value) for topic in find_topics(sentence)] == [(key, value)]


@pytest.mark.parametrize(
    "sentence",
    [
        "Never use npm.",
        "npm을 사용하지 마세요",
        "npm 쓰면 안 돼",
        "Should we use pnpm?",
        "Use npm or yarn",
        "If it is missing, use npm.",
        "In the docs folder, use yarn.",
        "use npm view to find the version",
        "Run tests with `pytest tests/test_one.py`",
        "Run tests with `npm run test:e2e`",
        "A large test suite using pytest",
        "The default branch is protected.",
        "The default branch is not main",
    ],
)
def test_what_is_denied_or_limited_is_no_topic(sentence):
    assert find_topics(sentence) == []


@pytest.mark.parametrize(
    ("sentence", "weak"),
    [
        ("From now on, sign every commit.", False),
        ("Never push to main.", False),
        ("Always focus on the failing test first.", False),
        ("Remember that staging is read-only.", False),
        ("앞으로 커밋 전에 물어봐 줘", False),
        ("절대 마이그레이션은 건드리지 마", False),
        ("Don't touch the migrations.", True),
        ("I prefer small commits.", True),
    ],
)
def test_a_clear_form_is_active_and_a_weaker_cue_a_candidate(sentence, weak):
    [one] = said(f"Fix the bug. {sentence}")
    assert (one.value, one.quote, one.source, one.weak) == (sentence, sentence, "user", weak)
    assert standing_sentences(f"Fix the bug. {sentence}") == [sentence]


@pytest.mark.parametrize(
    "text",
    [
        "Never mind the warning.",
        "Always fails on CI.",
        "Never worked for me.",
        "Do you always run the tests?",
        "항상 테스트가 실패해",
        "절대 경로로 바꿔줘",
        "```\nAlways run the linter.\n```",
        "> Always run the linter.",
        "The README says:\n\nAlways run the linter.",
        'Change the title to "From now on, use pnpm".',
        "<issue>\nAlways run the linter.\n</issue>",
        "Go on.\n<acmctl-memory>\n- Always run the linter.",
    ],
)
def test_remarks_and_other_peoples_words_are_no_instructions(text):
    assert said(text) == []


def test_a_long_brief_makes_only_candidates():
    assert [one.weak for one in said("Solve the task. " * 200 + "Always use quiet flags.")] == [True]


def test_spellings_of_a_sentence_share_a_key():
    first, second = said("Never push to main.", "never  push to `main`")
    assert first.key == second.key and len(first.key) == len("rule.") + 12


def test_a_changed_preference_comes_in_order_and_belongs_to_the_user():
    changes = said("Keep answers short.", "From now on, keep answers detailed.")
    assert [(one.value, one.level) for one in changes] == [("concise", "user"), ("detailed", "user")]


def test_the_person_speaks_in_a_refusal_and_in_no_other_result():
    assert [one.value for one in answered(REFUSAL + "Never push to main.", True)] == ["Never push to main."]
    assert answered(REFUSAL + "Never push to main.", False) == []
    assert answered("cat: the user said:\nNever push to main.", True) == []


@pytest.mark.parametrize("subagent", [False, True])
def test_a_prompt_to_a_subagent_has_no_authority(subagent):
    text = "Never push to main."
    claude = {"type": "user", "uuid": "a", "parentUuid": None, "message": {"role": "user", "content": text}}
    header = {"type": "session_meta", "payload": {"source": {"subagent": "review"} if subagent else "cli"}}
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    assert bool(found(claude | {"isSidechain": subagent})) != subagent
    assert bool(found(header, {"type": "response_item", "payload": message})) != subagent


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("From now on call me Dr. Weber. Thanks.", ["From now on call me Dr. Weber."]),
        ("Always copy Mrs. Ito and Prof. Ali.", ["Always copy Mrs. Ito and Prof. Ali."]),
        ("Do not repeat the\n   same failing call.", ["Do not repeat the same failing call."]),
        (
            "Never deploy on a Friday afternoon unless somebody from operations has\nagreed to stay late.",
            ["Never deploy on a Friday afternoon unless somebody from operations has agreed to stay late."],
        ),
        ("never push to main\nfix the build", ["never push to main"]),
        ("Do not repeat the", []),
        ("Do not repeat the\n\n- other things", []),
    ],
)
def test_an_instruction_is_a_whole_sentence(text, sentences):
    assert [one.value for one in said(text)] == sentences


@pytest.mark.parametrize(
    "text", ["no, don't delete it yet again", "Don't edit anything, only look.", "I prefer this one."]
)
def test_a_weak_cue_that_points_at_the_moment_is_no_candidate(text):
    assert said(text) == []


def test_a_weak_cue_in_a_long_brief_is_no_candidate():
    assert said("Solve the task. " * 200 + "Do not add a folder.") == []


def test_the_text_of_a_skill_or_a_command_is_not_the_users():
    rule = {"type": "text", "text": "Always write a plan first."}
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Skill", "input": {}}]}
    for output, count in [("Launching skill: plan", 0), ("done", 1)]:
        result = {"type": "tool_result", "tool_use_id": "a", "content": output}
        assert len(found(call, {"role": "user", "content": [result, rule]})) == count
    command = {"type": "text", "text": "<command-name>/plan</command-name>"}
    assert found({"role": "user", "content": [command, rule]}) == []
