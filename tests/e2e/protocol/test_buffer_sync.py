"""Synchronization of edits with the client's open buffers."""

import pytest

from support.acp_client import FILE_SYSTEM_CAPABILITY, NOT_FOUND, allow, create_link
from support.aider import format_edit_block
from support.file_system import serve_files


def test_unsaved_changes_are_reported_and_neither_buffer_nor_disk_is_overwritten(start_aider, repo, model):
    aider = start_aider(capabilities=FILE_SYSTEM_CAPABILITY).new_session(repo)
    buffers = {repo / "a.txt": "one\ntwo\nUNSAVED\n", repo / "b.txt": "bee\n"}
    serve_files(aider, buffers)
    model.add_reply(
        "go", format_edit_block("a.txt", "one\n", "uno\n") + format_edit_block("b.txt", "bee\n", "wasp\n")
    )
    turn = aider.prompt("go", create_link(repo / "a.txt"), create_link(repo / "b.txt"))
    assert "a.txt has unsaved changes" in turn.notice_text and "+UNSAVED" in model.last_message
    assert "a.txt was edited on the disk, away from your unsaved changes" in turn.notice_text
    assert "b.txt has" not in turn.notice_text and "b.txt changed" not in turn.notice_text
    assert buffers == {repo / "a.txt": "one\ntwo\nUNSAVED\n", repo / "b.txt": "wasp\n"}
    assert [(repo / name).read_text() for name in ("a.txt", "b.txt")] == ["uno\ntwo\n", "wasp\n"]


def test_edit_overlapping_unsaved_changes_is_reported_as_conflict(start_agent, repo):
    bash = start_agent("--profile", "bash", capabilities=FILE_SYSTEM_CAPABILITY).new_session(repo)
    buffers = {repo / "a.txt": "mine\ntwo\n"}
    serve_files(bash, buffers)
    turn = bash.prompt("sed -i s/one/uno/ a.txt")
    assert "a.txt changed on the disk, and has other, unsaved changes" in turn.notice_text
    assert (buffers[repo / "a.txt"], (repo / "a.txt").read_text()) == ("mine\ntwo\n", "uno\ntwo\n")


def test_buffer_receives_only_last_of_several_edits(start_aider, repo, model):
    (repo / "x.py").write_text("f = 0\n")
    aider = start_aider(capabilities=FILE_SYSTEM_CAPABILITY).new_session(repo)
    serve_files(aider, {repo / "x.py": "f = 0\n"})
    model.add_reply("Fix any errors", format_edit_block("x.py", "def f(:\n", "f = 1\n"))
    model.add_reply("go", format_edit_block("x.py", "f = 0\n", "def f(:\n"))
    aider.prompt("go", create_link(repo / "x.py"), policy=allow)
    writes = [
        message["params"]["content"]
        for message in aider.agent.received_requests
        if message["method"] == "fs/write_text_file"
    ]
    assert writes == ["f = 1\n"] == [(repo / "x.py").read_text()]


@pytest.mark.parametrize(
    "read_response",
    [None, {"error": {"code": NOT_FOUND, "message": "no"}}],
    ids=["no response", "error response"],
)
def test_buffer_is_not_written_when_read_fails(start_agent, repo, read_response):
    bash = start_agent("--profile", "bash", capabilities=FILE_SYSTEM_CAPABILITY).new_session(repo)
    bash.agent.request_handlers["fs/read_text_file"] = lambda _: read_response
    assert bash.prompt("echo x >", create_link(repo / "a.txt")).diffs == [
        (str(repo / "a.txt"), "one\ntwo\n", "x\n")
    ]


def test_unsaved_changes_conflict_only_when_overlapping_edit(start_agent, repo):
    (repo / "a.txt").write_text("1\n2\n3\n4\n5\n")
    bash, buffer = (
        start_agent("--profile", "bash", capabilities=FILE_SYSTEM_CAPABILITY).new_session(repo),
        ["1\n2\n3\n4\n5"],
    )
    bash.agent.request_handlers["fs/read_text_file"] = lambda _: {"result": {"content": buffer[0]}}
    assert bash.prompt("cat", create_link(repo / "a.txt")).notices == []
    buffer[0] = "1\n2\n3\n4\nmine"
    assert [notice["severity"] for notice in bash.prompt("sed -i s/1/one/ a.txt").notices] == ["info"]
    assert [notice["severity"] for notice in bash.prompt("sed -i s/5/five/ a.txt").notices] == ["warning"]
