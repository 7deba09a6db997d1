"""Without a profile, the first message is sent only to a line that is classified as a command prompt."""

import subprocess
import sys

import pytest

# Prints its argument, and appends each line that it then reads to the file `typed`.
READ_LINES = """
import sys
if sys.argv[2] == "readline":
    import readline
while True:
    line = input(sys.argv[1])
    print(line, file=open("typed", "a"))
"""


@pytest.fixture
def chinese_rm(env, workspace):
    """Returns a command that asks in Chinese whether to delete a.txt."""
    env["LANGUAGE"] = "zh_CN"
    (workspace / "a.txt").write_text("keep\n")
    command = ["rm", "-i", "a.txt"]
    if (
        "？"
        not in subprocess.run(
            command, env=env, cwd=workspace, input="n", capture_output=True, text=True
        ).stderr
    ):
        pytest.skip("coreutils has no Chinese translation here")
    return command


def test_non_english_question_is_shown_and_receives_no_message(
    has_proc, start_without_profile, chinese_rm, workspace
):
    session = start_without_profile(*chinese_rm)
    turn = session.prompt("yesterday's report")
    assert "a.txt" in turn.notice_text and "not sent:\nyesterday's report" in turn.notice_text
    assert (workspace / "a.txt").exists()
    session.prompt("y")
    assert not (workspace / "a.txt").exists()


def test_piped_chat_stops_at_unsent_message(run_cli, chinese_rm, workspace):
    result = run_cli("chat", "--", *chinese_rm, input="hello\nyesterday\n")
    assert result.returncode == 1 and "a.txt" in result.stdout and "not sent" in result.stderr
    assert (workspace / "a.txt").exists()


def test_piped_chat_succeeds_when_program_exits_after_question(run_cli, workspace):
    (workspace / "a.txt").touch()
    assert run_cli("chat", "--", "rm", "-i", "a.txt", input="go\ny\n").returncode == 0
    assert not (workspace / "a.txt").exists()


@pytest.mark.parametrize("reader", ["plain", "readline"])
@pytest.mark.parametrize(
    "screen",
    [
        "Type the cluster name to confirm\n> ",
        "tool 1.2\nGeben Sie den Namen des Clusters ein\ncluster> ",
        "输入集群名称以确认\n>>> ",
        "Wirklich löschen\n",
        "Cluster: ",
        "Fortfahren (j/n) > ",
    ],
)
def test_unrecognized_first_line_is_shown_with_context(start_without_profile, workspace, screen, reader):
    session = start_without_profile(sys.executable, "-c", READ_LINES, screen, reader)
    turn = session.prompt("prod")
    assert all(line.strip() in turn.notice_text for line in screen.splitlines())
    assert "not sent:\nprod" in turn.notice_text and not (workspace / "typed").exists()
    session.prompt("n")
    assert (workspace / "typed").read_text() == "n\n"


def test_restarted_program_does_not_reuse_question_as_prompt(start_without_profile, workspace):
    code = (
        "while input('Type the cluster name to confirm\\n> ') != 'prod': pass\n"
        "open('deleted', 'a').write('x')"
    )
    session = start_without_profile(sys.executable, "-c", code)
    for message in ("hello", "wrong", "prod"):
        session.prompt(message)
    assert "not sent:\nprod" in session.prompt("prod").notice_text
    assert (workspace / "deleted").read_text() == "x"


def test_questions_differing_by_number_are_not_learned_as_prompt(start_without_profile):
    session = start_without_profile(sys.executable, "-c", "for n in range(9): input(f'Datei a{n} löschen: ')")
    for number in range(3):
        assert f"a{number} löschen" in session.prompt("n").notice_text


def test_silent_startup_without_proc_receives_no_message(start_without_profile, env, workspace):
    env["ACP_WRAP_NO_PROC"] = "1"
    (workspace / "a.txt").touch()
    turn = start_without_profile("dash", "-c", "sleep 3.15; rm -i a.txt").prompt("yes")
    assert "not sent:\nyes" in turn.notice_text and (workspace / "a.txt").exists()


@pytest.mark.parametrize("has_profile", [False, True])
def test_startup_output_is_shown_in_full_before_first_reply(
    start_without_profile, start_with_profile, has_profile
):
    command = ["dash", "-c", "seq 3000; echo 'WARNING: connected to production'; PS1='$ ' exec dash"]
    session = start_with_profile(command, r"^\$$") if has_profile else start_without_profile(*command)
    turn = session.prompt("echo hi")
    expected = [*map(str, range(1, 3001)), "WARNING: connected to production"]
    assert turn.text == "hi\n" and turn.notice_text.splitlines() == ["Start-up output", *expected]
    assert not session.prompt("echo again").notices


def test_startup_failure_error_includes_output(start_without_profile):
    assert (
        "\n".join(map(str, range(1, 101)))
        in start_without_profile("dash", "-c", "seq 100; exit 3").prompt("hi").error
    )


def test_chat_excludes_startup_output_from_stdout(run_cli):
    result = run_cli("chat", "--", sys.executable, input="print(6 * 7)\n")
    assert result.stdout == "42\n" and "Python 3" in result.stderr
