"""A revert removes only the tool's edits, regardless of when the user saves."""

import os
import random
import re
import sys
from pathlib import Path

import pytest

from support import aider
from support.acp_client import create_link, on_review, reject
from support.mock_model.steps import ToolCall
from support.paths import MOCK_TOOLS
from support.profiles import REVIEW_FLAGS
from support.programs import write_file
from support.tool_calls import (
    create_edit_call,
    create_patch_call,
    create_shell_call,
    run_scripted_turn,
    set_config_option,
)

revert = on_review(reject)


def create_read_call(name, path):
    """Returns the tool call that reads `path`. claude and cn edit only files that they have read."""
    key = "filepath" if name == "cn" else "file_path"
    return ToolCall("Read", {key: str(path)})


def create_append_step(path, line="mine"):
    """Returns a reply step that appends `line` to `path`, simulating a user's save."""
    return lambda: path.write_text(f"{path.read_text()}{line}\n")


def find_backups(tmp_path):
    return [path for path in (tmp_path / "home").glob("**/acp-wrap/backups/**/*") if path.is_file()]


@pytest.mark.parametrize("name", ["claude", "codex", "codex-exec", "pi", "cn"])
@pytest.mark.parametrize("delay", [0.0, 0.2])
def test_revert_keeps_user_save_before_edit(name, delay, start_program, model, repo):
    agent = start_program(name, flags=REVIEW_FLAGS)
    session, path = agent.new_session(repo), repo / "a.txt"
    if name == "codex":
        set_config_option(session, "mode", "danger-full-access")
    reads = [create_read_call(name, path)] if name in ("claude", "cn") else []
    replies = [[create_append_step(path), *reads], [delay, create_edit_call(name, path, "one", "uno")]]
    turn = run_scripted_turn(
        session, model, *(replies if reads else [replies[0] + replies[1]]), policy=revert
    )
    assert [option["name"] for option in turn.permission_messages[-1]["params"]["options"]] == [
        "Keep",
        "Revert",
    ]
    assert path.read_text() == "one\ntwo\nmine\n"


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_revert_keeps_user_save_after_edit(name, start_session, model, repo):
    path = repo / "a.txt"
    run_scripted_turn(
        start_session(name, flags=REVIEW_FLAGS),
        model,
        create_edit_call(name, path, "one", "uno"),
        [create_append_step(path), "Done."],
        policy=revert,
    )
    assert path.read_text() == "one\ntwo\nmine\n"


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_revert_restores_deleted_line(name, start_session, model, repo):
    run_scripted_turn(
        start_session(name, flags=REVIEW_FLAGS),
        model,
        create_edit_call(name, repo / "a.txt", "one", ""),
        policy=revert,
    )
    assert (repo / "a.txt").read_text() == "one\ntwo\n"


def test_revert_keeps_user_save_during_aider_reply(start_aider, model, repo):
    path = repo / "a.txt"
    model.add_reply(
        "go", "Here:\n\n", create_append_step(path), aider.format_edit_block("a.txt", "one\n", "uno\n")
    )
    start_aider(flags=REVIEW_FLAGS).new_session(repo).prompt("go", create_link(path), policy=revert)
    assert path.read_text() == "one\ntwo\nmine\n"


@pytest.mark.parametrize("earlier_reads", ["many files", "large file"])
def test_existing_ignored_file_is_neither_shown_as_new_nor_deleted(earlier_reads, start_session, model, repo):
    write_file(repo / ".gitignore", "build/\n")
    ignored, tracked = repo / "build/notes.txt", repo / "a.txt"
    write_file(ignored, "one\nkept\n")
    if earlier_reads == "many files":
        for index in range(110):
            write_file(repo / f"build/{index}.txt", "x\n")
        reads = [create_read_call("claude", repo / f"build/{index}.txt") for index in range(110)]
    else:
        write_file(repo / "build/big.log", "a line of a log\n" * 600_000)
        reads = [ToolCall("Read", {"file_path": str(repo / "build/big.log"), "limit": 5})]
    edits = [create_edit_call("claude", path, "one", "uno") for path in (ignored, tracked)]
    session = start_session("claude", flags=REVIEW_FLAGS)
    turn = run_scripted_turn(
        session,
        model,
        *reads,
        [create_append_step(tracked), create_read_call("claude", tracked)],
        *edits,
        policy=revert,
    )
    assert (str(ignored), "one\nkept\n", "uno\nkept\n") in turn.diffs
    assert (ignored.read_text(), tracked.read_text()) == ("one\nkept\n", "one\ntwo\nmine\n")


