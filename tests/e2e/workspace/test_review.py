"""Review of a turn's edits with the Keep and Revert options."""

from pathlib import Path

import pytest

from support.acp_client import (
    CANCELLED,
    FILE_SYSTEM_CAPABILITY,
    allow,
    create_link,
    create_selection,
    never_respond,
    on_review,
    reject,
)
from support.aider import AIDER_ARGS, format_edit_block
from support.file_system import serve_files
from support.git import run_git
from support.polling import wait_until
from support.profiles import EDIT_PROFILE, REVIEW_FLAGS

EDIT_COMMAND = "echo new > a.txt; echo Edited a.txt"


@pytest.fixture
def start_tool(start_agent, repo, tmp_path):
    (tmp_path / "tool.toml").write_text(EDIT_PROFILE)
    flags = ["--profile", tmp_path / "tool.toml", "--approvals", "review"]
    return lambda **options: start_agent(*flags, **options).new_session(repo)


def test_revert_removes_aider_commit_and_keeps_commit_of_user_changes(start_aider, model, repo):
    (repo / "a.txt").write_text("one\nmine\n")
    model.add_reply(
        "go", format_edit_block("a.txt", "one\n", "uno\n") + format_edit_block("new.txt", "", "fresh\n")
    )
    aider = start_aider(flags=REVIEW_FLAGS).new_session(repo)
    turn = aider.prompt("go", create_link(repo / "a.txt"), policy=on_review(reject))
    diffs = turn.permission_messages[-1]["params"]["toolCall"]["content"]
    assert [(Path(diff["path"]).name, diff.get("oldText"), diff["newText"]) for diff in diffs] == [
        ("a.txt", "one\nmine\n", "uno\nmine\n"),
        ("new.txt", None, "fresh\n"),
    ]
    assert turn.stop_reason == "end_turn" and (repo / "a.txt").read_text() == "one\nmine\n"
    assert run_git(repo, "status", "--porcelain") == "" and not (repo / "new.txt").exists()
    assert run_git(repo, "show", "HEAD:a.txt") == "one\nmine\n"
    assert run_git(repo, "rev-list", "--count", "HEAD") == "2\n"
    assert "a.txt was reverted" in turn.tool_call_titles

    model.add_reply("again", format_edit_block("a.txt", "one\n", "uno\n"))
    aider.prompt("again", policy=allow)
    assert (repo / "a.txt").read_text() == "uno\nmine\n" == run_git(repo, "show", "HEAD:a.txt")


def test_revert_keeps_ancestor_of_user_commit(start_aider, model, repo):
    def commit_and_reject(request):
        run_git(repo, "commit", "--allow-empty", "-qm", "Mine")
        return reject(request)

    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n"))
    aider = start_aider(flags=REVIEW_FLAGS).new_session(repo)
    turn = aider.prompt("go", create_link(repo / "a.txt"), policy=commit_and_reject)
    assert "These commits stay" in turn.notice_text and run_git(repo, "log", "-1", "--format=%s") == "Mine\n"
    assert (repo / "a.txt").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    "response",
    [
        CANCELLED,
        create_selection("reject-always"),
        create_selection("what"),
        {"error": {"code": 1, "message": "no"}},
    ],
)
def test_only_reject_option_reverts(start_tool, repo, response):
    assert len(start_tool().prompt(EDIT_COMMAND, policy=lambda _: response).permission_requests) == 1
    assert (repo / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize("exit_method", ["cancel", "close", "kill"])
def test_unanswered_review_keeps_edits(start_tool, repo, exit_method):
    session = start_tool()
    turn = session.start_turn(EDIT_COMMAND, policy=never_respond)
    session.agent.wait_until(lambda: turn.permission_messages)
    if exit_method == "cancel":
        session.cancel(turn)
    elif exit_method == "close":
        session.call("session/close")
    else:
        session.agent.process.kill()
    session.agent.close()
    assert (repo / "a.txt").read_text() == "new\n"


def test_revert_skips_and_reports_changes_not_attributed_to_tool(start_tool, repo):
    def save_and_reject(request):
        (repo / "since").write_text("mine\n")
        return reject(request)

    (repo / "run.sh").write_text("old\n")
    (repo / "run.sh").chmod(0o755)
    edits = "".join(f"echo new > {name}; echo Edited {name}; " for name in ("run.sh", "since", "after"))
    unreported_edits = "until [ -e ../resume ]; do sleep 0.02; done; echo mine | tee after b.txt"
    session = start_tool()
    turn = session.start_turn(edits + unreported_edits, policy=save_and_reject)
    session.agent.wait_until(lambda: len(turn.diffs) == 3)
    (repo.parent / "resume").touch()
    session.wait_for_turn(turn)
    texts = {name: (repo / name).read_text() for name in ("run.sh", "since", "after", "b.txt")}
    assert texts == {"run.sh": "old\n", "since": "mine\n", "after": "mine\n", "b.txt": "mine\n"}
    assert all(f"{name}: " in turn.notice_text for name in ("since", "after", "b.txt"))
    assert (repo / "run.sh").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("user_input", "expected"), [("n\n", "one"), ("\n", "uno"), ("hello\n", "uno"), ("", "uno")]
)
def test_chat_reverts_only_on_explicit_no(run_cli, model, repo, user_input, expected):
    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n"))
    result = run_cli(
        "chat",
        "--profile",
        "aider",
        "--approvals",
        "review",
        "--",
        *AIDER_ARGS,
        "a.txt",
        input=f"go\n{user_input}",
    )
    assert "Keep? [Y/n]" in result.stdout and (repo / "a.txt").read_text() == f"{expected}\ntwo\n"


