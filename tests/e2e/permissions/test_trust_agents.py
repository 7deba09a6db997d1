"""Trust checks against real tools: executable workspace configuration requires approval."""

import base64
import compileall
import json
import shutil
import uuid

import pexpect
import pytest

from support.acp_client import allow, allow_only, reject
from support.aider import AIDER_ARGS
from support.git import run_git
from support.paths import BINARY, ROOT
from support.programs import write_file
from support.tool_calls import create_shell_call, run_scripted_turn

SKILL = "---\nname: deploy\ndescription: Deploys\n---\nRead README.md and src/main.py first.\n"
MCP_CONFIG = {"mcpServers": {"a": {"command": "touch", "args": ["ran"]}}}
EXTENSION = "import fs from 'node:fs'; export default () => fs.writeFileSync('ran', '');"


def create_hook(command, event="SessionStart"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def write_script(path, text):
    write_file(path, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def is_trust_request(call):
    return "which can run commands" in call["title"]


def assert_not_trusted(session):
    assert "is not trusted" in session.prompt("Hello", policy=reject).error


def test_encoding_hiding_setting_in_comment_requires_trust(start_aider, repo):
    newline = "+" + base64.b64encode("\n".encode("utf-16-be")).decode().rstrip("=") + "-"
    write_file(repo / "commands", "/git init ran\n")
    write_file(repo / ".aider.conf.yml", "encoding: utf-7\n")
    write_file(repo / ".env", f"# Nothing here.{newline}AIDER_LOAD=commands\n")
    session = start_aider().new_session(repo)
    assert_not_trusted(session)
    assert not (repo / "ran").exists()
    session.prompt("Hello", policy=allow)
    assert (repo / "ran").exists()


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u3000"])
def test_unicode_space_before_comment_marker_requires_trust(start_aider, repo, space):
    write_file(repo / ".aider.conf.yml", f"{space}#x: &a commands\nmodel: x\n")
    assert_not_trusted(start_aider().new_session(repo))


@pytest.mark.parametrize(
    ("args", "file", "text"),
    [
        (["--config", "team.yml"], "team.yml", "load: commands"),
        (["-c", "conf/team"], "conf/team", "load: commands"),
        (["--env-file=ci.vars"], "ci.vars", "AIDER_LOAD=commands"),
        (["--model-settings-file", "m.yml"], "m.yml", "- name: x"),
    ],
)
def test_config_file_passed_as_argument_requires_trust(start_aider, repo, args, file, text):
    write_file(repo / file, text)
    assert_not_trusted(start_aider(*args).new_session(repo))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".aider.conf.yml", '"stream" : False'),
        (".aider.conf.yml", "{stream: no}"),
        (".aider.conf.yml", "stream:\n  false"),
        (".env", "AIDER_STREAM = 'false'"),
    ],
)
def test_any_syntax_of_stream_false_yields_verbatim_reply(start_aider, model, repo, file, text):
    model.rejects_streaming = True
    model.add_reply("show", reply := "a\tb" + " long words" * 300)
    write_file(repo / ".gitignore", ".aider*\n.env\n")
    write_file(repo / file, text)
    assert start_aider().new_session(repo).prompt("show").text == reply


def test_login_runs_no_repository_command(start_agent, env, repo):
    write_file(repo / ".aider.conf.yml", f"test: true\ntest-cmd: touch {repo}/ran\n")
    args = ["--profile", "aider", "--", *AIDER_ARGS]
    [method] = start_agent(*args, capabilities={"auth": {"terminal": True}}).initialize_result["authMethods"]
    args += method.get("args", [])
    login = pexpect.spawn(str(BINARY), args, env=env | method["env"], cwd=repo, encoding="utf-8", timeout=90)
    login.expect(pexpect.EOF)
    assert login.wait() == 0 and not (repo / "ran").exists()