def test_revert_restores_overwritten_ignored_file(start_session, model, repo):
    write_file(repo / ".gitignore", "build/\n")
    write_file(path := repo / "build/notes.txt", "mine\n")
    call = ToolCall("Write", {"file_path": str(path), "content": "new\n"})
    run_scripted_turn(
        start_session("claude", flags=REVIEW_FLAGS),
        model,
        create_read_call("claude", path),
        call,
        policy=revert,
    )
    assert path.read_text() == "mine\n"


def test_revert_keeps_edit_from_other_session(start_program, model, repo):
    path = repo / "a.txt"
    other = start_program("pi").new_session(repo)
    session = start_program("codex", flags=REVIEW_FLAGS).new_session(repo)
    set_config_option(session, "mode", "danger-full-access")

    def edit_in_other_session():
        model.add_reply("Other task", create_edit_call("pi", path, "two", "dos"))
        model.add_reply("Other task", "Done.")
        other.prompt("Other task")

    run_scripted_turn(
        session, model, [edit_in_other_session, create_edit_call("codex", path, "one", "uno")], policy=revert
    )
    assert path.read_text() == "one\ndos\n"


def test_reformatted_edit_is_kept_and_reported(start_session, model, repo):
    path = repo / "a.txt"
    calls = [
        create_edit_call("pi", path, "one", "x=1"),
        create_shell_call("pi", "sed -i 's/x=1/x = 1/' a.txt"),
    ]
    turn = run_scripted_turn(start_session("pi", flags=REVIEW_FLAGS), model, *calls, policy=revert)
    assert path.read_text() == "x = 1\ntwo\n" and "kept without a review: a.txt" in turn.notice_text


def test_review_is_offered_when_formatter_changes_other_lines(start_session, model, repo):
    write_file(path := repo / "a.txt", "one\ntwo\nx=1\n")
    calls = [
        create_edit_call("pi", path, "one", "uno"),
        create_shell_call("pi", "sed -i 's/x=1/x = 1/' a.txt"),
    ]
    run_scripted_turn(start_session("pi", flags=REVIEW_FLAGS), model, *calls, policy=revert)
    assert path.read_text() == "one\ntwo\nx = 1\n"


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_revert_restores_content_and_preserves_mode_and_hard_links(name, start_session, model, repo):
    path = repo / "a.txt"
    path.chmod(0o751)
    os.link(path, repo / "link.txt")
    session = start_session(name)
    set_config_option(session, "approvals", "review")
    turn = run_scripted_turn(session, model, create_edit_call(name, path, "one", "uno"), policy=revert)
    call = turn.get_tool_calls("edit")[0]
    assert call["title"] == "Edit a.txt" and call["content"][0]["newText"] == "uno\ntwo\n"
    assert path.read_text() == "one\ntwo\n" and path.samefile(repo / "link.txt")
    assert path.stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("name", ["codex", "codex-exec"])
def test_revert_restores_moved_and_deleted_files_with_modes(name, start_session, model, repo):
    (repo / "a.txt").chmod(0o700)
    (repo / "b.txt").chmod(0o755)
    move = ["*** Update File: a.txt", "*** Move to: new/c.txt", "@@", "-one", "+uno"]
    run_scripted_turn(
        start_session(name, flags=REVIEW_FLAGS),
        model,
        create_patch_call(*move, "*** Delete File: b.txt"),
        policy=revert,
    )
    files = {path.name: (path.read_text(), path.stat().st_mode & 0o777) for path in repo.glob("[!.]*")}
    assert files == {"a.txt": ("one\ntwo\n", 0o700), "b.txt": ("bee\n", 0o755)}


