"""Diffs are computed from the file system, regardless of which process changed the file."""

import os

import pytest

from support.acp_client import get_call_output, on_review, reject
from support.git import create_repo, run_git
from support.paths import BINARY
from support.processes import WITHOUT_ROOT_FILE_ACCESS
from support.profiles import EDIT_PROFILE, REVIEW_FLAGS
from support.tool_calls import create_edit_call, run_scripted_turn


@pytest.fixture(params=["git", "no git", "no commit yet", "ignored by git"])
def tracked_directory(request, workspace):
    """Creates two files in `workspace`, in each possible git tracking state."""
    (workspace / "a.txt").write_text("one\n")
    (workspace / "b é.txt").write_text("bee\n")
    if request.param == "git":
        create_repo(workspace, {})
    elif request.param == "no commit yet":
        run_git(workspace, "init", "-q")
    elif request.param == "ignored by git":
        create_repo(workspace.parent, {".gitignore": "/*/\n"})
    return workspace


def test_modified_created_and_deleted_files_are_detected(tracked_directory, bash):
    assert bash.prompt("true").tool_calls == {}
    (tracked_directory / "a.txt").write_text("mine\n")
    turn = bash.prompt("echo ours >> a.txt; rm b*; mkdir d; : > d/empty")
    expected = [("a.txt", "mine\n", "mine\nours\n"), ("b é.txt", "bee\n", ""), ("d/empty", None, "")]
    assert turn.diffs == [(str(tracked_directory / name), old, new) for name, old, new in expected]
    titles = ["a.txt changed", "b é.txt was deleted", "d/empty was created"]
    assert turn.tool_call_titles == titles
    assert bash.prompt("touch a.txt; chmod +x d/empty").tool_calls == {}


def test_change_with_same_size_and_mtime_is_detected(tracked_directory, bash):
    turn = bash.prompt("touch -r a.txt ../time; echo two > a.txt; touch -r ../time a.txt")
    assert turn.diffs == [(str(tracked_directory / "a.txt"), "one\n", "two\n")]


def test_binary_oversized_and_symlink_changes_are_reported_without_diff(tracked_directory, bash):
    (tracked_directory.parent / "secret").write_text("SECRET")
    turn = bash.prompt(r"printf '\0' > bin; yes | head -c 5000000 > huge; ln -s ../secret link")
    reasons = ["it is not UTF-8 text", "it is larger than 4 MiB", "it is a symbolic link"]
    assert [get_call_output(call) for call in turn.get_tool_calls("edit")] == [
        f"The change is not shown, because {reason}." for reason in reasons
    ]
    assert turn.diffs == []


def test_committed_and_reverted_changes_are_detected_without_modifying_index(repo, bash):
    (repo / "b.txt").write_text("dirty\n")
    turn = bash.prompt("git checkout -q b.txt; git rm -q a.txt; echo c > c.txt; git commit -qm c")
    expected = [("a.txt", "one\ntwo\n", ""), ("b.txt", "dirty\n", "bee\n"), ("c.txt", None, "c\n")]
    assert turn.diffs == [(str(repo / name), old, new) for name, old, new in expected]
    os.utime(repo / "c.txt", (0, 0))
    index = (repo / ".git/index").read_bytes()
    bash.prompt("true")
    assert (repo / ".git/index").read_bytes() == index


def test_old_text_preserves_on_disk_line_endings(workspace, bash):
    create_repo(workspace, {".gitattributes": "*.bat eol=crlf\n", "x.bat": "one\r\n"})
    assert bash.prompt(r"printf 'two\r\n' >> x.bat").diffs == [
        (str(workspace / "x.bat"), "one\r\n", "one\r\ntwo\r\n")
    ]


def test_files_with_special_names_get_correct_old_text(workspace, bash):
    names = [*(f"f{n:03}" for n in range(150)), " space", "new\nline", "-dash", "*"]
    files = {name: name * (index % 3) for index, name in enumerate(names)}
    create_repo(workspace, files)
    turn = bash.prompt('for f in ./*; do echo >> "$f"; done')
    assert turn.diffs == [(str(workspace / name), text, text + "\n") for name, text in sorted(files.items())]


def test_non_utf8_file_name_is_reported_and_persisted(tracked_directory, bash, start_agent):
    turn = bash.prompt(r"echo x > $'\xff.txt'")
    assert (turn.diffs, turn.notices) == ([(str(tracked_directory / "\ufffd.txt"), None, "x\n")], [])
    bash.agent.close()
    assert (
        start_agent("--profile", "bash").reopen_session("session/load", bash.id, tracked_directory)[1].diffs
        == turn.diffs
    )


def test_skip_worktree_and_assume_unchanged_files_diff_against_local_text(repo, bash):
    run_git(repo, "update-index", "--skip-worktree", "a.txt")
    run_git(repo, "update-index", "--assume-unchanged", "b.txt")
    (repo / "a.txt").write_text("local\n")
    assert bash.prompt("true").tool_calls == {}
    assert bash.prompt("echo 2 | tee -a a.txt b.txt").diffs == [
        (str(repo / "a.txt"), "local\n", "local\n2\n"),
        (str(repo / "b.txt"), "bee\n", "bee\n2\n"),
    ]


