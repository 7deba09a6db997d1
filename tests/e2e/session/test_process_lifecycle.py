"""Tool processes terminate when the agent exits, and a tool failure does not close the session."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support.acp_client import delay_response, never_respond, reject
from support.aider import format_shell_block
from support.paths import BINARY
from support.polling import wait_until
from support.processes import find_descendants, get_descendants

EXIT_METHODS = {
    "SIGKILL": lambda process: process.kill(),
    "SIGKILL to the group": lambda process: os.killpg(process.pid, signal.SIGKILL),
    "SIGTERM": lambda process: process.terminate(),
    "stdin closes": lambda process: process.stdin.close(),
}


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_agent(agent, exit_method):
    """Stops `agent` by `exit_method`, and asserts that all its descendants exit within 2 s."""
    descendants = get_descendants(agent.process)
    assert len(descendants) >= 2
    EXIT_METHODS[exit_method](agent.process)
    wait_until(lambda: all(map(has_exited, descendants)), timeout=2)


@pytest.mark.parametrize("exit_method", EXIT_METHODS)
def test_exit_does_not_answer_pending_question(start_opsctl, workspace, exit_method):
    for _ in range(5):
        session = start_opsctl()
        turn = session.start_turn("deploy prod", policy=never_respond)
        session.agent.wait_until(lambda turn=turn: turn.permission_messages)
        stop_agent(session.agent, exit_method)
        assert not (workspace / "deployed").exists()


def test_exit_terminates_aider_and_removes_temp_files(start_aider, env, repo, model, tmp_path):
    env["TMPDIR"] = str(tmp_path / "home/tmp")
    model.add_reply("go", format_shell_block("touch ran"))
    aider = start_aider().new_session(repo)
    turn = aider.start_turn("go", policy=never_respond)
    aider.agent.wait_until(lambda: turn.permission_messages)
    [temp_directory] = (tmp_path / "home/tmp").glob("acp-wrap-*")
    assert temp_directory.stat().st_mode & 0o777 == 0o700
    stop_agent(aider.agent, "SIGKILL")
    assert not (repo / "ran").exists() and not temp_directory.exists()
    assert not list(repo.glob(".aider*history*"))


def test_shell_shim_works_with_long_temp_directory_path(start_aider, env, repo, tmp_path):
    env["TMPDIR"] = str(tmp_path / ("deep" * 40))
    os.mkdir(env["TMPDIR"])
    [call] = start_aider().new_session(repo).prompt("/run (exit 5)", policy=reject).get_tool_calls("execute")
    assert call["rawOutput"] == {"exitCode": 5}


def test_crash_fails_turn_and_next_prompt_restarts_tool(start_opsctl):
    session = start_opsctl()
    session.prompt("say earlier")
    error = session.prompt("crash").error
    assert "exited with status 1" in error and "out of disk" in error and "say earlier" not in error
    assert session.prompt("say again").text == "again"


def test_startup_failure_reports_cause(start_with_profile, workspace):
    (workspace / "broken").write_text("#!/no/such/interpreter\n")
    (workspace / "broken").chmod(0o755)
    assert "could not be started" in start_with_profile(["./broken"], ">").prompt("hi").error
    assert "no licence" in start_with_profile(["sh", "-c", "echo no licence; exit 2"], ">").prompt("hi").error


def test_missing_cwd_fails_turn_until_recreated(bash, workspace):
    bash.prompt(f"rmdir {workspace}; exit")
    assert f"`{workspace}` does not exist" in bash.prompt("echo hi").error
    workspace.mkdir()
    assert bash.prompt("echo hi").text == "```\nhi\n```\n"


def test_inherited_signal_dispositions_and_mask_do_not_affect_session(start_agent, workspace):
    launcher_code = """import os, sys
