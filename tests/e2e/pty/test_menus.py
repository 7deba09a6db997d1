"""Detection and navigation of menus in real programs and prompt libraries."""

import subprocess
import sys

import pytest

from support.acp_client import ELICITATION_CAPABILITY, never_respond
from support.elicitation import answer_elicitations, read_answers
from support.no_profile import ENVIRONMENTS, LIBRARIES, MENU_LIBRARIES, READ_ONE_KEY, format_numbered_list
from support.support_matrix import mark_supported_feature

REGIONS = [f"region-{letter}" for letter in "abcdefghijklmnopqrst"]


@mark_supported_feature("one of several")
@pytest.mark.parametrize("library", LIBRARIES)
def test_menu_becomes_elicitation_with_options(has_proc, start_prompt_app):
    session = start_prompt_app(capabilities=ELICITATION_CAPABILITY)
    fields = answer_elicitations(session, "staging", "dev", "prod")
    turn = session.prompt("select select select")
    assert turn.text == 'got "staging"\ngot "dev"\ngot "prod"\n' and not turn.notices
    assert [field["enum"] for field in fields] == [ENVIRONMENTS] * 3
    assert fields[0]["message"].startswith("Env") and "\n" not in fields[0]["message"]


@mark_supported_feature("one of several")
@pytest.mark.parametrize("library", LIBRARIES)
def test_next_message_selects_by_name_or_number_without_elicitation(start_prompt_app, workspace):
    session = start_prompt_app()
    for message, expected in [("Staging", "staging"), ("3", "dev")]:
        turn = session.prompt("select")
        assert format_numbered_list(ENVIRONMENTS) in turn.notice_text and turn.text == ""
        for invalid_answer in ("stag", "4", "1, 2"):
            assert "names none of the items" in session.prompt(invalid_answer).notice_text
        assert session.prompt(message).text == f'got "{expected}"\n'
    assert read_answers(workspace) == ["staging", "dev"]


@mark_supported_feature("one of several")
@pytest.mark.parametrize("library", MENU_LIBRARIES)
def test_long_menu_lists_all_items(has_proc, start_prompt_app):
    session = start_prompt_app(capabilities=ELICITATION_CAPABILITY)
    fields = answer_elicitations(session, "region-r", "region-a")
    assert session.prompt("long long").text == 'got "region-r"\ngot "region-a"\n'
    assert [field["enum"] for field in fields] == [REGIONS] * 2


@mark_supported_feature("one of several")
@pytest.mark.parametrize("library", ["questionary", "@inquirer/prompts"])
def test_numbered_menu_is_selectable_by_name(start_prompt_app):
    session = start_prompt_app()
    assert format_numbered_list(ENVIRONMENTS) in session.prompt("numbered").notice_text
    assert session.prompt("staging").text == 'got "staging"\n'


@mark_supported_feature("several of several")
@pytest.mark.parametrize("library", MENU_LIBRARIES)
def test_multi_select_checks_exactly_named_items(has_proc, start_prompt_app):
    session = start_prompt_app(capabilities=ELICITATION_CAPABILITY)
    fields = answer_elicitations(session, ["db", "api"])
    assert session.prompt("several").text == 'got ["api","db"]\n'
    assert (fields[0]["items"]["enum"], fields[0]["default"]) == (["api", "web", "db"], ["web"])
    session = start_prompt_app()
    assert "2. web (checked now)" in session.prompt("several").notice_text
    assert '"dv" names none' in session.prompt("api, dv").notice_text
    assert session.prompt("1, web").text == 'got ["api","web"]\n'


