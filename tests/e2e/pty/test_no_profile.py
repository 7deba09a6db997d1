"""`acp-wrap -- COMMAND`, on real programs that have no profile."""

import json
import sys

import pytest

from support.acp_client import allow, reject
from support.paths import MOCK_TOOLS
from support.support_matrix import mark_supported_feature

CHANGING_PROMPT = r"\t \u@box:\w [\#]\$ "
# By program: its command line, an input that prints 42, and an input that prints 42 after a 1 s delay.
PROGRAMS = {
    "dash": (["dash"], "expr 6 \\* 7", "sleep 1; echo 42"),
    "bash": (["bash", "--norc"], "echo $((6 * 7))", "sleep 1; echo 42"),
    "python": ([sys.executable, "-q"], "6 * 7", "import time; time.sleep(1); 42"),
    "pdb": ([sys.executable, "-c", "import pdb; pdb.run('1')"], "p 6 * 7", "import time; time.sleep(1); 42"),
    "node": (["node"], "6 * 7", "for (const t = Date.now(); Date.now() < t + 1000; ); 42"),
    "tclsh": (["tclsh"], "expr 6 * 7", "after 1000; expr 42"),
    "lua": (["lua"], "print(6 * 7)", "os.execute('sleep 1') and 42"),
    "zsh": (["zsh", "-f"], "echo $((6 * 7))", "sleep 1; echo 42"),
    "bc": (["bc", "-q"], "6 * 7", "for (i = 0; i < 2000000; i++) {}; 42"),
}


@pytest.fixture
def shell(start_without_profile, env):
    env["PS1"] = CHANGING_PROMPT
    return start_without_profile("bash", "--norc")


@mark_supported_feature("prompt")
@pytest.mark.parametrize("library", PROGRAMS)
def test_reply_contains_only_output_and_idle_period_does_not_end_turn(start_without_profile, library):
    command, fast_command, slow_command = PROGRAMS[library]
    session = start_without_profile(*command)
    for text, reply in [
        (fast_command, "42\n"),
        (slow_command, "42\n"),
        (f"{fast_command}\n{fast_command}", "42\n42\n"),
    ]:
        turn = session.prompt(text)
        assert (turn.text, turn.stop_reason, turn.notices_after_startup) == (reply, "end_turn", [])


@pytest.mark.parametrize("prompt", [CHANGING_PROMPT, r"[\W]\$ ", r"\w> ", r"\d \@ % "])
def test_prompt_with_counter_time_or_directory_is_detected(start_without_profile, env, workspace, prompt):
    env["PS1"] = prompt
    (workspace / "sub").mkdir()
    session = start_without_profile("bash", "--norc")
    for text, reply in [("cd sub; echo a", "a\n"), ("sleep 1; cd; echo b", "b\n"), ("printf c", "c")] * 4:
        turn = session.prompt(text.replace("cd sub", f"cd {workspace}/sub").replace("sleep 1", "sleep 0.3"))
        assert (turn.text, turn.notices) == (reply, [])


def test_plain_flag_fences_output_and_invalid_utf8_is_replaced(start_without_profile):
    assert (
        start_without_profile("dash", flags=["--plain"]).prompt(r"printf 'a\377b\n'").text
        == "```\na\ufffdb\n```\n"
    )


def test_questions_are_forwarded_and_password_prompt_fails_turn(shell):
    for question, policy, answer in [("[Y/n]", allow, "y"), ("(yes/no)", reject, "no")]:
        turn = shell.prompt(f"read -p 'Go? {question} '; echo got $REPLY", policy=policy)
        assert turn.permission_requests == [("other", f"Go? {question}")] and turn.text.endswith(
            f"got {answer}\n"
        )
    assert "waiting for input at: Name:" in shell.prompt("read -p 'Name: '; echo hi $REPLY").notice_text
    assert shell.prompt("Ada").text == "hi Ada\n"
    assert "password" in shell.prompt("read -s -p 'Password: '").error
    assert shell.prompt("echo back").text == "back\n"


def test_event_loop_program_question_is_answerable(start_without_profile):
    code = """const lines = require('readline').createInterface(process.stdin, process.stdout);
    const greet = name => { console.log('hi', name); ask() };
    const ask = () => lines.question('> ', () => lines.question('Name: ', greet));
    ask()"""
    session = start_without_profile("node", "-e", code)
    assert "waiting for input at: Name:" in session.prompt("greet").notice_text
    assert session.prompt("Ada").text == "hi Ada\n"


