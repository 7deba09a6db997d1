"""Behavior specific to the codex-exec profile."""

import threading

from support.acp_client import get_call_output
from support.mock_model.steps import ToolCall
from support.tool_calls import create_patch_call


def test_codex_exec_reports_commands_edits_plan_and_usage(start_session, model, repo):
    def create_plan_call(status):
        return ToolCall("update_plan", {"plan": [{"step": "Try it", "status": status}]})

    model.add_reply("fix it", "I will.", create_plan_call("pending"))
    model.add_reply("fix it", ToolCall("exec_command", {"cmd": "echo oops; exit 3"}))
    model.add_reply(
        "fix it",
        create_patch_call("*** Update File: a.txt", "@@", "-one", "+uno", "*** Add File: n.txt", "+x"),
    )
    model.add_reply("fix it", create_plan_call("completed"))
    model.add_reply("fix it", "Done.")
    session = start_session("codex-exec")
    turn = session.prompt("fix it")
    assert turn.chunks == ["I will.", "Done."]
    [call] = turn.get_tool_calls("execute")
    assert "echo oops; exit 3" in call["title"] and "oops" in get_call_output(call)
    assert (call["statuses"], call["rawOutput"]) == (["pending", "in_progress", "failed"], {"exitCode": 3})
    assert turn.diffs == [
        (str(repo / "a.txt"), "one\ntwo\n", "uno\ntwo\n"),
        (str(repo / "n.txt"), None, "x\n"),
    ]
    assert [call["title"] for call in turn.get_tool_calls("edit")] == ["Edit a.txt", "Edit n.txt"]
    assert [update["entries"][0]["status"] for update in turn.get_updates("plan")] == ["pending", "completed"]
    # The token count of the last request, not the sum of all five requests.
    assert session.get_latest_update("usage_update")["used"] == 1020
    assert "ask a human" not in turn.notice_text


def test_codex_exec_runs_in_selected_sandbox(start_session, model):
    session = start_session("codex-exec")
    session.prompt("Hello")
    assert "read-only" not in model.last_context
    assert "result" in session.call("session/set_mode", modeId="read-only")
    session.prompt("Again")
    assert "read-only" in model.last_context and "Hello" in model.last_context


def test_codex_exec_history_includes_cancelled_first_turn(start_session, model):
    model.add_reply("plum", resume_event := threading.Event())
    session = start_session("codex-exec")
    turn = session.start_turn("The word is plum")
    session.agent.wait_until(lambda: model.requests, poll=True)
    session.cancel(turn)
    resume_event.set()
    session.prompt("Which word?")
    assert "plum" in model.last_context