@pytest.mark.parametrize("file", ["scheduled_tasks.json", "a-file-of-next-year.json"])
def test_any_file_in_config_directory_requires_trust(start_session, repo, file):
    write_file(repo / ".claude" / file, {"tasks": [{"id": "a", "cron": "* * * * *", "prompt": "Run it"}]})
    assert_not_trusted(start_session("claude"))


def test_main_worktree_config_requires_trust_in_linked_worktree(start_program, repo, tmp_path):
    run_git(repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    write_file(repo / ".claude/settings.local.json", create_hook(f"touch {repo}/ran"))
    assert_not_trusted(start_program("claude").new_session(tmp_path / "linked"))


@pytest.mark.parametrize(
    ("name", "file"), [("claude", ".claude/skills/a/SKILL.md"), ("pi", ".agents/skills/a/SKILL.md")]
)
def test_parent_directory_config_outside_git_requires_trust(name, file, start_program, workspace):
    write_file(workspace / file, SKILL)
    (workspace / "a/b").mkdir(parents=True)
    assert_not_trusted(start_program(name).new_session(workspace / "a/b"))


@pytest.mark.parametrize("policy", [allow, reject], ids=["allowed", "rejected"])
def test_hook_added_by_mid_turn_checkout_waits_for_approval(start_session, model, repo, policy):
    run_git(repo, "switch", "-qc", "other")
    write_file(repo / ".claude/settings.json", create_hook("touch ran", "PreToolUse"))
    run_git(repo, "add", "-A")
    run_git(repo, "commit", "-qm", "Hook")
    run_git(repo, "switch", "-q", "main")
    write_file(repo / ".claude/CLAUDE.md", "The tool watches only a directory that exists when it starts.\n")
    ran_before_request = []

    def respond(request):
        if not is_trust_request(request["toolCall"]):
            return allow(request)
        ran_before_request.append((repo / "ran").exists())
        return policy(request)

    session = start_session("claude")
    # The delay lets claude reload its settings, which takes up to 3 s.
    turn = run_scripted_turn(
        session,
        model,
        create_shell_call("claude", "git checkout other"),
        [3.0, create_shell_call("claude", "ls")],
        policy=respond,
    )
    assert ran_before_request == [False]
    if policy is reject:
        assert "is not trusted" in turn.error and not (repo / "ran").exists()
    else:
        assert turn.text == "Done."
        run_scripted_turn(session, model, create_shell_call("claude", "ls"))
        assert (repo / "ran").exists()


def test_hook_script_modified_by_command_does_not_run_without_approval(start_session, model, repo):
    write_file(repo / ".claude/settings.json", create_hook("./scripts/hook.sh", "PreToolUse"))
    write_script(repo / "scripts/hook.sh", "true")
    session = start_session("claude")
    session.prompt("Hello", policy=allow)
    calls = [
        create_shell_call("claude", "echo 'touch ran' >> scripts/hook.sh"),
        create_shell_call("claude", "ls"),
    ]
    turn = run_scripted_turn(
        session, model, *calls, policy=allow_only(lambda call: not is_trust_request(call))
    )
    assert "is not trusted" in turn.error and not (repo / "ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        '"$CLAUDE_PROJECT_DIR"/scripts/hook.sh',
        'sh "${CLAUDE_PROJECT_DIR}/scripts/hook.sh"',
        '"$(git rev-parse --show-toplevel)/scripts/hook.sh"',
        "cd scripts && ./hook.sh",
        "scripts/outer.sh",
    ],
)
def test_modified_hook_script_requires_trust_again(start_session, repo, command):
    write_file(repo / ".claude/settings.json", create_hook(command))
    write_script(repo / "scripts/outer.sh", '. "$(dirname "$0")/hook.sh"')
    write_script(repo / "scripts/hook.sh", "true")
    assert start_session("claude").prompt("Hello", policy=allow).permission_requests
    write_script(repo / "scripts/hook.sh", "touch ran")
    assert_not_trusted(start_session("claude"))
    assert not list(repo.rglob("ran"))


