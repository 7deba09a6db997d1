"""`--listen`: arguments, connection limits, and behavior common to both transports."""

import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import psutil
import pytest

from support.acp_client import allow, never_respond
from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.network import INITIALIZE_REQUEST, TOKEN, HttpClient, WebSocketClient, probe_transports
from support.paths import MOCK_TOOLS, RELEASE_BINARY, ROOT
from support.polling import wait_until
from support.processes import MIB, find_descendants, get_descendants, get_memory_bytes, wait_until_idle
from support.profiles import OPSCTL_COMMAND

with_both_transports = pytest.mark.parametrize("client_class", [WebSocketClient, HttpClient])


@pytest.mark.parametrize(
    ("args", "token", "expected_error"),
    [
        ("--listen 0 --profile bash", " ", "ACP_WRAP_TOKEN: it is empty"),
        ("--listen 0 --profile bash", "two words", "has a space"),
        ("--listen localhost --profile bash", "x", "must end in a port"),
        ("--listen 0 --profile bash --allow-origin *", "x", "name one origin"),
        ("--listen 0 --profile bash --profile bash", "x", "two profiles have the name `bash`"),
        ("--listen 0 --profile bash --profile python -- -x", "x", "can't be for several tools"),
        ("--profile bash --profile python", "x", "only `--listen` serves several"),
    ],
)
def test_invalid_listen_arguments_are_reported(run_cli, env, args, token, expected_error):
    env["ACP_WRAP_TOKEN"] = token
    result = run_cli(*args.split())
    assert result.returncode != 0 and expected_error in result.stderr


def test_port_in_use_is_reported(start_listener, run_cli):
    port = start_listener("--profile", "bash").port
    assert f"cannot listen on 127.0.0.1:{port}" in run_cli("--listen", f":{port}", "--profile", "bash").stderr


@with_both_transports
def test_each_profile_is_served_at_its_own_path(start_listener, workspace, client_class):
    listener = start_listener("--profile", "bash", "--profile", "python")
    bash, python = (client_class(listener, f"/acp/{name}") for name in ("bash", "python"))
    assert "6" in bash.new_session(workspace).prompt("echo $((2*3))").text
    assert "8" in python.new_session(workspace).prompt("2**3").text
    assert [session_info["title"] for session_info in python.list_sessions()] == ["2**3"]
    response, _ = listener.request("POST", listener.headers, INITIALIZE_REQUEST)
    assert response.status == 404 and b"/acp/bash or /acp/python" in response.read()


@with_both_transports
def test_disconnect_rejects_pending_request_and_releases_session(
    start_listener, workspace, tmp_path, client_class
):
    command = json.dumps(OPSCTL_COMMAND)
    (tmp_path / "ops.toml").write_text(f"command = {command}\nready = '^ops.*%$'")
    listener = start_listener("--profile", tmp_path / "ops.toml")
    other = client_class(listener).new_session(workspace)
    other.prompt("say other")
    other_processes, client = get_descendants(listener.process), client_class(listener)
    session = client.new_session(workspace)
    session.prompt("say kept")
    turn = session.start_turn("deploy prod", policy=never_respond)
    client.wait_until(lambda: turn.permission_messages)
    session_processes = [
        process for process in get_descendants(listener.process) if process not in other_processes
    ]
    assert (
        "another process or connection"
        in other.agent.reopen_session("session/load", session.id, workspace)[1].error
    )
    client.abort_connection()
    loaded, replay = client_class(listener).reopen_session("session/load", session.id, workspace)
    assert len(session_processes) == 2 and not psutil.wait_procs(session_processes, timeout=2)[1]
    assert replay.text.startswith("kept") and not (workspace / "deployed").exists()
    assert other.prompt("say still").text == "still"
    loaded.prompt("deploy prod", policy=allow)
    assert (workspace / "deployed").exists()


