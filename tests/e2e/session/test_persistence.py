"""Session persistence: list, load, resume, close and delete."""

import json
import shutil
import threading
import uuid
from datetime import datetime, timezone

import psutil

from support.acp_client import (
    NOT_FOUND,
    allow,
    create_link,
    get_call_output,
    get_config_option,
    never_respond,
)
from support.aider import format_edit_block, format_shell_block
from support.mock_model.server import get_message_text
from support.paths import ROOT
from support.processes import get_descendants


def get_user_messages(replay):
    """Returns the text of each user message block in `replay`, or None for a non-text block."""
    return [update["content"].get("text") for update in replay.get_updates("user_message_chunk")]


def test_load_after_sigkill_restores_session_for_client_and_model(start_aider, repo, model, tmp_path):
    markdown = "# Heading\n\n> quoted HERON\n\n#### Small\n"
    model.add_reply(
        "PELICAN", markdown + format_edit_block("a.txt", "one\n", "uno\n") + format_shell_block("echo hi")
    )
    (repo / "my notes.txt").write_text("NOTES\n")
    (tmp_path / "far.txt").write_text("FAR\n")
    first = start_aider().new_session(repo)
    files = [repo / "a.txt", repo / "b.txt", repo / "my notes.txt", tmp_path / "far.txt"]
    live = first.prompt("The word is PELICAN\n\n# really", *map(create_link, files), policy=allow)
    first.prompt("/drop b.txt")
    first.prompt("/model openai/seeing")
    first.call("session/set_mode", modeId="architect")
    first.agent.wait_until(lambda: first.get_config_value("mode") == "architect")
    first.agent.kill()

    agent = start_aider()
    [session_info] = agent.list_sessions()
    assert (session_info["sessionId"], session_info["cwd"], session_info["title"]) == (
        first.id,
        str(repo),
        "The word is PELICAN",
    )
    updated_at = datetime.fromisoformat(session_info["updatedAt"].replace("Z", "+00:00"))
    assert 0 <= (datetime.now(timezone.utc) - updated_at).total_seconds() < 60
    second, replay = agent.reopen_session("session/load", first.id, repo)
    assert get_user_messages(replay) == [
        "The word is PELICAN\n\n# really",
        *[None] * 4,
        "/drop b.txt",
        "/model openai/seeing",
    ]
    assert replay.text.startswith(markdown + format_shell_block("echo hi"))
    assert (replay.tool_calls, replay.notices) == (live.tool_calls, [])
    assert second.open_result["modes"]["currentModeId"] == "architect"
    assert get_config_option(second.open_result, "model")["currentValue"] == "openai/seeing"
    initial_cost = first.get_latest_update("usage_update")["cost"]["amount"]

    turn = second.prompt("Which word?", policy=lambda request: {"error": {"code": 1, "message": "no"}})
    assert (turn.text, turn.notices, turn.permission_requests) == (
        "Noted.",
        [],
        [("edit", "Edit the files?")],
    )
    assert not turn.tool_calls.keys() & live.tool_calls.keys()
    context = model.last_context
    assert all(
        text in context
        for text in ("PELICAN\n", "# really", "# Heading", "quoted HERON", "uno\ntwo", "NOTES", "FAR")
    )
    assert "bee" not in context.split() and "/drop" not in context
    assert (model.last_model, "expert architect" in context) == ("seeing", True)
    assert second.get_latest_update("usage_update")["cost"]["amount"] > initial_cost


def test_turn_interrupted_by_sigkill_is_loaded_with_failed_tool_calls(
    start_aider, repo, model, sessions_directory
):
    model.add_reply("go", format_shell_block("touch ran"))
    first = start_aider().new_session(repo)
    turn = first.start_turn("go PELICAN", policy=never_respond)
    first.agent.wait_until(lambda: turn.permission_messages)
    first.agent.kill()
    with open(sessions_directory / f"{first.id}.jsonl", "a") as file:
        file.write('{"event":"message","reply":9,"te')
    second, replay = start_aider().reopen_session("session/load", first.id, repo)
    assert (replay.text, [call["status"] for call in replay.tool_calls.values()]) == (
        format_shell_block("touch ran"),
        ["failed"],
    )
    second.prompt("later")
    assert "PELICAN" in model.last_context
    second.agent.kill()
    assert get_user_messages(start_aider().reopen_session("session/load", first.id, repo)[1]) == [
        "go PELICAN",
        "later",
    ]


