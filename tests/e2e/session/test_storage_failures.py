"""Session storage that is full, read-only or corrupt."""

import subprocess

import psutil
import pytest

from support.acp_client import get_call_output
from support.paths import BINARY
from support.processes import WITHOUT_ROOT_FILE_ACCESS, create_launcher


def test_full_storage_does_not_fail_turn(start_agent, workspace):
    launcher = create_launcher('trap "" XFSZ; ulimit -f 20')
    agent = start_agent("--profile", "bash", launcher=launcher)
    other, session = agent.new_session(workspace), agent.new_session(workspace)
    other.prompt("echo kept")
    turn = session.prompt("seq 20000")
    assert turn.text.split()[-2] == "20000" and turn.notice_text.count("not being saved") == 1
    assert not session.prompt("echo more").notices
    agent.close()
    agent = start_agent("--profile", "bash")
    assert len(agent.list_sessions()) == 2
    assert "kept" in agent.reopen_session("session/load", other.id, workspace)[1].text
    assert "damaged" in agent.reopen_session("session/load", session.id, workspace)[1].notice_text


@pytest.mark.parametrize("free_bytes", [0, 30, 5000])
def test_session_is_complete_after_disk_space_is_freed(start_agent, workspace, free_bytes):
    agent = start_agent("--no-diffs", "--profile", "bash", launcher=create_launcher('trap "" XFSZ'))
    session, process = agent.new_session(workspace), psutil.Process(agent.process.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (free_bytes, limits[1]))
    first = session.prompt("seq 5000")
    assert first.notice_text.count("not being saved") == 1
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    second = session.prompt("echo more")
    agent.close()
    replay = start_agent("--profile", "bash").reopen_session("session/load", session.id, workspace)[1]
    assert (replay.text, second.notices) == (first.text + second.text, [])
    assert "damaged" not in replay.notice_text


def test_read_only_storage_supports_list_and_load(bash, start_agent, workspace, sessions_directory):
    bash.prompt("echo kept")
    bash.agent.close()
    subprocess.check_call(["chmod", "-R", "a-w", sessions_directory])
    agent = start_agent("--profile", "bash", launcher=[*WITHOUT_ROOT_FILE_ACCESS, BINARY])
    assert [session["sessionId"] for session in agent.list_sessions()] == [bash.id]
    loaded, replay = agent.reopen_session("session/load", bash.id, workspace)
    assert "kept" in replay.text and "not being saved" in replay.notice_text
    assert "more" in loaded.prompt("echo more").text
    assert "not being saved" in agent.new_session(workspace).prompt("echo new").notice_text
    subprocess.check_call(["chmod", "-R", "u+w", sessions_directory])


def test_corrupt_session_does_not_affect_other_sessions(bash, start_agent, workspace, sessions_directory):
    sessions = [bash, bash.agent.new_session(workspace), bash.agent.new_session(workspace)]
    for session in sessions:
        session.prompt("echo one")
        session.prompt("echo two")
    bash.agent.close()
    intact_file, truncated_file, corrupt_file = (
        sessions_directory / f"{session.id}.jsonl" for session in sessions
    )
    truncated_file.write_bytes(truncated_file.read_bytes().replace(b'"text":"echo one"}}', b"\xff\0"))
    corrupt_file.write_bytes(b"\xff" * 5000)
    agent = start_agent("--profile", "bash")
    assert {session["sessionId"] for session in agent.list_sessions()} == {
        intact_file.stem,
        truncated_file.stem,
    }
    assert "damaged" not in agent.reopen_session("session/load", intact_file.stem, workspace)[1].notice_text
    _, replay = agent.reopen_session("session/load", truncated_file.stem, workspace)
    assert "1 damaged record" in replay.notice_text and "two" in replay.text
    response = agent.call("session/load", sessionId=corrupt_file.stem, cwd=str(workspace), mcpServers=[])
    assert "header is damaged" in response["error"]["message"]


def test_unwritable_storage_does_not_fail_turn(sessions_directory, bash):
    sessions_directory.parent.mkdir(parents=True)
    sessions_directory.touch()
    turn = bash.prompt("echo works")
    assert "works" in turn.text and "not being saved" in turn.notice_text
    assert bash.prompt("true").notices == []


def test_diff_with_corrupt_chunks_is_reported(start_agent, workspace, sessions_directory):
    (workspace / "a.txt").write_text("one\n")
    session = start_agent("--profile", "bash").new_session(workspace)
    for _ in range(2):
        session.prompt("echo more >> a.txt")
    session.agent.close()
    file = sessions_directory / f"{session.id}.jsonl"
    file.write_text(file.read_text().replace('{"diff"', "{", 1))
    replay = start_agent("--profile", "bash").reopen_session("session/load", session.id, workspace)[1]
    assert replay.diffs == [] and "its saved copy is damaged" in get_call_output(
        replay.get_tool_calls("edit")[1]
    )
