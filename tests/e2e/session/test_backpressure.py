"""Backpressure from a client that reads slowly or not at all."""

import json
import subprocess
import time

import psutil

from support.paths import BINARY
from support.polling import wait_until
from support.processes import MIB, find_descendants, get_memory_bytes, wait_until_idle


def test_stalled_client_receives_all_100_mb_with_bounded_memory(raw_client):
    raw_client.start_turn(f"yes {'x' * 99} | head -n 1000000; echo end")
    # The stall duration is the input: unread output accumulates during it.
    time.sleep(3)
    assert raw_client.wait_for_turn() == (
        {"stopReason": "end_turn"},
        100_000_004,
        ("x" * 99 + "\nend\n")[-50:],
    )
    assert get_memory_bytes(raw_client.process.pid) < 24 * MIB


def test_cancel_works_while_client_is_stalled(raw_client):
    raw_client.start_turn("yes")
    [yes_process] = wait_until(lambda: find_descendants(raw_client.process, "yes"))
    wait_until_idle(yes_process)
    raw_client.send("session/cancel", sessionId=raw_client.id)
    yes_process.wait(3)
    assert raw_client.wait_for_turn()[0] == {"stopReason": "cancelled"}
    assert raw_client.prompt("echo ok")[1:] == (3, "ok\n")


def test_closing_stdout_exits_agent_without_panic(capfd, raw_client):
    raw_client.start_turn("yes")
    raw_client.process.stdout.readline()
    raw_client.process.stdout.close()
    assert raw_client.process.wait(5) in (0, 1) and "panicked" not in capfd.readouterr().err


def test_cancel_works_during_output_flood(bash):
    turn = bash.start_turn("yes")
    bash.agent.wait_until(lambda: len(turn.chunks) > 20)
    bash.cancel(turn)
    assert bash.prompt("echo ok").text == "```\nok\n```\n"


def test_stalled_client_blocks_tool_and_loses_no_output(env, workspace):
    command = [BINARY, "--profile", "bash"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as agent:

        def send(method, **params):
            agent.stdin.write(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
            )
            agent.stdin.flush()

        send("initialize", protocolVersion=1)
        agent.stdout.readline()
        send("session/new", cwd=str(workspace), mcpServers=[])
        session = json.loads(agent.stdout.readline())["result"]["sessionId"]
        send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "seq 1000000"}])
        assert b"session_info_update" in agent.stdout.readline()
        text = json.loads(agent.stdout.readline())["params"]["update"]["content"]["text"]
        [seq_process] = find_descendants(agent, "seq")
        _, running_processes = psutil.wait_procs([seq_process], timeout=3)
        assert running_processes == [seq_process]
        while "params" in (message := json.loads(agent.stdout.readline())):
            text += message["params"]["update"]["content"]["text"]
    assert text.split() == ["```", *map(str, range(1, 1_000_001)), "```"]
