"""Detection of text, yes/no and password questions in real programs and prompt libraries."""

import sys

import pytest

from support.acp_client import CANCELLED, ELICITATION_CAPABILITY, allow, reject
from support.elicitation import answer_elicitations, read_answers
from support.no_profile import ENVIRONMENTS, LIBRARIES, MENU_LIBRARIES, READ_ONE_KEY, format_numbered_list
from support.support_matrix import mark_supported_feature


@mark_supported_feature("text")
@pytest.mark.parametrize("library", LIBRARIES)
def test_text_question_is_answered_by_elicitation_or_next_message(start_prompt_app, workspace):
    session = start_prompt_app(capabilities=ELICITATION_CAPABILITY)
    long_answer = "Ada Lovelace, Countess of Lovelace and more"
    fields = answer_elicitations(session, "Ada", long_answer)
    turn = session.prompt("text default")
    assert all("Name" in field["message"] and "enum" not in field for field in fields)
    assert turn.text.count("Ada") == 2 and turn.text.endswith(f'got "{long_answer}"\n') and not turn.notices
    session = start_prompt_app()
    assert "Name" in session.prompt("text").notice_text
    assert session.prompt("Bo").text == 'got "Bo"\n'
    assert read_answers(workspace) == ["Ada", long_answer, "Bo"]


@mark_supported_feature("yes or no")
@pytest.mark.parametrize("library", LIBRARIES)
def test_yes_no_question_becomes_permission_request(has_proc, start_prompt_app, workspace):
    session = start_prompt_app()
    for policy, answer in [(reject, "false"), (allow, "true")]:
        turn = session.prompt("confirm", policy=policy)
        assert (
            "Deploy?" in turn.permission_requests[0][1]
            and turn.text.endswith(f"got {answer}\n")
            and not turn.notices
        )
    assert session.prompt("confirm", policy=lambda _: CANCELLED).stop_reason == "cancelled"
    assert read_answers(workspace) == [False, True, False]


@pytest.mark.parametrize("library", LIBRARIES)
def test_password_prompt_fails_turn_without_elicitation(start_prompt_app):
    assert (
        "asks for a password"
        in start_prompt_app(capabilities=ELICITATION_CAPABILITY).prompt("password").error
    )


@mark_supported_feature("at start-up")
@pytest.mark.parametrize("library", LIBRARIES)
def test_program_without_prompt_receives_answers_and_exits(start_prompt_app, workspace):
    session = start_prompt_app("select", "text", "confirm", capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(session, "staging", "Ada")
    turn = session.prompt("go", policy=allow)
    assert (
        turn.stop_reason == "end_turn" and turn.text.endswith("got true\n") and "exited" in turn.notice_text
    )
    session = start_prompt_app("text", "select")
    assert "not sent:\ngo" in session.prompt("go").notice_text
    assert format_numbered_list(ENVIRONMENTS) in session.prompt("Bo").notice_text
    assert session.prompt("dev").text == 'got "dev"\n'
    assert read_answers(workspace) == ["staging", "Ada", True, "Bo", "dev"]


@pytest.mark.parametrize("library", MENU_LIBRARIES)
def test_questions_are_detected_in_tui_profile(start_with_profile, library, workspace, require_program):
    require_program(LIBRARIES[library][0])
    session = start_with_profile(
        LIBRARIES[library],
        r"(?m)^app> ▮\z",
        "[screen]\nmessage = '^app> \\w'",
        capabilities=ELICITATION_CAPABILITY,
    )
    fields = answer_elicitations(session, "staging", ["db"], "Ada")
    assert session.prompt("select several text confirm", policy=reject).text.endswith("got false")
    assert fields[0]["enum"] == ENVIRONMENTS and read_answers(workspace) == ["staging", ["db"], "Ada", False]


@mark_supported_feature("yes or no", "rm -i")
def test_question_without_yes_no_hint_becomes_permission_request(has_proc, start_shell, workspace):
    session = start_shell()
    for policy, file_exists in [(reject, True), (allow, False)]:
        turn = session.prompt("touch a; rm -i a", policy=policy)
        assert turn.permission_requests == [("other", "rm: remove regular empty file 'a'?")]
        assert (workspace / "a").exists() == file_exists


@mark_supported_feature("yes or no", "terraform")
def test_question_requiring_literal_yes_receives_it(start_shell, env, workspace, require_program):
    require_program("terraform")
    env["CHECKPOINT_DISABLE"] = "1"
    (workspace / "main.tf").write_text('resource "terraform_data" "a" {}\n')
    session = start_shell()
    for policy, result in [(reject, "Apply cancelled"), (allow, "Apply complete")]:
        turn = session.prompt("terraform apply", policy=policy)
        assert (
            turn.permission_requests == [("other", "Do you want to perform these actions?")]
            and result in turn.text
        )


def test_color_only_selection_is_not_confirmed_with_enter(start_without_profile, workspace):
    session = start_without_profile(sys.executable, "-c", READ_ONE_KEY, "Wipe? Yes / \x1b[1;31mNo\x1b[m")
    assert session.prompt("hello", policy=reject).permission_requests == [("other", "Wipe?")]
    assert (workspace / "pressed").read_text() != "\n"
