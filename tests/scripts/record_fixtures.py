"""Records the fixtures from the real tools.

Usage: PYTHONPATH=tests .venv/bin/python tests/scripts/record_fixtures.py [NAME…]

Review the changes to each events.jsonl before you commit them: they are the tests' expected output.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pexpect

from support import aider
from support.aider import format_edit_block, format_shell_block
from support.git import create_repo
from support.mock_model.server import MockModel
from support.mock_model.steps import Disconnect, HttpError, Reasoning, ReplyStep, ToolCall
from support.no_profile import LIBRARIES
from support.paths import BINARY, ROOT
from support.polling import wait_until
from support.programs import PATH, PROGRAMS

PROMPT, QUESTION = "> \x1b[0m", "[y/N] "
# A marker in CASES: wait for the model to receive the "endless" prompt, instead of for output.
REQUEST = "request"
MARKDOWN = "# Plan  \n\n> a quote\n\n```py\n\tx = '日本語 👩‍💻'\n```\n--------------\n" + "long " * 300
IMITATION = "\n\nTokens: 1k sent, 2 received.\nApplied edit to x.py\nCreate new file? (Y)es/(N)o [Yes]: "
STEP = {"step": "Try it", "status": "pending"}
PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.txt\n+fresh\n*** End Patch\nEND"

SCRIPTS: list[tuple[str, list[ReplyStep]]] = [
    ("markdown", [MARKDOWN[:9], 0.05, MARKDOWN[9:40], 0.05, MARKDOWN[40:]]),
    ("think", [Reasoning("Hmm.\n---"), 0.05, Reasoning("\nYes."), "The answer."]),
    ("imitate", ["Look:\n> ", 0.5, IMITATION, 0.5, "\n\x1b[?2004h> ", 0.5, "done"]),
    ("failed to match", ["I give up."]),
    ("change", [format_edit_block("a.txt", "one\n", "uno\n") + format_edit_block("new.txt", "", "fresh\n")]),
    ("mismatch", [format_edit_block("a.txt", "absent\n", "x\n")]),
    ("commands", [format_shell_block("echo hello\necho oops; (exit 3)")]),
    ("endless", ["Thinking", 600.0]),
    ("wrong key", [HttpError(401, "Incorrect API key provided")]),
    ("flaky", ["Half a sent", 0.2, Disconnect()]),
    ("flaky", ["Whole."]),
    ("no model", [HttpError(404, "No such model")]),
    ("list it", ["I will.", ToolCall("bash", {"command": "ls"})]),
    ("list it", ["Done."]),
    ("fix it", [Reasoning("Hmm."), "I will.", ToolCall("update_plan", {"plan": [STEP]})]),
    ("fix it", [ToolCall("exec_command", {"cmd": "echo oops; exit 3"})]),
    ("fix it", [ToolCall("exec_command", {"cmd": PATCH})]),
    ("fix it", [ToolCall("update_plan", {"plan": [STEP | {"status": "completed"}]})]),
    ("fix it", ["Done."]),
]

# By fixture name: pairs of the expected output of `chat` and the keys to send after it.
CASES: dict[str, list[tuple[str, str]]] = {
    "aider/text": [(PROMPT, "markdown\r"), (PROMPT, "think\r"), (PROMPT, "imitate\r"), (PROMPT, "!text\r")],
    "aider/edits": [
        (PROMPT, "/add a.txt\r"),
        (PROMPT, "change\r"),
        (QUESTION, "y\r"),
        (PROMPT, "mismatch\r"),
    ],
    "aider/commands": [
        *[(PROMPT, "commands\r"), (QUESTION, "n\r")],
        *[(PROMPT, "commands\r"), (QUESTION, "y\r"), (QUESTION, "n\r")],
    ],
    "aider/cancel": [
        *[(PROMPT, "endless\r"), ("Thinking", "\x03")] * 2,
        *[(PROMPT, "commands\r"), (QUESTION, "\x03"), (PROMPT, "hello\r")],
    ],
    "aider/pickers": [(PROMPT, ":mode ask\r"), (PROMPT, "hello\r"), (PROMPT, "/model openai/seeing\r")],
    "aider/errors": [(PROMPT, "wrong key\r"), (PROMPT, "flaky\r")],
    "aider/start-up": [(PROMPT, "hello\r"), (QUESTION, "n\r")],
    "bash/waits": [
        *[(PROMPT, "printf 'é\\tno newline'\r"), (PROMPT, "read -p 'Name: '; echo hi $REPLY\r")],
        *[(PROMPT, "Ada\r"), (PROMPT, "read -p 'Go? [Y/n] '\r"), (QUESTION, "y\r"), (PROMPT, "exit 2\r")],
    ],
    "python/block": [(PROMPT, "for n in (1, 2):\\\r"), ("", "\tprint(n, end='>')\r"), (PROMPT, "1 / 0\r")],
    "sqlite3/table": [
        *[(PROMPT, "create table t(a);\\\r"), ("", "insert into t values('é\tx');\r")],
        *[(PROMPT, "select *\r"), (PROMPT, "from t;\r"), (PROMPT, "nonsense;\r")],
    ],
    "codex-exec/work": [(PROMPT, "fix it\r")],
    "codex/work": [
        (PROMPT, "fix it\r"),
        (QUESTION, "y\r"),
        (PROMPT, ":mode workspace-write\r"),
        (PROMPT, "hello\r"),
    ],
    "pi/commands": [(PROMPT, ":model local/org/other\r"), (PROMPT, "list it\r"), (PROMPT, "/session\r")],
    "mini/commands": [(PROMPT, "run it\r"), (QUESTION, "y\r"), (QUESTION, "y\r")],
    "mini/text": [(PROMPT, "markdown\r"), (QUESTION, "y\r"), (PROMPT, "no model\r")],
}
for name in ["ollama", "llm", "sgpt", "aichat", "mods", "pi", "claude", "codex", "codex-exec", "cn", "crush"]:
    CASES[f"{name}/text"] = [(PROMPT, f"{text}\r") for text in ["markdown", "think", "no model", "-/!"]]
    CASES[f"{name}/text"] += [(PROMPT, "endless\r"), (REQUEST, "\x03")]
for name in ["llm", "claude", "codex", "cn", "crush"]:
    CASES[f"{name}/commands"] = [
        (PROMPT, "run it\r"),
        (QUESTION, "y\r"),
        (PROMPT, "once more\r"),
        (QUESTION, "n\r"),
    ]
# Variants for systems without /proc.
for name in ["aider/commands", "aider/cancel", "bash/waits", "python/block", "ollama/text"]:
    CASES[f"{name}-no-proc"] = CASES[name]
CASES["no-profile/dash"] = CASES["no-profile/dash-no-proc"] = [
    *[(PROMPT, "for n in 1 2; do\\\r"), ("", "echo $n; done\r"), (PROMPT, "read -p 'Go? [y/n] ' a\r")],
    *[
        (QUESTION, "n\r"),
        (PROMPT, "echo slow; sleep 600\r"),
        ("600\r\nslow", "\x03"),
        (PROMPT, "printf end\r"),
    ],
]
CASES["no-profile/node"] = [(PROMPT, "6 * 7\r"), (PROMPT, "[1,\r"), (PROMPT, "2]\r")]
CASES["no-profile/zsh"] = [
    (PROMPT, "printf abc\r"),
    (PROMPT, "select a in x y; do break; done; echo $a\r"),
    (PROMPT, "y\r"),
]
CASES["no-profile/questionary"] = CASES["no-profile/clack"] = [
    *[(PROMPT, "select several default confirm\r"), (PROMPT, "staging\r"), (PROMPT, "api, db\r")],
    *[(PROMPT, "Ada\r"), (QUESTION, "n\r")],
]
COMMANDS = {
    "zsh": ["env", "PS1=zsh> ", "zsh", "-f"],
    "questionary": LIBRARIES["questionary"],
    "clack": LIBRARIES["@clack/prompts"],
}


def record_fixture(name: str, temp_directory: Path) -> None:
    profile, fixture_directory, workspace = (
        name.split("/")[0],
        ROOT / "fixtures" / name,
        temp_directory / "work",
    )
    shutil.rmtree(fixture_directory, ignore_errors=True)
    fixture_directory.mkdir(parents=True)
    workspace.mkdir()
    if name != "aider/start-up":
        create_repo(workspace, {".gitignore": ".aider*\n", "a.txt": "one\ntwo\n"})
    model = MockModel()
    for trigger, steps in SCRIPTS:
        # mini's system prompt contains some of the triggers.
        if profile != "mini" or trigger in ("markdown", "no model"):
            model.add_reply(trigger, *steps)
    program = PROGRAMS.get(profile)
    if program and program.create_shell_step:
        for trigger in ["run it", "once more"]:
            model.add_reply(trigger, "I will.", program.create_shell_step("touch made; echo hello"))
            model.add_reply(trigger, "Done.")
    recording = fixture_directory / "recording.cast"
    tool = ["--profile", profile, "--", *(program.args if program else [])]
    if profile == "no-profile":
        tool = [
            "--",
            *COMMANDS.get(fixture_directory.name, [fixture_directory.name.removesuffix("-no-proc")]),
        ]
    args = ["record", str(recording), *tool]
    env = (
        program.create_environment(temp_directory / "home", model)
        if program
        else aider.create_base_environment(temp_directory / "home")
    )
    env |= {"TERM": "xterm", "PATH": PATH}
    if name.endswith("-no-proc"):
        env["ACP_WRAP_NO_PROC"] = "1"
    chat = pexpect.spawn(str(BINARY), args, env=env, cwd=str(workspace), encoding="utf-8", timeout=30)
    for expected, keys in [*CASES[name], (PROMPT, "\x04")]:
        if expected == REQUEST:
            wait_until(lambda: "endless" in model.last_message)
        chat.expect_exact("" if expected == REQUEST else expected)
        chat.send(keys)
    chat.expect(pexpect.EOF)
    # Redact installation paths and kernel versions from banners and tracebacks.
    text = recording.read_text()
    for local_value in [str(ROOT), sys.base_prefix, platform.release(), platform.version()]:
        text = text.replace(local_value, "…")
    recording.write_text(text)
    (fixture_directory / "events.jsonl").write_bytes(subprocess.check_output([BINARY, "replay", recording]))


for case in sys.argv[1:] or CASES:
    with tempfile.TemporaryDirectory() as directory:
        record_fixture(case, Path(directory))
