"""Release artifacts other than the binary. tests/scripts/install tests the installation methods."""

import hashlib
import json
import re
import subprocess
import sys
import tarfile

import pytest

from support.paths import ROOT

ENTRY = json.loads((ROOT / ".github/registry/aider/agent.json").read_text())
# The pattern of `sha256` in the registry's agent.schema.json.
CHECKSUM_PATTERN = re.compile("[a-fA-F0-9]{64}")


@pytest.fixture
def archives(workspace, tmp_path):
    """Creates a distinct archive for each platform, with the file name from the registry entry."""
    archives = {}
    for platform, binary in ENTRY["distribution"]["binary"].items():
        program = tmp_path / "acp-wrap"
        program.write_text(platform)
        archives[platform] = workspace / binary["archive"].rpartition("/")[2]
        with tarfile.open(archives[platform], "w:gz") as archive:
            archive.add(program, program.name)
    return archives


def run_make_entry(workspace):
    command = [sys.executable, ROOT / ".github/registry/make_entry.py", "ada/wrap", workspace]
    return subprocess.run(command, capture_output=True, text=True)


def test_registry_entry_pins_checksum_of_each_archive(archives, workspace):
    assert run_make_entry(workspace).returncode == 0
    text = (workspace / "agent.json").read_text()
    binaries = json.loads(text)["distribution"]["binary"]
    assert "OWNER" not in text and list(binaries) == list(archives)
    for platform, archive in archives.items():
        assert binaries[platform]["archive"].startswith("https://github.com/ada/wrap/releases/")
        assert binaries[platform]["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()


@pytest.mark.parametrize("defect", ["missing", "empty"])
def test_missing_or_empty_archive_produces_no_registry_entry(archives, workspace, defect):
    archive = archives["windows-x86_64"]
    archive.unlink()
    if defect == "empty":
        archive.touch()
    result = run_make_entry(workspace)
    assert result.returncode == 1 and archive.name in result.stderr
    assert not (workspace / "agent.json").exists()


def test_registry_template_has_invalid_checksums():
    for binary in ENTRY["distribution"]["binary"].values():
        assert not CHECKSUM_PATTERN.fullmatch(binary["sha256"])


def test_registry_entry_names_archives_of_current_version(run_cli):
    version = run_cli("--version").stdout.split()[1]
    built_platforms = re.findall(r"platform: ([\w-]+),", (ROOT / ".github/workflows/release.yml").read_text())
    binaries = ENTRY["distribution"]["binary"]
    assert (ENTRY["version"], list(binaries)) == (version, built_platforms)
    for platform, binary in binaries.items():
        kind = "zip" if "windows" in platform else "tar.gz"
        assert binary["archive"].endswith(f"/v{version}/acp-wrap-{platform}.{kind}")


def test_registry_auth_method_runs_tool(start_agent, env, tmp_path):
    args = [*ENTRY["distribution"]["binary"]["linux-x86_64"]["args"], "--", "--version"]
    assert start_agent(*args).initialize_result["authMethods"] == []
    [method] = start_agent(*args, capabilities={"_meta": {"terminal-auth": True}}).initialize_result[
        "authMethods"
    ]
    login = method["_meta"]["terminal-auth"]
    output = subprocess.check_output([login["command"], *login["args"]], env=env | login["env"], cwd=tmp_path)
    assert (method["type"], output) == ("terminal", b"aider 0.86.2\n")


def test_man_page_lists_every_command_flag_and_variable(run_cli):
    page, main_help = run_cli("man").stdout.replace("\\-", "-"), run_cli("--help").stdout
    commands = re.findall(r"(?m)^  (?!help|acp-wrap)([a-z]+)  ", main_help)
    assert page.count(".TH acp-wrap 1") == 1 and re.findall(r"(?m)^\.SS (\w+)", page) == commands
    help_texts = main_help + "".join(run_cli(command, "--help").stdout for command in commands)
    names = re.findall(r"--[a-z-]+", help_texts) + re.findall(
        r"ACP_WRAP_\w+", (ROOT / "docs/usage.md").read_text()
    )
    assert "ACP_WRAP_TOKEN" in names and [name for name in names if name not in page] == []
