"""Tests aider in Toad, inside tmux. Run it with `tests/editors/run`."""

import json
import shlex
import subprocess
import sys
import threading
import time

import pytest

from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.git import run_git
from support.message_log import MessageLog
from support.paths import ROOT, TARGET_DIRECTORY
from support.polling import wait_until


# Toad does not signal input readiness, so each action has a fixed delay.
class Toad:
    def __init__(self, env, workspace, command, log):
        self.env, self.log, self.socket = env, log, workspace.parent / "tmux"
        self.run_tmux("new-session", "-d", "-x", "130", "-y", "70", "-c", workspace, shlex.join(command))

    def run_tmux(self, *args):
        return subprocess.check_output(["tmux", "-u", "-S", self.socket, *args], env=self.env, text=True)

    def wait_for_text(self, text):
        wait_until(lambda: text in self.run_tmux("capture-pane", "-p"))

    def press_keys(self, *keys):
        for key in keys:
            time.sleep(0.7)
            self.run_tmux("send-keys", key)

    def send_prompt(self, text):
        time.sleep(1.5)
        # Unlike typed text, a paste does not open the completion list.
        self.run_tmux("set-buffer", text, ";", "paste-buffer", "-p")
        self.press_keys("Enter")
        self.log.wait_for_message("session/prompt")

    def save_screenshot(self, name):
        time.sleep(1)
        (TARGET_DIRECTORY / "screenshots").mkdir(exist_ok=True)
        (TARGET_DIRECTORY / f"screenshots/toad-{name}.txt").write_text(self.run_tmux("capture-pane", "-p"))


@pytest.fixture
def toad(run_cli, env, repo, tmp_path):
    log, config = MessageLog(tmp_path / "messages"), tmp_path / "home/.config/toad"
    config.mkdir(parents=True)
    (config / "toad.json").write_text(json.dumps({"statistics": {"allow_collect": False}}))
    command = shlex.split(
        run_cli("setup", "toad", "--profile", "aider", "--approvals", "review", "--", *AIDER_ARGS).stdout
    )
    command[0] = str(ROOT / ".tools/toad/bin/toad")
    command[2] = (
        f"{shlex.join([sys.executable, str(ROOT / 'tests/editors/proxy.py'), str(log.path)])} {command[2]}"
    )
    toad = Toad(env, repo, command, log)
    yield toad
    toad.save_screenshot("end")
    toad.run_tmux("kill-server")


def test_edit_review_command_cancel_and_reload_work_in_editor(toad, model, repo):
    model.add_reply("translate", "I will translate it.\n\n" + format_edit_block("a.txt", "one\n", "uno\n"))
    model.add_reply("check", format_shell_block("echo checked"))
    model.add_reply("slow", "This takes long", threading.Event())
    toad.log.wait_for_message("available_commands_update")
    toad.send_prompt("/add a.txt")
    toad.log.wait_for_message("stopReason")
    toad.send_prompt("translate it")
    toad.wait_for_text("Revert")
    toad.save_screenshot("review")
    assert (repo / "a.txt").read_text() == "uno\ntwo\n"
    toad.press_keys("r")
    toad.log.wait_for_message("stopReason")
    assert (repo / "a.txt").read_text() == "one\ntwo\n" and run_git(
        repo, "rev-list", "--count", "HEAD"
    ) == "1\n"

    toad.send_prompt("check it")
    for key in "ar":
        toad.log.wait_for_message("session/request_permission")
        toad.save_screenshot("command")
        toad.press_keys(key)
    toad.log.wait_for_message("stopReason")

    toad.send_prompt("slow one")
    toad.wait_for_text("This takes long")
    toad.press_keys("Escape", "Escape")
    toad.log.wait_for_message('"stopReason":"cancelled"')
    toad.save_screenshot("cancelled")

    # The home screen lists earlier sessions.
    toad.run_tmux("respawn-pane", "-k", str(ROOT / ".tools/toad/bin/toad"))
    toad.wait_for_text("Resume")
    toad.press_keys("C-r")
    toad.save_screenshot("threads")
    toad.press_keys("Enter")
    toad.log.wait_for_message("session/load")
    toad.wait_for_text("I will translate it")