def test_resume_replays_no_updates_and_excludes_cleared_history(start_aider, repo, model):
    agent = start_aider()
    first = agent.new_session(repo)
    for text in ("PELICAN", "/clear", "HERON"):
        first.prompt(text)
    first.call("session/close")
    second, replay = agent.reopen_session("session/resume", first.id, repo)
    assert replay.updates == []
    second.prompt("one")
    assert "HERON" in model.last_context and "PELICAN" not in model.last_context
    second.prompt("/clear")
    second.prompt("/ask two")
    assert "HERON" not in model.last_context


def test_aider_restart_restores_conversation(aider, model, repo):
    aider.prompt("PELICAN", create_link(repo / "a.txt"), create_link(repo / "b.txt"))
    assert aider.prompt("/exit").stop_reason == "end_turn"
    (repo / "b.txt").unlink()
    assert aider.prompt("one").text == "Noted."
    model.add_reply("endless", "Thinking", threading.Event())
    turn = aider.start_turn("endless")
    aider.agent.wait_until(lambda: turn.text)
    _supervisor, tool, *_ = get_descendants(aider.agent.process)
    tool.kill()
    assert "killed by signal 9" in aider.wait_for_turn(turn).error
    assert "afresh" not in aider.prompt("two").notice_text
    assert model.last_context.count("PELICAN") == 1 and "one\ntwo\n" in model.last_context


def test_delete_removes_private_session_files_and_temp_files(
    start_aider, env, repo, tmp_path, sessions_directory
):
    env["TMPDIR"] = str(tmp_path / "home/tmp")
    session = start_aider().new_session(repo)
    # The blob is "PELICAN" in base64.
    session.prompt("PELICAN", {"type": "resource", "resource": {"uri": "x:y", "blob": "UEVMSUNBTg=="}})
    assert [path.stat().st_mode & 0o777 for path in (sessions_directory, *sessions_directory.iterdir())] == [
        0o700,
        0o600,
    ]
    assert session.call("session/delete")["result"] == session.call("session/delete")["result"] == {}
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"PELICAN" in path.read_bytes()]
    assert session.agent.list_sessions() == []
    assert (
        session.agent.reopen_session("session/load", session.id, repo)[1].response["error"]["code"]
        == NOT_FOUND
    )


def test_delete_removes_temp_files_of_killed_supervisor(start_agent, env, workspace, tmp_path):
    env["TMPDIR"] = str(tmp_path / "home/tmp")
    bash = start_agent("--profile", "bash").new_session(workspace)
    bash.prompt("true")
    [supervisor] = psutil.Process(bash.agent.process.pid).children()
    supervisor.kill()
    bash.agent.kill()
    assert list((tmp_path / "home/tmp").iterdir())
    start_agent("--profile", "bash").call("session/delete", sessionId=bash.id)
    assert not list((tmp_path / "home/tmp").iterdir())


def test_close_cancels_turn_and_terminates_tool(bash):
    turn = bash.start_turn("echo up; sleep 600")
    bash.agent.wait_until(lambda: "up" in turn.text)
    assert bash.call("session/close")["result"] == {}
    assert turn.stop_reason == "cancelled"
    descendants = get_descendants(bash.agent.process)
    assert not [process for process in descendants if process.name() in ("bash", "sleep")]
    assert bash.prompt("true").response["error"]["code"] == NOT_FOUND


