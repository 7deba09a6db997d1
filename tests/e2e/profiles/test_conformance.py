"""Conformance tests for every chat profile. Each test's docstring is a row label in docs/tools.md."""

import re
import threading

import pytest

from support.acp_client import allow, create_link, fail_on_request, reject
from support.mock_model.steps import HttpError
from support.programs import MINI_SUBMIT_COMMAND, PROGRAMS
from support.support_matrix import NOT_APPLICABLE

RENDERS_MARKDOWN_REASON = "crush renders Markdown, so you get the lines of its screen, in a code block."
NO_STREAMING_REASON = "mini, codex-exec and cn show a message only when it is complete."
OUTPUT_TABS_REASON = "mini and crush print spaces for a tab."
INPUT_TABS_REASON = "The line editors of ollama and crush turn a tab into spaces."
SEPARATE_STORAGE_REASON = "claude and codex keep each conversation in their own store as well."
# Failures caused by the program itself. They are strict, so an unexpected pass fails the test.
EXPECTED_FAILURES = {
    "test_reply_is_verbatim": {"crush": RENDERS_MARKDOWN_REASON},
    "test_reply_preserves_whitespace": {"mini": OUTPUT_TABS_REASON, "crush": OUTPUT_TABS_REASON},
    "test_reply_is_streamed": dict.fromkeys(["mini", "codex-exec", "cn"], NO_STREAMING_REASON),
    "test_prompt_preserves_tabs": dict.fromkeys(["ollama", "crush"], INPUT_TABS_REASON),
    "test_delete_removes_all_session_data": dict.fromkeys(
        ["claude", "codex", "codex-exec"], SEPARATE_STORAGE_REASON
    ),
}


@pytest.fixture(params=PROGRAMS)
def program(request, record_property):
    record_property("check", request.function.__doc__)
    record_property("program", request.param)
    if reason := EXPECTED_FAILURES.get(request.function.__name__, {}).get(request.param):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))
    return PROGRAMS[request.param]


@pytest.fixture
def session(program, start_program, repo):
    return start_program(program.name).new_session(repo)


def allow_mini_submit(policy):
    """Wraps `policy` to allow MINI_SUBMIT_COMMAND, for which mini requests permission after each task."""
    return lambda request: (allow if request["toolCall"]["title"].endswith(MINI_SUBMIT_COMMAND) else policy)(
        request
    )


def run_turn(session, *blocks, policy=fail_on_request):
    turn = session.prompt(*blocks, policy=allow_mini_submit(policy))
    assert turn.stop_reason == "end_turn"
    return turn


def cancel_in_mid_reply(session, model, trigger):
    model.add_reply(trigger, "Half a\n\nreply", resume_event := threading.Event())
    turn = session.start_turn(trigger)
    session.agent.wait_until(lambda: model.requests and trigger in model.last_message, poll=True)
    session.cancel(turn)
    resume_event.set()
    assert all(notice["severity"] != "error" for notice in turn.notices)


def test_reply_is_verbatim(program, session, model):
    """1. A Markdown reply arrives verbatim and alone"""
    head = (
        f"# Plan\n\n```py\nif x:\n    print('日本語 👩‍💻')\n```\n\n- **one**\nError: none\n{program.prompt}"
    )
    tail = f"\n\n```\nplain\n```\n\nUser:\n{'long line ' * 400}end"
    model.add_reply("markdown", head, 0.6, tail)
    assert run_turn(session, "markdown").text == head + tail
    assert run_turn(session, "markdown again").text == head + tail


def test_reply_preserves_whitespace(session, model):
    """1. Its tabs and trailing spaces are kept"""
    model.add_reply("spaces", "a\tb  \n\tc\nd")
    assert run_turn(session, "spaces").text == "a\tb  \n\tc\nd"


def test_reply_is_streamed(session, model):
    """1. It streams"""
    model.add_reply("slowly", "First part.\n\nSecond", resume_event := threading.Event(), " part.")
    turn = session.start_turn("slowly", policy=allow_mini_submit(fail_on_request))
    session.agent.wait_until(lambda: model.requests, poll=True)
    threading.Timer(4, resume_event.set).start()
    session.agent.wait_until(lambda: "First part." in turn.text)
    is_streamed = not resume_event.is_set()
    resume_event.set()
    assert "Second part." in session.wait_for_turn(turn).text
    assert is_streamed


def test_long_reply_contains_each_line_once(session, model):
    """1. A reply longer than the screen has each line once, in order, and nothing else"""
    for trigger, count in [("many", 700), ("few", 3)]:
        lines = [f"{trigger} {number}" for number in range(count)]
        model.add_reply(trigger, "\n\n".join(lines[:2]), 0.3, "\n\n" + "\n\n".join(lines[2:]))
        assert [line for line in run_turn(session, trigger).text.split("\n") if line.strip("`")] == lines


def test_multiline_prompt_is_sent_as_one_message(session, model):
    """2. A prompt of several lines reaches the model unchanged"""
    for text in ["Fix this:\n\n    if x:\n/usr/bin/é $& 日本語\nplease", "and\n\n  this"]:
        request_count = len(model.requests)
        assert "Noted." in run_turn(session, text).text
        assert len(model.requests) == request_count + 1
        assert model.last_message == text or (
            model.final_tool_call and f": {text}\n" in model.last_message + "\n"
        )


