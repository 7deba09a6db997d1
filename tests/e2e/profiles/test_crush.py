"""Behavior specific to the crush profile."""

from support.acp_client import allow, get_call_output
from support.mock_model.steps import ToolCall


def test_crush_request_shows_entire_command_exceeding_dialog(start_session, model):
    command = "touch made\n" + "".join(f": {number}\n" for number in range(50)) + "echo oops; exit 3"
    model.add_reply("go ahead", ToolCall("bash", {"command": command}))
    model.add_reply("go ahead", "Done.")
    turn = start_session("crush").prompt("go ahead", policy=allow)
    assert turn.permission_requests == [("execute", command)]
    [call] = turn.get_tool_calls("execute")
    assert call["rawOutput"] == {"exitCode": 3} and "oops" in get_call_output(call)


def test_crush_streams_scrolling_reply(start_session, model):
    lines = [f"line {number}" for number in range(90)]
    model.add_reply("slowly", *[step for line in lines for step in (f"{line}\n\n", 0.05)])
    turn = start_session("crush").prompt("slowly")
    assert [line for line in turn.text.split("\n") if line.strip("`")] == lines
    assert len(turn.chunks) > 5
