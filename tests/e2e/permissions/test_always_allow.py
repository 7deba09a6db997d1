"""The scope of the `allow_always` and `reject_always` permission options."""

import json

import pytest

from support import tool_calls
from support.acp_client import reject, select_option_kind
from support.aider import format_shell_block
from support.profiles import ASK_COMMAND
from support.programs import write_file


def test_always_allow_covers_category_in_one_workspace_until_revoked(
    start_question_tool, workspace, run_cli, tmp_path
):
    turn = (
        start_question_tool()
        .new_session(workspace)
        .prompt(ASK_COMMAND.format("Read", "a.txt"), policy=select_option_kind("allow_always"))
    )
    assert "Always read files, in this directory" in json.dumps(turn.permission_messages)
    session = start_question_tool().new_session(workspace)
    assert "got y" in session.prompt(ASK_COMMAND.format("Read", "other.txt")).text
    turn = session.prompt(ASK_COMMAND.format("Read", ".env"), policy=reject)
    assert turn.permission_requests and "Always read files" not in json.dumps(turn.permission_messages)
    assert (
        start_question_tool()
        .new_session(tmp_path / "home")
        .prompt(ASK_COMMAND.format("Read", "b"), policy=reject)
        .permission_requests
    )
    assert "(always read files)" in run_cli("trust").stdout
    run_cli("trust", "--withdraw")
    assert session.prompt(ASK_COMMAND.format("Read", "a.txt"), policy=reject).permission_requests


def get_always_label(turn):
    options = turn.permission_messages[-1]["params"]["options"]
    return next(option["name"] for option in options if option["kind"] == "allow_always")


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_always_allow_covers_command_only_in_its_directory(name, start_session, model, repo):
    def remove_data_in(directory, policy):
        if name == "codex":
            call = tool_calls.create_shell_call(name, "rm -r data")
            call.arguments["workdir"] = str(repo / directory)
        else:
            tool_calls.run_scripted_turn(
                session, model, tool_calls.create_shell_call(name, f"cd {repo / directory}")
            )
            call = tool_calls.create_shell_call(name, "rm -r data")
        write_file(repo / directory / "data/file", "x")
        return tool_calls.run_scripted_turn(session, model, call, policy=policy)

    for directory in ("first", "second"):
        (repo / directory).mkdir()
    session = start_session(name)
    assert str(repo / "first") in get_always_label(
        remove_data_in("first", select_option_kind("allow_always"))
    )
    assert remove_data_in("second", reject).permission_requests and (repo / "second/data").exists()
    assert not remove_data_in("first", reject).permission_requests and not (repo / "first/data").exists()


def test_always_allow_label_states_any_directory_when_directory_is_unknown(bash):
    turn = bash.prompt("read -p 'Go? [y/n] '", policy=reject)
    assert get_always_label(turn) == "Always allow exactly this, in any directory, in this session"


def test_always_options_cover_only_identical_request_in_same_session(start_aider, model, repo):
    for name in ("yes", "no", "other"):
        model.add_reply(name, format_shell_block(f"echo >> {name}"))
    agent = start_aider()
    aider = agent.new_session(repo)
    aider.prompt("yes", policy=select_option_kind("allow_always"))
    aider.prompt("no", policy=select_option_kind("reject_always"))
    assert [call["status"] for call in aider.prompt("yes").get_tool_calls("execute")] == ["completed"]
    assert [call["status"] for call in aider.prompt("no").get_tool_calls("execute")] == ["failed"]
    assert aider.prompt("other", policy=reject).permission_requests == [("execute", "echo >> other")]
    assert agent.new_session(repo).prompt("yes", policy=reject).permission_requests == [
        ("execute", "echo >> yes")
    ]
    # Of the files `yes`, `no` and `other`, only the first exists, and it was written twice.
    assert [path.read_text() for path in repo.glob("[yno]*")] == ["\n\n"]


def test_always_allow_does_not_cover_other_question_with_same_title(start_opsctl):
    session = start_opsctl(extra_toml="[[question]]\nmatch = '^Deploy to '\ntitle = 'Deploy'")
    session.prompt("deploy test", policy=select_option_kind("allow_always"))
    assert "pushed" in session.prompt("deploy test").text
    assert session.prompt("deploy prod", policy=reject).permission_requests == [("other", "Deploy")]