def test_review_in_zed_writes_edit_through_client(start_tool, repo):
    session = start_tool(capabilities=FILE_SYSTEM_CAPABILITY, name="zed")
    writes = serve_files(session)
    assert session.prompt(EDIT_COMMAND).notices == [] and writes == [("one\ntwo\n", "new\n")]

    session.call("session/set_config_option", configId="approvals", value="ask")
    session.agent.request_handlers["fs/read_text_file"] = lambda _: {"result": {"content": "new\n"}}
    session.prompt("echo newer > a.txt; echo Edited a.txt")
    assert len(writes) == 1


@pytest.mark.parametrize("exit_method", ["kill", "end of input", "error"])
def test_interrupted_zed_write_does_not_lose_edit(start_tool, repo, exit_method):
    session = start_tool(capabilities=FILE_SYSTEM_CAPABILITY, name="zed")
    handlers, file = session.agent.request_handlers, repo / "a.txt"
    handlers["fs/read_text_file"] = lambda _: {"result": {"content": file.read_text()}}
    handlers["fs/write_text_file"] = lambda _: (
        {"error": {"code": 1, "message": "no"}} if exit_method == "error" else None
    )
    turn = session.start_turn(EDIT_COMMAND, policy=allow)
    # Wait for the write request, which is the only request with `content`.
    session.agent.wait_until(
        lambda: session.agent.received_requests and "content" in session.agent.received_requests[-1]["params"]
    )
    if exit_method == "error":
        assert "did not write it" in session.wait_for_turn(turn).notice_text
    else:
        assert file.read_text() == "one\ntwo\n"
        if exit_method == "kill":
            session.agent.process.kill()
        else:
            session.agent.process.stdin.close()
    wait_until(lambda: file.read_text() == "new\n")


def test_failed_zed_write_falls_back_to_permission_request(start_tool, repo):
    session = start_tool(capabilities=FILE_SYSTEM_CAPABILITY, name="zed")
    serve_files(session)
    session.agent.request_handlers["fs/write_text_file"] = lambda _: {"error": {"code": 1, "message": "no"}}
    assert len(session.prompt(EDIT_COMMAND, policy=reject).permission_requests) == 1
    assert (repo / "a.txt").read_text() == "one\ntwo\n"


def test_committed_edit_in_zed_uses_permission_request_and_preserves_undo(start_aider, model, repo):
    model.add_reply("first", format_edit_block("b.txt", "bee\n", "wasp\n"))
    model.add_reply("second", format_edit_block("a.txt", "one\n", "uno\n"))
    aider = start_aider(
        "a.txt", "b.txt", flags=REVIEW_FLAGS, capabilities=FILE_SYSTEM_CAPABILITY, name="zed"
    ).new_session(repo)
    writes = serve_files(aider)
    assert (
        aider.prompt("first", policy=allow).permission_requests
        and aider.prompt("second", policy=reject).permission_requests
    )
    assert run_git(repo, "status", "--porcelain") == "" and writes == []
    aider.prompt("/undo")
    assert run_git(repo, "rev-list", "--count", "HEAD") == "1\n" and (repo / "b.txt").read_text() == "bee\n"


def test_commit_during_pending_zed_review_is_reported(start_tool):
    session = start_tool(capabilities=FILE_SYSTEM_CAPABILITY, name="zed")
    serve_files(session)
    session.prompt(EDIT_COMMAND)
    assert "Any that you had not rejected are kept: a.txt" in session.prompt("git commit -qam Edit").text


@pytest.mark.parametrize("timing", ["at the review", "in mid-turn"])
def test_edits_kept_by_cancel_are_reported_in_reply(start_tool, repo, timing):
    session = start_tool()
    if timing == "at the review":
        turn = session.prompt(EDIT_COMMAND, policy=lambda _: CANCELLED)
    else:
        turn = session.start_turn(f"{EDIT_COMMAND}; sleep 60")
        session.agent.wait_until(lambda: turn.diffs)
        session.cancel(turn)
    assert "kept without a review, because the turn was cancelled: a.txt" in turn.text


def test_revert_creates_no_temp_file_in_workspace(start_tool, repo):
    """Creating or renaming a file would change the directory's modification time."""
    mtimes = []

    def record_mtime_and_reject(request):
        mtimes.append(repo.stat().st_mtime_ns)
        return reject(request)

    start_tool().prompt(EDIT_COMMAND, policy=record_mtime_and_reject)
    assert (repo / "a.txt").read_text() == "one\ntwo\n" and mtimes == [repo.stat().st_mtime_ns]
