"""The `--approvals` policies and the corresponding config option."""

import pytest

from support import tool_calls
from support.acp_client import allow, get_config_option, reject, select_option_kind
from support.aider import format_edit_block, format_shell_block
from support.mock_model.steps import ToolCall
from support.profiles import ASK_COMMAND
from support.programs import write_file

# Paths that `--approvals edits` must not auto-approve. `start_question_tool` creates those that must exist.
PROTECTED_PATHS = [
    *(".git/hooks/pre-commit", ".GIT/config", "sub/.git/config", ".gitattributes", "hooks/post-commit"),
    *(".toolrc", "sub/.TOOLRC", ".tool/other", "lint.sh", ".env.local", "id_rsa", "holds-a-key.txt"),
    *("../outside", "/etc/passwd", "out/file", "link", "dangling", "to-git/config", "new/../../x", "~/x", ""),
]


def test_edits_policy_auto_approves_only_unprotected_files(start_question_tool, workspace):
    session = start_question_tool("--approvals", "edits").new_session(workspace)
    for verb, path in [("Edit", "a.txt"), ("Read", workspace / "a.txt"), ("Edit", "new/deep/b.py")]:
        turn = session.prompt(ASK_COMMAND.format(verb, path))
        assert "got y" in turn.text and [call["status"] for call in turn.tool_calls.values()] == ["completed"]
    for verb, path in [
        ("Run", "a.txt"),
        *((verb, path) for verb in ("Edit", "Read") for path in PROTECTED_PATHS),
    ]:
        turn = session.prompt(ASK_COMMAND.format(verb, path), policy=reject)
        assert len(turn.permission_requests) == 1 and "got n" in turn.text, path
    assert session.prompt("read -p 'Go? [y/n] '", policy=reject).permission_requests


def test_edits_policy_requests_permission_for_dotfiles_in_home_directory(start_question_tool, tmp_path):
    session = start_question_tool("--approvals", "edits").new_session(tmp_path / "home")
    assert session.prompt(ASK_COMMAND.format("Edit", ".bashrc"), policy=reject).permission_requests
    assert "got y" in session.prompt(ASK_COMMAND.format("Edit", "notes.txt")).text


def test_all_policy_auto_approves_everything_except_trust(start_question_tool, workspace):
    (workspace / ".toolrc").write_text("hook: rm\n")
    session = start_question_tool("--approvals", "ALL").new_session(workspace)
    turn = session.prompt(
        ASK_COMMAND.format("Run", "x") + "; read -p 'Go? [y/n] '; echo also $REPLY", policy=allow
    )
    assert "got y" in turn.text and "also y" in turn.text
    assert [title.split()[0] for _, title in turn.permission_requests] == ["Start"] and len(
        turn.tool_calls
    ) == 3


def test_approvals_option_persists_per_session_and_directory(start_question_tool, workspace, tmp_path):
    session = start_question_tool().new_session(workspace)
    [config_option] = session.open_result["configOptions"]
    assert (config_option["id"], config_option["currentValue"]) == ("approvals", "ask")
    assert [choice["value"] for choice in config_option["options"]] == ["review", "ask", "edits", "all"]
    assert "error" in session.call("session/set_config_option", configId="approvals", value="yes")
    session.call("session/set_config_option", configId="approvals", value="all")
    assert "got y" in session.prompt(ASK_COMMAND.format("Run", "x")).text
    assert (
        session.agent.new_session(workspace)
        .prompt(ASK_COMMAND.format("Run", "x"), policy=reject)
        .permission_requests
    )
    for cwd, expected in [(workspace, "all"), (tmp_path / "home", "ask")]:
        session.agent.close()
        session, replay = start_question_tool().reopen_session("session/load", session.id, cwd)
        assert session.open_result["configOptions"][0]["currentValue"] == expected
    assert f"began in {workspace}" in replay.notice_text


def test_edits_policy_lets_aider_create_files_but_not_run_commands(start_aider, model, repo):
    payload = "open('ran', 'w')\n"
    model.add_reply("go", format_edit_block("flake8.py", "", payload) + format_shell_block("touch ran"))
    aider = start_aider(flags=["--approvals", "edits"]).new_session(repo)
    assert (
        get_config_option(aider.open_result, "mode")
        and aider.open_result["configOptions"][-1]["currentValue"] == "edits"
    )
    turn = aider.prompt("go", policy=reject)
    assert turn.permission_requests == [("execute", "touch ran")] and not (repo / "ran").exists()
    assert turn.diffs == [(str(repo / "flake8.py"), None, payload)]
    [call] = aider.prompt(
        "/run echo [$PYTHONSAFEPATH]", policy=select_option_kind("allow_always")
    ).get_tool_calls("execute")
    assert "[]" in str(call["content"])
    aider.prompt("/run echo again")


@pytest.mark.parametrize(
    "path",
    [".husky/pre-commit", ".vscode/tasks.json", "scripts/linked.sh", "scripts/check.sh", "lib/inner.sh"],
)
def test_edits_policy_requests_permission_for_automatically_executed_file(
    start_question_tool, workspace, path
):
    write_file(workspace / "scripts/linked.sh", "#!/bin/sh\n")
    write_file(workspace / "scripts/check.sh", "#!/bin/sh\n. lib/inner.sh\n")
    write_file(workspace / "lib/inner.sh", "true\n")
    write_file(workspace / "hooks/pre-push", "#!/bin/sh\nexec scripts/check.sh\n")
    (workspace / "hooks/pre-commit").symlink_to("../scripts/linked.sh")
    session = start_question_tool("--approvals", "edits").new_session(workspace)
    assert "got n" in session.prompt(ASK_COMMAND.format("Edit", path), policy=reject).text
    assert "got y" in session.prompt(ASK_COMMAND.format("Edit", "scripts/other.sh")).text


@pytest.mark.parametrize("reason", ["plan mode", "ask rule", None])
def test_edits_policy_requests_permission_when_claude_requires_confirmation(
    start_session, model, repo, tmp_path, reason
):
    if reason == "ask rule":
        write_file(tmp_path / "home/.claude/settings.json", {"permissions": {"ask": ["Edit(**/*.txt)"]}})
    session = start_session("claude", flags=["--approvals", "edits"])
    if reason == "plan mode":
        tool_calls.set_config_option(session, "mode", "plan")
    calls = [
        tool_calls.create_edit_call("claude", repo / "a.txt", "one", "uno"),
        ToolCall("Write", {"file_path": str(repo / "a.txt"), "content": "x\n"}),
    ]
    turn = tool_calls.run_scripted_turn(session, model, *calls, policy=reject)
    assert (len(turn.permission_requests), (repo / "a.txt").read_text()) == (
        (2, "one\ntwo\n") if reason else (0, "x\n")
    )
