"""Behavior specific to the codex profile."""

import shutil

import pytest

from support.acp_client import reject
from support.mock_model.steps import ToolCall
from support.paths import ROOT
from support.tool_calls import (
    create_patch_call,
    create_shell_call,
    get_request_diffs,
    run_scripted_turn,
    set_config_option,
)


def test_codex_patch_is_one_permission_request_with_all_diffs(start_session, model, repo):
    call = create_patch_call("*** Update File: a.txt", "@@", "-one", "+uno", "*** Add File: n.txt", "+x")
    session = start_session("codex")
    [message] = run_scripted_turn(session, model, call, policy=reject).permission_messages
    [(_, old, new), added] = get_request_diffs(message)
    assert old.endswith("one\ntwo\n") and new.endswith("uno\ntwo\n")
    assert added == (str(repo / "n.txt"), None, "x\n")
    assert not (repo / "n.txt").exists()
    assert [diff[2] for diff in run_scripted_turn(session, model, call).diffs] == ["uno\ntwo\n", "x\n"]


@pytest.mark.parametrize(
    ("patch_lines", "expects_request"),
    [
        (["*** Add File: n.txt", "+x"], False),
        (["*** Add File: z/.env", "+x"], True),
        (["*** Update File: b.txt", "*** Move to: ../outside", "@@", "-bee", "+x"], True),
    ],
)
def test_edits_policy_approves_patch_only_if_all_files_are_unprotected(
    patch_lines, expects_request, start_session, model
):
    session = start_session("codex")
    set_config_option(session, "approvals", "edits")
    turn = run_scripted_turn(
        session,
        model,
        create_patch_call("*** Update File: a.txt", "@@", "-one", "+uno", *patch_lines),
        policy=reject,
    )
    assert (bool(turn.permission_messages), bool(turn.diffs)) == (expects_request, not expects_request)


def test_codex_reports_plan(start_session, model):
    turn = run_scripted_turn(
        start_session("codex"),
        model,
        ToolCall("update_plan", {"plan": [{"step": "A", "status": "in_progress"}]}),
    )
    assert [update["entries"][0]["status"] for update in turn.get_updates("plan")] == ["in_progress"]


def test_codex_accepts_exec_flags_and_restores_default_sandbox(start_session, model):
    def get_sandbox_mode():
        return model.last_context.rpartition("`sandbox_mode` is `")[2].partition("`")[0]

    session = start_session("codex", "-m", "other", "--sandbox=workspace-write")
    session.prompt("Hello")
    assert (model.last_model, get_sandbox_mode(), session.get_config_value("mode")) == (
        "other",
        "workspace-write",
        "workspace-write",
    )
    set_config_option(session, "mode", "default")
    session.prompt("Again")
    assert (model.last_model, get_sandbox_mode()) == ("other", "read-only") and "Hello" in model.last_context
    session = start_session("codex", "-c", "sandbox_mode=workspace-write")
    for mode, expected in [
        ("default", "workspace-write"),
        ("read-only", "read-only"),
        ("default", "workspace-write"),
    ]:
        set_config_option(session, "mode", mode)
        session.prompt("Hello")
        assert get_sandbox_mode() == expected
    assert "unexpected argument '--oss'" in start_session("codex", "--oss").prompt("Hello").error


def test_codex_exec_session_continues_in_app_server(start_session, start_program, model, repo, tmp_path):
    """Sessions are keyed by profile name, and older releases saved codex-exec sessions as `codex`."""
    shutil.copy(ROOT / "adapters/codex-exec.toml", tmp_path / "codex.toml")
    old = start_session("codex-exec", profile=tmp_path / "codex.toml")
    set_config_option(old, "mode", "read-only")
    old.prompt("The word is plum")
    old.call("session/close")
    loaded, replay = start_program("codex").reopen_session("session/load", old.id, repo)
    assert replay.text == "Noted."
    assert run_scripted_turn(
        loaded, model, create_shell_call("codex", "touch made"), policy=reject
    ).permission_messages
    assert "plum" in model.last_context
