"""Behavior common to the pi, claude and codex profiles, beyond the conformance tests."""

import base64
import shutil
import threading

import pytest

from support.acp_client import allow, get_call_output, get_config_option, never_respond
from support.mock_model.steps import HttpError, Reasoning
from support.processes import get_descendants
from support.tool_calls import PI_DIALOG_ARGS, create_shell_call, run_scripted_turn, set_config_option

AGENTS = ["pi", "claude", "codex"]
PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"


@pytest.mark.parametrize("name", AGENTS)
def test_thoughts_stream_and_usage_is_reported(name, start_session, model):
    model.add_reply(
        "why", Reasoning("Hmm."), resume_event := threading.Event(), Reasoning(" So."), "Because."
    )
    session = start_session(name)
    turn = session.start_turn("why")
    session.agent.wait_until(lambda: turn.thought)
    resume_event.set()
    assert (session.wait_for_turn(turn).thought, turn.text, turn.notice_text) == ("Hmm. So.", "Because.", "")
    usage = session.get_latest_update("usage_update")
    assert usage["used"] == 1020 and usage["size"] >= 200_000
    assert name == "codex" or usage["cost"]["amount"] > 0


@pytest.mark.parametrize("name", AGENTS)
def test_image_reaches_model(name, start_session, model):
    session = start_session(name)
    assert session.agent.initialize_result["agentCapabilities"]["promptCapabilities"]["image"]
    session.prompt("What is this?", {"type": "image", "mimeType": "image/png", "data": PNG_BASE64})
    parts = [message for message in model.requests[-1] if message.get("role") == "user"][-1]["content"]
    [image] = [part for part in parts if "image" in part["type"]]
    assert base64.b64encode(b"\x89PNG\r\n").decode() in str(image)


@pytest.mark.parametrize("name", AGENTS)
def test_command_becomes_tool_call_with_output(name, start_session, model):
    turn = run_scripted_turn(
        start_session(name),
        model,
        create_shell_call(name, "touch ../m; echo one; sleep 0.5; echo two; exit 3"),
    )
    [call] = turn.tool_calls.values()
    assert (call["kind"], call["statuses"]) == ("execute", ["pending", "in_progress", "failed"])
    assert "sleep 0.5" in call["title"] and get_call_output(call).count("one\ntwo") == 1


@pytest.mark.parametrize("name", ["pi", "codex"])
def test_output_streams_while_command_runs(name, start_session, model, repo):
    model.add_reply(
        "go ahead", create_shell_call(name, "sleep 0.5; echo early; until [ -e seen ]; do sleep 0.1; done")
    )
    model.add_reply("go ahead", "Done.")
    session = start_session(name)
    turn = session.start_turn("go ahead", policy=allow)
    session.agent.wait_until(
        lambda: any("early" in get_call_output(call) for call in turn.tool_calls.values())
    )
    (repo / "seen").touch()
    assert session.wait_for_turn(turn).text == "Done."


@pytest.mark.parametrize("name", AGENTS)
def test_selected_model_applies_and_persists_across_load(name, start_session, start_program, model, repo):
    session = start_session(name)
    session.prompt("Hello")
    models = get_config_option(session.get_latest_update("config_option_update"), "model")
    other_model = models["options"][-1]
    assert other_model["value"] != models["currentValue"] and other_model["name"] != other_model["value"]
    initial_processes = get_descendants(session.agent.process)
    set_config_option(session, "model", other_model["value"])
    session.prompt("Again")
    assert other_model["value"].endswith(model.last_model) and initial_processes[0].is_running()
    session.call("session/close")
    model.last_model = "none"
    start_program(name).reopen_session("session/load", session.id, repo)[0].prompt("Once more")
    assert other_model["value"].endswith(model.last_model)


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("timing", ["at once", "in mid-reply", "at a question"])
def test_cancel_neither_restarts_tool_nor_allows_request(name, timing, start_session, model, repo):
    session = start_session(name, *(PI_DIALOG_ARGS if name == "pi" else []))
    session.prompt("Hello")
    initial_processes = get_descendants(session.agent.process)[:2]
    resume_event = threading.Event()
    model.add_reply(
        "go ahead",
        *([create_shell_call(name, "touch made")] if timing == "at a question" else ["Half", resume_event]),
    )
    model.add_reply("go ahead", resume_event)
    turn = session.start_turn("go ahead", policy=never_respond)
    session.agent.wait_until(lambda: timing == "at once" or turn.text or turn.permission_messages)
    session.cancel(turn)
    # A tool may prepend the cancelled message to this one, so this message needs its own trigger.
    model.add_reply("Hello again", "Noted.")
    turn = session.prompt("Hello again")
    resume_event.set()
    assert (turn.text, turn.notice_text) == ("Noted.", "")
    assert all(process.is_running() for process in initial_processes) and not (repo / "made").exists()


@pytest.mark.parametrize("name", AGENTS)
def test_session_loaded_in_other_directory_runs_there(name, start_session, start_program, model, tmp_path):
    session = start_session(name)
    session.prompt("The word is plum")
    session.call("session/close")
    (tmp_path / "other").mkdir()
    loaded, _ = start_program(name).reopen_session("session/load", session.id, tmp_path / "other")
    run_scripted_turn(loaded, model, create_shell_call(name, "touch made"))
    assert "plum" in model.last_context and (tmp_path / "other/made").exists()


@pytest.mark.parametrize(
    ("name", "sessions_directory"), [("claude", ".claude/projects"), ("codex", ".codex/sessions")]
)
def test_session_continues_when_tool_conversation_is_missing(
    name, sessions_directory, start_session, start_program, repo
):
    session = start_session(name)
    session.prompt("Hello")
    session.call("session/close")
    shutil.rmtree(repo.parent / "home" / sessions_directory)
    loaded, _ = start_program(name).reopen_session("session/load", session.id, repo)
    first = loaded.prompt("Again")
    assert "without the earlier conversation" in first.notice_text + str(first.response)
    assert loaded.prompt("Once more").text == "Noted."


@pytest.mark.parametrize("name", AGENTS)
def test_retried_error_does_not_fail_turn(name, start_session, model):
    model.add_reply("flaky", HttpError(503, "Service unavailable"))
    model.add_reply("flaky", "Whole.")
    turn = start_session(name).prompt("flaky")
    assert (turn.stop_reason, turn.text) == ("end_turn", "Whole.")


@pytest.mark.parametrize(
    ("name", "command"), [("pi", "/session"), ("claude", "/usage"), ("codex", "/compact")]
)
def test_slash_command_is_advertised_and_runs(name, command, start_session):
    session = start_session(name)
    session.prompt("Hello")
    assert command[1:] in [advertised["name"] for advertised in session.agent.commands]
    turn = session.prompt(command)
    expected = {"pi": "1020 tokens", "claude": "cost", "codex": "was compacted"}[name]
    assert turn.stop_reason == "end_turn" and expected in turn.text + turn.notice_text
