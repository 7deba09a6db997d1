"""ACP request validation, capabilities and extensions, and a session driven by the official SDK."""

import asyncio
import json
import subprocess
from pathlib import Path

import acp
from acp.schema import AllowedOutcome, RequestPermissionResponse, ResourceContentBlock, TextContentBlock

from support.acp_client import METHOD_NOT_FOUND, NOT_FOUND
from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.git import create_repo
from support.paths import BINARY


def test_sdk_client_edits_runs_command_and_cancels(env, repo, model):
    reply = format_edit_block("a.txt", "one\n", "uno\n") + format_shell_block("echo checked")
    model.add_reply("translate", reply)
    model.add_reply("endless", "Thinking", 600.0)
    updates, titles = [], []

    class Client:
        async def session_update(self, session_id, update, **_):
            updates.append(update)
            if update.session_update == "agent_message_chunk" and update.content.text == "Thinking":
                thinking_event.set()

        async def request_permission(self, session_id, tool_call, options, **_):
            titles.append(tool_call.title)
            option = next(option.option_id for option in options if option.kind == "allow_once")
            return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=option))

    async def run_conversation():
        command = [str(BINARY), "--profile", "aider", "--", *AIDER_ARGS]
        async with acp.spawn_agent_process(Client(), *command, env=env) as (agent, _):
            assert (await agent.initialize(protocol_version=1)).agent_info.name == "acp-wrap"
            session = (await agent.new_session(cwd=str(repo), mcp_servers=[])).session_id
            file = ResourceContentBlock(name="a.txt", uri=(repo / "a.txt").as_uri())
            result = await agent.prompt(session_id=session, prompt=[TextContentBlock(text="translate"), file])
            pending_prompt = asyncio.create_task(
                agent.prompt(session_id=session, prompt=[TextContentBlock(text="endless")])
            )
            await thinking_event.wait()
            await agent.cancel(session_id=session)
            return result.stop_reason, (await pending_prompt).stop_reason

    thinking_event = asyncio.Event()
    assert asyncio.run(asyncio.wait_for(run_conversation(), 120)) == ("end_turn", "cancelled")
    chunks = [update for update in updates if update.session_update == "agent_message_chunk"]
    assert "".join(chunk.content.text for chunk in chunks) == format_shell_block("echo checked") + "Thinking"
    content = [
        part
        for update in updates
        if update.session_update == "tool_call_update"
        for part in update.content or []
    ]
    assert [(part.old_text, part.new_text) for part in content if part.type == "diff"] == [
        ("one\ntwo\n", "uno\ntwo\n")
    ]
    assert titles == ["echo checked", "Add command output to the chat?"]


def test_new_session_reports_invalid_cwd_and_missing_command(start_agent, workspace, tmp_path):
    agent = start_agent("--profile", "bash")
    for cwd, expected_error in (
        ("work", "not an absolute path"),
        (str(workspace / "absent"), "absent` does not exist"),
    ):
        assert expected_error in agent.call("session/new", cwd=cwd, mcpServers=[])["error"]["message"]
    (tmp_path / "p.toml").write_text("command = ['no-such-tool']\nready = '>'")
    response = start_agent("--profile", tmp_path / "p.toml").call(
        "session/new", cwd=str(workspace), mcpServers=[]
    )
    assert "`no-such-tool`: not on PATH" in response["error"]["message"]


