"""Diffs for files that are not racily clean, under git filters, submodules and ignore rules."""

import time

import pytest

from support.acp_client import get_call_output
from support.git import create_repo, run_git
from support.polling import wait_until

RACILY_CLEAN_SECONDS = 2.1
UNKNOWN_OLD_TEXT_MESSAGE = "The change is not shown, because its earlier text is not known."


@pytest.fixture(params=["copied", "read from git"])
def extra_files(request):
    """Additional files for the repository. Above 256 files, old text is read from git instead of copied."""
    return {f"filler/{n}": f"{n}\n" for n in range(300 if request.param == "read from git" else 0)}


def wait_until_mtimes_are_stable(*repos, refresh_index=True):
    """Waits until no file in `repos` is racily clean, and refreshes each index if `refresh_index` is set.

    A racily clean file is always copied and compared by content, which bypasses the code under test.
    """
    newest_ctime = max(path.lstat().st_ctime for repo in repos for path in [repo, *repo.rglob("*")])
    wait_until(lambda: time.time() > newest_ctime + RACILY_CLEAN_SECONDS)
    if refresh_index:
        for repo in repos:
            run_git(repo, "update-index", "-q", "--refresh", "--force-write-index")


def add_submodule(repo, source):
    run_git(repo, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(source), "sub")
    run_git(repo, "commit", "-qm", "Add")


def test_rename_is_reported_as_move(workspace, extra_files, bash):
    create_repo(
        workspace, extra_files | {"d/a": "a\n", "d/empty": "", "bin": "\0", "copy": "c\n", "gone": "g\n"}
    )
    wait_until_mtimes_are_stable(workspace)
    turn = bash.prompt("mv d e; git mv bin data; cp copy pasted; rm copy gone; echo n > new")
    assert [(call["kind"], call["title"]) for call in turn.tool_calls.values()] == [
        ("move", "bin was moved to data"),
        ("move", "d/a was moved to e/a"),
        ("move", "d/empty was moved to e/empty"),
        ("edit", "gone was deleted"),
        ("edit", "new was created"),
        ("move", "copy was moved to pasted"),
    ]
    paths = [location["path"] for location in turn.get_tool_calls("move")[1]["locations"]]
    assert paths == [str(workspace / "e/a"), str(workspace / "d/a")]
    assert bash.prompt("echo 2 >> e/a").diffs == [(str(workspace / "e/a"), "a\n", "a\n2\n")]


def test_directory_replaced_by_older_directory_produces_diffs(workspace, extra_files, bash):
    (workspace.parent / "n").mkdir()
    (workspace.parent / "n/a").write_text("two\n")
    (workspace.parent / "n/b").write_text("new\n")
    create_repo(workspace, extra_files | {"d/a": "one\n"})
    wait_until_mtimes_are_stable(workspace)
    turn = bash.prompt("rm -r d; mv ../n d")
    assert turn.diffs == [(str(workspace / "d/a"), "one\n", "two\n"), (str(workspace / "d/b"), None, "new\n")]


def test_directory_replaced_by_symlink_exposes_no_target_content(workspace, extra_files, bash):
    (workspace.parent / "private").mkdir()
    (workspace.parent / "private/a").write_text("hush\n")
    create_repo(workspace, extra_files | {"d/a": "one\n"})
    turn = bash.prompt("rm -r d; ln -s ../private d")
    assert (turn.tool_call_titles, turn.diffs) == (
        ["d was created", "d/a was deleted"],
        [(str(workspace / "d/a"), "one\n", "")],
    )


def test_submodule_changes_are_detected(workspace, extra_files, bash):
    source = create_repo(workspace.parent / "source", {"m": "one\n", "n": "en\n"})
    create_repo(workspace, extra_files | {"a": "a\n"})
    add_submodule(workspace, source)
    run_git(workspace, "config", "submodule.sub.ignore", "dirty")
    (workspace / "sub/m").write_text("two\n")
    run_git(workspace / "sub", "commit", "-qam", "Two")
    wait_until_mtimes_are_stable(workspace, workspace / "sub")
    m_path, n_path = str(workspace / "sub/m"), str(workspace / "sub/n")
    assert bash.prompt("git submodule -q update").diffs == [(m_path, "two\n", "one\n")]
    assert bash.prompt("echo more >> sub/m").diffs == [(m_path, "one\n", "one\nmore\n")]
    assert bash.prompt("git submodule -q deinit -f sub").diffs == [
        (m_path, "one\nmore\n", ""),
        (n_path, "en\n", ""),
    ]


