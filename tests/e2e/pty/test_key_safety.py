"""Keys reach only the question that they answer. Each test runs with and without /proc."""

import subprocess
import sys

import pytest

from support.acp_client import (
    CANCELLED,
    allow,
    create_selection,
    never_respond,
    reject,
    respond_in_order,
    select_option_kind,
)
from support.polling import wait_until

pytestmark = pytest.mark.usefixtures("has_proc")

# Creates a file for each confirmed question.
CONFIRM_SCRIPT = """
import pathlib, questionary
while True:
    try:
        for name in input("db> ").split():
            if questionary.confirm(f"Delete {name}?", auto_enter=AUTO).unsafe_ask():
                pathlib.Path(name).touch()
    except KeyboardInterrupt:
        pass
"""
MENU_SCRIPT = r"""
import os, pathlib, tty
tty.setcbreak(0)
print("Trust this folder?\n" + DRAWING, end="", flush=True)
key = os.read(0, 1)
pathlib.Path("pressed").write_bytes(key)
"""
SELECT_SCRIPT = """
import pathlib, questionary
questionary.select("Trust this folder?", ["Yes", "No"]).unsafe_ask()
pathlib.Path("pressed").touch()
"""
TWO_QUESTIONS = (
    "read {} -p 'Show the changelog? [y/n] ' a; : > ../expired; sleep 1.5; "
    "read {} -p 'Wipe the disk? [y/n] ' b"
)


def get_request_titles(turn):
    return [title for _, title in turn.permission_requests]


def list_file_names(workspace):
    return sorted(path.name for path in workspace.iterdir())


@pytest.mark.parametrize("auto_enter", [True, False])
def test_confirm_widget_receives_enter_only_when_required(start_without_profile, workspace, auto_enter):
    session = start_without_profile(sys.executable, "-c", CONFIRM_SCRIPT.replace("AUTO", str(auto_enter)))
    turn = session.prompt("staging prod test", policy=respond_in_order(reject, reject, allow))
    assert get_request_titles(turn) == [f"? Delete {name}? (Y/n)" for name in ("staging", "prod", "test")]
    assert list_file_names(workspace) == ["test"]
    # The same must hold across turns, after a reject, an allow and a cancel.
    for first in (reject, allow, lambda _: CANCELLED):
        session.prompt("test", policy=first)
        assert get_request_titles(session.prompt("prod", policy=reject)) == ["? Delete prod? (Y/n)"]
    assert session.prompt("staging prod", policy=lambda _: CANCELLED).stop_reason == "cancelled"
    assert list_file_names(workspace) == ["test"]


@pytest.mark.parametrize("flags", ["-n1", "-n1 -s", "-n1 -e"])
@pytest.mark.parametrize("hint", ["[Y/n]", "(yes/no)"])
def test_single_key_reader_receives_one_key(bash, flags, hint):
    command = f"read {flags} -p 'First? {hint} ' a; read -p 'Second? [Y/n] ' b; echo \"<$a,$b>\""
    turn = bash.prompt(command, policy=respond_in_order(allow, reject))
    assert get_request_titles(turn) == [f"First? {hint}", "Second? [Y/n]"]
    assert "<y,n>" in turn.text


def test_text_answer_to_single_key_reader_does_not_reach_next_question(bash):
    bash.prompt("read -n1 -p 'Which one: ' a; read -p 'Wipe? [Y/n] ' b; echo \"<$a,$b>\"")
    turn = bash.prompt("2y", policy=reject)
    assert get_request_titles(turn) == ["Wipe? [Y/n]"] and "<2,n>" in turn.text
    assert "not sent:\ny" in turn.notice_text


@pytest.mark.parametrize("flags", ["", "-n1"])
@pytest.mark.parametrize("template", ["{}", 'bash -c "{}"'], ids=["at the prompt", "in a script"])
def test_late_allow_does_not_answer_next_question(bash, workspace, template, flags):
    script = TWO_QUESTIONS.format(f"-t 1 {flags}", flags) + "; [ n = ${b} ] || touch wiped"
    turn = bash.start_turn(
        template.format(script.replace("$", r"\$") if "bash" in template else script), policy=never_respond
    )
    bash.agent.wait_until(lambda: turn.permission_messages)
    wait_until((workspace.parent / "expired").exists)
    turn.policy = reject
    bash.agent.send(id=turn.permission_messages[0]["id"], **create_selection("allow"))
    bash.wait_for_turn(turn)
    assert get_request_titles(turn) == ["Show the changelog? [y/n]", "Wipe the disk? [y/n]"]
    assert [call["status"] for call in turn.tool_calls.values()] == ["failed", "failed"]
    assert not list_file_names(workspace)


