"""Cancellation returns the tool to an empty prompt. Each test runs with and without /proc."""

import os
import random
import shutil
import signal
import time

import psutil
import pytest

from support.acp_client import ELICITATION_CAPABILITY, create_link, never_respond

pytestmark = pytest.mark.usefixtures("has_proc")

SOAK_ROUND_COUNT = int(os.environ.get("SOAK_ROUNDS", 60))
# By profile: commands that finish at about the time of the cancel, and a probe command whose output shows
# whether it was sent intact.
SOAK_MESSAGES = {
    "bash": (["sleep 0.1", "sleep 0.11", "true", "for n in {1..40000}; do :; done"], "#echo lost\necho {}"),
    "python": (
        ["time.sleep(0.1)", "time.sleep(0.11)", "1", "for n in 1, 2:\n" + "    n += 1\n" * 60],
        "print({})",
    ),
}


@pytest.fixture
def slow_git(env, tmp_path):
    """Returns the path of a file. While it exists, git blocks and creates `gate.reached`."""
    gate_file, script = tmp_path / "gate", tmp_path / "bin" / "git"
    script.parent.mkdir()
    wait_loop = f"while [ -e {gate_file} ]; do touch {gate_file}.reached; sleep 0.02; done"
    script.write_text(f'#!/bin/sh\n{wait_loop}\nexec {shutil.which("git")} "$@"\n')
    script.chmod(0o755)
    env["PATH"] = f"{script.parent}:{env['PATH']}"
    yield gate_file
    gate_file.unlink(missing_ok=True)


def test_prompt_cancelled_during_workspace_scan_is_not_sent(start_agent, repo, slow_git):
    bash = start_agent("--profile", "bash").new_session(repo)
    bash.prompt("true")
    # The scan runs git only if the index has changed.
    (repo / ".git/index").touch()
    slow_git.touch()
    turn = bash.start_turn("touch ran")
    bash.agent.wait_until(slow_git.with_suffix(".reached").exists, poll=True)
    bash.cancel(turn)
    slow_git.unlink()
    assert bash.prompt("ls").text.split() == ["```", "a.txt", "b.txt", "```"]


def test_prompt_cancelled_during_client_file_read_is_not_sent(start_agent, repo):
    agent = start_agent("--profile", "bash", capabilities={"fs": {"readTextFile": True}})
    agent.request_handlers["fs/read_text_file"] = never_respond
    bash = agent.new_session(repo)
    turn = bash.start_turn("rm", create_link(repo / "a.txt"))
    agent.wait_until(lambda: agent.received_requests)
    bash.cancel(turn)
    assert "a.txt" in bash.prompt("ls").text


def test_cancel_does_not_wait_for_git_and_next_turn_reports_changes(start_agent, repo, slow_git):
    bash = start_agent("--profile", "bash").new_session(repo)
    turn = bash.start_turn(f"echo new > a.txt; touch .git/index {slow_git}; echo up; sleep 600")
    bash.agent.wait_until(lambda: "up" in turn.text)
    bash.cancel(turn)
    slow_git.unlink()
    assert bash.prompt("true").diffs == [(str(repo / "a.txt"), "one\ntwo\n", "new\n")]


def test_cancel_discards_incomplete_block(python, workspace):
    python.prompt("kept = 42")
    turn = python.start_turn("print('up')\nif True:\n" + "    open('ran', 'w')\n" * 3000)
    python.agent.wait_until(lambda: "up" in turn.text)
    python.cancel(turn)
    turn = python.prompt("kept")
    assert (turn.text, turn.notices) == ("```\n42\n```\n", [])
    assert not (workspace / "ran").exists()


def test_suspension_during_cancel_does_not_kill_tool(python, workspace):
    # A SIGINT handler that takes 1 s.
    slow_handler = "lambda *_: print('stopping') or time.sleep(1) or signal.default_int_handler(0, None)"
    python.prompt(f"import signal, time; kept = 42; _ = signal.signal(signal.SIGINT, {slow_handler})")
    turn = python.start_turn("print('up'); time.sleep(600)")
    python.agent.wait_until(lambda: "up" in turn.text)
    python.send_cancel()
    python.agent.wait_until(lambda: "stopping" in turn.text)
    agent_process = psutil.Process(python.agent.process.pid)
    # Simulates a system suspend, which also stops the tool.
    processes = [agent_process, *agent_process.children(recursive=True)]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    # Longer than the 5 s timeout after which an unresponsive tool is killed.
    time.sleep(5.5)
    for process in processes:
        process.send_signal(signal.SIGCONT)
        # Staggered, so that acp-wrap runs while the tool is still suspended.
        time.sleep(0.2)
    assert (python.wait_for_turn(turn).stop_reason, turn.notices) == ("cancelled", [])
    assert python.prompt("kept").text == "```\n42\n```\n"


def test_obsolete_client_requests_are_cancelled(start_agent, workspace):
    agent = start_agent("--profile", "bash", capabilities=ELICITATION_CAPABILITY)
    agent.request_handlers["elicitation/create"] = never_respond
    bash = agent.new_session(workspace)
    [expired_request] = bash.prompt("read -t 1 -p 'Go? [y/n] '", policy=never_respond).permission_messages
    turn = bash.start_turn("read -p 'Go? [y/n] '", policy=never_respond)
    agent.wait_until(lambda: turn.permission_messages)
    bash.cancel(turn)
    bash.prompt("read -t 4 -p 'Name: '")
    assert agent.cancelled_request_ids == [
        expired_request["id"],
        turn.permission_messages[0]["id"],
        agent.received_requests[0]["id"],
    ]


@pytest.mark.parametrize("profile", SOAK_MESSAGES)
def test_prompt_after_randomly_timed_cancel_is_sent_intact(start_agent, workspace, profile):
    session, rng = start_agent("--no-diffs", "--profile", profile).new_session(workspace), random.Random(1)
    messages, probe = SOAK_MESSAGES[profile]
    session.prompt("import time" if profile == "python" else "true")
    for number in range(SOAK_ROUND_COUNT):
        turn = session.start_turn(rng.choice(messages))
        # The delay places the cancel either during input or at the end of the command.
        time.sleep(rng.choice([rng.uniform(0, 0.004), rng.uniform(0.098, 0.116)]))
        session.send_cancel()
        assert session.wait_for_turn(turn).stop_reason in ("cancelled", "end_turn")
        probe_turn = session.prompt(probe.format(number))
        assert (probe_turn.text, probe_turn.notices) == (f"```\n{number}\n```\n", []), (number, turn.text)
