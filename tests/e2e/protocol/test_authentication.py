"""Authentication errors and login methods."""

import pexpect

from support.acp_client import AUTH_REQUIRED, create_link, reject
from support.aider import AIDER_ARGS_WITHOUT_MODEL, format_edit_block
from support.mock_model.steps import HttpError
from support.paths import BINARY


def test_missing_api_key_requires_auth_and_method_runs_aider_login(start_agent, env, repo):
    del env["OPENAI_API_KEY"]
    args = ["--profile", "aider", "--", *AIDER_ARGS_WITHOUT_MODEL]
    agent = start_agent(*args, capabilities={"auth": {"terminal": True}})
    error = agent.new_session(repo).prompt("hello", policy=reject).response["error"]
    assert (error["code"], "no API keys were provided" in error["message"]) == (AUTH_REQUIRED, True)
    [method] = agent.initialize_result["authMethods"]
    assert method["type"] == "terminal" and "result" in agent.call("authenticate", methodId=method["id"])
    args += method.get("args", [])
    login = pexpect.spawn(str(BINARY), args, env=env | method["env"], cwd=repo, encoding="utf-8", timeout=90)
    for question in ("Login to OpenRouter", "Open documentation"):
        login.expect(question)
        login.send("n\r")
    login.expect(pexpect.EOF)
    assert login.wait() == 1


def test_corrected_api_key_is_used_after_rejection(aider, model, tmp_path):
    aider.prompt("PELICAN")
    model.add_reply("first", HttpError(401, "Wrong key"))
    assert aider.prompt("first").response["error"]["code"] == AUTH_REQUIRED
    (tmp_path / "home/.env").write_text("OPENAI_API_KEY=fixed\n")
    assert aider.prompt("second").text == "Noted."
    assert (model.last_authorization, "PELICAN" in model.last_context) == ("Bearer fixed", True)


def test_authentication_error_preserves_aider_undo_history(aider, model, repo):
    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n"))
    model.add_reply("key", HttpError(401, "Incorrect API key provided"))
    aider.prompt("go", create_link(repo / "a.txt"))
    assert "Incorrect API key" in aider.prompt("key").error
    aider.prompt("/undo")
    assert (repo / "a.txt").read_text() == "one\ntwo\n"