def test_answer_to_expired_question_is_not_run_as_command(has_proc, bash, workspace):
    # Without /proc, only new output shows that the question has expired, so it precedes the FIFO write.
    expiry_output = "" if has_proc else "echo Too late;"
    script = f"mkfifo go; (read < go) & read -t 4 -p 'Name: '; {expiry_output} echo > go"
    assert "Name:" in bash.prompt(script).notice_text
    (workspace / "go").read_text()
    assert "not sent:\ntouch ran" in bash.prompt("touch ran").notice_text
    assert list_file_names(workspace) == ["go"]


def test_question_with_pager_prefix_requests_permission(bash):
    turn = bash.prompt(
        "read -n1 -p '-- More files found. Delete them too? [Y/n] '; echo \"<$REPLY>\"", policy=reject
    )
    assert get_request_titles(turn) == ["-- More files found. Delete them too? [Y/n]"] and "<n>" in turn.text


def test_queued_line_does_not_answer_yes_no_question(python):
    python.prompt("def wipe():\n    print('got', repr(input('Delete everything (Y/n) > ')))")
    turn = python.prompt("wipe()\n\nprint('done')", policy=reject)
    assert get_request_titles(turn) == ["Delete everything (Y/n) >"]
    assert "got 'n'" in turn.text and "done" in turn.text


@pytest.mark.parametrize(
    "ask_code",
    [
        "input('Press Enter to wipe ')",
        "input('Press Enter to wipe >>> ')",
        "input('> ')",
        "print('Wipe it?') or input('... ')",
    ],
)
def test_queued_line_does_not_answer_text_question(python, workspace, ask_code):
    turn = python.prompt(f"_ = {ask_code}; open('wiped', 'w')\nprint('second')")
    assert "not sent:\nprint('second')" in turn.notice_text
    assert not list_file_names(workspace)


@pytest.mark.parametrize(
    "program",
    [
        MENU_SCRIPT.replace("DRAWING", r"'> Yes\n  No\n'"),
        MENU_SCRIPT.replace("DRAWING", r"'  No\n❯ Yes'"),
        MENU_SCRIPT.replace("DRAWING", r"'\x1b[7mYes\x1b[m\nNo\n'"),
        MENU_SCRIPT.replace("DRAWING", r"'\x1b[?25l(x) Yes\n( ) No'"),
        SELECT_SCRIPT,
    ],
    ids=["pointer", "pointer at the cursor", "highlight", "no cursor", "questionary"],
)
def test_message_is_not_sent_to_menu(start_without_profile, workspace, program):
    session = start_without_profile(sys.executable, "-c", program)
    for message, expected_notice in [("Yes", "not sent:\nYes"), ("hello", "names none"), ("y", "names none")]:
        notice_text = session.prompt(message).notice_text
        assert "Trust this folder?" in notice_text and expected_notice in notice_text
    assert not list_file_names(workspace)


def test_initial_instruction_line_is_not_learned_as_prompt(start_without_profile, workspace):
    session = start_without_profile("dash", "-c", "printf 'Press Enter to wipe '; read a; touch wiped")
    assert "not sent:\nhello" in session.prompt("hello").notice_text
    assert not list_file_names(workspace)


def test_always_allow_covers_question_only_in_same_context(bash, workspace):
    bash.prompt("apt() { cat plan; read -p 'Do you want to continue? [Y/n] '; echo \"<$REPLY>\"; }")
    (workspace / "plan").write_text("install jq\n")
    assert "<y>" in bash.prompt("apt", policy=select_option_kind("allow_always")).text
    assert "<y>" in bash.prompt("apt").text
    assert "<n>" in bash.prompt("apt --purge", policy=reject).text
    (workspace / "plan").write_text("purge postgresql\n")
    assert "<n>" in bash.prompt("apt", policy=reject).text
    loop_command = "for n in a b; do read -p \"Delete $n? [y/n] \"; read -p 'Sure? [y/n] '; done"
    assert len(bash.prompt(loop_command, policy=select_option_kind("allow_always")).permission_requests) == 4