def test_startup_question_is_not_learned_as_prompt(start_without_profile, workspace):
    session = start_without_profile(sys.executable, MOCK_TOOLS / "opsctl.py", "--licence")
    assert session.prompt("say hi", policy=reject).text == "hi"
    assert (workspace / "licence").read_text() == "no"
    session = start_without_profile("dash", "-c", 'printf "Which team? "; read team; PS1="$team> " exec dash')
    assert "Which team?" in session.prompt("echo lost").notice_text
    assert session.prompt("blue").text == ""
    assert session.prompt("echo hi").text == "hi\n"


def test_repeated_question_like_prompt_is_learned(start_without_profile):
    session = start_without_profile(
        sys.executable, "-c", "while True: print(input('Enter a word: ').upper())"
    )
    assert "Enter a word:" in session.prompt("a").notice_text
    for word in "bc":
        turn = session.prompt(word)
        assert (turn.text, turn.notices) == (f"{word.upper()}\n", [])


@pytest.mark.parametrize("pager", ["$PAGER", "less", "more"])
def test_pager_neither_blocks_nor_drops_output(shell, require_program, pager):
    require_program(pager.replace("$PAGER", "cat"))
    turn = shell.prompt(f"seq 1200 > lines; {pager} lines; seq 3 | {pager}")
    # `more` pads its last screen with empty lines.
    lines = turn.text.split() if pager == "more" else turn.text.splitlines()
    assert lines == [*map(str, range(1, 1201)), "1", "2", "3"]
    assert not turn.notices


@mark_supported_feature("yes or no", "gdb")
def test_gdb_pagination_is_advanced_and_confirmation_requests_permission(start_without_profile):
    session = start_without_profile("gdb", "-q", "-nx", "-iex", "set debuginfod enabled off", "/bin/true")
    full_output = session.prompt("help breakpoints").text
    session.prompt("set height 10")
    assert full_output.count("\n") > 30 and session.prompt("help breakpoints").text == full_output
    assert "(y or [n])" in session.prompt("break nowhere", policy=reject).permission_requests[0][1]


def test_continuation_prompt_ends_turn_with_input_pending(start_without_profile):
    session = start_without_profile("node")
    assert "waiting for input at:" in session.prompt("[1,").notice_text
    assert session.prompt("2]").text == "[ 1, 2 ]\n"
    # prompt_toolkit buffers all lines of a multiline input in its editor.
    code = "from prompt_toolkit import prompt; print(prompt('> '))"
    session = start_without_profile(
        sys.executable, "-c", f"{code}; prompt('> ', multiline=True, prompt_continuation='...> ')"
    )
    assert session.prompt("one").text == "one\n"
    turn = session.prompt("two")
    assert "waiting for input at: ..." in turn.notice_text and "WARNING" not in turn.text


def test_progress_bar_yields_last_frame(start_without_profile):
    assert start_without_profile(sys.executable, MOCK_TOOLS / "opsctl.py").prompt("progress").text == "100%\n"


def test_different_arguments_have_separate_session_lists(start_without_profile, tmp_path):
    session = start_without_profile("dash", "-s", "hush-hush")
    session.prompt("echo one")
    assert start_without_profile("dash", "-s", "other").agent.list_sessions() == []
    assert [
        session_info["sessionId"]
        for session_info in start_without_profile("dash", "-s", "hush-hush").agent.list_sessions()
    ] == [session.id]
    assert "hush" not in next(tmp_path.rglob(f"{session.id}.jsonl")).read_text()


def test_recording_masks_secrets(start_without_profile, env, tmp_path, run_cli):
    env |= {"SHOP_API_KEY": "sk-0123456789abcdef", "UNSHOWN": "some-value"}
    session = start_without_profile("bash", "--norc", flags=["--record", tmp_path / "casts"])
    assert session.prompt("echo $SHOP_API_KEY").text == "sk-0123456789abcdef\n"
    chunked_command = "for n in 0 5 10 15; do printf %s ${SHOP_API_KEY:n:5}; sleep 0.05; done"
    assert session.prompt(chunked_command).text == "sk-0123456789abcdef"
    assert "password" in session.prompt("read -s -p 'Password: '; echo typed $REPLY").error
    session.agent.new_session(tmp_path).prompt("echo other")
    first, second = sorted((tmp_path / "casts").iterdir())
    assert first.stat().st_mode & 0o077 == 0 and "other" in second.read_text()
    assert "0123456789" not in first.read_text() and "some-value" not in first.read_text()
    events = [json.loads(line) for line in run_cli("replay", first).stdout.splitlines()]
    assert [event["text"] for event in events if event.get("event") == "message"][:2] == [
        "*" * 19 + "\n",
        "*" * 19,
    ]
    # After the three messages, only Ctrl-C was sent to the password prompt.
    typed_keys = [event["type"] for event in events if "type" in event]
    assert typed_keys[3:] in (["\x03"], ["\x03"] * 2)
