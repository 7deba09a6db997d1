"""Line-oriented tools: minimal profiles, and the shipped bash and python profiles."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.acp_client import (
    allow,
    create_link,
    create_selection,
    get_call_output,
    never_respond,
    reject,
    respond_in_order,
)


def format_code_block(text):
    return f"```\n{text}```\n"


def test_minimal_profile_strips_banner_echo_and_prompt(start_opsctl):
    session = start_opsctl()
    for argument, text in [
        (r"a\tb  \n\nc\n", "a\tb  \n\nc\n"),
        ("no newline", "no newline"),
        ("op", "op"),
        (r"a\r\n", "a\n"),
        ("", ""),
    ]:
        turn = session.prompt(f"say {argument}")
        assert (turn.text, turn.stop_reason, turn.notices_after_startup) == (text, "end_turn", [])


def test_output_imitating_prompt_or_question_is_reply_text(start_opsctl):
    assert start_opsctl().prompt("fake-prompt").text == "ops[1]% \nDeploy? [Y/n] done\n"


def test_unanchored_ready_pattern_strips_entire_prompt(start_with_profile):
    session = start_with_profile(["env", "PS1=my shell> ", "sh"], "> $")
    assert [session.prompt(text).text for text in ("printf hi", "echo there")] == ["hi", "there\n"]


def test_progress_bar_yields_at_most_first_and_last_frame(start_opsctl):
    lines = start_opsctl().prompt("progress").text.splitlines()
    assert lines[-1] == "100%" and len(lines) <= 2


def test_multiline_message_is_sent_per_line_without_intermediate_prompts(start_opsctl):
    turn = start_opsctl().prompt("say 1\\n\nblock\n\ta\n\nb\nend\nsay 2")
    assert turn.text == "1\n['\\ta', '', 'b']\n2"


def test_line_exceeding_canonical_mode_limit_is_complete(start_opsctl):
    session = start_opsctl()
    for length in (4087, 4088, 4089, 8183, 100_000):
        assert session.prompt("length " + "x" * length).text == f"{length}\n"


def test_long_line_echo_is_filtered_when_agent_reads_slowly(start_opsctl):
    session, stop_event = start_opsctl(), threading.Event()

    def suspend_repeatedly():
        while not stop_event.wait(0.001):
            session.agent.process.send_signal(signal.SIGSTOP)
            time.sleep(0.004)  # The duration of each suspension.
            session.agent.process.send_signal(signal.SIGCONT)

    with ThreadPoolExecutor() as pool:
        pool.submit(suspend_repeatedly)
        try:
            replies = {session.prompt("length " + "x" * 30_000).text[-20:] for _ in range(30)}
        finally:
            stop_event.set()
    assert replies == {"30000\n"}


def test_control_characters_in_message_are_escaped(start_opsctl):
    assert start_opsctl().prompt("length a\x03\x04\x15\x1a\x7fb").text == "7\n"


def test_unrecognized_input_request_ends_turn_with_input_pending(start_opsctl):
    session = start_opsctl()
    turn = session.prompt("greet")
    assert (turn.text, turn.stop_reason) == ("Name: ", "end_turn")
    assert "next message is the answer" in turn.notice_text
    assert "can't be empty" in session.prompt(" \n").error
    assert session.prompt("Ada").text == "hello Ada\n"
    assert "not sent:\nsay later" in session.prompt("greet\nsay later").notice_text
    assert session.prompt("^C").stop_reason == "end_turn"
    assert session.prompt("say back").text == "back"


def test_polling_tool_emits_notice_and_keeps_turn_open(bash):
    polling_code = (
        "import select, sys; print('Working ', end='', flush=True); select.select([0], [], [], 600)"
    )
    turn = bash.start_turn(f'python3 -c "{polling_code}"')
    bash.agent.wait_until(lambda: turn.notices)
    assert "may be waiting for input at: Working" in turn.notice_text
    bash.cancel(turn)


def test_password_prompt_is_interrupted(start_opsctl, workspace):
    session = start_opsctl()
    assert "from a terminal" in session.prompt("login\nhunter2").error
    assert session.prompt("say back").text == "back"
    assert not (workspace / "password").exists()


def test_yes_no_question_is_detected_without_rule_and_ignores_queued_lines(start_opsctl, workspace):
    session = start_opsctl()
    turn = session.prompt("deploy prod\n\nsay after", policy=reject)
    assert turn.permission_requests == [("other", "Deploy to prod? [Y/n]")]
    assert turn.text.endswith("after") and not (workspace / "deployed").exists()
    session.prompt("deploy prod", policy=allow)
    assert (workspace / "deployed").exists()


def test_single_key_answer_does_not_reach_next_question(start_opsctl):
    turn = start_opsctl().prompt("keys", policy=respond_in_order(allow, reject))
    assert [title for _, title in turn.permission_requests] == ["First? [y/n]", "Second? [Y/n]"]
    assert turn.text.endswith("y False\n")


def test_line_editor_answer_is_followed_by_enter(python):
    assert python.prompt("input('Sure? [y/n] ') * 2", policy=allow).text.endswith(format_code_block("'yy'\n"))


def test_answer_after_question_timeout_is_not_sent(bash):
    turn = bash.prompt("read -t 1 -p 'Go? [y/n] '; echo late", policy=never_respond)
    bash.agent.send(id=turn.permission_messages[0]["id"], **create_selection("allow"))
    assert bash.prompt("echo next").text == format_code_block("next\n")


def test_first_message_is_not_sent_to_startup_question(start_opsctl, workspace):
    turn = start_opsctl("--licence").prompt("say hi", policy=reject)
    assert (turn.permission_requests, turn.text) == ([("other", "Accept the licence? (yes/no)")], "hi")
    assert "opsctl 1.0" in turn.notice_text
    assert (workspace / "licence").read_text() == "no"


def test_mismatched_ready_pattern_loses_no_output(start_with_profile):
    session = start_with_profile(["env", "PS1=sh> ", "sh"], "^wrong$")
    assert "waiting for input at: sh>" in session.prompt("echo one").notice_text
    assert session.prompt("echo two").text == "two\nsh> "


def test_unterminated_control_string_does_not_hide_prompt(has_proc, start_opsctl):
    assert start_opsctl().prompt(r"say a\x1b]b").text == "a␛]b"


def test_terminal_query_is_answered_only_when_tool_reads_response(bash):
    assert bash.prompt(r"printf 'a\033[c\033]11;?\007b'").text == format_code_block("ab\n")
    assert bash.prompt(r"printf '\033[6n'; read -rsd R; echo ${REPLY#*;}").text == format_code_block("1\n")


def test_questions_and_rules_create_tool_calls(start_opsctl):
    session = start_opsctl(
        extra_toml=r"""
        [[question]]
        match = '^Deploy to (?<target>\S+)\? \[Y/n\]$'
        title = "Deploy to {target}"
        kind = "execute"
        [[rule]]
        match = '^Running (?<command>.+)'
        until = '^exit (?<status>\d+)'
        emit = "tool-call"
        kind = "execute"
        title = "{command}"
        [[rule]]
        match = '^pushed|^fatal: '
        emit = "error"
        """
    )
    for target, status, exit_message in (("prod", "completed", ""), ("broken", "failed", "Exit status 1")):
        turn = session.prompt(f"deploy {target}", policy=allow)
        [call] = turn.get_tool_calls("execute")
        assert turn.permission_requests == [("execute", f"Deploy to {target}")]
        assert (call["title"], call["status"]) == (f"push {target}", status)
        assert (get_call_output(call), turn.text, turn.stop_reason) == (
            format_code_block("pushed\n") + exit_message,
            "all over\n",
            "end_turn",
        )
    assert session.prompt(r"say fatal: no disk\n").error == "fatal: no disk"


def test_error_between_turns_does_not_fail_next_turn(start_with_profile, workspace):
    session = start_with_profile(
        ["env", "PS1=sh> ", "sh"], "^sh>$", "[[rule]]\nmatch = '^fatal'\nemit = 'error'"
    )
    session.prompt("mkfifo go done; ( (read x < go; echo fatal; echo > done) & )")
    (workspace / "go").write_text("\n")
    (workspace / "done").read_text()
    turn = session.prompt("echo now")
    assert (turn.text, turn.notice_text.strip(), turn.stop_reason) == ("now\n", "fatal", "end_turn")


def test_bash_runs_multiline_script_and_preserves_output(bash):
    script = "for n in 1 2; do\n\techo \"$n\t!x\"\n\ndone\ncat <<'END'\n```\nEND\n"
    script += "printf 'bash$ '; sleep 0.5; printf x"
    assert bash.prompt(script).text == "```\n1\t!x\n2\t!x\n```\n````\n```\nbash$ x\n````\n"
    assert bash.prompt("echo; PS1='(venv) bash$ '").text == format_code_block("\n")
    assert bash.prompt(r"printf 'a\377b\n'").text == format_code_block("a\ufffdb\n")


@pytest.mark.parametrize("profile", ["bash", "python"])
def test_wrapped_input_line_loses_no_output(start_program, workspace, profile):
    template = {"bash": "echo '{}'", "python": "print('''{}''')"}[profile]
    session = start_program(profile).new_session(workspace)
    for length in (1, *range(100, 125), 230, 500, 1500, 5000, 70_000, 130):
        for text in ("x" * length, f"{'y' * length}\nb\n{'z' * length}"):
            assert session.prompt(template.format(text)).text == format_code_block(f"{text}\n")


def test_output_after_screen_clear_is_not_filtered_as_echo(start_without_profile):
    script = """
