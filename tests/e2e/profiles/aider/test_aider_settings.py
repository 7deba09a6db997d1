"""Common user settings for aider and git."""

import subprocess
import time

import pytest

from support.acp_client import allow, create_link, get_call_output
from support.aider import format_edit_block
from support.git import create_repo, run_git
from support.mock_model.server import get_message_text
from support.mock_model.steps import Reasoning


@pytest.fixture(params=["file", "variable", "flag"])
def configure_aider(request, tmp_path, env):
    """Returns a function that sets an option by file, variable or flag, and returns aider's arguments."""

    def configure_aider(name, value, flags):
        if request.param == "file":
            (tmp_path / "home/.aider.conf.yml").write_text(f"# Mine\r\n{name}: {value}\r\n")
        elif request.param == "variable":
            env[f"AIDER_{name.upper()}"] = value
        return flags if request.param == "flag" else []

    return configure_aider


def test_non_streamed_reply_is_verbatim(start_aider, configure_aider, model, repo):
    model.rejects_streaming = True
    reply = "  Here:\n\n> a quote\n\n```make\nall:\n\tcc  -o\ta \n```\n" + "long words " * 300 + "x" * 2500
    model.add_reply("show", reply)
    model.add_reply("think", Reasoning("Hmm."), "a\tb")
    model.add_reply("change", format_edit_block("a.txt", "one\n", "\tuno\n"))
    aider = start_aider(*configure_aider("stream", "false", ["--no-stream"])).new_session(repo)
    assert aider.prompt("show").text == reply
    turn = aider.prompt("think")
    assert (turn.thought, turn.text) == ("Hmm.", "a\tb")
    turn = aider.prompt("change", create_link(repo / "a.txt"))
    assert turn.text == ""
    assert turn.diffs == [(str(repo / "a.txt"), "one\ntwo\n", "\tuno\ntwo\n")]


def test_restart_restores_conversation_in_non_utf8_encoding(start_aider, configure_aider, model, workspace):
    create_repo(workspace, {".gitignore": ".aider*\n", "文件.txt": "one\n"})
    model.add_reply("暗号", "记住了。\n\n" + format_edit_block("文件.txt", "one\n", "two\n"))
    aider = start_aider(*configure_aider("encoding", "gbk", ["--encoding", "gbk"])).new_session(workspace)
    turn = aider.prompt("暗号是鹈鹕", create_link(workspace / "文件.txt"))
    assert [call["title"] for call in turn.get_tool_calls("edit")] == ["Edit 文件.txt"]
    assert "Applied" not in turn.text
    aider.prompt("/exit")
    aider.prompt("And 🙂?")
    assert "暗号是鹈鹕" in [get_message_text(message).strip() for message in model.requests[-1]]
    # GBK cannot encode the emoji in the previous prompt.
    aider.prompt("/exit")
    aider.prompt("Again")
    assert "暗号是鹈鹕" in model.last_context and "And 🙂?" in model.last_context


def test_edit_between_turns_is_reported_immediately(start_aider, model, workspace):
    file = create_repo(workspace, {".gitignore": ".aider*\n", "a.py": "x = 1\n", "b.py": ""}) / "a.py"
    reply = "Done.\n\n" + format_edit_block("a.py", "x = 1 # fix AI!\n", "x = 2\n")
    model.add_reply("AI!", 0.1, reply)
    aider = start_aider("--watch-files", "--edit-format", "diff-fenced").new_session(workspace)
    aider.prompt("/add b.py")
    background_turn = aider.agent.collect_background_updates(aider.id)

    def save_until_detected():
        # aider starts its file watcher shortly after it prints its prompt, so the save is retried.
        if not background_turn.updates:
            file.write_text("x = 1 # fix AI!\n")
            time.sleep(0.5)  # The retry interval.
        return background_turn.updates

    aider.agent.wait_until(save_until_detected, poll=True)
    aider.agent.wait_until(lambda: background_turn.notice_text.count("Scripted commit") == 2)
    assert (background_turn.text, background_turn.diffs) == (
        "Done.\n\n",
        [(str(file), "x = 1 # fix AI!\n", "x = 2\n")],
    )
    turn = aider.prompt("hello")
    assert (turn.text, turn.tool_calls) == ("Noted.", {})


def test_linter_output_becomes_tool_call_instead_of_reply(start_aider, model, workspace, tmp_path):
    create_repo(workspace, {".gitignore": ".aider*\n", "a.py": "one\n"})
    (tmp_path / "lint").write_text("echo LINTED $1; ! grep -q bad $1")
    replies = [format_edit_block("a.py", "one\n", "bad\n"), format_edit_block("a.py", "bad\n", "good\n")]
    model.add_reply("change", replies[0])
    model.add_reply("Fix any errors", replies[1])
    aider = start_aider("--lint-cmd", f"sh {tmp_path}/lint").new_session(workspace)
    turn = aider.prompt("change", create_link(workspace / "a.py"), policy=allow)
    assert turn.text == "" and len(turn.diffs) == 2
    lint_results = [
        (call["title"], get_call_output(call).strip("`\n")) for call in turn.get_tool_calls("execute")
    ]
    assert lint_results == [("Lint", "LINTED a.py")] * 2
    turn = aider.prompt("/lint")
    assert (turn.text, len(turn.get_tool_calls("execute"))) == ("", 1)
    aider.prompt("/exit")
    aider.prompt("And?")
    assert "good" in model.last_context and "LINTED" not in model.last_context


def test_turn_interrupted_at_passphrase_prompt_fails(start_aider, model, repo, tmp_path, require_program):
    require_program("ssh-keygen")
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "hush hush", "-f", tmp_path / "key"], check=True
    )
    for name, value in [
        ("gpg.format", "ssh"),
        ("user.signingkey", tmp_path / "key"),
        ("commit.gpgsign", "true"),
    ]:
        run_git(repo, "config", name, str(value))
    (repo / "a.txt").write_text("one\nmine\n")
    model.add_reply("change", format_edit_block("a.txt", "one\n", "uno\n"))
    aider = start_aider().new_session(repo)
    error = aider.prompt("change", create_link(repo / "a.txt")).error
    assert "was interrupted at: Enter passphrase" in error
    assert aider.prompt("hello").text == "Noted."