def test_removed_nested_clone_is_reported_as_deleted_files(workspace, extra_files, bash):
    create_repo(workspace, extra_files | {"a": "a\n"})
    create_repo(workspace / "clone", {"c": "c\n"})
    wait_until_mtimes_are_stable(workspace, workspace / "clone")
    turn = bash.prompt("rm -rf clone")
    assert turn.tool_call_titles == ["clone/c was deleted"]
    if extra_files:
        assert get_call_output(turn.get_tool_calls("edit")[0]) == UNKNOWN_OLD_TEXT_MESSAGE
    else:
        assert turn.diffs == [(str(workspace / "clone/c"), "c\n", "")]


@pytest.mark.parametrize("autocrlf", ["input", "true"])
def test_old_text_preserves_line_endings_or_is_omitted(workspace, extra_files, bash, autocrlf):
    files = {"crlf": "1\r\n2\r\n", "lf": "1\n2\n", "mixed": "1\r\n2\n"}
    run_git(workspace, "init", "-q")
    run_git(workspace, "config", "core.autocrlf", autocrlf)
    create_repo(workspace, extra_files | files)
    wait_until_mtimes_are_stable(workspace)
    turn = bash.prompt("echo 3 | tee -a crlf lf mixed")
    if extra_files:
        del files["mixed"]
        assert get_call_output(turn.get_tool_calls("edit")[2]) == UNKNOWN_OLD_TEXT_MESSAGE
    assert turn.diffs == [(str(workspace / name), text, text + "3\n") for name, text in files.items()]


def test_git_filters_are_not_run_or_applied_to_old_text(workspace, extra_files, bash):
    marker_file = workspace.parent / "ran"
    run_git(workspace, "init", "-q")
    for direction in ("clean", "smudge"):
        run_git(workspace, "config", f"filter.lossy.{direction}", f"touch {marker_file}; tr a-z A-Z")
    create_repo(workspace, extra_files | {".gitattributes": "*.nb filter=lossy\n", "a.nb": "one\n"})
    wait_until_mtimes_are_stable(workspace)
    marker_file.unlink()
    assert bash.prompt("echo two > a.nb").diffs == [(str(workspace / "a.nb"), "one\n", "two\n")]
    assert not marker_file.exists()


@pytest.mark.parametrize("corrupt_command", ["rm -rf .git", "echo junk > .git/index"])
def test_change_is_detected_in_corrupt_repository(workspace, extra_files, bash, corrupt_command):
    create_repo(workspace, extra_files | {"a": "one\n"})
    wait_until_mtimes_are_stable(workspace)
    assert bash.prompt(f"echo 2 > a; {corrupt_command}").tool_call_titles == ["a changed"]
    assert bash.prompt("echo 3 > a").diffs == [(str(workspace / "a"), "2\n", "3\n")]


def test_ignored_files_are_excluded_unless_tracked(workspace, extra_files, bash):
    create_repo(workspace, extra_files | {"out/kept": "k\n", "later": "l\n"})
    (workspace / ".gitignore").write_text("\ufeffout/\r\n*.log\r\n!included.log\r\n")
    (workspace / ".git/info/exclude").write_text("mine\n")
    (workspace / "out/old").write_text("old\n")
    wait_until_mtimes_are_stable(workspace)
    turn = bash.prompt("echo 2 | tee -a out/kept out/new a.log included.log mine")
    assert turn.tool_call_titles == ["included.log was created", "out/kept changed"]
    wait_until_mtimes_are_stable(workspace, refresh_index=False)
    assert bash.prompt("true").tool_call_titles == []
    turn = bash.prompt("echo 2 >> later; echo later > .gitignore")
    assert turn.tool_call_titles == [".gitignore changed", "later changed"]


def test_mtime_only_change_is_not_reported(workspace, extra_files, bash):
    create_repo(workspace, extra_files | {"text": "t\n", "bin": "\0"})
    wait_until_mtimes_are_stable(workspace)
    assert bash.prompt("touch text bin").tool_call_titles == []


def test_unmodified_directory_follows_updated_parent_ignore_rules(workspace, bash):
    create_repo(workspace, {".gitignore": "*.log\n", "d/e/a": "a\n"})
    (workspace / "d/e/x.log").write_text("x\n")
    (workspace / "d/e/y.tmp").write_text("y\n")
    wait_until_mtimes_are_stable(workspace)
    append_command = "echo more | tee -a d/e/x.log d/e/y.tmp"
    assert bash.prompt("true").tool_call_titles == []
    (workspace / ".gitignore").write_text("*.tmp\n")
    assert bash.prompt(append_command).tool_call_titles == ["d/e/x.log changed"]
    wait_until_mtimes_are_stable(workspace)
    assert bash.prompt("true").tool_call_titles == []
    run_git(workspace, "add", "-f", "d/e/y.tmp")
    assert bash.prompt(append_command).tool_call_titles == ["d/e/x.log changed", "d/e/y.tmp changed"]
