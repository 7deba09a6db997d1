"""Forwarding of the client's MCP servers to the tool."""

import json
import sys
from pathlib import Path

import pytest

from support.acp_client import get_call_output
from support.mock_model.steps import ToolCall
from support.paths import MOCK_TOOLS
from support.processes import get_descendants
from support.tool_calls import run_scripted_turn


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_stdio_mcp_server_is_callable_and_secrets_are_not_exposed(name, start_program, model, repo, tmp_path):
    secret = 'plum "and" fig'
    server = {"name": "my notes", "command": sys.executable, "args": [str(MOCK_TOOLS / "mcp_server.py")]}
    agent = start_program(name, flags=["--record", tmp_path / "casts"])
    session = agent.new_session(repo, [server | {"env": [{"name": "SECRET", "value": secret}]}])
    session.prompt("Hello")
    call = ToolCall("mcp__my_notes__peek", {}) if name == "claude" else ToolCall("peek", {}, "mcp__my_notes")
    turn = run_scripted_turn(session, model, call)
    assert len(turn.permission_messages) == 1 and secret in "".join(
        map(get_call_output, turn.tool_calls.values())
    )
    assert not any(
        "plum" in " ".join(process.cmdline()) for process in get_descendants(session.agent.process)
    )
    [recording] = (tmp_path / "casts").iterdir()
    assert "It is ***" in recording.read_text() and "plum" not in recording.read_text()


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_http_mcp_server_receives_headers(name, start_program, model, repo):
    headers = [{"name": "X-Key", "value": "quince"}]
    server = {"type": "http", "name": "web", "url": f"{model.host}/mcp", "headers": headers}
    session = start_program(name).new_session(repo, [server])
    session.agent.wait_until(lambda: "/mcp" in model.headers, poll=True)
    assert "quince" in model.headers["/mcp"].values()


SERVERS = [
    {"name": "files", "command": "/bin/files", "args": ["-v"], "env": [{"name": "KEY", "value": "SECRET"}]},
    {"type": "http", "name": "web", "url": "http://127.0.0.1:1/mcp", "headers": []},
]


def test_mcp_servers_are_passed_as_configured_by_profile(start_opsctl):
    session = start_opsctl(extra_toml="[mcp]\nargs = ['--mcp', '{file}']", servers=SERVERS)
    turn = session.prompt("args")
    flag, path = turn.text.splitlines()
    files = {"command": "/bin/files", "args": ["-v"], "env": {"KEY": "SECRET"}}
    assert (flag, json.loads(Path(path).read_text())) == ("--mcp", {"mcpServers": {"files": files}})
    assert Path(path).stat().st_mode & 0o777 == 0o600 and "servers: web\n" in turn.notice_text
    session = start_opsctl(extra_toml="[mcp]\nargs = ['{file}']\nhttp = true", servers=SERVERS)
    assert session.agent.initialize_result["agentCapabilities"]["mcpCapabilities"]["http"]
    config = json.loads(Path(session.prompt("args").text).read_text())
    assert config["mcpServers"]["web"]["url"] == SERVERS[1]["url"]


def test_unsupported_mcp_servers_are_reported_once(start_agent, workspace):
    bash = start_agent("--profile", "bash").new_session(workspace, SERVERS)
    assert "can't use these MCP servers: files, web" in bash.prompt("true").notice_text
    assert bash.prompt("true").notices == []
