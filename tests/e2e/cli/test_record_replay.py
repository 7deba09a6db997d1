"""The `record` and `replay` subcommands."""

import json

from support.paths import ROOT
from support.profiles import MINIMAL_PROFILE


def test_explain_shows_line_dispositions_and_turn_end_reasons(run_cli, workspace):
    rule = "[[rule]]\nmatch = '^Running (?<it>.+)'\nuntil = '^exit'\nemit = 'tool-call'\n"
    (workspace / "p.toml").write_text(MINIMAL_PROFILE + rule)
    run_cli("record", "a.cast", "--profile", "p.toml", input="deploy prod\ny\nsay \\x1b]0;x\\x07hi\ncrash\n")
    lines = [" ".join(line.split()) for line in run_cli("replay", "--explain", "a.cast").stdout.splitlines()]
    expected = [
        "notice | opsctl 1.0",
        "dropped: echo | deploy prod",
        '-- the user answers: "allow"',
        "rule 1: tool-call '^Running (?<it>.+)' | Running push prod",
        "output of the call | pushed",
        "reply | all over",
        "== the turn ends, because the tool is ready at `ops[2]%`. "
        "Evidence: it is blocked in a read of the terminal.",
        "reply | hi",
    ]
    assert [line for line in lines if line in expected] == expected
    assert lines[-1].endswith("because the tool exited with status 1.")


def test_recording_in_workspace_is_not_reported_as_change(run_cli):
    output = run_cli(
        "record", "casts/a.cast", "--profile", "bash", input="echo one > b.txt\necho two\n"
    ).stdout
    assert "b.txt" in output and "a.cast" not in output


def test_explain_succeeds_for_every_fixture(run_cli):
    for recording in ROOT.glob("fixtures/*/*/recording.cast"):
        result = run_cli("replay", "--explain", recording)
        turn_count = recording.with_name("events.jsonl").read_text().count('"event":"end"')
        assert result.returncode == 0 and result.stdout.count("\n== the turn ") == turn_count, recording


def test_replay_check_fails_when_events_differ(run_cli, workspace):
    (workspace / "p.toml").write_text(MINIMAL_PROFILE)
    run_cli("record", "cases/a.cast", "--profile", "p.toml", input="say hello\\n\n")
    assert "replay cases/a.cast > cases/a.jsonl" in run_cli("replay", "--check", "cases").stderr
    events = run_cli("replay", "cases/a.cast").stdout
    (workspace / "cases/a.jsonl").write_bytes(("\ufeff" + events + "\n").replace("\n", "\r\n").encode())
    assert run_cli("replay", "--check", "cases").returncode == 0
    (workspace / "p.toml").write_text(MINIMAL_PROFILE + "[[rule]]\nmatch = '^hello'\nemit = 'warning'")
    result = run_cli("replay", "--check", "cases")
    assert (
        result.returncode == 1
        and '\n-{"event":"message"' in result.stdout
        and '\n+{"event":"notice"' in result.stdout
    )
    (workspace / "empty").mkdir()
    assert "no .cast file" in run_cli("replay", "--check", "empty").stderr


def test_replay_reproduces_recorded_output(run_cli, tmp_path):
    file = tmp_path / "session.cast"
    assert run_cli("record", file, "--profile", "python", input="print('é' * 3)\n").stdout == "ééé\n"
    events = [json.loads(line) for line in run_cli("replay", file).stdout.splitlines()]
    assert events[1:] == [
        {"event": "message", "reply": 1, "text": "```\nééé\n```\n"},
        {"event": "end", "outcome": "done"},
    ]
    assert file.stat().st_mode & 0o777 == 0o600
    original_bytes = file.read_bytes()
    assert "exists" in run_cli("record", file, "--profile", "python").stderr
    assert file.read_bytes() == original_bytes
    file.write_bytes(original_bytes + b'[9, "o')
    truncated_result = run_cli("replay", file)
    assert (
        f"line {len(original_bytes.splitlines()) + 1}" in truncated_result.stderr
        and "ééé" in truncated_result.stdout
    )