def test_session_is_locked_to_one_process(bash, start_agent, workspace):
    bash.prompt("x=kept")
    other = start_agent("--profile", "bash")
    assert "open in another process" in other.reopen_session("session/load", bash.id, workspace)[1].error
    assert "open in another process" in other.call("session/delete", sessionId=bash.id)["error"]["message"]
    assert get_user_messages(bash.agent.reopen_session("session/load", bash.id, workspace)[1]) == ["x=kept"]
    assert "kept" in bash.prompt("echo $x").text
    bash.call("session/close")
    assert get_user_messages(other.reopen_session("session/load", bash.id, workspace)[1]) == [
        "x=kept",
        "echo $x",
    ]


def test_tool_without_restore_support_emits_notice(bash, workspace):
    bash.prompt("true")
    bash.call("session/close")
    assert (
        "without the earlier conversation"
        in bash.agent.reopen_session("session/load", bash.id, workspace)[1].notice_text
    )
    bash.call("session/close")
    bash.agent.reopen_session("session/resume", bash.id, workspace)
    assert "without the earlier conversation" in bash.prompt("true").notice_text


def test_restore_passes_same_session_id_to_tool(start_opsctl, workspace):
    session = start_opsctl("--id={id}", extra_toml="[restore]\nargs = ['--continue']")
    assert session.prompt("args").text == f"--id={session.id}"
    session.call("session/close")
    assert session.agent.reopen_session("session/load", session.id, workspace)[1].notices == []
    assert session.prompt("args").text == f"--id={session.id}\n--continue"


def test_session_id_is_not_interpreted_as_path(bash, workspace, sessions_directory):
    bash.prompt("true")
    bash.call("session/close")
    shutil.copy(sessions_directory / f"{bash.id}.jsonl", sessions_directory.parent / "outside.jsonl")
    for id in ("../outside", str(sessions_directory.parent / "outside"), bash.id.upper(), "", "\0"):
        assert (
            bash.agent.reopen_session("session/load", id, workspace)[1].response["error"]["code"] == NOT_FOUND
        )
        assert bash.agent.call("session/delete", sessionId=id)["result"] == {}
    assert (sessions_directory.parent / "outside.jsonl").exists() and len(bash.agent.list_sessions()) == 1


def test_list_is_filtered_paginated_and_sorted_newest_first(
    start_agent, workspace, tmp_path, sessions_directory
):
    agent, ids = start_agent("--profile", "bash", "--no-diffs"), []
    agent.new_session(workspace)
    refused_turn = agent.new_session(workspace).prompt({"type": "audio", "data": "", "mimeType": "a/b"})
    assert "can't take" in refused_turn.error
    assert agent.list_sessions() == []
    for number in range(56):
        session = agent.new_session(tmp_path if number == 3 else workspace)
        [title_update] = session.prompt(f"\n : {number}\ntrue").get_updates("session_info_update")
        assert title_update["title"] == f": {number}"
        session.call("session/close")
        ids.append(session.id)
    start_agent("--profile", "python").new_session(workspace).prompt("1")
    (sessions_directory / f"{uuid.uuid4()}.jsonl").write_text("damaged")
    first = agent.call("session/list", cwd=str(workspace))["result"]
    second = agent.call("session/list", cwd=str(workspace), cursor=first["nextCursor"])["result"]
    assert (len(first["sessions"]), "nextCursor" in second) == (50, False)
    workspace_ids = ids[:3] + ids[4:]
    assert [
        session_info["sessionId"] for session_info in first["sessions"] + second["sessions"]
    ] == workspace_ids[::-1]
    assert [session_info["title"] for session_info in agent.list_sessions(cwd=str(tmp_path))] == [": 3"]
    assert "not a cursor" in agent.call("session/list", cursor="x")["error"]["message"]


