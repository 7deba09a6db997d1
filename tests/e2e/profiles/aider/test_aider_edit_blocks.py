"""An edit block in the model's reply is reported once, as a tool call."""

import re
import threading

import pytest

from support.acp_client import allow, create_link, get_call_output, reject
from support.aider import format_edit_block
from support.mock_model.server import get_message_text

BLOCKS = {
    "diff": format_edit_block("a.txt", "one\n", "uno\n"),
    "diff-fenced": "```text\na.txt\n<<<<<<< SEARCH\none\n=======\nuno\n>>>>>>> REPLACE\n```\n",
    "udiff": "```diff\n--- a.txt\n+++ a.txt\n@@ ... @@\n-one\n+uno\n two\n```\n",
    "whole": "**a.txt**\n```\nuno\ntwo\n```\n",
}


@pytest.mark.parametrize("edit_format", BLOCKS)
def test_edit_block_is_pending_tool_call_completed_with_disk_diff(start_aider, model, repo, edit_format):
    reply, resume_event = f"Here it is:\n\n{BLOCKS[edit_format]}\nThat's all.", threading.Event()
    # The reply blocks on `resume_event` in the middle of the word "uno".
    head, tail = reply.split("no\n")
    tokens = [step for token in re.findall(r"(?s).{1,3}", head) for step in (token, 0.002)]
    model.add_reply("go", *tokens, resume_event, "no\n" + tail)
    aider = start_aider("--edit-format", edit_format).new_session(repo)
    turn = aider.start_turn("go", create_link(repo / "a.txt"))
    aider.agent.wait_until(lambda: turn.tool_calls)
    assert [(call["title"], call["statuses"]) for call in turn.tool_calls.values()] == [
        ("Edit a.txt", ["pending"])
    ]
    resume_event.set()
    aider.wait_for_turn(turn)
    # The file name precedes its block, so a prefix of it may already have been streamed.
    assert re.fullmatch(r"Here it is:\n\n(\*?\*?a?\.?t?x?t?\*?\*?\n?)That's all\.", turn.text)
    assert [call["status"] for call in turn.tool_calls.values()] == ["completed"]
    assert turn.diffs == [(str(repo / "a.txt"), "one\ntwo\n", "uno\ntwo\n")]
    aider.prompt("/exit")
    aider.prompt("And?")
    assert reply in [get_message_text(message).strip() for message in model.requests[-1]]


def test_rejected_file_creation_keeps_block_in_tool_call(aider, model, repo):
    block = format_edit_block("pkg/x.py", "", "x = 1\n")
    model.add_reply("go", block)
    turn = aider.prompt("go", policy=reject)
    tool_call = turn.permission_messages[0]["params"]["toolCall"]
    assert tool_call["title"] == "Create pkg/x.py"
    assert [(diff["path"], diff["newText"]) for diff in tool_call["content"]] == [
        (str(repo / "pkg/x.py"), "x = 1\n")
    ]
    [call] = turn.tool_calls.values()
    assert (turn.text, call["status"], block in get_call_output(call)) == ("", "failed", True)
    [call] = aider.prompt("go", policy=allow).tool_calls.values()
    assert (call["title"], call["status"]) == ("Create pkg/x.py", "completed")


def test_mismatched_block_fails_and_matching_block_gets_diff(aider, model, repo):
    mismatched_block = format_edit_block("b.txt", "absent\n", "x\n")
    model.add_reply("failed to match", "I give up.")
    model.add_reply(
        "go", format_edit_block("a.txt", "one\n", "uno\n") + "And:\n\n", 0.1, mismatched_block, 0.1
    )
    turn = aider.prompt("go", create_link(repo / "a.txt"), create_link(repo / "b.txt"))
    applied, failed = turn.tool_calls.values()
    assert (applied["status"], failed["status"], mismatched_block in get_call_output(failed)) == (
        "completed",
        "failed",
        True,
    )
    assert turn.diffs == [(str(repo / "a.txt"), "one\ntwo\n", "uno\ntwo\n")]


def test_cancelled_or_unapplied_block_remains_visible(aider, model, repo):
    block = format_edit_block("a.txt", "one\n", "uno\n")
    # The reply stops in the middle of the block.
    model.add_reply("slow", block[:36], threading.Event())
    turn = aider.start_turn("slow", create_link(repo / "a.txt"))
    aider.agent.wait_until(lambda: turn.tool_calls)
    aider.cancel(turn)
    assert block[:32] in get_call_output(turn.get_tool_calls("edit")[0])
    model.add_reply("why", block)
    assert block in get_call_output(aider.prompt("/ask why").get_tool_calls("edit")[0])
    aider.call("session/set_mode", modeId="ask")
    assert aider.prompt("why").text == block


def test_non_edit_code_blocks_remain_reply_text(aider, model):
    reply = "main.py\n```python\nx\n```\n```\nword\n<<<<<<< HEAD\n```\nEnd"
    model.add_reply("show", reply)
    turn = aider.prompt("show")
    assert (turn.text, turn.tool_calls) == (reply, {})