def test_invalid_requests_get_errors_and_connection_stays_open(bash):
    agent = bash.agent
    assert agent.call("initialize", protocolVersion=99)["result"]["protocolVersion"] == 1
    assert agent.call("no/such")["error"]["code"] == METHOD_NOT_FOUND
    assert agent.call("session/prompt", sessionId="x", prompt=[])["error"]["code"] == NOT_FOUND
    assert "an image" in bash.prompt({"type": "image", "data": "", "mimeType": "image/png"}).error
    for line, expected_error in ((b"{", "Parse error"), (b'"\xff"', "UTF-8"), (b"x" * 40_000_000, "32 MiB")):
        agent.write(line + b"\r\n\n")
        assert expected_error in json.dumps(agent.wait_for_response(None)["error"])
    for id, text, expected_error in (
        (-1, b"\xff", "UTF-8"),
        (-2, rb"half an emoji \ud83d", "hex escape"),
        (-3, b'", "_meta": ' + b"[" * 200, "recursion limit"),
        ("big", b"x" * 40_000_000, "32 MiB"),
    ):
        head = json.dumps({"jsonrpc": "2.0", "id": id, "method": "session/prompt"})[:-1].encode()
        agent.write(head + b', "params": {"text": "' + text + b'"}}\n')
        assert expected_error in agent.wait_for_response(id)["error"]["message"]
    turn = bash.start_turn("echo up; sleep 600")
    agent.wait_until(lambda: "up" in turn.text)
    response = agent.call("session/load", sessionId=bash.id, cwd="/", mcpServers=[])
    assert "in progress" in response["error"]["message"]
    bash.cancel(turn)
    bash.send_cancel()
    assert bash.prompt("echo ok").text == "```\nok\n```\n"


def test_requests_from_regular_file_stdin_are_answered(tmp_path):
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    (tmp_path / "in").write_text(json.dumps(request))
    with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout:
        subprocess.run([BINARY, "--profile", "bash"], stdin=stdin, stdout=stdout, check=True, timeout=30)
    assert json.loads((tmp_path / "out").read_text())["result"]["protocolVersion"] == 1


def test_additional_directories_are_tracked_and_listed(start_agent, repo, tmp_path):
    other = create_repo(tmp_path / "other", {"o.txt": "o\n"})
    agent = start_agent("--profile", "bash")
    assert "additionalDirectories" in agent.initialize_result["agentCapabilities"]["sessionCapabilities"]
    bash = agent.new_session(repo, additionalDirectories=[str(other)])
    turn = bash.prompt("echo 2 | tee -a b.txt ../other/o.txt")
    assert sorted(Path(path).name for path, *_ in turn.diffs) == ["b.txt", "o.txt"]
    assert agent.list_sessions()[0]["additionalDirectories"] == [str(other)]
    assert "error" in agent.call("session/new", cwd=str(repo), mcpServers=[], additionalDirectories=["x"])
    assert ["result" in bash.call("session/close") for _ in range(2)] == [True, True]
    assert bash.call("session/set_mode", modeId="x")["error"]["data"] == {"sessionId": bash.id}


def test_only_supported_capabilities_are_advertised(start_agent, start_aider, workspace):
    bash, aider = start_agent("--profile", "bash", capabilities={"auth": {"terminal": True}}), start_aider()
    assert bash.new_session(workspace).open_result.keys() == {"sessionId", "configOptions"}
    assert bash.initialize_result["authMethods"] == aider.initialize_result["authMethods"] == []
    assert [
        agent.initialize_result["agentCapabilities"]["promptCapabilities"] for agent in (bash, aider)
    ] == [
        {"image": False, "audio": False, "embeddedContext": True},
        {"image": True, "audio": False, "embeddedContext": True},
    ]


def test_screen_extension_returns_screen_and_unknown_meta_is_ignored(bash):
    assert bash.agent.initialize_result["agentCapabilities"]["_meta"] == {
        "acp-wrap": {"methods": ["_acp-wrap/screen"]}
    }
    bash.prompt({"type": "text", "text": "echo hi", "_meta": {"x": [1]}})
    screen = bash.call("_acp-wrap/screen", _meta={"y": None})["result"]
    assert screen == {"text": "bash$ echo hi\nhi\nbash$ ", "row": 2, "column": 6, "running": True}
    assert bash.agent.call("_acp-wrap/screen", sessionId="x")["error"]["code"] == NOT_FOUND
    assert bash.call("_other/method")["error"]["code"] == METHOD_NOT_FOUND
    bash.agent.send(method="_other/notification", params={})
    assert "sessions" in bash.agent.call("session/list", _meta={"z": 1})["result"]
