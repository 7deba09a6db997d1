"""The `check` subcommand."""

import json

import pytest

from support.profiles import MINIMAL_PROFILE


def test_check_lists_rules_and_questions_unmatched_by_recordings(run_cli, workspace):
    rule, question = "[[rule]]\nmatch = '{}'\nemit = 'warning'\n", "[[question]]\nmatch = '{}'\n"
    entries = (
        rule.format("^seen") + rule.format("^unseen") + question.format("^Never") + question.format("^Go")
    )
    (workspace / "sh.toml").write_text(f"command = ['env', 'PS1=sh> ', 'sh']\nready = '^sh>$'\n{entries}")
    run_cli("record", "casts/a.cast", "--profile", "sh.toml", input="echo seen\n")
    run_cli("record", "casts/b.cast", "--profile", "sh.toml", input="read -p 'Go ' x\nn\n")
    output = run_cli("check", "--profile", "sh.toml", "casts").stdout
    assert output.endswith("in the 2 recordings:\n  question 1: '^Never'\n  rule 2: '^unseen'\n")
    assert "question 2" in run_cli("check", "--profile", "sh.toml", "casts/a.cast").stdout
    assert "cannot replay none.cast" in run_cli("check", "--profile", "sh.toml", "none.cast").stderr


@pytest.mark.parametrize(
    ("extra_toml", "line", "expected"),
    [
        ("plian = true", 3, "key `plian`: unknown key `plian`. Did you mean `plain`?"),
        ("[Input]\nclear = 'x'", 3, "Did you mean `input`?"),
        ("[cancel]\n\ngap_ms = 1", 5, "key `cancel.gap_ms`: unknown key `gap_ms`. Did you mean `gap-ms`?"),
        ("[cancel]\nwhatever = 1", 4, "one of keys, gap-ms, rejects"),
        ("spinner = '('", 3, "unclosed group"),
        ('spinner = "\\d"', 3, "single quotes"),
        ("columns = 'wide'", 3, 'key `columns`: invalid type: string "wide"'),
        ("columns = 3", 3, "key `columns`: it must be at least 20"),
        ("[changes]\nignore = 'a'", 4, "expected a list"),
        ("[env]\nA = '{sesion}/x'", 4, "Did you mean `session`?"),
        ("[[rule]]\nmatch = 'a'\nemit = 'ignore'\n[[rule]]\nmatch = 'a'", 6, "the key `emit` is missing"),
        ("[[rule]]\nmatch = 'a'\nemit = 'toolcall'", 5, "Did you mean `tool-call`?"),
        ("[[rule]]\nmatch = 'a'\nemit = 'edit'", 5, "needs a `path`"),
        ("[[question]]\nmatch = '(?<target>a)'\ntitle = '{traget}'", 5, "Did you mean `target`?"),
        ("[[question]]\nmatch = 'a'\npath = '{who}'", 5, "key `question.path`: {who} is not a capture"),
        ("[[question]]\nmatch = 'a'\nreject = 'y'", 5, "`allow` and `reject` are the same"),
        ("extends = 'aidr'", 3, "Did you mean `aider`?"),
        ("extends = './p.toml'", 3, "extends itself"),
        ("extends = 'aider'\n[[rule]]\nmatch = '['\nemit = 'ignore'", 5, "key `rule.match`"),
    ],
)
def test_check_reports_file_line_and_key_of_error(run_cli, workspace, extra_toml, line, expected):
    (workspace / "p.toml").write_text(MINIMAL_PROFILE + extra_toml)
    result = run_cli("check", "--profile", "p.toml")
    assert result.returncode == 1 and f"p.toml, line {line}" in result.stderr and expected in result.stderr, (
        result.stderr
    )
    assert (MINIMAL_PROFILE + extra_toml).splitlines()[line - 1] in result.stderr


def test_check_reports_error_in_base_profile_with_its_file(run_cli, workspace):
    (workspace / "base.toml").write_text(MINIMAL_PROFILE + "[[rule]]\nmatch = 'a'\nemit = 'edit'")
    (workspace / "p.toml").write_text("extends = 'base.toml'\n[[rule]]\nmatch = 'b'\nemit = 'ignore'")
    assert "base.toml, line 5, key `rule.emit`" in run_cli("check", "--profile", "p.toml").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encoded_profile_loads_and_check_runs_no_command(run_cli, start_agent, workspace, encoding):
    rule = "[[rule]]\nmatch = '^a'\nemit = 'Tool-Call'\nkind = 'FETCH'\ntitle = '''\nb\nc'''\n"
    command = json.dumps(["sh", "-c", "touch ran; exec sh"])
    text = f"command = {command}\nready = '^[$#]$'\n{rule}"
    (workspace / "p.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert run_cli("check", "--profile", "p.toml").returncode == 0 and not (workspace / "ran").exists()
    [call] = (
        start_agent("--profile", workspace / "p.toml")
        .new_session(workspace)
        .prompt("echo a")
        .get_tool_calls("fetch")
    )
    assert call["title"] == "b\nc"


def test_check_start_reports_startup_state(run_cli, workspace):
    def run_check(text, *args):
        (workspace / "p.toml").write_text(text)
        result = run_cli("check", "--start", "--timeout", "1", "--profile", "p.toml", *args)
        return result.returncode, result.stdout + result.stderr

    exit_code, output = run_check(MINIMAL_PROFILE)
    assert exit_code == 0 and "is ready at `ops[1]%`. Evidence: it is blocked in a read" in output
    for text, args, expected in [
        (
            MINIMAL_PROFILE.replace("^ops", "^oops"),
            [],
            ["`ready` does not match", "| opsctl 1.0", "| ops[1]%"],
        ),
        (MINIMAL_PROFILE, ["--", "--licence"], ["asks for permission at `Accept the licence? (yes/no)`"]),
        ("command = ['sh', '-c', 'echo Loading; sleep 9']\nready = '>'", [], ["still working", "| Loading"]),
        ("command = ['sh', '-c', 'echo No key; exit 3']\nready = '>'", [], ["status 3", "| No key"]),
        ("command = ['no-such-program']\nready = '>'", [], ["not on PATH"]),
    ]:
        exit_code, output = run_check(text, *args)
        assert exit_code == 1 and all(word in output for word in expected), output
    assert not (workspace / "licence").exists()