def test_format_1_session_loads_completely(start_aider, repo, model, sessions_directory):
    id = str(uuid.uuid4())
    sessions_directory.mkdir(parents=True)
    shutil.copy(ROOT / "tests/data/session-1.jsonl", sessions_directory / f"{id}.jsonl")
    session, replay = start_aider().reopen_session("session/load", id, repo)
    assert get_user_messages(replay) == ["think", "/add a.txt", "change", "commands", "hello"]
    assert (replay.thought, replay.text.endswith("Noted.")) == ("Hmm.\n---\nYes.", True)
    assert [diff[1:] for diff in replay.diffs] == [("one\ntwo\n", "uno\ntwo\n"), (None, "fresh\n")]
    assert [get_call_output(call) for call in replay.get_tool_calls("execute")] == [
        "```\nhello\n```\n",
        "```\noops\n```\nExit status 3",
    ]
    assert session.open_result["modes"]["currentModeId"] == "ask"
    session.prompt("more")
    assert "The answer." in model.last_context and "one\ntwo" in model.last_context


def test_format_2_session_loads_completely(start_agent, workspace, sessions_directory):
    id = str(uuid.uuid4())
    sessions_directory.mkdir(parents=True)
    shutil.copy(ROOT / "tests/data/session-2.jsonl", sessions_directory / f"{id}.jsonl")
    replay = start_agent("--profile", "bash").reopen_session("session/load", id, workspace)[1]
    ranges = [range(1000, 2201), range(1000, 2202), range(1001, 2202)]
    texts = ["".join(f"{number}\n" for number in numbers) for numbers in ranges]
    assert [diff[1:] for diff in replay.diffs] == [(texts[0], texts[1]), (texts[1], texts[2])]
    assert [call["title"] for call in replay.get_tool_calls("move")] == ["a.txt was moved to b.txt"]
    assert (len(get_user_messages(replay)), replay.text, "damaged" in replay.notice_text) == (
        3,
        "done\n",
        False,
    )


def test_newer_format_is_refused_and_unmodified(bash, workspace, sessions_directory):
    path = sessions_directory / f"{uuid.uuid4()}.jsonl"
    sessions_directory.mkdir(parents=True)
    path.write_text(json.dumps({"format": 99}))
    assert "format 99" in bash.agent.reopen_session("session/load", path.stem, workspace)[1].error
    assert path.read_text() == json.dumps({"format": 99})


def test_session_file_grows_by_change_size_instead_of_file_size(start_agent, workspace, sessions_directory):
    file = workspace / "big.txt"
    file.write_text("".join(f"línea {number} {number**3}\n" for number in range(140_000)))
    session = start_agent("--profile", "bash").new_session(workspace)
    diffs = []
    for number in range(12):
        if number == 6:
            session.agent.close()
            session = start_agent("--profile", "bash").reopen_session(
                "session/resume", session.id, workspace
            )[0]
        file.write_text(f"mine {number}\n" + file.read_text())
        diffs += session.prompt(f"echo {number} >> big.txt").diffs
    session.agent.close()
    assert (sessions_directory / f"{session.id}.jsonl").stat().st_size < 1.15 * file.stat().st_size
    replay = start_agent("--profile", "bash").reopen_session("session/load", session.id, workspace)[1]
    assert len(diffs) == 12 and replay.diffs == diffs


def test_load_restores_interrupted_turn_and_omits_unsent_prompt(start_aider, repo, model):
    model.add_reply("PELICAN", "Half a", threading.Event())
    first = start_aider().new_session(repo)
    unsent_turn = first.start_turn("HERON")
    first.agent.wait_until(lambda: unsent_turn.updates)
    first.cancel(unsent_turn)
    turn = first.start_turn("PELICAN")
    first.agent.wait_until(lambda: turn.text)
    first.cancel(turn)
    first.prompt("Go on")
    live = [get_message_text(message).strip() for message in model.requests[-1]]
    first.agent.close()

    start_aider().reopen_session("session/load", first.id, repo)[0].prompt("And?")
    loaded = [get_message_text(message).strip() for message in model.requests[-1]]
    assert "HERON" not in model.last_context
    assert loaded[loaded.index("PELICAN") :][:5] == live[live.index("PELICAN") :][:5]