def test_prompt_preserves_tabs(session, model):
    """2. Its tabs are kept"""
    run_turn(session, "a\tb\n\tc")
    assert "a\tb\n\tc" in model.last_message


def test_large_prompt_is_not_truncated(session, model):
    """2. A prompt of 100 KB arrives whole"""
    text = "\n".join(f"{number} {'log line ' * 11}é" for number in range(1000))
    assert re.fullmatch(r"(```\n)?Noted\.(\n```\n)?", run_turn(session, text).text)
    assert text in model.last_message


def test_linked_file_reaches_model(session, model, repo):
    """2. The model gets a linked file, or its path if it can read files"""
    run_turn(session, "Explain ", create_link(repo / "b.txt"))
    assert "bee\n" in model.last_context or str(repo / "b.txt") in model.last_message


def test_command_like_prompt_is_sent_as_text(session, model, repo):
    """3. A prompt that looks like a command or an option is text"""
    texts = ["/etc is a directory", ".gitignore", "!touch made", "--help", "/y", "exit", '"""a', "b \\", "@a"]
    for text in texts:
        assert "Noted." in run_turn(session, text, policy=reject).text, text
        assert text in model.last_message
    assert len(model.requests) == len(texts)
    assert not (repo / "made").exists()


def test_cancel_preserves_conversation(session, model):
    """4. Cancel works in mid-reply, and the conversation goes on"""
    run_turn(session, "The word is plum")
    cancel_in_mid_reply(session, model, "endless")
    # A tool may prepend the cancelled message to this one, so this message needs its own trigger.
    model.add_reply("Which word?", "Noted.")
    turn = run_turn(session, "Which word?")
    assert "Noted." in turn.text and "Half" not in turn.text
    assert "plum" in model.last_context


def test_model_error_fails_turn_and_preserves_conversation(session, model):
    """5. A model error is an error, and the conversation goes on"""
    model.add_reply("broken", HttpError(404, "No such model here"))
    model.add_reply("Which word?", "Plum.")
    run_turn(session, "The word is plum")
    turn = session.prompt("broken")
    assert re.search("No such model here|Missing model|issue with the selected model", turn.error)
    assert turn.text == ""
    assert "Plum." in run_turn(session, "Which word?").text
    assert "The word is plum" in model.last_context


def test_sessions_are_isolated(session, model, repo):
    """6. Two sessions never see each other, also after a cancelled first turn"""
    other = session.agent.new_session(repo)
    run_turn(session, "The word is plum")
    cancel_in_mid_reply(other, model, "endless")
    run_turn(other, "The word is fig")
    assert "plum" not in model.last_context
    turns = [
        open_session.start_turn("Which word?", policy=allow_mini_submit(fail_on_request))
        for open_session in (session, other)
    ]
    assert [session.wait_for_turn(turn).stop_reason for turn in turns] == ["end_turn"] * 2
    assert sorted(
        ("plum" in str(messages), "is fig" in str(messages)) for messages in model.requests[-2:]
    ) == [
        (False, True),
        (True, False),
    ]


def test_loaded_session_continues_its_conversation(program, session, start_program, model, repo):
    """6. A loaded session continues its own conversation"""
    model.add_reply("word is plum", "A plum is a fruit.")
    model.add_reply("Which word?", "That one.")
    run_turn(session, "The word is plum")
    run_turn(session.agent.new_session(repo), "The word is fig")
    session.agent.kill()
    loaded, replay = start_program(program.name).reopen_session("session/load", session.id, repo)
    assert "A plum is a fruit." in replay.text
    turn = run_turn(loaded, "Which word?")
    assert turn.text.strip("`\n") == "That one."
    assert "The word is plum" in model.last_context and "A plum is a fruit." in model.last_context
    assert "is fig" not in model.last_context


def test_delete_removes_all_session_data(session, tmp_path):
    """6. Deleting a session leaves no trace of it"""
    run_turn(session, "The word is quince")
    assert "result" in session.call("session/delete")
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"quince" in path.read_bytes()] == []


def test_command_runs_only_when_allowed(program, session, model, repo):
    """7. Reject prevents an action, allow runs it, and it is a tool call"""
    if not program.create_shell_step:
        pytest.skip(NOT_APPLICABLE)
    command = f"touch made; : {'a long command ' * 5}; : its end"
    for trigger, policy, is_created in [("first try", reject, False), ("second try", allow, True)]:
        model.add_reply(trigger, "I will run it.\n\n", program.create_shell_step(command))
        model.add_reply(trigger, "That is all.")
        turn = run_turn(session, trigger, policy=policy)
        [call] = [call for call in turn.get_tool_calls("execute") if call["title"] != MINI_SUBMIT_COMMAND]
        assert turn.permission_requests[0][0] == "execute" and command in " ".join(
            turn.permission_requests[0][1].split()
        )
        assert call["status"] == ("completed" if is_created else "failed")
        assert (repo / "made").exists() == is_created
        assert "I will run it." in turn.text and "Approve" not in turn.text
