"""Config options: mode and model selection."""

import threading

import pytest

from support.acp_client import get_config_option
from support.aider import AIDER_ARGS_WITHOUT_MODEL
from support.tool_calls import set_config_option


def test_mode_is_set_by_either_method_and_code_mode_preserves_edit_format(start_aider, repo, model):
    aider = start_aider("--edit-format", "udiff").new_session(repo)
    modes = aider.open_result["modes"]
    assert (modes["currentModeId"], get_config_option(aider.open_result, "mode")["currentValue"]) == (
        "code",
        "code",
    )
    assert [mode["id"] for mode in modes["availableModes"]] == ["code", "ask", "architect"]
    assert aider.call("session/set_mode", modeId="ask")["result"] == {}
    turn = aider.prompt("PELICAN")
    assert (turn.text, turn.notices, aider.get_config_value("mode")) == ("Noted.", [], "ask")
    assert "expert code analyst" in model.last_context
    result = aider.call("session/set_config_option", configId="mode", value="code")["result"]
    assert get_config_option(result, "mode")["currentValue"] == "code"
    aider.prompt("next")
    assert "diff -U0" in model.last_context
    assert aider.get_latest_update("current_mode_update")["currentModeId"] == "code"
    assert "Use one of code, ask, architect" in aider.call("session/set_mode", modeId="x")["error"]["message"]


def test_slash_command_updates_config_options(aider):
    for command, mode in (
        ("/architect", "architect"),
        ("/code", "code"),
        ("/ask why?", "code"),
        ("/context", "context"),
    ):
        aider.prompt(command)
        assert (
            aider.get_config_value("mode")
            == aider.get_latest_update("current_mode_update")["currentModeId"]
            == mode
        )
    aider.prompt("/model openai/seeing")
    assert aider.get_config_value("model") == "openai/seeing"
    assert "openai/scripted" in [
        choice["value"]
        for choice in get_config_option(aider.get_latest_update("config_option_update"), "model")["options"]
    ]


def test_initial_model_comes_from_user_config(start_agent, start_aider, repo, tmp_path):
    assert (
        get_config_option(start_aider().new_session(repo).open_result, "model")["currentValue"]
        == "openai/scripted"
    )
    (tmp_path / "home/.aider.conf.yml").write_text("model: openai/seeing\nchat-mode: ask\n")
    aider = start_agent("--profile", "aider", "--", *AIDER_ARGS_WITHOUT_MODEL).new_session(repo)
    assert get_config_option(aider.open_result, "model")["currentValue"] == "default"
    assert (aider.get_config_value("model"), aider.get_config_value("mode")) == ("openai/seeing", "ask")


def test_model_selected_during_turn_applies_to_next_turn(aider, model):
    resume_event = threading.Event()
    model.add_reply("slow", "Begun", resume_event)
    turn = aider.start_turn("slow")
    aider.agent.wait_until(lambda: turn.text)
    aider.call("session/set_config_option", configId="model", value="openai/seeing")
    for value in ("x\n/run touch ran", "--yes-always", ""):
        error = aider.call("session/set_config_option", configId="model", value=value)
        assert "is not a model" in error["error"]["message"]
    resume_event.set()
    assert (aider.wait_for_turn(turn).text, model.last_model) == ("Begun", "scripted")
    assert (aider.prompt("next").text, model.last_model) == ("Noted.", "seeing")
    assert aider.get_latest_update("usage_update")["size"] == 50_000


def test_listed_modes_follow_profile_choices_and_are_selectable(start_with_profile):
    extra_toml = r"""
        env.PS1 = "sh> "
        [mode]
        set = "MODE={value}"
        choices = [{ id = "normal" }]
        list = { args = ["-c", "echo Modes:; echo mode fast; echo mode safe"], match = '^mode (?<id>\w+)$' }
    """
    session = start_with_profile(["sh"], "^sh>$", extra_toml)
    choices = get_config_option(session.get_latest_update("config_option_update"), "mode")["options"]
    assert [choice["value"] for choice in choices] == ["normal", "fast", "safe"]
    set_config_option(session, "mode", "safe")
    assert session.prompt("echo $MODE").text == "safe\n"


def test_config_option_works_when_tool_reports_no_state(start_with_profile, workspace):
    extra_toml = "[mode]\nset = 'MODE={value}'\nchoices = [{ id = 'calm' }, { id = 'loud', value = 'LOUD' }]"
    session = start_with_profile(["env", "PS1=sh> ", "sh"], "^sh>$", extra_toml)
    session.call("session/set_mode", modeId="loud")
    assert session.prompt("echo $MODE").text == "LOUD\n"
    session.call("session/close")
    assert (
        session.agent.reopen_session("session/load", session.id, workspace)[0].open_result["modes"][
            "currentModeId"
        ]
        == "loud"
    )
    assert session.prompt("echo $MODE").text == "LOUD\n"


@pytest.mark.parametrize(
    ("name", "expected_models"),
    [
        ("llm", ["scripted", "thinking", "other"]),
        ("aichat", ["local:scripted", "local:other"]),
        ("ollama", ["scripted:latest", "other:7b"]),
    ],
)
def test_listed_model_is_selectable_and_preserves_conversation(
    start_program, workspace, model, name, expected_models
):
    session = start_program(name).new_session(workspace)
    choices = get_config_option(session.get_latest_update("config_option_update"), "model")["options"]
    assert [choice["value"] for choice in choices] == ["default", *expected_models]
    session.prompt("PELICAN")
    session.call("session/set_config_option", configId="model", value=expected_models[-1])
    assert session.prompt("Which word?").text == "Noted."
    assert model.last_model.startswith("other") and "PELICAN" in model.last_context


def test_model_option_lists_only_models_with_api_key(start_agent, env, repo):
    def list_models():
        open_result = (
            start_agent("--profile", "aider", "--", *AIDER_ARGS_WITHOUT_MODEL, "--model", "gpt-4o")
            .new_session(repo)
            .open_result
        )
        return [choice["value"] for choice in get_config_option(open_result, "model")["options"]]

    assert list_models() == ["gpt-4o"]
    env["DEEPSEEK_API_KEY"] = "not-a-real-key"
    assert list_models() == ["gpt-4o", "deepseek/deepseek-chat"]
