"""Tests aider in Zed, under Xvfb. Run it with `tests/editors/run`."""

import json
import subprocess
import sys
import threading
import time

import pytest

from support.aider import AIDER_ARGS, format_edit_block, format_shell_block
from support.git import run_git
from support.message_log import MessageLog
from support.mock_model.steps import HttpError
from support.paths import ROOT, TARGET_DIRECTORY
from support.polling import wait_until

KEY_BINDINGS = {
    "f1": ["agent::NewExternalAgentThread", {"agent": {"custom": {"name": "aider"}}}],
    "f2": "agent::AllowOnce",
    "f3": "agent::RejectOnce",
    "f4": "agent::KeepAll",
    "f5": "agent::RejectAll",
    "f6": "agent::OpenHistory",
}
OFFLINE_SETTINGS = {
    "telemetry": {"diagnostics": False, "metrics": False},
    "auto_update": False,
    "auto_install_extensions": {"html": False},
    "enable_language_server": False,
    "session": {"trust_all_worktrees": True},
    "agent": {"default_width": 800},
}


# Zed signals neither input readiness nor the end of rendering, so each GUI action has a fixed delay.
class Zed:
    def __init__(self, env, workspace, log):
        self.env, self.log = env, log
        self.command = [ROOT / ".tools/zed/lib/zed/zed-editor", workspace, workspace / "a.txt"]
        self.open()

    def open(self):
        self.process = subprocess.Popen(
            self.command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.run_xdotool("search", "--sync", "--onlyvisible", "--class", "zed", "windowactivate", "--sync")
        # Startup delay: Zed sends no message until it starts an agent.
        time.sleep(3)
        self.run_xdotool("key", "F11")

    def close(self):
        self.process.kill()
        self.process.wait()

    def open_file(self, file):
        self.close()
        self.command[-1] = file
        self.open()

    def run_xdotool(self, *args):
        subprocess.run(["xdotool", *args], env=self.env, check=True, timeout=60, stdout=subprocess.DEVNULL)

    def press_key(self, key):
        time.sleep(1)
        self.run_xdotool("key", key)

    def create_thread(self):
        self.press_key("F1")
        self.log.wait_for_message("available_commands_update")

    def focus_panel(self):
        time.sleep(2)
        self.run_xdotool("mousemove", "1000", "890", "sleep", "0.5", "mousemove", "1000", "895", "click", "1")
        time.sleep(1)

    def press_in_panel(self, key):
        self.focus_panel()
        self.press_key(key)

    def send_prompt(self, text):
        self.focus_panel()
        self.run_xdotool("type", "--delay", "40", text)
        time.sleep(1)
        # The completion list may capture Enter, so click the send button instead.
        self.run_xdotool("mousemove", "1381", "950", "sleep", "0.5", "click", "1")
        self.log.wait_for_message("session/prompt")

    def save_screenshot(self, name):
        time.sleep(1.5)
        (TARGET_DIRECTORY / "screenshots").mkdir(exist_ok=True)
        subprocess.run(
            ["import", "-window", "root", TARGET_DIRECTORY / f"screenshots/zed-{name}.png"],
            env=self.env,
            check=True,
        )


@pytest.fixture
def zed(request, run_cli, env, repo, tmp_path):
    """Starts Zed. The optional fixture parameter is a list of additional arguments for aider."""
    args = [*AIDER_ARGS, *getattr(request, "param", [])]
    log, config = MessageLog(tmp_path / "messages"), tmp_path / "home/.config/zed"
    output = run_cli("setup", "zed", "--profile", "aider", "--approvals", "review", "--", *args).stdout
    settings = json.loads(output)
    agent = settings["agent_servers"]["aider"]
    agent["args"] = [str(ROOT / "tests/editors/proxy.py"), str(log.path), agent["command"], *agent["args"]]
    agent["command"] = sys.executable
    config.mkdir(parents=True)
    (config / "settings.json").write_text(json.dumps(settings | OFFLINE_SETTINGS))
    (config / "keymap.json").write_text(json.dumps([{"bindings": KEY_BINDINGS}]))
    (tmp_path / "run").mkdir(mode=0o700)
    env |= {"DISPLAY": ":77", "XDG_RUNTIME_DIR": str(tmp_path / "run")}
    env |= {"ZED_ALLOW_EMULATED_GPU": "1", "ZED_ALLOW_ROOT": "true"}
    # With the Composite extension enabled, the window stays black.
    display_server = subprocess.Popen(
        ["Xvfb", ":77", "-screen", "0", "1400x1000x24", "-extension", "Composite"]
    )
    wait_until(
        lambda: subprocess.run(["xdotool", "getmouselocation"], env=env, capture_output=True).returncode == 0
    )
    window_manager = subprocess.Popen(["openbox"], env=env, stderr=subprocess.DEVNULL)
    zed = Zed(env, repo, log)
    yield zed
    zed.save_screenshot("end")
    zed.close()
    for process in (window_manager, display_server):
        process.terminate()
        process.wait()


@pytest.mark.parametrize("zed", [["--no-auto-commits"]], indirect=True)
def test_edit_review_command_cancel_and_reload_work_in_editor(zed, model, repo):
    blocks = (
        format_edit_block("a.txt", "one\n", "uno\n")
        + "\n"
        + format_edit_block("pkg/__init__.py", "", "VERSION = 1\n")
    )
    model.add_reply("translate", "I will translate the first line, and add a package.\n\n" + blocks)
    model.add_reply("check", format_shell_block("echo checked"))
    model.add_reply("slow", "This takes long", threading.Event())
    zed.create_thread()
    zed.send_prompt("/add a.txt")
    zed.log.wait_for_message("stopReason")

    zed.send_prompt("translate the first line")
    zed.log.wait_for_message("session/request_permission")
    zed.save_screenshot("create")
    zed.press_in_panel("F2")
    zed.log.wait_for_message("fs/write_text_file")
    zed.log.wait_for_message("stopReason")
    zed.save_screenshot("review")
    assert (repo / "a.txt").read_text() == "uno\ntwo\n"
    zed.press_in_panel("F5")
    wait_until(lambda: (repo / "a.txt").read_text() == "one\ntwo\n")

    zed.send_prompt("check it")
    zed.log.wait_for_message("session/request_permission")
    zed.save_screenshot("command")
    zed.press_in_panel("F2")
    zed.log.wait_for_message("session/request_permission")
    zed.press_in_panel("F3")
    zed.log.wait_for_message("stopReason")
    assert "checked\\n" in zed.log.path.read_text()

    zed.send_prompt("slow one")
    zed.log.wait_for_message("This takes")
    zed.press_in_panel("Escape")
    zed.log.wait_for_message('"stopReason":"cancelled"')
    zed.save_screenshot("cancelled")

    zed.close()
    zed.open()
    zed.create_thread()
    zed.press_in_panel("F6")
    zed.log.wait_for_message("session/list")
    zed.press_key("Return")
    zed.log.wait_for_message("session/load")
    time.sleep(3)  # The delay for Zed to render the loaded thread.
    zed.send_prompt("/ls ")
    zed.log.wait_for_message("Repo files not in the chat")
    zed.save_screenshot("reopened")


def test_committed_edit_is_reverted_by_permission_request(zed, model, repo):
    model.add_reply("translate", format_edit_block("a.txt", "one\n", "uno\n"))
    zed.create_thread()
    zed.send_prompt("/add a.txt")
    zed.log.wait_for_message("stopReason")

    zed.send_prompt("translate the first line")
    zed.log.wait_for_message("session/request_permission")
    zed.save_screenshot("request")
    assert run_git(repo, "show", "HEAD:a.txt") == "uno\ntwo\n"
    zed.press_in_panel("F3")
    zed.log.wait_for_message("stopReason")
    zed.save_screenshot("reverted")
    assert (
        run_git(repo, "show", "HEAD:a.txt") == "one\ntwo\n" and run_git(repo, "status", "--porcelain") == ""
    )


def test_authentication_error_shows_cause(zed, model):
    model.add_reply("hello", HttpError(401, "Incorrect API key provided"))
    zed.create_thread()
    zed.send_prompt("hello")
    zed.log.wait_for_message('"code":-32000')
    zed.save_screenshot("login")
    assert any('"tool_call"' in line and "Incorrect API key" in line for line in zed.log.read_lines())


def test_readme_scenario_applies_edit_and_saves_screenshot(zed, model, repo):
    """Copy target/screenshots/zed-readme.png to docs/zed.png to update the README's picture."""
    old = "    return sum(prices) / len(prices)\n"
    new = "    if not prices:\n        return 0.0\n" + old
    head = 'def total(prices):\n    return sum(prices)\n\n\ndef average(prices):\n    """The mean price."""\n'
    (repo / "cart.py").write_text(head + old)
    run_git(repo, "add", "cart.py")
    run_git(repo, "commit", "--message", "Add the cart")
    reply = "An empty cart divides by zero. I will return `0.0` for it.\n\n" + format_edit_block(
        "cart.py", old, new
    )
    model.add_reply(
        "crashes", reply + "\n" + format_shell_block("python3 -c 'import cart; print(cart.average([]))'")
    )
    zed.open_file(repo / "cart.py")
    zed.create_thread()
    zed.send_prompt("/add cart.py")
    zed.log.wait_for_message("stopReason")

    zed.send_prompt("average() crashes on an empty cart")
    zed.log.wait_for_message("session/request_permission")
    # Without a GPU, rendering lags the messages by several seconds.
    time.sleep(5)
    zed.save_screenshot("readme")
    assert (repo / "cart.py").read_text() == head + new
