"""The `new` subcommand."""

import shutil
import sys

import pexpect

from support.acp_client import allow
from support.no_profile import run_postgres
from support.paths import BINARY, MOCK_TOOLS
from support.programs import PATH


def test_new_generates_working_profile_from_observed_session(env, workspace, run_cli, start_agent, tmp_path):
    shutil.copy(MOCK_TOOLS / "opsctl.py", workspace / "ops.py")
    args = ["new", "ops", "--", sys.executable, "ops.py"]
    chat = pexpect.spawn(str(BINARY), args, env=env, cwd=workspace, encoding="utf-8", timeout=30)
    for expected, keys in [
        *[("> ", "deploy prod\r"), ("Allow? [y/N] ", "y\r"), ("all over", "greet\r"), ("Name:", "Ada\r")],
        *[("hello Ada", "fake-prompt\r"), ("Deploy?", "\x03"), ("Cancelled", "\x04"), ("Wrote ops.toml", "")],
    ]:
        chat.expect_exact(expected)
        chat.send(keys)
    chat.expect(pexpect.EOF)
    text = (workspace / "ops.toml").read_text()
    assert len(text.splitlines()) < 30 and "plain lines" in text and "brought it back" in text
    assert "ready = '^ops\\[\\d+\\]%$'" in text and "match = '^Name:$'" in text
    # The profile must work in another directory and with another deployment target.
    turn = (
        start_agent("--profile", workspace / "ops.toml")
        .new_session(tmp_path)
        .prompt("deploy test", policy=allow)
    )
    assert turn.permission_requests == [("execute", "Deploy to test")] and turn.text.startswith(
        "Running push test"
    )
    moved_directory = shutil.move(workspace, tmp_path / "moved")
    workspace.mkdir()
    assert run_cli("replay", "--check", moved_directory / "fixtures").stdout.startswith("same")


def test_new_matches_all_observed_prompts_and_detects_plain_text(
    env, workspace, run_cli, start_agent, require_program
):
    env["PATH"] = PATH
    with run_postgres(require_program) as psql:
        script = "create database shop;\nbegin;\nselect 1 as a, 2 as b;\ncommit;\n\\c shop\n"
        assert run_cli("new", "db", "--", *psql, input=script).returncode == 0
        assert "\nplain = true" in (workspace / "db.toml").read_text()
        session = start_agent("--profile", workspace / "db.toml").new_session(workspace)
        for message in ("\\c template1", "begin;", "commit;"):
            turn = session.prompt(message)
            assert not turn.notices_after_startup and "#" not in turn.text
        assert "waiting for input at: template1-#" in session.prompt("select").notice_text


def test_new_writes_choices_of_multiple_choice_question(run_cli, workspace):
    script = "read -p 'Replace? [a]ll/[s]kip ' x; echo got $x\nskip\n"
    run_cli("new", "sh", "--", "bash", "--norc", input=script)
    text = (workspace / "sh.toml").read_text()
    assert '{ name = "skip", keys = "s" }' in text and "\nplain = false" in text
    assert "got s" in run_cli("chat", "--profile", "sh.toml", input=script).stdout


def test_new_reports_errors_and_overwrites_no_file(run_cli, workspace):
    (workspace / "taken.toml").write_text("mine")
    for args, expected_error in [
        (["taken", "--", "sh"], "taken.toml exists already"),
        (["../out", "--", "sh"], "can't be the name"),
        (["absent", "--", "no-such-program"], "not on PATH"),
        (["quits", "--", "true"], "never waited at a prompt"),
    ]:
        result = run_cli("new", *args, input="hello\n")
        assert result.returncode == 1 and expected_error in result.stderr, result
    assert [path.name for path in workspace.glob("*.toml")] == ["taken.toml"]
    assert (workspace / "taken.toml").read_text() == "mine"
    assert "never waited" in run_cli("new", "quits", "--", "true", input="hello\n").stderr
