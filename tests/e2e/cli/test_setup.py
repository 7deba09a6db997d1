"""The `setup` and `completions` subcommands."""

import json
import shlex
import subprocess

import pytest

from support.acp_client import Agent
from support.paths import BINARY
from support.programs import PATH

# Lua code that extracts the agent's command from each Neovim plugin's options.
LUA_PLUGINS = {
    "neovim": "agent = options.acp_providers[options.provider]",
    "codecompanion": """agent = options.adapters.acp[options.interactions.chat.adapter]()
        agent.args = agent.commands.default; agent.command = table.remove(agent.args, 1)""",
}


@pytest.mark.parametrize("editor", ["zed", "JetBrains", "vscode", "neovim", "codecompanion", "toad"])
def test_setup_output_works_in_any_directory_without_inherited_path(
    run_cli, workspace, env, require_program, tmp_path, editor
):
    (workspace / 'my "é".toml').write_text("command = ['sh']\nready = '^[$#]$'")
    output = run_cli("setup", editor, "--profile", 'my "é".toml', "--", "-s", "a b").stdout
    if editor == "toad":
        # Toad runs the command in the user's shell, so it inherits PATH.
        command, *args = shlex.split(shlex.split(output)[2])
        agent = {"env": {"PATH": env["PATH"]}, "command": command, "args": args}
    elif editor in LUA_PLUGINS:
        require_program("lua")
        code = f"""function setup(options) {LUA_PLUGINS[editor]} end
        function require() return {{ setup = setup, extend = function(_, own) return own end }} end
        {output} print(agent.env.PATH); print(agent.command); print(table.concat(agent.args, "\\n"))"""
        lines = subprocess.check_output(["lua", "-e", code], text=True, env={"PATH": PATH}).splitlines()
        agent = {"env": {"PATH": lines[0]}, "command": lines[1], "args": lines[2:]}
    else:
        [agents] = json.loads(output).values()
        agent = agents['my "é"']
    assert agent["command"] == str(BINARY.resolve())
    client = Agent(agent["args"], {"HOME": env["HOME"]} | agent["env"])
    assert client.new_session(tmp_path).prompt("echo $1").text == "a b\n"
    client.close()


def test_shell_completions_include_flags(run_cli, env):
    script = run_cli("completions", "bash").stdout
    command = "COMP_WORDS=(acp-wrap replay --ex); COMP_CWORD=2; $(complete -p acp-wrap | grep -o '_acp\\S*')"
    result = subprocess.check_output(
        ["bash", "-c", f"{script}\n{command} acp-wrap --ex replay; echo $COMPREPLY"], env=env
    )
    assert result == b"--explain\n"
    assert all("explain" in run_cli("completions", shell).stdout for shell in ["zsh", "fish", "powershell"])
