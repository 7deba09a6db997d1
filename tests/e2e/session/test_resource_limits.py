"""Memory, file descriptor and CPU usage under large workloads. Memory is measured on the release build."""

import subprocess
import sys
import time

import psutil
import pytest

from support.git import create_repo, run_git
from support.polling import wait_until
from support.processes import (
    MIB,
    count_context_switches,
    create_launcher,
    get_descendants,
    get_memory_bytes,
    wait_until_idle,
)

# Python code that prints pathological output. `w` writes to stdout.
FLOODS = {
    "one line": "w(b'x' * 100_000_000)",
    "an endless title": r"w(b'\x1b]0;' + b'x' * 100_000_000 + b'\a')",
    "an endless control string": r"w(b'\x1bP' + b'x' * 100_000_000 + b'\x1b\\')",
    "endless parameters": r"w(b'\x1b[' + b'1;' * 50_000_000 + b'm')",
    "noise": r"import random; random.seed(1); w(random.randbytes(20_000_000) + b'\x18\x1b\\')",
    "absurd moves": r"w(b'\x1b[99999;99999Hx\x1b[65535A\x1b[65535Cy\x1b[65535@\x1b[65535B\r\n' * 50_000)",
    "moves that leave gaps": r"w(b'\x1b[999Cx\n' * 100_000)",
    "a long text on every row": r"[w(b'\x1b[%dH' % n + b'x' * 60_000) for n in range(1, 501)]",
    "marks without width": r"[w(b'\x1b[%dHx' % n + b'\xcc\x81' * 30_000) for n in range(500, 0, -1)]",
    "queries": r"w(b'\x1b[6n' * 5_000_000)",
}


@pytest.mark.parametrize("name", FLOODS)
def test_output_flood_uses_bounded_memory_and_keeps_session_alive(raw_client, workspace, name):
    (workspace / "flood.py").write_text(f"import sys; w = sys.stdout.buffer.write\n{FLOODS[name]}")
    result, length, _ = raw_client.prompt(f"{sys.executable} flood.py; echo")
    assert result == {"stopReason": "end_turn"} and (name != "one line" or length == 100_000_001)
    assert raw_client.prompt("echo ok")[1:] == (3, "ok\n")
    assert get_memory_bytes(raw_client.process.pid) < 24 * MIB


def test_resources_are_released_after_10_000_turns_in_50_sessions(raw_client, workspace):
    process = psutil.Process(raw_client.process.pid)

    def count_resources():
        return process.num_fds(), len(get_descendants(process))

    def run_burst(turn_count):
        ids = [raw_client.new_session(workspace) for _ in range(50)]
        for _ in range(turn_count):
            for id in ids:
                raw_client.start_turn("echo turn", id)
            assert sum(raw_client.wait_for_turn()[1] for _ in ids) == len("turn\n") * 50
        for id in ids:
            raw_client.call("session/close", sessionId=id)
        wait_until(lambda: count_resources() == before, timeout=5, describe_state=count_resources)
        return get_memory_bytes(process.pid, "VmRSS")

    raw_client.prompt("true")
    before = count_resources()
    baseline_bytes = run_burst(5)
    assert run_burst(200) < baseline_bytes + 3 * MIB
    assert get_memory_bytes(process.pid, "VmRSS") < 24 * MIB


def assert_sessions_work(sessions):
    for session in sessions:
        turn = session.prompt("echo hi | tee -a a.txt")
        assert (turn.text, len(turn.diffs), turn.notices) == ("```\nhi\n```\n", 1, [])


def test_50_sessions_work_with_default_macos_open_file_limit(start_agent, repo):
    agent = start_agent("--profile", "bash", launcher=create_launcher("ulimit -Sn 256"))
    assert_sessions_work([agent.new_session(repo) for _ in range(50)])


def test_session_exceeding_open_file_limit_is_refused(start_agent, repo):
    agent = start_agent("--profile", "bash", launcher=create_launcher("ulimit -n 64"))
    sessions = [agent.new_session(repo) for _ in range(4)]
    error = agent.call("session/new", cwd=str(repo), mcpServers=[])["error"]["message"]
    assert "4 sessions are open" in error and "open files" in error
    assert_sessions_work(sessions)
    sessions[0].call("session/close")
    assert_sessions_work([agent.new_session(repo)])


def test_single_change_is_detected_among_100_000_files(bash, workspace):
    create_repo(workspace, {"a.txt": "one\n"})
    blob = run_git(workspace, "hash-object", "a.txt").strip()
    index = "".join(f"100644 {blob}\t{n // 500}/{n}\n" for n in range(100_000))
    subprocess.run(
        ["git", "-C", workspace, "update-index", "--index-info"], input=index, text=True, check=True
    )
    run_git(workspace, "checkout-index", "--all", "--force", "--index")
    run_git(workspace, "commit", "-q", "-m", "Many")
    assert bash.prompt("echo two > 7/3500").diffs == [(str(workspace / "7/3500"), "one\n", "two\n")]


@pytest.mark.parametrize("in_git", [True, False])
def test_idle_session_has_no_context_switches(start_agent, workspace, in_git):
    if in_git:
        create_repo(workspace, {"a.txt": "one\n"})
    bash = start_agent("--profile", "bash").new_session(workspace)
    bash.prompt("echo > a.txt")
    agent_process = psutil.Process(bash.agent.process.pid)
    wait_until(lambda: agent_process.num_threads() == 1)
    processes = [agent_process, *agent_process.children()]
    wait_until_idle(*processes)
    before = count_context_switches(processes)
    # The observation period, in which no timer may fire.
    time.sleep(2)
    assert count_context_switches(processes) == before


def test_profile_with_1000_rules_works(start_agent, workspace, tmp_path):
    rules = (rf"{{ match = '^E{n}: (?<what>\w+)', emit = 'error' }}" for n in range(1000))
    (tmp_path / "p.toml").write_text(f"extends = 'bash'\nrule = [{','.join(rules)}]")
    bash = start_agent("--profile", tmp_path / "p.toml").new_session(workspace)
    assert bash.prompt("echo E999: broken").error == "E999: broken"