@pytest.mark.parametrize("library", LIBRARIES)
def test_cancelled_menu_selects_no_item(start_prompt_app, workspace):
    session = start_prompt_app(capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(session, {"action": "decline"}, {"action": "cancel"}, "nothing of the kind")
    session.prompt("select")
    for _ in range(2):
        assert format_numbered_list(ENVIRONMENTS) in session.prompt("select").notice_text
        assert session.prompt("^C").stop_reason == "end_turn"
    session.agent.request_handlers["elicitation/create"] = never_respond
    turn = session.start_turn("select")
    session.agent.wait_until(lambda: len(session.agent.received_requests) == 4)
    session.cancel(turn)
    answer_elicitations(session, "dev")
    assert session.prompt("select").text == 'got "dev"\n' and read_answers(workspace) == ["dev"]


@mark_supported_feature("one of several", "bash's select")
def test_shell_select_menu_repeats_until_program_exits_loop(has_proc, start_shell):
    session = start_shell()
    turn = session.prompt("select e in prod staging dev; do echo got $e; [ $e = dev ] && break; done")
    assert format_numbered_list(ENVIRONMENTS) in turn.notice_text and turn.text == ""
    turn = session.prompt("staging")
    assert format_numbered_list(ENVIRONMENTS) in turn.notice_text and turn.text == "got staging\n"
    assert session.prompt("3").text == "got dev\n"


@pytest.mark.parametrize("flags", ["", "-n1"])
def test_bracketed_letter_options_become_choices(start_shell, flags):
    session = start_shell(capabilities=ELICITATION_CAPABILITY)
    fields = answer_elicitations(session, "skip")
    turn = session.prompt(f"read {flags} -p 'Replace? [a]ll/[s]kip/[q]uit ' a; echo \"<$a>\"")
    assert fields[0]["enum"] == ["all", "skip", "quit"] and turn.text == "<s>\n"


def test_numbered_steps_before_question_are_not_choices(start_shell):
    session = start_shell()
    turn = session.prompt("printf 'Steps:\\n1. Pay\\n2. Go\\n'; read -p 'Name: '; echo $REPLY")
    assert "1. Pay" in turn.text
    assert session.prompt("Ada").text == "Ada\n"


def test_numbered_output_of_nested_program_is_not_menu(start_shell):
    session = start_shell()
    session.prompt(f"{sys.executable} -q")
    assert session.prompt(r"print('1) a\n2) b')").text.startswith("1) a\n2) b\n")
    assert session.prompt("6 * 7").text.startswith("42\n")


@mark_supported_feature("one of several", "git add -p")
def test_git_add_patch_hunks_become_choices(start_agent, repo):
    (repo / "a.txt").write_text("uno\ntwo\n")
    (repo / "b.txt").write_text("wasp\n")
    session = start_agent("--", "bash", "--norc", capabilities=ELICITATION_CAPABILITY).new_session(repo)
    fields = answer_elicitations(session, "n", "y")
    assert "+wasp" in session.prompt("git add -p").text
    assert {"y", "n", "q"} < set(fields[0]["enum"])
    assert subprocess.check_output(["git", "diff", "--cached", "--name-only"], cwd=repo) == b"b.txt\n"


def test_profile_question_defines_choices(start_with_profile):
    question = """
        [[question]]
        match = '^Conflict in (?<file>.+)!$'
        title = "Which {file}?"
        choices = [{name = "Ours", keys = "o"}, {name = "Theirs", keys = "t"}, {name = "Both", keys = "b"}]
    """
    session = start_with_profile(["env", "PS1=sh> ", "sh"], "^sh>$", question)
    notice_text = session.prompt("read -p 'Conflict in a.txt! ' x; echo $x").notice_text
    assert "Which a.txt?" in notice_text and format_numbered_list(["Ours", "Theirs", "Both"]) in notice_text
    assert session.prompt("theirs").text == "t\n"


@pytest.mark.parametrize(
    "screen",
    ["Plan:\n> wipe\n  format\n  reboot\nPress any key", "Plan:\n> wipe\n  format\n  reboot\nGo on "],
)
def test_list_above_single_key_read_receives_no_arrow_key(has_proc, start_without_profile, workspace, screen):
    session = start_without_profile(sys.executable, "-c", READ_ONE_KEY, screen)
    turn = session.start_turn("hello")
    session.agent.wait_until(lambda: "Go on" in turn.notice_text or "any key" in turn.notice_text)
    assert not (workspace / "pressed").exists()


def test_replaced_menu_is_not_confirmed(start_shell, workspace):
    (workspace / "m").write_text("""
        printf 'Env?\\n> prod\\n  dev\\n'; read -sn1
        printf '\\nWipe?\\n> prod\\n  dev\\n'; read -sn3; read -sn1; touch wiped
    """)
    session = start_shell()
    assert format_numbered_list(["prod", "dev"]) in session.prompt("bash m").notice_text
    assert "did not get it" in session.prompt("dev").notice_text
    assert not (workspace / "wiped").exists()


def test_list_printed_by_busy_program_does_not_end_turn(start_without_profile):
    code = r"""const lines = require('readline').createInterface(process.stdin, process.stdout);
    const work = () => {
        console.log('\x1b[?25lTasks\n❯ build\n  test\n  ship');
        setTimeout(() => { console.log('\x1b[?25hdone'); lines.prompt() }, 4000);
    };
    lines.on('line', work).prompt()"""
    turn = start_without_profile("node", "-e", code).prompt("go")
    assert turn.text == "Tasks\n❯ build\n  test\n  ship\ndone\n"