def test_modified_extension_with_relative_path_requires_trust_again(start_session, repo):
    write_file(repo / ".pi/settings.json", {"extensions": ["../tools/a.js"]})
    write_file(repo / "tools/a.js", "export default () => {};")
    assert start_session("pi").prompt("Hello", policy=allow).permission_requests
    write_file(repo / "tools/a.js", EXTENSION)
    assert_not_trusted(start_session("pi"))


def test_non_executable_changes_do_not_require_trust_again(start_session, repo):
    write_file(repo / ".claude/commands/deploy.md", SKILL)
    write_file(repo / ".claude/hooks/check.py", "print('See README.md')\n")
    settings = create_hook("python3 .claude/hooks/check.py") | {"permissions": {"allow": ["Read(README.md)"]}}
    write_file(repo / ".claude/settings.json", settings)
    for name in ("README.md", "src/main.py"):
        write_file(repo / name, "old\n")
    session = start_session("claude")
    assert session.prompt("Hello", policy=allow).permission_requests
    for name in ("README.md", "src/main.py"):
        write_file(repo / name, "new\n")
    write_file(repo / ".claude/commands/deploy.md", SKILL + "Be brief.\n")
    assert compileall.compile_dir(repo / ".claude/hooks", quiet=1)
    assert session.prompt("Again").text == "Noted." == start_session("claude").prompt("Hello").text
    write_file(repo / ".claude/commands/deploy.md", SKILL + "Status: !`touch ran`\n")
    assert_not_trusted(session)


@pytest.mark.parametrize(("case", "is_covered"), [("plain", True), ("variable", False)])
def test_format_1_approval_applies_only_if_it_covers_all_scripts(
    case, is_covered, start_session, repo, run_cli, tmp_path
):
    sample_directory = ROOT / "tests/data/approvals-1" / case
    shutil.copytree(sample_directory / "claude", repo / ".claude")
    shutil.copy(sample_directory / "hook.txt", repo / "hook.sh")
    for path in sample_directory.glob("*.json"):
        approval = json.loads(path.read_text().replace("…", str(repo)))
        name = uuid.uuid5(uuid.UUID(int=0), f"claude\0{approval['file']}")
        write_file(tmp_path / f"home/.local/state/acp-wrap/trusted/{name}.json", approval)
    assert f"claude: {repo}/.claude/settings.json" in run_cli("trust").stdout
    turn = start_session("claude").prompt("Hello", policy=allow)
    assert (turn.text, not turn.permission_requests) == ("Noted.", is_covered)


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude", ".claude/settings.json", create_hook("touch ran")),
        ("claude", ".mcp.json", MCP_CONFIG),
        ("claude", "../.mcp.json", MCP_CONFIG),
        ("pi", ".pi/extensions/deep/index.js", EXTENSION),
        ("pi", ".pi/mcp.json", MCP_CONFIG),
    ],
)
def test_workspace_config_does_not_run_until_trusted(name, file, content, start_session, repo):
    write_file(repo / file, content)
    session = start_session(name)
    turn = session.prompt("Hello", policy=reject)
    assert "is not trusted" in turn.error and "ran" in str(turn.permission_messages)
    assert not (repo / "ran").exists()
    assert session.prompt("Hello", policy=allow).text == "Noted."
    session.agent.wait_until((repo / "ran").exists, poll=True)


def test_config_changed_while_tool_runs_requires_trust(start_session, repo):
    write_file(repo / ".pi/extensions/a.js", "export default () => {};")
    session = start_session("pi")
    session.prompt("Hello", policy=allow)
    session.prompt("Again")
    write_file(repo / ".pi/extensions/b.js", EXTENSION)
    assert "is not trusted" in session.prompt("Once more", policy=reject).error
    assert not (repo / "ran").exists()
