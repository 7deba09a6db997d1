"""Shell command output, and delegation of commands to the client's terminal."""

import subprocess
import threading

import pytest

from support.acp_client import allow, get_call_output, reject
from support.aider import AIDER_ARGS, format_shell_block
from support.paths import ROOT


def test_command_streams_output_and_reports_exit_status(aider, repo):
    [call] = aider.prompt("/run echo oops; exit 3", policy=reject).get_tool_calls("execute")
    assert (call["status"], call["rawOutput"], "oops" in get_call_output(call)) == (
        "failed",
        {"exitCode": 3},
        True,
    )
    turn = aider.start_turn("/run printf fir; until [ -e gate ]; do sleep 0.05; done; echo st", policy=reject)
    aider.agent.wait_until(
        lambda: any("fir" in get_call_output(call) for call in turn.get_tool_calls("execute"))
    )
    (repo / "gate").touch()
    assert get_call_output(aider.wait_for_turn(turn).get_tool_calls("execute")[0]) == "```\nfirst\n```\n"


def test_command_output_is_sent_as_zed_terminal_metadata(start_aider, repo, model):
    model.add_reply("go", format_shell_block("echo one; (exit 2)"))
    aider = start_aider(capabilities={"_meta": {"terminal_output": True}}).new_session(repo)
    turn = aider.prompt("go", policy=allow)
    [call] = turn.get_tool_calls("execute")
    terminal = {"terminal_id": call["toolCallId"]}
    assert call["content"] == [{"type": "terminal", "terminalId": call["toolCallId"]}]
    assert "content" not in turn.permission_messages[0]["params"]["toolCall"]
    assert [update["_meta"] for update in turn.updates if "_meta" in update] == [
        {"terminal_info": terminal},
        {"terminal_output": terminal | {"data": "one\n"}},
        {"terminal_exit": terminal | {"exit_code": 2, "signal": None}},
    ]


@pytest.fixture
def terminal_session(start_agent, repo, tmp_path):
    """Opens an aider session with `client-terminal`, and a client that executes the commands."""
    (tmp_path / "mine.toml").write_text(
        "client-terminal = true\n" + (ROOT / "adapters/aider.toml").read_text()
    )
    agent = start_agent(
        "--profile", tmp_path / "mine.toml", "--", *AIDER_ARGS, capabilities={"terminal": True}
    )
    processes = []

    def create_terminal(params):
        command = [params["command"], *params["args"]]
        processes.append(
            subprocess.Popen(command, cwd=params["cwd"], env={"WHERE": "client"}, stdout=subprocess.PIPE)
        )
        return {"result": {"terminalId": "t"}}

    def wait_for_exit(_):
        id = agent.received_requests[-1]["id"]
        threading.Thread(
            target=lambda: agent.send(id=id, result={"exitCode": abs(processes[-1].wait())})
        ).start()

    def kill_terminal(_):
        processes[-1].kill()
        return {"result": {}}

    agent.request_handlers |= {
        "terminal/create": create_terminal,
        "terminal/wait_for_exit": wait_for_exit,
        "terminal/output": lambda _: {
            "result": {"output": processes[-1].stdout.read().decode(), "truncated": False}
        },
        "terminal/kill": kill_terminal,
        "terminal/release": lambda _: {"result": {}},
    }
    return agent.new_session(repo)


def test_command_runs_in_client_terminal_when_enabled(terminal_session, model, repo):
    def drain_methods():
        methods = [
            message["method"].removeprefix("terminal/")
            for message in terminal_session.agent.received_requests
        ]
        terminal_session.agent.received_requests.clear()
        return methods

    turn = terminal_session.prompt("/run echo in $WHERE; exit 4", policy=allow)
    [call] = turn.get_tool_calls("execute")
    assert (drain_methods(), call["rawOutput"]) == (
        ["create", "wait_for_exit", "output", "release"],
        {"exitCode": 4},
    )
    assert [{"type": "terminal", "terminalId": "t"}] in [update.get("content") for update in turn.updates]
    terminal_session.prompt("next")
    assert "in client" in model.last_context
    turn = terminal_session.start_turn("/run exec sleep 600")
    terminal_session.agent.wait_until(lambda: len(terminal_session.agent.received_requests) == 2)
    terminal_session.cancel(turn)
    assert drain_methods() == ["create", "wait_for_exit", "kill", "release"]
    terminal_session.agent.request_handlers["terminal/create"] = lambda _: {
        "error": {"code": -32603, "message": "denied"}
    }
    [call] = terminal_session.prompt("/run touch ran", policy=reject).get_tool_calls("execute")
    assert (call["status"], "denied" in get_call_output(call), (repo / "ran").exists()) == (
        "failed",
        True,
        False,
    )


def test_client_terminal_is_unused_unless_profile_enables_it(start_aider, repo):
    aider = start_aider(capabilities={"terminal": True}).new_session(repo)
    [call] = aider.prompt("/run echo here", policy=reject).get_tool_calls("execute")
    assert get_call_output(call) == "```\nhere\n```\n"
