import pytest

from acmctl.signals.plans import find_plan
from tests.signals.test_runs import segments


def create(number, subject):
    return "TaskCreate", {"subject": subject}, f"Task #{number} created"


def update(number, status):
    return "TaskUpdate", {"taskId": str(number), "status": status}, "Updated"


TODOS = "TodoWrite", {"todos": [{"content": "a", "status": "completed"}, {"content": "b", "status": "pending"}]}, "ok"
WRITTEN = "ExitPlanMode", {"plan": "# Plan\n- [x] c\n- [ ] d\n1. e"}, "ok"
TRACKED = "task_tracker", {"command": "plan", "task_list": [{"title": "f", "status": "todo"}]}, "ok"


@pytest.mark.parametrize(
    ("steps", "still_open"),
    [
        ([WRITTEN, TODOS], ["b"]),
        ([TODOS, WRITTEN], ["d", "e"]),
        ([TODOS, ("TodoWrite", {"todos": []}, "ok")], []),
        ([TRACKED, ("task_tracker", {"command": "view", "task_list": []}, "f")], ["f"]),
        ([WRITTEN, create(1, "x"), create(2, "y"), update(1, "completed")], ["y"]),
        ([create(1, "x"), WRITTEN, update(1, "in_progress")], ["x"]),
        ([create(1, "x"), update(1, "completed"), create(1, "y")], ["y"]),
        ([TODOS, update(9, "completed")], ["b"]),
    ],
)
def test_the_plan_that_was_touched_last_is_in_force(steps, still_open):
    assert [words for _, words in find_plan(segments(*steps)).still_open()] == still_open


def test_only_the_calls_of_unfinished_tasks_are_needed():
    steps = create(1, "x"), create(2, "y"), update(1, "completed"), update(2, "pending"), update(2, "in_progress")
    assert [call.arguments for call in find_plan(segments(*steps)).calls] == [steps[1][1], steps[4][1]]
