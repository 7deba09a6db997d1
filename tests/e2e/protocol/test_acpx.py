"""Interoperability with acpx, a third-party ACP client."""

import json
import shlex
import subprocess

import psutil

from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.paths import BINARY
from support.programs import PATH


def test_acpx_edits_runs_command_and_resumes_session(env, repo, model, require_program):
    require_program("acpx")
    env["PATH"] = PATH
    command = shlex.join([str(BINARY), "--profile", "aider", "--", *AIDER_ARGS])

    def run_acpx(*args):
        flags = ["--agent", command, "--approve-all", "--format", "json", "--ttl", "1"]
        result = subprocess.run(
            ["acpx", *flags, *args], env=env, cwd=repo, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result
        return [json.loads(line) for line in result.stdout.splitlines()]

    reply = format_edit_block("new.txt", "", "fresh\n") + format_shell_block("echo checked")
    model.add_reply("PELICAN", reply)
    run_acpx("sessions", "new")
    try:
        messages = run_acpx("prompt", "PELICAN")
        updates = [
            message["params"]["update"] for message in messages if message.get("method") == "session/update"
        ]
        chunks = [update for update in updates if update["sessionUpdate"] == "agent_message_chunk"]
        assert "".join(chunk["content"]["text"] for chunk in chunks) == format_shell_block("echo checked")
        assert (repo / "new.txt").read_text() == "fresh\n" and "checked\\n" in json.dumps(updates)
        # The agent process exits when the --ttl of 1 s expires.
        agents = [
            process
            for process in psutil.process_iter(["exe", "cwd"])
            if process.info == {"exe": str(BINARY), "cwd": str(repo)}
        ]
        _, running_processes = psutil.wait_procs(agents, timeout=30)
        assert not running_processes
        run_acpx("set-mode", "ask")
        run_acpx("prompt", "Which word?")
        assert "PELICAN" in model.last_context and "expert code analyst" in model.last_context
    finally:
        run_acpx("sessions", "close")
