"""One-shot tools, which run one process per turn."""

import json
import sys

import psutil
import pytest
import tomli

from support.acp_client import allow, get_call_output, reject
from support.paths import ROOT


@pytest.fixture
def start_one_shot_tool(start_agent, workspace, tmp_path):
    """Returns a function that opens a session of a profile with `command`, `extra_toml` and user `args`."""

    def start_one_shot_tool(command, extra_toml="", *args):
        profile = tmp_path / "tool.toml"
        profile.write_text(f"command = {json.dumps(command)}\n{extra_toml}")
        return start_agent("--profile", profile, "--", *args).new_session(workspace)

    return start_one_shot_tool


def create_python_command(code, *args):
    return [sys.executable, "-c", f"import os, sys, time\n{code}", *args]


def test_prompt_is_passed_as_single_argument(start_one_shot_tool, workspace):
    session = start_one_shot_tool(
        create_python_command("print(sys.argv[1:])", "--", "{prompt}"), "", "--flag={prompt}"
    )
    text = "-x $(touch made) {id}\n'a b'"
    assert session.prompt(text).text == f"{['--flag={prompt}', '--', text]}\n"
    assert list(workspace.iterdir()) == []


def test_prompt_is_not_parsed_as_option_without_double_dash(start_one_shot_tool):
    assert start_one_shot_tool(["echo", "{prompt}"]).prompt("--version").text == " --version\n"


def test_prompt_invalid_as_argument_is_refused(start_one_shot_tool):
    session = start_one_shot_tool(["echo", "{prompt}"])
    assert "127 KiB" in session.prompt("x" * 200_000).error
    assert "NUL" in session.prompt("a\0b").error
    assert "empty" in session.prompt(" ").error
    assert session.prompt("fine").text == "fine\n"


def test_stdout_pipe_is_verbatim_and_terminal_output_becomes_notice(start_one_shot_tool):
    code = "print('careful', file=sys.stderr); sys.stdout.buffer.write(sys.stdin.buffer.read())"
    text = "\x1b[2Ja\x08\té\n" * 50_000
    turn = start_one_shot_tool(create_python_command(code), "stdout = 'text'\ninput.stdin = true").prompt(
        text
    )
    assert turn.text == text and turn.notice_text.strip() == "careful"


def test_nonzero_exit_fails_turn_with_last_output(start_one_shot_tool):
    session = start_one_shot_tool(
        create_python_command("sys.exit(sys.argv[1] if sys.argv[1] != 'ok' else 0)", "{prompt}"),
        "stdout = 'text'",
    )
    turn = session.prompt("out of disk")
    assert "status 1" in turn.error and "out of disk" in turn.error and not turn.notices
    assert session.prompt("ok").stop_reason == "end_turn"


@pytest.mark.parametrize("stdout", ["terminal", "text"])
def test_one_shot_process_questions_are_answerable(start_one_shot_tool, stdout):
    code = "print(input('Go? [y/n] '), input('Name: '))"
    session = start_one_shot_tool(create_python_command(code, "{prompt}"), f"stdout = '{stdout}'")
    for policy, answer in [(allow, "y"), (reject, "n")]:
        assert "waiting for input at: Name:" in session.prompt("start", policy=policy).notice_text
        assert session.prompt("Ada").text == f"{answer} Ada\n"


def test_process_ignoring_sigint_is_killed_within_cancel_timeout(start_one_shot_tool):
    code = "import signal; signal.signal(2, signal.SIG_IGN); print('begun'); time.sleep(int(sys.argv[1]))"
    session = start_one_shot_tool(create_python_command(code, "{prompt}"))
    turn = session.start_turn("600")
    session.agent.wait_until(lambda: turn.text)
    session.cancel(turn)
    assert session.prompt("0").text == "begun\n"


def test_history_preamble_restores_conversation_for_stateless_tool(start_one_shot_tool):
    session = start_one_shot_tool(["cat"], "input.stdin = true\nstdout = 'text'\nrestore.recap = true")
    assert session.prompt("one").text == "one"
    second_reply = session.prompt("two").text
    assert "User:\none\n\nAssistant:\none\n" in second_reply and second_reply.endswith("\n\ntwo")


def test_data_directory_has_lifetime_of_saved_session(
    start_one_shot_tool, start_agent, workspace, tmp_path, sessions_directory
):
    session = start_one_shot_tool(["sh", "-c", 'echo "$1" >> "$0/said"; cat "$0/said"', "{data}", "{prompt}"])
    unused_session = session.agent.new_session(workspace)
    session.prompt("one")
    assert (sessions_directory / unused_session.id).is_dir() and (
        sessions_directory / session.id
    ).stat().st_mode & 0o077 == 0
    supervisors = psutil.Process(session.agent.process.pid).children()
    session.agent.kill()
    psutil.wait_procs(supervisors, timeout=2)
    assert sorted(path.name for path in sessions_directory.iterdir()) == [session.id, f"{session.id}.jsonl"]
    loaded, replay = start_agent("--profile", tmp_path / "tool.toml").reopen_session(
        "session/load", session.id, workspace
    )
    assert loaded.prompt("two").text == "one\ntwo\n" and not replay.notices
    loaded.call("session/delete")
    assert list(sessions_directory.iterdir()) == []


RULES = """
input.stdin = true
stdout = "json"
statuses.completed = ["OK"]

[[json]]
match = { type = "delta" }
emit = "message"
id = "{message}"
text = "{text}"

[[json]]
match = { type = "call" }
emit = "tool-call"
id = "{id}"
title = "{name}"
status = "{state}"
text = "{result.0}"

[[json]]
match = { type = "end", full = true }
emit = "ignore"
stop = "max-tokens"
"""


def test_json_rules_join_chunks_and_track_overlapping_tool_calls(start_one_shot_tool):
    def create_call_message(id, state, *result):
        return {"type": "call", "id": id, "name": f"job {id}", "state": state, "result": result}

    messages = [
        *({"type": "delta", "message": 1, "text": text} for text in ["He", "llo {id}"]),
        *(create_call_message(id, "in_progress") for id in (1, 2, 3)),
        create_call_message(2, "ok", "two"),
        create_call_message(1, "crashed", "one"),
        create_call_message(2, "ok", "again"),
        {"type": "unknown"},
        {"type": "end", "full": True},
    ]
    turn = start_one_shot_tool(["cat"], RULES).prompt("not JSON\n" + "\n".join(map(json.dumps, messages)))
    assert (turn.text, turn.stop_reason, turn.notice_text.strip()) == ("Hello {id}", "max_tokens", "not JSON")
    assert len({update["messageId"] for update in turn.get_updates("agent_message_chunk")}) == 1
    assert [
        (call["title"], call["status"], get_call_output(call).strip("`\n"))
        for call in turn.tool_calls.values()
    ] == [
        ("job 1", "failed", "one"),
        ("job 2", "completed", "two"),
        ("job 3", "failed", ""),
    ]


def test_oversized_json_line_is_skipped(start_one_shot_tool):
    code = """print('x' * 17_000_000); print('{"type": "delta", "text": "after"}')"""
    turn = start_one_shot_tool(create_python_command(code), RULES).prompt("go")
    assert turn.text == "after" and "16 MiB" in turn.notice_text


def test_shipped_profiles_exclude_prompt_from_arguments_and_environment():
    profiles = [tomli.loads(path.read_text()) for path in ROOT.glob("adapters/*.toml")]
    assert profiles
    for profile in profiles:
        assert "{prompt}" not in str([profile["command"], profile.get("env")])
