"""Builds mock model tool calls in each coding agent's format, and runs turns that use them."""

from pathlib import Path

from support.acp_client import PermissionPolicy, Session, Turn, allow
from support.mock_model.server import MockModel
from support.mock_model.steps import ReplyStep, ToolCall
from support.paths import MOCK_TOOLS
from support.programs import PROGRAMS


def create_shell_call(name: str, command: str) -> ReplyStep:
    """Returns the reply step that runs `command` in agent `name`."""
    create_call = PROGRAMS[name].create_shell_step
    return create_call(command) if create_call else ToolCall("bash", {"command": command})


def create_patch_call(*lines: str) -> ToolCall:
    """Returns the tool call that makes codex apply a patch of `lines`."""
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return ToolCall("exec_command", {"cmd": f"apply_patch <<'END'\n{text}\nEND"})


def create_edit_call(name: str, path: Path | str, old: str, new: str) -> ToolCall:
    """Returns the tool call that replaces `old` with `new` in `path`, in agent `name`."""
    if name.startswith("codex"):
        return create_patch_call(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")
    if name == "pi":
        return ToolCall("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})
    return ToolCall("Edit", {"file_path": str(path), "old_string": old, "new_string": new})


def run_scripted_turn(
    session: Session,
    model: MockModel,
    *replies: ReplyStep | list[ReplyStep],
    policy: PermissionPolicy = allow,
) -> Turn:
    """Runs a turn in which the model sends `replies` in order. A list of steps is one reply."""
    trigger = f"Task {len(model.requests)}:"
    for reply in [*replies, "Done."]:
        model.add_reply(trigger, *(reply if isinstance(reply, list) else [reply]))
    return session.prompt(trigger, policy=policy)


def set_config_option(session: Session, category: str, value: str) -> None:
    assert "result" in session.call("session/set_config_option", configId=category, value=value)


PI_DIALOG_ARGS = ["--extension", MOCK_TOOLS / "dialogs.mjs"]


def get_request_diffs(message):
    """Returns the path, old text and new text of each diff in the permission request `message`."""
    parts = [part for part in message["params"]["toolCall"]["content"] if part["type"] == "diff"]
    return [(part["path"], part.get("oldText"), part["newText"]) for part in parts]