@with_both_transports
def test_stalled_client_blocks_no_other_client_and_loses_no_output(start_listener, workspace, client_class):
    listener = start_listener("--no-diffs", "--profile", "bash", binary=RELEASE_BINARY)
    stalled_session, fast_session = (client_class(listener).new_session(workspace) for _ in range(2))
    stalled_session.prompt("true")
    stalled_session.agent.read_enabled.clear()
    turn = stalled_session.start_turn(f"yes {'x' * 99} | head -n 1000000")
    # The stall duration is the input: unread output accumulates during it.
    time.sleep(3)
    assert "quick" in fast_session.prompt("echo quick").text
    assert find_descendants(listener.process, "yes")
    stalled_session.agent.read_enabled.set()
    assert stalled_session.wait_for_turn(turn).text.count("x" * 99 + "\n") == 1_000_000
    assert get_memory_bytes(listener.process.pid) < 24 * MIB


@with_both_transports
def test_stalled_client_can_cancel_and_disconnect_releases_resources(start_listener, workspace, client_class):
    listener = start_listener("--profile", "bash")
    process = psutil.Process(listener.process.pid)
    fd_count, client = process.num_fds(), client_class(listener)
    session = client.new_session(workspace)
    turn = session.start_turn(f"yes {'x' * 999}")
    client.wait_until(lambda: turn.chunks)
    client.read_enabled.clear()
    [yes_process] = wait_until(lambda: find_descendants(listener.process, "yes"))
    wait_until_idle(yes_process)
    session.send_cancel()
    yes_process.wait(3)
    client.abort_connection()
    wait_until(lambda: not get_descendants(listener.process) and process.num_fds() <= fd_count, timeout=10)
    assert (get_descendants(listener.process), process.num_fds()) == ([], fd_count)


def test_65th_connection_is_refused_until_one_closes(start_listener):
    listener = start_listener("--profile", "bash")
    clients = [client_class(listener) for client_class in (WebSocketClient, HttpClient) * 32]
    assert probe_transports(listener, listener.headers) == (503, 503)
    assert listener.request("DELETE", clients[-1].headers)[0].status == 202
    assert WebSocketClient(listener).list_sessions() == []


def test_513th_socket_is_closed_and_earlier_sockets_work(start_listener, workspace):
    listener = start_listener("--profile", "bash")
    client = WebSocketClient(listener)
    with ExitStack() as stack:
        address = ("127.0.0.1", listener.port)
        sockets = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(513)]
        assert sockets[-1].recv(1) == b""
        sockets[-2].sendall(b"GET /acp HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert sockets[-2].recv(12) == b"HTTP/1.1 401"
        assert "42" in client.new_session(workspace).prompt("expr 6 '*' 7").text


@with_both_transports
def test_prompt_with_lone_surrogate_returns_error(start_listener, workspace, client_class):
    bash = client_class(start_listener("--profile", "bash")).new_session(workspace)
    assert "hex escape" in bash.prompt("echo \ud83d").error
    assert "42" in bash.prompt("expr 6 '*' 7").text


@pytest.mark.parametrize("scheme", ["ws", "http"])
@pytest.mark.parametrize("sdk", ["Python", "TypeScript"])
def test_sdk_client_prompts_aider_and_reloads_session(
    start_listener, repo, model, require_program, sdk, scheme
):
    expected_text = format_shell_block("echo checked")
    reply = format_edit_block("new.txt", "", "fresh\n") + expected_text
    # Generates more updates than a stream's queue can buffer.
    model.add_reply(
        "PELICAN", *(step for chunk in re.findall(r"(?s).{1,3}", reply) for step in (chunk, 0.01))
    )
    listener = start_listener("--profile", "aider", "--", *AIDER_ARGS)
    client = [ROOT / ".tools/sdk/bin/python", MOCK_TOOLS / "sdk_client.py"]
    if sdk == "TypeScript":
        require_program("acpx")
        client = [shutil.which("node"), MOCK_TOOLS / "sdk_client.mjs"]
    url = f"{scheme}://127.0.0.1:{listener.port}/acp"
    output = subprocess.check_output([*client, url, TOKEN, repo, "PELICAN"], env={}, timeout=120)
    first, second = map(json.loads, output.splitlines())
    for updates, text in ((first, expected_text), (second, expected_text + "Noted.")):
        assert (
            "".join(
                update["content"]["text"] for update in updates if "agent_message" in update["sessionUpdate"]
            )
            == text
        )
        assert '"newText": "fresh\\n"' in json.dumps(updates)
    assert [update["title"] for update in first if update["sessionUpdate"] == "permission_request"][:2] == [
        "Create new.txt",
        "echo checked",
    ]
    assert "PELICAN" in model.last_context
