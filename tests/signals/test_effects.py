import pytest

from acmctl.policy import load_policy
from acmctl.signals.effects import ActionLog
from acmctl.signals.reading import from_values
from acmctl.signals.scripts import files_written
from tests.compaction.test_what_holds import step, user


def done(tool, output="ok", policy="default", tools=(), **arguments):
    request = {"model": "m", "tools": list(tools), "messages": user("Go.") + step(tool, output, **arguments)}
    log = ActionLog(load_policy(policy).compact)
    for segment in from_values([request], "request").episodes[0].thread.segments:
        log.add(segment)
    return [name for names in log.done.values() for name in names]


@pytest.mark.parametrize(
    "tool", ["frobnicate", "sendMail", "add_to_list", "upgrade_plan", "check_in", "get_or_create_user", "mark_as_read"]
)
def test_a_tool_acts_unless_it_is_known_to_read(tool):
    assert done(tool) == [tool]


@pytest.mark.parametrize(
    "tool", ["get_refund", "mcp__chat__chat_list_rooms", "order_status", "mcp__acmctl__recall", "TodoWrite", "Agent"]
)
def test_a_name_can_show_that_a_tool_does_not_act(tool):
    assert done(tool) == []


def test_arguments_count_too():
    assert done("Edit", file_path="a.py", old_string="a", new_string="b") == []
    assert done("mcp__forge__update_file", path="a.py", content="b") == ["mcp__forge__update_file"]
    assert done("request_refund", command="order 7") == ["request_refund"]
    assert done("pay", '{"error": null}') == ["pay"]
    assert done("query", sql="select 1") == []
    assert done("query", sql="DELETE FROM users") == ["query DELETE"]
    assert done("fetch", method="POST") == ["fetch POST"]
    assert done("bash", command="git add . && git commit -m x && git push; ls") == ["git commit", "git push"]
    assert done("bash", command="curl -X POST https://example.org/pay") == ["curl"]
    assert done("bash", command="curl https://example.org; git merge-base a b; git stash push") == []


@pytest.mark.parametrize("output", ["Error: declined", '{"error": "declined"}', '{"ok": false}', "User rejected it"])
def test_a_call_that_failed_did_nothing(output):
    assert done("pay", output) == []


def test_annotations_outrank_the_name_and_the_policy_outranks_both(tmp_path):
    tools = [{"name": name, "annotations": {"readOnlyHint": name == "weather"}} for name in ("weather", "get_job")]
    assert (done("weather", tools=tools), done("get_job", tools=tools)) == ([], ["get_job"])
    policy = tmp_path / "p.yaml"
    policy.write_text("compact: {tools: {'*': {cap: 1k}, weather: {acts: true}, 'get_*': {acts: false}}}")
    assert (done("weather", "ok", policy, tools), done("get_job", "ok", policy, tools)) == (["weather"], [])
    assert load_policy(policy).compact.limit("result", "weather").cap.tokens == 1000


@pytest.mark.parametrize(
    "line",
    [
        "sed -E -i.bak 's/a/b/' app/x.py",
        "cd app && perl -pi -e 's/a/b/' x.py && pytest",
        "generate > app/x.py",
        "cp new.py app/x.py",
        "git checkout -- app/x.py",
        "node -e \"fs.writeFileSync('app/x.py', s)\"",
        "git apply <<E\n--- a/app/x.py\n+++ b/app/x.py\nE",
    ],
)
def test_a_command_that_writes_a_file_is_known(line):
    assert "app/x.py" in files_written(line)


@pytest.mark.parametrize("line", ["sed -n 1,9p app/x.py", "cp app/x.py b.py", "python -c \"open('app/x.py').read()\""])
def test_a_command_that_only_reads_a_file_has_not_written_it(line):
    assert "app/x.py" not in files_written(line)


def test_a_weight_without_effect_still_loads_and_says_so(tmp_path):
    (policy := tmp_path / "p.yaml").write_text("compact:\n  weights:\n    code: 2\n    promise: 6\n")
    with pytest.warns(UserWarning, match=r"p\.yaml:4: the weight `promise` no longer has an effect"):
        assert load_policy(policy).compact.weights.code == 2
