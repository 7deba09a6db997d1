"""Prompt detection for shells and REPLs that have no profile."""

import sys

import pytest

from support.no_profile import SHELLS, assert_replies, run_postgres
from support.paths import ROOT
from support.programs import PATH
from support.support_matrix import mark_supported_feature


@mark_supported_feature("prompt")
@pytest.mark.parametrize("library", SHELLS)
def test_shell_reply_contains_only_output(
    has_proc, start_agent, env, repo, tmp_path, require_program, library
):
    shell = SHELLS[library]
    require_program(shell.command[0])
    require_program("starship")
    shell.write_config(tmp_path / "home")
    env["PATH"] = PATH
    assert_replies(
        start_agent("--no-diffs", "--", *shell.command).new_session(repo),
        ("echo one", "one\n"),
        ("false", ""),
        ("printf abc", "abc"),
        ("git checkout -q -b topic", ""),
        ("echo a\necho b", "a\nb\n"),
        ("cd /usr; sleep 0.4; echo c", "c\n"),
        ("seq 3", "1\n2\n3\n"),
    )


@pytest.mark.parametrize("command", [["bash", "--norc"], ["zsh", "-f"], ["dash"]])
def test_virtualenv_prompt_prefix_is_recognized(start_without_profile, command):
    activate = ROOT / ".venv/bin/activate"
    assert_replies(
        start_without_profile(*command),
        (f". {activate}", ""),
        ("echo in", "in\n"),
        ("deactivate", ""),
        ("echo out", "out\n"),
    )


@mark_supported_feature("prompt", "psql")
def test_stateful_prompt_is_recognized(start_without_profile, require_program):
    with run_postgres(require_program) as psql:
        session = start_without_profile(*psql, "--tuples-only", "--no-align")
        assert_replies(
            session,
            ("create database shop;", "CREATE DATABASE\n"),
            ("begin;", "BEGIN\n"),
            ("select 1;\nselect 2;", "1\n2\n"),
            ("commit;", "COMMIT\n"),
            ("\\c shop", 'You are now connected to database "shop" as user "postgres".\n'),
            has_banner=True,
        )
        assert "waiting for input at: shop-#" in session.prompt("select").notice_text
        assert_replies(session, ("3;", "3\n"))


def test_question_from_same_process_is_not_learned_as_prompt(start_without_profile):
    session = start_without_profile(sys.executable, "-q")
    for question in ("Name: ", "Which one? ", "sure> "):
        assert question.strip() in session.prompt(f"print(input({question!r}))").notice_text
        assert session.prompt("Ada").text == "Ada\n"


@mark_supported_feature("several lines", "ptpython")
def test_line_editor_requiring_second_enter_receives_it(has_proc, start_without_profile):
    assert_replies(
        start_without_profile("ptpython"), ("for n in 1, 2:\n    print(n)", "1\n2\n"), ("print(3)", "3\n")
    )
