"""`[[json]]` rules: matching, conversion to session updates, and validation."""

import json

import pytest

from support.acp_client import get_call_output, reject
from support.profiles import JSON_RULES, JSON_SEND_CONFIG


def test_diff_preview_excludes_file_headers(start_json_agent):
    rule = "emit = 'permission', kind = 'edit', title = 'Edit', path = 'a', diff = '{diff}'"
    session = start_json_agent(rules=f"{{ match = {{ type = 'patch' }}, {rule} }},")
    diff = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n\\ No newline at end of file\n+two\n"
    turn = session.prompt(
        f"send_message(type='patch', id=1, diff={diff!r}); read_message(); end_turn()", policy=reject
    )
    [preview] = [
        item
        for item in turn.permission_messages[0]["params"]["toolCall"]["content"]
        if item["type"] == "diff"
    ]
    assert (preview["oldText"], preview["newText"]) == ("@@ -1 +1 @@\none\n", "@@ -1 +1 @@\ntwo\n")


@pytest.mark.parametrize("line", ["Traceback: oops", '{"type": "text", "text": "cut', "42"])
def test_non_json_line_becomes_notice(start_json_agent, line):
    turn = start_json_agent().prompt(f"print({line!r}); send_text('fine'); end_turn()")
    assert (turn.text, turn.notice_text.strip()) == ("fine", line)


def test_lone_surrogate_does_not_discard_message(start_json_agent):
    assert (
        start_json_agent().prompt(r"send_text('a\ud83d \\ud83d \U0001f600'); end_turn()").text
        == "a\ufffd \\ud83d 😀"
    )


def test_streamed_then_repeated_message_is_deduplicated(start_json_agent):
    chunks_script = "[send_message(type='chunk', id=1, text=text) for text in ('One', ' two')]"
    assert (
        start_json_agent()
        .prompt(f"{chunks_script}; send_text('One two.'); send_text('One two.'); end_turn()")
        .chunks[-1]
        == "One two."
    )
    assert start_json_agent().prompt(f"{chunks_script}; send_text('One two.'); end_turn()").text == "One two."


def test_concurrent_tool_calls_keep_separate_output(start_json_agent):
    start_script = "[send_message(type='call', id=id, title=id, status='pending') for id in 'ab']"
    updates = [("a", "a1", 0), ("b", "b1", 0), ("a", "a1 a2", 1), ("b", "other", 1), ("unknown", "x", 1)]
    update = "send_message(type='update', id=id, text=text, status=['in_progress', 'completed'][is_done])"
    turn = start_json_agent().prompt(
        f"{start_script}; [{update} for id, text, is_done in {updates}]; end_turn()"
    )
    assert [(call["title"], get_call_output(call).strip("`\n")) for call in turn.get_tool_calls("other")] == [
        ("a", "a1 a2"),
        ("b", "other"),
    ]


def test_explain_shows_matched_rules_and_sent_messages(start_json_agent, run_cli, tmp_path):
    start_json_agent(flags=["--record", tmp_path / "casts"]).prompt(
        "send_message(type='odd'); send_text('Hi'); end_turn()"
    )
    [recording] = (tmp_path / "casts").iterdir()
    lines = [" ".join(line.split()) for line in run_cli("replay", "--explain", recording).stdout.splitlines()]
    assert 'dropped: no rule fits | {"type": "odd"}' in lines
    assert 'json 1: message | {"type": "text", "text": "Hi"}' in lines
    assert any(line.startswith("-- sent:") and '"hello"' in line for line in lines)


@pytest.fixture
def start_json_one_shot(start_agent, workspace, tmp_path):
    """Returns a function that opens a session of a one-shot tool, which prints its prompt and arguments."""

    def start_json_one_shot(rules):
        command = ["sh", "-c", 'echo "$0"; echo "{\\"args\\": \\"$*\\"}"', "{prompt}"]
        (tmp_path / "run.toml").write_text(f"command = {json.dumps(command)}\nstdout = 'json'\n{rules}")
        return start_agent("--profile", tmp_path / "run.toml", "--record", tmp_path / "casts").new_session(
            workspace
        )

    return start_json_one_shot


def test_captured_conversation_id_is_not_overwritten(start_json_one_shot):
    session = start_json_one_shot("""
        restore.args = ["--resume", "{conversation}"]
        json = [
          { match = { id = '.+' }, emit = "remember", values.conversation = "{id}" },
          { match = { args = '.*' }, emit = "message", text = "{args}" },
        ]""")
    session.prompt('{"id": "c-17"}')
    assert session.prompt("{}").text == "--resume c-17"


def test_match_reads_fields_of_element_and_enclosing_message(start_json_one_shot, run_cli, tmp_path):
    session = start_json_one_shot("""json = [
        { match = { type = "say", parts.type = "text" }, each = "parts", emit = "message", text = "{text}" },
        { match = { type = "idea" }, each = "parts", emit = "thought", text = "{text}" },
    ]""")
    parts = [{"type": kind, "text": kind.upper()} for kind in ["idea", "text", "odd"]]
    turn = session.prompt(json.dumps({"type": "say", "parts": parts}))
    assert (turn.thought, turn.text) == ("IDEA", "TEXT")
    explanation = run_cli("replay", "--explain", *(tmp_path / "casts").iterdir()).stdout
    assert [line.split("|")[0].strip() for line in explanation.splitlines() if "|   parts." in line] == [
        "json 2: thought",
        "json 1: message",
        "dropped: no rule fits",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ('"{prompt}"', '"{promt}"', "it has no {prompt}"),
        ('type = "stop"', 'turn = "{turn}"', "nothing gives {turn} a value"),
        ('{ type = "stop" }', '\'{"type": "stop"}\'', "Write it as a TOML table"),
        ("ready = true", "ready = false", "no turn would end"),
        ("ok = false", "ok = true", "the same to allow and to reject"),
        ('reject = { to = "{id}", ok = false }', "", "it needs `reject`"),
        ('answer = "{answer}"', "answer = 1", "has no {answer}"),
        ('emit = "question"', 'emit = "notice", text = "x"', "it needs `emit"),
        ('set = { id = "model", type = "model", name = "{value}" }', "", "would not reach the tool"),
        ("json = [", "ready = '>'\njson = [", "gets JSON from `[send]`"),
    ],
)
def test_check_reports_invalid_json_profile(run_cli, tmp_path, old, new, expected_error):
    (tmp_path / "faulty.toml").write_text(
        f"command = ['true']\n{JSON_RULES}{JSON_SEND_CONFIG}".replace(old, new)
    )
    result = run_cli("check", "--profile", tmp_path / "faulty.toml")
    assert result.returncode == 1 and expected_error in result.stderr
