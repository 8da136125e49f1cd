from acmctl.signals.dialogue import Dialogue
from tests.signals.talk import Call, agent, shell, talk, user


def read(*turns):
    return Dialogue(talk(*turns).segments)


def texts(segments):
    return [segment.text for segment in segments]


def test_an_answer_to_a_question_carries_on_the_task():
    dialogue = read(user("Hello."), agent("Hi."), user("Add a cache to the price lookup."), agent("Where?"), user("b"))
    assert [exchange.words for exchange in dialogue.task] == ["Add a cache to the price lookup.", "b"]
    assert texts(dialogue.current.question) == ["Where?"]


def test_a_reply_after_which_the_agent_works_on_is_no_answer():
    turns = [user("Fix it."), agent("Looking."), shell("ls")]
    assert read(*turns).current.answer == []
    assert texts(read(*turns, agent("Fixed.")).current.answer) == ["Fixed."]


def test_a_command_that_the_client_answers_is_no_request():
    model = user("<command-name>/model</command-name>"), user("<local-command-stdout>Set</local-command-stdout>")
    assert read(user("Fix it."), agent("Fixed."), *model).current.words == "Fix it."


def test_only_a_document_that_the_user_named_defines_the_task():
    dialogue = read(user("Work through todo.md"), shell("cat notes.md", "Notes"), shell("cat docs/todo.md", "Items"))
    assert texts(dialogue.current.briefing) == ["Items"]


def test_the_text_of_a_launched_skill_is_no_request():
    dialogue = read(user("Tidy up."), Call("Skill", {"skill": "tidy"}, "Launching skill: tidy"), user("Never guess."))
    assert (dialogue.current.words, dialogue.current.briefing[-1].text) == ("Tidy up.", "Never guess.")
