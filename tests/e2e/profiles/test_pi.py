"""Behavior specific to the pi profile."""

from support.acp_client import ELICITATION_CAPABILITY, allow, reject
from support.elicitation import answer_elicitations
from support.programs import write_file
from support.tool_calls import (
    PI_DIALOG_ARGS,
    create_edit_call,
    create_shell_call,
    run_scripted_turn,
    set_config_option,
)


def test_pi_resolves_relative_paths_against_session_directory(start_program, model, repo):
    write_file(repo / "sub/a.txt", "one\n")
    turn = run_scripted_turn(
        start_program("pi").new_session(repo / "sub"), model, create_edit_call("pi", "a.txt", "one", "uno")
    )
    assert turn.diffs == [(str(repo / "sub/a.txt"), "one\n", "uno\n")] and len(turn.tool_calls) == 1


def test_pi_confirm_dialog_becomes_permission_request(start_session, model, repo):
    session = start_session("pi", *PI_DIALOG_ARGS)
    for policy in [reject, allow]:
        turn = run_scripted_turn(session, model, create_shell_call("pi", "touch made"), policy=policy)
        assert turn.permission_requests == [("other", "Run this command?")] and "touch made" in str(
            turn.permission_messages
        )
        assert (repo / "made").exists() == (policy is allow)


def test_pi_select_and_input_dialogs_become_elicitations(start_session):
    session = start_session("pi", *PI_DIALOG_ARGS, capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(session, "staging", 'Ada "A"')
    assert r'Got ["staging","Ada \"A\""]' in session.prompt("/interview").notice_text
    assert {"name": "interview", "description": "Asks two questions"} in session.agent.commands


def test_pi_dialogs_work_without_elicitation(start_session):
    session = start_session("pi", *PI_DIALOG_ARGS)
    assert "2. staging" in session.prompt("/interview").notice_text
    assert "Your name" in session.prompt("2").notice_text
    assert 'Got ["staging","Ada"]' in session.prompt("Ada").notice_text


def test_pi_mode_tracks_thinking_level_of_model(start_session):
    session = start_session("pi")
    set_config_option(session, "mode", "high")
    session.prompt("Hello")
    assert session.get_config_value("mode") == "high"
    set_config_option(session, "model", "local/org/other")
    session.prompt("Again")
    assert (
        session.get_config_value("mode") == "off"
        and session.get_latest_update("usage_update")["size"] == 50_000
    )