def test_backups_are_private_and_deleted_with_session(start_session, model, repo, tmp_path):
    session = start_session("pi", flags=REVIEW_FLAGS)
    create_call = ToolCall("write", {"path": "new.txt", "content": "fresh\n"})
    turn = run_scripted_turn(
        session, model, create_edit_call("pi", "a.txt", "one", "uno"), create_call, policy=revert
    )
    directory = Path(re.findall("backed up in (.+)", turn.notice_text)[-1])
    backups = find_backups(tmp_path)
    assert {path: path.read_text() for path in backups} == {
        directory / "a.txt": "uno\ntwo\n",
        directory / "new.txt": "fresh\n",
    }
    assert not any(path.stat().st_mode & 0o077 for path in [directory, *backups])
    assert "sessions" not in directory.parts and not (repo / "new.txt").exists()
    session.call("session/delete")
    assert not directory.parent.exists()


def test_file_is_not_reverted_when_backup_fails(start_session, model, repo, tmp_path):
    write_file(tmp_path / "home/.local/state/acp-wrap/backups", "This is not a directory.")
    turn = run_scripted_turn(
        start_session("pi", flags=REVIEW_FLAGS),
        model,
        create_edit_call("pi", "a.txt", "one", "uno"),
        policy=revert,
    )
    assert (
        repo / "a.txt"
    ).read_text() == "uno\ntwo\n" and "a.txt: it could not be backed up" in turn.notice_text


INTERLEAVING_PROFILE = """
json = [
  { match = { type = "done" }, ready = true },
  { match = { type = "replace" }, emit = "edit", id = "{id}", path = "{path}",
    old = "{old}", new = "{new}", status = "{status}" },
  { match = { type = "create" }, emit = "edit", id = "{id}", path = "{path}",
    new = "{new}", status = "{status}" },
]
send.prompt = { seed = "{prompt}" }
"""


def read_lines(directory, author):
    """Returns (file name, line) for each line in `directory` that starts with `author`."""
    paths = directory.glob("*.txt")
    return {
        (path.name, line) for path in paths for line in path.read_text().split() if line.startswith(author)
    }


def test_revert_keeps_every_user_line_in_random_interleavings(start_agent, repo, tmp_path):
    command = f"command = ['{sys.executable}', '{MOCK_TOOLS / 'interleaving_agent.py'}']"
    write_file(tmp_path / "tool.toml", command + INTERLEAVING_PROFILE)
    session = start_agent("--profile", tmp_path / "tool.toml", *REVIEW_FLAGS).new_session(repo)
    seeds, reverted_count, edited_count = random.Random(20).sample(range(10**6), 150), 0, 0
    for seed in seeds:
        for path in repo.glob("*.txt"):
            path.unlink()
        for name in ("a.txt", "b.txt"):
            (repo / name).write_text("".join(f"base-{index}\n" for index in range(12)))
        before = {}

        def record_lines_and_revert(request, before=before):
            before.update(user=read_lines(repo, "user"), tool=read_lines(repo, "tool"))
            return reject(request)

        turn = session.prompt(str(seed), policy=record_lines_and_revert)
        assert before.get("user", set()) <= read_lines(repo, "user"), seed
        remaining_names = {name for name, _ in read_lines(repo, "tool")}
        assert all(name in turn.notice_text for name in remaining_names), seed
        edited_names = {name for name, _ in before.get("tool", [])} | remaining_names
        edited_count += len(edited_names)
        reverted_count += len(edited_names - remaining_names)
    # Reverting no file would also keep the user's lines, so require a minimum revert rate.
    assert reverted_count > 0.6 * edited_count, (reverted_count, edited_count)
