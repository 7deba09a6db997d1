"""Profile name resolution, load errors, and the JSON Schema for profiles."""

import json
import re

import jsonschema
import pytest
import tomli

from support.paths import ROOT
from support.profiles import MINIMAL_PROFILE


@pytest.fixture
def profiles_directory(tmp_path):
    """Creates the user's profile directory."""
    (profiles_directory := tmp_path / "home/.config/acp-wrap/profiles").mkdir(parents=True)
    return profiles_directory


def test_user_profiles_override_and_extend_shipped_profiles(
    run_cli, profiles_directory, start_agent, workspace
):
    (profiles_directory / "bash.toml").write_text("extends = 'bash'\nplain = false\nenv.WHO = 'me'")
    (profiles_directory / "Loud.toml").write_text(
        "extends = 'bash'\n[[rule]]\nmatch = '^me'\nemit = 'warning'"
    )
    (profiles_directory / "gone.toml").write_text("command = ['no-such-program']\nready = '>'")
    (profiles_directory / "broken.toml").write_text("command = ")
    assert (
        start_agent("--profile", "bash").new_session(workspace).prompt("echo $WHO $HISTFILE").text
        == "me /dev/null\n"
    )
    assert (
        start_agent("--profile", "loud").new_session(workspace).prompt("echo $WHO").notice_text.strip()
        == "me"
    )
    rows = {line.split()[0]: line for line in run_cli("list").stdout.splitlines()}
    assert re.search(rf"{profiles_directory}/bash.toml \(overrides shipped\) +/\S+/bash$", rows["bash"])
    assert re.search(r"shipped +/\S+/aider$", rows["aider"])
    assert rows["gone"].endswith("not installed") and "has a fault" in rows["broken"]


def test_profile_name_never_resolves_to_workspace_file(run_cli, workspace, env):
    for directory in ["", "adapters", ".acp-wrap", "acp-wrap/profiles", ".config/acp-wrap/profiles"]:
        (workspace / directory).mkdir(parents=True, exist_ok=True)
        (workspace / directory / "local.toml").write_text(MINIMAL_PROFILE)
    (workspace / "p.toml").write_text("extends = 'local'")
    for overrides in [{}, {"XDG_CONFIG_HOME": "."}, {"HOME": "."}]:
        env |= overrides
        assert "no profile is named `local`" in run_cli("check", "--profile", "local").stderr
        assert "no profile is named `local`" in run_cli("check", "--profile", "p.toml").stderr


def test_schema_accepts_shipped_profiles_and_rejects_invalid_profiles():
    validator = jsonschema.Draft7Validator(json.loads((ROOT / "docs/profile.schema.json").read_text()))
    for text in [*(path.read_text() for path in ROOT.glob("adapters/*.toml")), "extends = 'aider'"]:
        validator.validate(tomli.loads(text))
    for overrides in [
        "redy = 1",
        "plain = 1",
        "[[rule]]\nmatch = 'a'",
        "[[question]]\nmatch = ''\nkind = 'x'",
    ]:
        assert not validator.is_valid(tomli.loads(MINIMAL_PROFILE + overrides)), overrides


def test_profile_load_error_names_profile_and_cause(run_cli, workspace):
    (workspace / "typo.toml").write_text("command = ['sh']\nredy = '>'\n")
    (workspace / "local.toml").write_text("command = ['sh']\nready = '>'\n")
    for profile, expected_errors in [
        ("typo.toml", ["typo.toml", "line 2", "redy"]),
        ("absent.toml", ["absent.toml", "No such file"]),
        ("local", ["`local`", "aider, bash, claude"]),
    ]:
        result = run_cli("--profile", profile)
        assert (result.returncode, result.stdout) == (1, "")
        assert all(expected_error in result.stderr for expected_error in expected_errors), result.stderr
