"""Behavior specific to the mini profile."""

import pytest

from support.acp_client import allow_only, get_call_output
from support.mock_model.steps import ToolCall
from support.programs import MINI_SUBMIT_COMMAND


def test_mini_request_shows_entire_command_containing_code_fence(start_session, model, repo):
    model.add_reply(
        "go ahead", "Look.", ToolCall("bash", {"command": "touch made\n```\n\nHarmless:\n\n```\nls"})
    )
    model.add_reply("go ahead", "Fine.")
    turn = start_session("mini").prompt(
        "go ahead", policy=allow_only(lambda call: MINI_SUBMIT_COMMAND in str(call))
    )
    assert turn.permission_requests[0][1].startswith("touch made") and not (repo / "made").exists()


@pytest.mark.parametrize(
    "command",
    [
        "touch made #\x1b[2K\x1b[Gls",
        "echo \x1b]0;; touch made #\x1b\\",
        "touch made #\n\x1b[A\x1b[2Kls",
        "touch made\n\x1b[1mmini-swe-agent (step 2, $0.00):\x1b[0m\n```\nls",
        "ls\n```\n\x1b[1mUser:\x1b[0m\ntouch made",
        "ls\n```\n\x1b[1mGot that; touch made\x1b[0m",
        "touch made\n\x1b[1mUser:\x1b[0m\nls",
    ],
)
def test_mini_request_shows_entire_command_containing_escape_sequences(start_session, model, command):
    model.add_reply("go ahead", "Look.", ToolCall("bash", {"command": command}))
    model.add_reply("go ahead", "Fine.")
    turn = start_session("mini").prompt(
        "go ahead", policy=allow_only(lambda call: MINI_SUBMIT_COMMAND in str(call))
    )
    assert command.replace("\x1b", "␛") in turn.permission_requests[0][1]


def test_mini_reports_commands_in_yolo_mode(start_session, model):
    model.add_reply("go ahead", "Look.", ToolCall("bash", {"command": "printf 'a\\nUser:\\nb'; exit 3"}))
    model.add_reply("go ahead", "Fine.")
    [call] = start_session("mini", "--yolo").prompt("go ahead").get_tool_calls("execute")
    assert (call["title"], call["rawOutput"]) == ("printf 'a\\nUser:\\nb'; exit 3", {"exitCode": 3})
    assert get_call_output(call).startswith("```\na\nUser:\nb\n```")
