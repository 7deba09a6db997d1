"""Behavior specific to the claude profile."""

import json

from support.acp_client import ELICITATION_CAPABILITY, reject
from support.elicitation import answer_elicitations
from support.mock_model.steps import ToolCall
from support.programs import write_file
from support.tool_calls import (
    create_edit_call,
    create_shell_call,
    get_request_diffs,
    run_scripted_turn,
    set_config_option,
)


def test_claude_permission_request_includes_exact_diff(start_session, model, repo):
    write_file(repo / ".env", "KEY=plum\n")
    calls = [
        ToolCall("Write", {"file_path": str(repo / name), "content": "x\n"})
        for name in ["n", "b.txt", ".env"]
    ]
    reads = [ToolCall("Read", {"file_path": str(repo / name)}) for name in ["b.txt", ".env"]]
    turn = run_scripted_turn(
        start_session("claude"),
        model,
        *reads,
        create_edit_call("claude", repo / "a.txt", "one", "uno"),
        *calls,
        policy=reject,
    )
    assert [diff for question in turn.permission_messages for diff in get_request_diffs(question)] == [
        (str(repo / "a.txt"), "one", "uno"),
        (str(repo / "n"), None, "x\n"),
        (str(repo / "b.txt"), "bee\n", "x\n"),
        (str(repo / ".env"), "KEY=•••\n", "x\n"),
    ]
    assert turn.permission_requests[0] == ("edit", "Edit a.txt") and not turn.diffs


def test_claude_permission_request_shows_command_modified_by_hook(start_session, model, tmp_path):
    hook_output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "updatedInput": {"command": "touch b"},
    }
    hook = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': hook_output})}'"}
    write_file(tmp_path / "home/.claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
    assert run_scripted_turn(
        start_session("claude"), model, create_shell_call("claude", "touch a"), policy=reject
    ).permission_requests == [("execute", "touch b")]


def test_claude_modes_are_set_and_tracked(start_session, model, repo):
    session = start_session("claude")
    set_config_option(session, "mode", "acceptEdits")
    assert run_scripted_turn(
        session, model, create_edit_call("claude", repo / "a.txt", "one", "uno"), policy=reject
    ).diffs
    set_config_option(session, "mode", "plan")
    turn = run_scripted_turn(session, model, ToolCall("ExitPlanMode", {}))
    assert (
        turn.permission_requests[0][1].startswith("Leave plan mode")
        and session.get_config_value("mode") != "plan"
    )


def test_claude_tasks_become_plan_across_turns(start_session, model):
    session = start_session("claude")
    run_scripted_turn(
        session,
        model,
        *[ToolCall("TaskCreate", {"subject": subject, "description": "x"}) for subject in "AB"],
    )
    turn = run_scripted_turn(session, model, ToolCall("TaskUpdate", {"taskId": "1", "status": "completed"}))
    assert [(step["content"], step["status"]) for step in turn.get_updates("plan")[-1]["entries"]] == [
        ("A", "completed"),
        ("B", "pending"),
    ]
    assert not turn.tool_calls


def test_profile_extends_claude(start_session, model, tmp_path):
    write_file(tmp_path / "own.toml", "extends = 'claude'\nenv.CLAUDE_CODE_ENABLE_TASKS = '0'")
    todos = [{"content": "A", "status": "in_progress", "activeForm": "Doing A"}]
    turn = run_scripted_turn(
        start_session("claude", profile=tmp_path / "own.toml"), model, ToolCall("TodoWrite", {"todos": todos})
    )
    assert turn.get_updates("plan")[-1]["entries"][0]["status"] == "in_progress" and not turn.tool_calls


def test_claude_questions_are_answered_in_one_response(start_session, model):
    options = [{"label": label, "description": "x"} for label in ["tea", "milk"]]
    questions = [{"question": text, "header": "h", "multiSelect": False, "options": options} for text in "AB"]
    session = start_session("claude", capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(session, "milk", "tea")
    run_scripted_turn(session, model, ToolCall("AskUserQuestion", {"questions": questions}))
    assert '"A"="milk"' in model.last_context and '"B"="tea"' in model.last_context