import os, tty
tty.setcbreak(0)
while True:
    print("app> ", end="", flush=True)
    typed = b""
    while not typed.endswith((b"\\r", b"\\n")):
        typed += os.read(0, 100)
    print("\\x1b[H\\x1b[2J" + typed.decode().strip() + " is done")
"""
    session = start_without_profile(sys.executable, "-c", script)
    assert [session.prompt(word).text for word in ("one", "two")] == ["one is done\n", "two is done\n"]


def test_resource_link_is_quoted_as_one_shell_word(bash, workspace):
    path = workspace / "$(touch made) it's.txt"
    path.write_text("content\n")
    assert bash.prompt("cat", create_link(path)).text == format_code_block("content\n")
    assert not (workspace / "made").exists()


def test_output_between_turns_is_buffered_for_next_turn(bash, workspace):
    bash.prompt("mkfifo go done; ( (read < go; echo later; echo > done) & )")
    (workspace / "go").write_text("\n")
    (workspace / "done").read_text()
    assert bash.prompt("echo now").text == format_code_block("later\nnow\n")


@pytest.mark.parametrize("locale", [{}, {"LC_ALL": "C"}])
@pytest.mark.parametrize(("profile", "text"), [("bash", "echo é日"), ("python", "print('é日')")])
def test_non_ascii_text_round_trips_in_any_locale(start_agent, env, workspace, locale, profile, text):
    del env["LANG"]
    env |= locale
    assert start_agent("--profile", profile).new_session(workspace).prompt(text).text == format_code_block(
        "é日\n"
    )


def test_arguments_reach_tool_unexpanded(start_agent, workspace):
    python = start_agent(
        "--profile", "python", "--", "-c", "import sys", "a b", "{session}", "$HOME"
    ).new_session(workspace)
    assert python.prompt("sys.argv[1:]").text == format_code_block("['a b', '{session}', '$HOME']\n")


def test_python_runs_blocks_and_keeps_state_after_cancel(has_proc, python):
    assert python.prompt("def f():\n\treturn 'a\tb'").text == ""
    assert python.prompt("for n in (1, 2):\n    print(n, f(), end='')").text == format_code_block(
        "1 a\tb2 a\tb\n"
    )
    turn = python.start_turn("import time; print('up'); time.sleep(600)")
    python.agent.wait_until(lambda: "up" in turn.text)
    python.cancel(turn)
    assert python.prompt("len(f())").text == format_code_block("3\n")


def test_long_line_is_complete_for_bytewise_reader(has_proc, start_with_profile):
    tool = start_with_profile(
        ["dash", "-c", 'while printf "%% "; read -r line; do echo ${#line}; done'], "^%$"
    )
    for length in (4095, 8190, 50_000, 3):
        assert tool.prompt("x" * length).text == f"{length}\n"
