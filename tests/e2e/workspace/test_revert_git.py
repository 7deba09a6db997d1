"""A revert removes the edit from the index and HEAD, or reports where it remains."""

import subprocess

import pytest

from support import tool_calls
from support.acp_client import create_link, on_review, reject
from support.aider import format_edit_block
from support.git import run_git
from support.profiles import REVIEW_FLAGS
from support.programs import write_file


@pytest.fixture
def revert_aider(start_aider, model, repo):
    """Returns a function that makes aider edit a.txt, calls `before_revert`, and reverts the edit."""

    def revert_aider(before_revert=lambda: None):
        def respond(request):
            before_revert()
            return reject(request)

        model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n"))
        session = start_aider(flags=REVIEW_FLAGS).new_session(repo)
        turn = session.prompt("go", create_link(repo / "a.txt"), policy=on_review(respond))
        assert (repo / "a.txt").read_text() == "one\ntwo\n"
        return turn

    return revert_aider


@pytest.fixture
def revert_pi(start_session, model):
    """Returns a function that makes pi edit a.txt and run `command`, and reverts the edit."""

    def revert_pi(command):
        calls = [
            tool_calls.create_edit_call("pi", "a.txt", "one", "uno"),
            tool_calls.create_shell_call("pi", command),
        ]
        return tool_calls.run_scripted_turn(
            start_session("pi", flags=REVIEW_FLAGS), model, *calls, policy=on_review(reject)
        )

    return revert_pi


def test_revert_unstages_edit_after_failed_commit(revert_aider, repo):
    write_file(hook := repo / ".git/hooks/prepare-commit-msg", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    revert_aider()
    assert (
        run_git(repo, "status", "--porcelain") == "" and run_git(repo, "rev-list", "--count", "HEAD") == "1\n"
    )


def test_revert_unstages_tool_edit_and_keeps_user_change_staged(revert_pi, repo):
    write_file(repo / "a.txt", "one\ntwo\nmine\n")
    run_git(repo, "add", "a.txt")
    revert_pi("git add a.txt")
    assert run_git(repo, "show", ":a.txt") == "one\ntwo\nmine\n" == (repo / "a.txt").read_text()


def test_revert_reports_locked_index(revert_pi, repo):
    turn = revert_pi("git add a.txt && touch .git/index.lock")
    assert "still staged: a.txt" in turn.notice_text and (repo / "a.txt").read_text() == "one\ntwo\n"


def test_revert_reports_unreported_tool_commit(revert_pi, repo):
    turn = revert_pi("git commit -qam Edit")
    assert "HEAD still has the reverted edits" in turn.notice_text
    assert run_git(repo, "log", "-1", "--format=%s") == "Edit\n"


def test_revert_preserves_merge_in_progress(revert_aider, repo):
    run_git(repo, "switch", "-qc", "other")
    write_file(repo / "b.txt", "theirs\n")
    run_git(repo, "commit", "-qam", "Theirs")
    run_git(repo, "switch", "-q", "main")
    run_git(repo, "merge", "-q", "--no-ff", "--no-commit", "other")
    turn = revert_aider()
    assert run_git(repo, "show", ":b.txt") == "theirs\n"
    has_edit = "uno" in run_git(repo, "show", ":a.txt") + run_git(repo, "show", "HEAD:a.txt")
    assert has_edit == ("the revert is an uncommitted change" in turn.notice_text)
    # The merge is either still in progress, or part of a retained commit.
    assert (repo / ".git/MERGE_HEAD").exists() or "Theirs" in run_git(repo, "log", "--format=%s")


@pytest.mark.parametrize("publication", ["tag", "push", "single-branch push"])
def test_revert_keeps_published_commit(publication, revert_aider, repo, tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "remote"], check=True)
    track_flags = ["-t", "release"] if publication == "single-branch push" else []
    run_git(repo, "remote", "add", *track_flags, "origin", str(tmp_path / "remote"))
    command = ["tag", "v1"] if publication == "tag" else ["push", "-q", "origin", "main"]
    turn = revert_aider(lambda: run_git(repo, *command))
    assert "These commits stay" in turn.notice_text and run_git(repo, "show", "HEAD:a.txt") == "uno\ntwo\n"
