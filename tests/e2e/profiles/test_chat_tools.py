"""Behavior common to several terminal and one-shot profiles, beyond the conformance tests."""

import threading

import pytest

from support.acp_client import AUTH_REQUIRED, allow, create_link, never_respond
from support.mock_model.steps import Disconnect, HttpError, Reasoning, ToolCall
from support.programs import PROGRAMS


@pytest.mark.parametrize("name", ["ollama", "llm", "aichat", "codex-exec"])
def test_reasoning_is_sent_as_thought(name, start_session, model):
    model.add_reply("why", Reasoning("Hmm.\n\nSo."), 0.2, "Because.")
    turn = start_session(name, *(["--model", "thinking"] if name == "llm" else [])).prompt("why")
    assert (turn.thought, turn.text) == ("Hmm.\n\nSo.", "Because.")


@pytest.mark.parametrize("name", ["llm", "sgpt", "mini", "codex-exec", "cn", "pi", "claude", "codex"])
def test_rejected_api_key_returns_auth_required(name, start_session, model):
    model.add_reply("who am I", HttpError(401, "Wrong key"))
    turn = start_session(name).prompt("who am I")
    assert turn.response["error"]["code"] == AUTH_REQUIRED
    assert "Wrong key" in turn.error and len(turn.error) < 500 and len(turn.notice_text) < 1000


@pytest.mark.parametrize("name", ["llm", "sgpt", "aichat", "mods"])
def test_mid_reply_error_is_excluded_from_reply(name, start_session, model):
    model.add_reply("flaky", "Half a sent", 0.3, Disconnect())
    turn = start_session(name).prompt("flaky")
    assert turn.text == "Half a sent" and "exited with status 1" in turn.error


@pytest.mark.parametrize(
    ("name", "text"),
    [("ollama", "é日 x" * 20_000), ("cn", "echo $$ $& $' " + "x" * 900), ("aichat", "x" * 300_000)],
    ids=["exceeds terminal width", "replacement patterns", "exceeds argument limit"],
)
def test_edge_case_prompt_is_sent_intact_and_not_echoed(name, text, start_session, model):
    assert start_session(name).prompt(text).text == "Noted."
    assert model.last_message == text


def test_binary_file_link_is_refused_with_file_name(start_session, repo, model):
    (repo / "blob").write_bytes(b"\xff\x00")
    assert "cannot quote blob" in start_session("aichat").prompt("Explain ", create_link(repo / "blob")).error
    assert not model.requests


@pytest.mark.parametrize(
    ("name", "write_call"),
    [
        ("cn", ToolCall("Write", {"filepath": "n.txt", "content": "x\n"})),
        ("crush", ToolCall("write", {"file_path": "n.txt", "content": "x\n"})),
    ],
)
def test_allowed_edit_is_one_tool_call_with_diff(name, write_call, start_session, model, repo):
    model.add_reply("write it", write_call)
    model.add_reply("write it", "Done.")
    turn = start_session(name).prompt("write it", policy=allow)
    assert [kind for kind, _ in turn.permission_requests] == ["edit"] and len(turn.tool_calls) == 1
    assert turn.diffs == [(str(repo / "n.txt"), None, "x\n")]


@pytest.mark.parametrize("name", ["llm", "mini", "cn", "crush"])
def test_cancel_rejects_pending_permission_request(name, start_session, model, repo):
    model.add_reply("go ahead", PROGRAMS[name].create_shell_step("touch made"))
    model.add_reply("go ahead", threading.Event())
    session = start_session(name)
    turn = session.start_turn("go ahead", policy=never_respond)
    session.agent.wait_until(lambda: turn.permission_messages)
    session.cancel(turn)
    assert "Noted." in session.prompt("Hello", policy=allow).text
    assert not (repo / "made").exists()


@pytest.mark.parametrize("name", ["cn", "crush"])
def test_dialog_text_in_reply_requests_no_permission(name, start_session, model):
    dialog_lines = ["Bash(ls)", "Would you like to continue?"]
    if name == "crush":
        dialog_lines = ["Permission Required", "Tool bash", "", "Command", "ls", "  Allow  Allow for Session"]
    box = "\n".join([f"╭{'─' * 30}╮", *(f"│{line:30}│" for line in dialog_lines), f"╰{'─' * 30}╯"])
    model.add_reply("draw", f"```\n{box}\n```\n\n", 1.0, "Done.")
    turn = start_session(name).prompt("draw")
    assert dialog_lines[0] in turn.text and "Done." in turn.text