def test_acp_wrap_state_files_are_not_reported_as_changes(start_agent, env, tmp_path):
    env["TMPDIR"] = str(tmp_path / "home/tmp")
    bash = start_agent("--profile", "bash").new_session(tmp_path / "home")
    assert [bash.prompt("echo hi").tool_calls for _ in range(2)] == [{}, {}]


def test_changes_in_nested_repository_are_detected(workspace, bash):
    create_repo(workspace / "module", {"m.txt": "m\n"})
    create_repo(workspace, {"a.txt": "a\n"})
    create_repo(workspace / "clone", {"c.txt": "c\n"})
    turn = bash.prompt("echo 2 | tee -a module/m.txt clone/c.txt")
    assert turn.diffs == [
        (str(workspace / "clone/c.txt"), "c\n", "c\n2\n"),
        (str(workspace / "module/m.txt"), "m\n", "m\n2\n"),
    ]


def test_paths_preserve_symlinked_cwd_from_client(repo, start_agent):
    symlink = repo.parent / "alias"
    symlink.symlink_to(repo)
    turn = start_agent("--profile", "bash").new_session(symlink).prompt("echo > b.txt")
    assert turn.diffs == [(str(symlink / "b.txt"), "bee\n", "\n")]


def test_secret_file_content_is_neither_sent_nor_persisted(tracked_directory, bash, tmp_path):
    names = [".aws/credentials", ".ssh/id_x", ".bash_history", "app/.env.local"]
    for name in names:
        (tracked_directory / name).parent.mkdir(exist_ok=True)
        (tracked_directory / name).write_text("hush\n")
    (tmp_path / "key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n")
    turn = bash.prompt(f"echo more | tee -a {' '.join(names)}; cp ../key notes.txt")
    assert [get_call_output(call) for call in turn.get_tool_calls("edit")] == [
        "The change is not shown, because it may hold secrets."
    ] * 5
    assert "hush" not in next(tmp_path.rglob(f"{bash.id}.jsonl")).read_text()


def test_untracked_files_outside_cwd_are_not_reported(workspace, start_agent):
    create_repo(workspace, {"tracked": "one\n", "project/a.txt": "a\n"})
    (workspace / "old").write_text("one\n")
    bash = start_agent("--profile", "bash").new_session(workspace / "project")
    turn = bash.prompt("echo two | tee -a ../tracked ../old ../new new")
    assert turn.tool_call_titles == ["new was created", "tracked changed"]


def test_reported_edit_of_secret_file_shows_only_changed_keys(start_agent, workspace, tmp_path):
    create_repo(workspace, {"project/a.txt": "a\n"})
    (workspace / ".env").write_text("OTHER_KEY=hush\n")
    (tmp_path / "tool.toml").write_text(EDIT_PROFILE)
    bash = start_agent("--profile", tmp_path / "tool.toml").new_session(workspace / "project")
    turn = bash.prompt("echo DEBUG=1 >> ../.env; echo Edited .env")
    assert "+DEBUG=1" in get_call_output(turn.get_tool_calls("edit")[0]) and "hush" not in str(turn.updates)
    assert "hush" not in next(tmp_path.rglob(f"{bash.id}.jsonl")).read_text()


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_dotenv_edit_sends_and_persists_only_changed_key(name, start_session, model, repo, tmp_path):
    (repo / ".env").write_text("FIRST=hush\nDEBUG=0\nLAST=hush\n")
    session = start_session(name, flags=REVIEW_FLAGS)
    turn = run_scripted_turn(
        session, model, create_edit_call(name, repo / ".env", "DEBUG=0", "DEBUG=1"), policy=on_review(reject)
    )
    assert "DEBUG=1" in str(turn.updates) and "hush" not in str([turn.updates, turn.permission_messages])
    assert "hush" not in next(tmp_path.rglob(f"sessions/{session.id}.jsonl")).read_text()
    assert (repo / ".env").read_text() == "FIRST=hush\nDEBUG=0\nLAST=hush\n"


@pytest.mark.parametrize("in_git", [True, False])
def test_special_files_do_not_block_scan_or_expose_outside_content(start_agent, workspace, tmp_path, in_git):
    (workspace / "dir").mkdir()
    (workspace / "dir/key").write_text("ours\n")
    if in_git:
        create_repo(workspace, {})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("classified\n")
    bash = start_agent("--profile", "bash", launcher=[*WITHOUT_ROOT_FILE_ACCESS, BINARY]).new_session(
        workspace
    )
    create_special_files = (
        "mkfifo pipe; echo x > locked; chmod 0 locked; truncate -s 50G huge; ln -s /dev/zero zero"
    )
    turn = bash.prompt(f"{create_special_files}; rm -r dir; ln -s ../outside dir")
    assert "classified" not in str(turn.updates)
    assert turn.diffs == [(str(workspace / "dir/key"), "ours\n", "")]
    reasons = {call["title"]: get_call_output(call) for call in turn.get_tool_calls("edit")}
    assert "can't be read" in reasons["locked was created"] and "larger" in reasons["huge was created"]
    assert "classified" not in str(bash.prompt("echo more >> ../outside/key").updates)