from signal import *
signal(SIGCHLD, SIG_IGN), signal(SIGINT, SIG_IGN), pthread_sigmask(SIG_BLOCK, valid_signals())
os.execv(sys.argv[1], sys.argv[1:])"""
    bash = start_agent(
        "--profile", "bash", launcher=[sys.executable, "-c", launcher_code, BINARY]
    ).new_session(workspace)
    cancel_silent_command(bash)
    turn = bash.prompt("exit 4")
    assert "status 4" in turn.error and turn.notices == []


def cancel_silent_command(bash):
    turn = bash.start_turn("sleep 600")
    bash.agent.wait_until(lambda: find_descendants(bash.agent.process, "sleep"), poll=True)
    bash.cancel(turn)
    return turn


def test_cancel_adds_no_reply_text(bash):
    assert cancel_silent_command(bash).text == ""


def test_tool_that_ignores_sigint_is_restarted(start_opsctl):
    session = start_opsctl()
    turn = session.start_turn("ignore-sigint")
    session.agent.wait_until(lambda: turn.text)
    session.cancel(turn)
    turn = session.prompt("say again")
    assert turn.text == "again" and "restarted" in turn.notice_text


@pytest.mark.parametrize("exit_method", EXIT_METHODS)
def test_exit_kills_signal_ignoring_descendants_and_removes_temp_files(
    start_agent, env, workspace, tmp_path, exit_method
):
    env["TMPDIR"] = str(tmp_path / "home/tmp")
    bash = start_agent("--profile", "bash").new_session(workspace)
    signal_ignoring_command = "bash -c 'trap \"\" HUP INT TERM; sleep 600'"
    bash.prompt(f"trap '' HUP INT TERM; {signal_ignoring_command} & (setsid {signal_ignoring_command} &)")
    wait_until(lambda: len(find_descendants(bash.agent.process, "sleep")) == 2)
    assert len(list((tmp_path / "home/tmp").iterdir())) == 1
    stop_agent(bash.agent, exit_method)
    assert list((tmp_path / "home/tmp").iterdir()) == []


def test_orphaned_temp_directory_is_removed_by_later_process(start_agent, env, workspace, tmp_path):
    env["TMPDIR"] = str(temp_root := tmp_path / "home/tmp")
    killed_agent = start_agent("--profile", "bash").new_session(workspace).agent
    [orphaned_directory] = temp_root.iterdir()
    for process in [*psutil.Process(killed_agent.process.pid).children(), killed_agent.process]:
        process.send_signal(signal.SIGSTOP)
        process.kill()
    killed_agent.process.wait()
    running_session = start_agent("--profile", "bash").new_session(workspace)
    subprocess.check_call(["touch", "-t", "202001010000", *temp_root.glob("*/claim")])
    later_session = start_agent("--profile", "bash").new_session(workspace)
    later_session.agent.wait_until(lambda: not orphaned_directory.exists(), poll=True)
    assert len(list(temp_root.iterdir())) == 2 and running_session.prompt("echo ok").stop_reason == "end_turn"


def test_crashing_tool_is_started_once_per_prompt(start_with_profile, workspace):
    session = start_with_profile(["sh", "-c", "echo >> starts; printf '> '; read x; exit 9"], "^>$")
    for _ in range(3):
        assert "status 9" in session.prompt("hello").error
    # The observation period, in which no automatic restart may happen.
    time.sleep(0.5)
    assert (workspace / "starts").read_text() == "\n" * 3


@pytest.mark.parametrize("script", ["echo Loading; sleep 600", "while echo Loading; do :; done"])
def test_startup_timeout_error_includes_screen(start_with_profile, script):
    error = start_with_profile(["sh", "-c", script], "^>$", "start-limit-s = 1").prompt("hello").error
    assert "no prompt within 1 s" in error and "Loading" in error


def test_startup_timeout_excludes_turn_and_permission_wait(start_with_profile):
    script = (
        "printf 'Go? [y/n] '; read x; sleep 0.3; printf '> '; read x; sleep 1.5; printf 'late\\n> '; read x"
    )
    session = start_with_profile(["sh", "-c", script], "^>$", "start-limit-s = 1")
    assert session.prompt("hello", policy=delay_response(1.5, reject)).text == "late\n"


def test_cancel_terminates_shell_shim_command_and_its_children(has_proc, start_with_profile, workspace):
    loop = 'while printf "%% "; read -r line; do "$SHELL" -c "$line"; done'
    tool = start_with_profile(["bash", "-c", f"trap : INT; {loop}"], "^%$", "env.SHELL = '{shell}'")
    turn = tool.start_turn("trap '' INT; sleep 600 & echo $! > pid; echo $((6 * 7))nd; wait")
    tool.agent.wait_until(lambda: "42nd" in str(turn.tool_calls))
    child = psutil.Process(int((workspace / "pid").read_text()))
    tool.cancel(turn)
    assert has_exited(child) and "restarted" not in turn.notice_text
    [call] = tool.prompt("echo back").get_tool_calls("execute")
    assert "back" in str(call["content"])
