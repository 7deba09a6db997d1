"""The `chat` subcommand, with piped and interactive input."""

import pexpect

from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.paths import BINARY


def test_chat_reads_piped_input(run_cli):
    result = run_cli(
        "chat", "--profile", "bash", input="\ufeffecho one\r\n\r\nfor n in 2 3; do\\\necho $n; done"
    )
    assert (result.stdout, result.stderr, result.returncode) == ("one\n2\n3\n", "", 0)


def test_piped_chat_allows_only_on_y_and_exits_nonzero_after_failed_turn(run_cli):
    command = "read -p 'Go? [Y/n] '; echo got $REPLY\n"
    result = run_cli("chat", "--profile", "bash", input=f"{command}Y\n{command}{command}\nexit 7\n{command}")
    assert [line for line in result.stdout.splitlines() if line.startswith("got")] == [
        "got y",
        "got n",
        "got n",
        "got n",
    ]
    assert result.returncode == 1 and "exited with status 7" in result.stderr


def test_chat_prints_form_feed_as_newline(run_cli):
    assert "one\ntwo\n" in run_cli("chat", "--profile", "bash", input="printf 'one\\ftwo\\n'\n").stdout


def test_interactive_chat_streams_colors_requests_permission_and_cancels(env, repo, model):
    (repo / "a.txt").write_text("one\n\x1b]0;title\x07\n")
    model.add_reply(
        "change", format_edit_block("a.txt", "one\n", "uno\n") + format_shell_block("echo $((6 * 7))")
    )
    model.add_reply("endless", "Thinking", 600.0)
    args = ["chat", "--profile", "aider", "--", *AIDER_ARGS, "a.txt"]
    chat = pexpect.spawn(
        str(BINARY), args, env=env | {"TERM": "xterm"}, cwd=repo, encoding="utf-8", timeout=90
    )
    for expected, keys in [
        ("aider> ", "change\r"),
        ("\x1b[31m-one", ""),
        ("\x1b[32m+uno", ""),
        ("␛]0;title␇", ""),
        ("Allow? [y/N] ", "y\r"),
        ("42", ""),
        ("Allow? [y/N] ", "\x03"),
        ("Cancelled", "endless\r"),
        ("Thinking", "\x03"),
        ("Cancelled", "hello\r"),
        ("Noted.", "\x04"),
    ]:
        chat.expect_exact(expected)
        chat.send(keys)
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


def test_chat_supports_sessions_modes_and_commands(run_cli, repo, model):
    def run_chat(*lines):
        result = run_cli("chat", "--profile", "aider", "--", *AIDER_ARGS, input="\n".join(lines))
        assert result.returncode == 0, result.stderr
        return result.stdout

    output = run_chat(":mode ask", "PELICAN", "/ls", ":help", ":new", "HERON", ":sessions")
    assert "Repo files not in the chat" in output
    assert "/undo  " in output and "now ask; one of code, ask" in output
    second_row, first_row = (line.split() for line in output.splitlines()[-2:])
    assert (second_row[2], first_row[2]) == ("HERON", "PELICAN")
    output = run_chat(f":delete {second_row[0][:8]}", ":load", ":model openai/seeing", "again", ":sessions")
    assert output.startswith("> PELICAN\nNoted.\n") and "HERON" not in output
    assert "PELICAN" in model.last_context and "expert code analyst" in model.last_context
    assert model.last_model == "seeing"
