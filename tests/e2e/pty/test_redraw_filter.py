"""Filtering of redrawn output from programs that have no profile."""

import shlex
import sys

import pytest

from support.no_profile import assert_replies
from support.paths import MOCK_TOOLS, ROOT
from support.support_matrix import mark_supported_feature


@mark_supported_feature("several lines", "duckdb")
def test_line_editor_redraws_are_excluded_from_reply(has_proc, start_without_profile):
    assert_replies(
        start_without_profile("duckdb", "-list", "-noheader"),
        ("select\n  6 *\n  7;", "42\n"),
        ("select 1;\nselect 2;", "1\n2\n"),
        has_banner=True,
    )


@pytest.fixture
def get_redraw_reply(start_shell):
    """Runs mock_tools/redraws.py with the given `mode` in a shell, and returns the reply text."""
    command = [sys.executable, str(MOCK_TOOLS / "redraws.py")]
    return lambda mode: start_shell().prompt(shlex.join([*command, mode])).text


@mark_supported_feature("redrawn output", "rich")
def test_rich_output_yields_final_terminal_content(has_proc, get_redraw_reply):
    assert get_redraw_reply("status") == "step 0\nstep 1\ndone\n"
    lines = [line.strip() for line in get_redraw_reply("live").splitlines() if line]
    assert lines == ["Title", "Some bold words.", "• one", "• two", "The end.", "done"]
    bar, last_line = get_redraw_reply("progress").splitlines()
    assert bar.startswith("Copying") and "100%" in bar and last_line == "done"
    assert get_redraw_reply("panel") == f"╭{'─' * 78}╮\n│ {'inside':77}│\n╰{'─' * 78}╯\n{'─' * 80}\ndone\n"


def test_redrawn_block_or_screen_is_emitted_once(get_redraw_reply):
    assert get_redraw_reply("block") == "a 5\nb 5\ndone\n"
    assert get_redraw_reply("screen") == "frame 5\ndone\n"


@mark_supported_feature("redrawn output", "ora")
def test_spinner_yields_only_last_line(start_without_profile, env, require_program):
    require_program("node")
    env["NODE_PATH"] = str(ROOT / ".tools/node_modules")
    code = "s = require('ora').default('Working').start(); setTimeout(() => s.succeed('Built'), 1500)"
    assert start_without_profile("dash").prompt(f'node -e "{code}"').text == "✔ Built\n"


def test_appended_text_streams_partial_line(start_without_profile):
    session = start_without_profile("dash")
    turn = session.start_turn("mkfifo go; printf 'one '; sleep 0.2; printf 'two  '; read a < go")
    session.agent.wait_until(lambda: turn.text == "one two  ")
    session.cancel(turn)