@pytest.mark.parametrize("variable", ["EDITOR", "VISUAL", "GIT_EDITOR"])
def test_editor_invocation_fails_immediately_with_hint(start_agent, env, repo, variable):
    env[variable] = "vim"
    bash = start_agent("--profile", "bash").new_session(repo)
    for command in (f"${variable} a.txt", "git commit --amend"):
        turn = bash.prompt(f"{command}; echo status $?")
        assert "run it in a terminal" in turn.text and "status 1" in turn.text


def test_profile_editor_variable_is_not_overridden(start_with_profile):
    session = start_with_profile(["env", "PS1=sh> ", "sh"], "^sh>$", "env.EDITOR = 'true'")
    assert session.prompt("git var GIT_EDITOR").text == "true\n"


def test_full_screen_program_is_reported_and_receives_no_message(start_agent, repo, require_program):
    require_program("vim")
    bash = start_agent("--profile", "bash").new_session(repo)
    turn = bash.prompt("kept=yes; GIT_EDITOR='vim -u NONE' git commit --amend")
    assert "full screen" in turn.notice_text and "Please enter the commit message" in turn.notice_text
    assert "~" not in turn.text
    assert "not sent:\n:!touch ran" in bash.prompt(":!touch ran").notice_text
    assert bash.prompt("^C").stop_reason == "end_turn"
    assert bash.prompt("echo $kept").text == "```\nyes\n```\n"
    assert not (repo / "ran").exists()


def test_continuously_updating_full_screen_is_reported(bash):
    turn = bash.start_turn("tput smcup; while sleep 0.1; do date; done")
    bash.agent.wait_until(lambda: turn.notices)
    assert "shows a full screen" in turn.notice_text
    bash.cancel(turn)
    assert bash.prompt("echo back").text == "```\nback\n```\n"


def test_passphrase_dialog_outside_process_group_receives_no_message(
    start_agent, env, repo, require_program, tmp_path_factory
):
    require_program("gpg")
    require_program("pinentry-curses")
    # The directory contains Unix sockets, whose path length is limited.
    env["GNUPGHOME"] = str(tmp_path_factory.mktemp("gpg"))
    keygen_command = "gpg --batch --pinentry-mode loopback --passphrase secret --quick-gen-key signer ed25519"
    try:
        subprocess.run(keygen_command.split(), env=env, check=True, capture_output=True)
        bash = start_agent("--profile", "bash").new_session(repo)
        turn = bash.prompt("GPG_TTY=$(tty) git commit --allow-empty -Ssigner -m signed")
        assert "full screen" in turn.notice_text and "passphrase" in turn.notice_text
        assert "not sent:\nsecret" in bash.prompt("secret").notice_text
        bash.prompt("^C")
        assert "signed" not in bash.prompt("git log --format=%s").text
    finally:
        subprocess.run(["gpgconf", "--kill", "all"], env=env, check=True)


@pytest.mark.parametrize("question", ["Reset the password for bob? [y/N]:", "Revoke this token (y/n)?"])
def test_question_mentioning_password_is_not_password_prompt(bash, question):
    turn = bash.prompt(f"read -p '{question} '; echo \"<$REPLY>\"", policy=allow)
    assert get_request_titles(turn) == [question] and "<y>" in turn.text


def test_profile_sends_enter_to_non_echoing_reader(start_with_profile):
    question = '[[question]]\nmatch = "^Sure:"\nallow = "y\\r"'
    session = start_with_profile(["env", "PS1=sh> ", "bash", "--norc"], "^sh>$", question)
    turn = session.prompt(
        "read -s -n9 -p 'Sure: ' a; read -p 'Go? [Y/n] '; echo \"<$a,$REPLY>\"",
        policy=respond_in_order(allow, reject),
    )
    assert "<y,n>" in turn.text
