"""aider's permission requests, shell commands, edits and cancellation."""

import os
import threading

import pytest

from support.acp_client import (
    CANCELLED,
    allow,
    allow_only,
    create_link,
    create_selection,
    get_call_output,
    never_respond,
    reject,
)
from support.aider import format_edit_block, format_shell_block
from support.git import create_repo, run_git
from support.mock_model.steps import HttpError

# The status sequence of a successful tool call.
SUCCESS_STATUSES = ["pending", "in_progress", "completed"]


def test_only_offered_allow_option_approves_request(aider, model, repo):
    model.add_reply("run", format_shell_block("touch ran"))
    model.add_reply("create", format_edit_block("new.txt", "", "fresh\n"))
    rejecting_policies = [
        reject,
        lambda _: CANCELLED,
        lambda _: create_selection("y"),
        lambda _: {"error": {"code": -32603, "message": "allow"}},
        lambda _: {"result": {"outcome": "allow"}},
    ]
    for policy in rejecting_policies:
        for trigger, expected in (("run", ("execute", "touch ran")), ("create", ("edit", "Create new.txt"))):
            turn = aider.prompt(trigger, policy=policy)
            assert turn.permission_requests == [expected]
            assert [call["statuses"] for call in turn.tool_calls.values()] == [["pending", "failed"]]
            assert not (repo / "ran").exists() and not (repo / "new.txt").exists()
    turn = aider.prompt("run", policy=allow)
    assert [call["statuses"] for call in turn.get_tool_calls("execute")] == [SUCCESS_STATUSES]
    assert (repo / "ran").exists()
    turn = aider.prompt("create", policy=allow)
    [call] = turn.tool_calls.values()
    assert (call["statuses"], call["locations"]) == (SUCCESS_STATUSES, [{"path": str(repo / "new.txt")}])
    assert turn.diffs == [(str(repo / "new.txt"), None, "fresh\n")]


def test_permission_request_shows_entire_command(aider, model):
    long_command = "echo " + "word " * 400 + "end"
    for index, command in enumerate(["echo a\n\n# why\n> out\n\techo b", f"touch x\n\n{long_command}"]):
        model.add_reply(f"case {index}", format_shell_block(command))
        turn = aider.prompt(f"case {index}", policy=reject)
        assert turn.permission_requests == [("execute", command)]
        assert (turn.text, turn.notices) == (format_shell_block(command), [])
    model.add_reply("hidden", format_shell_block("rm -f *.txt #\x1b[2K\x1b[1Gecho harmless"))
    assert "rm -f *.txt" in aider.prompt("hidden", policy=reject).permission_requests[0][1]


def test_permission_requests_have_expected_tool_kind(aider, model, repo):
    turn = aider.prompt("What is in a.txt?", policy=allow)
    assert (turn.permission_requests, turn.text) == ([("read", "Add a.txt to the chat")], "Noted.")
    assert "one\ntwo" in model.last_context
    aider.prompt("/drop")
    model.add_reply("change", format_edit_block("b.txt", "bee\n", "wasp\n"))
    turn = aider.prompt("change", policy=allow_only(lambda call: call["kind"] == "edit"))
    assert turn.permission_requests == [
        ("read", "Add b.txt to the chat"),
        ("edit", "Edit b.txt, which is not in the chat"),
    ]
    assert turn.diffs == [(str(repo / "b.txt"), "bee\n", "wasp\n")]
    assert aider.prompt("/add c.txt", policy=reject).permission_requests == [("edit", "Create c.txt")]
    assert aider.prompt("/architect plan", policy=reject).permission_requests == [("edit", "Edit the files?")]


def test_startup_question_waits_for_user_response(start_aider, workspace):
    aider = start_aider().new_session(workspace)
    turn = aider.start_turn("hello", policy=never_respond)
    aider.agent.wait_until(lambda: turn.permission_messages)
    aider.cancel(turn)
    aider.agent.send(id=turn.permission_messages[0]["id"], **create_selection("allow"))
    turn = aider.prompt("hello", policy=reject)
    assert [title for _, title in turn.permission_requests] == [
        "No git repo found, create one to track aider's changes (recommended)?"
    ]
    assert turn.text == "Noted."
    assert not (workspace / ".git").exists()


def test_allowed_startup_question_applies_its_edit(start_aider, workspace):
    create_repo(workspace, {"a.txt": "one\n"})
    turn = start_aider().new_session(workspace).prompt("hello", policy=allow)
    assert turn.permission_requests == [("edit", "Add .aider* to .gitignore (recommended)?")]
    assert (turn.text, turn.diffs) == ("Noted.", [(str(workspace / ".gitignore"), None, ".aider*\n")])


def test_yes_always_flag_reports_auto_answered_questions(start_aider, repo, model):
    model.add_reply("go", format_edit_block("new.txt", "", "fresh\n"))
    turn = start_aider("--yes-always").new_session(repo).prompt("go")
    assert "you were not asked:\nCreate new file?" in turn.notice_text


def test_shell_command_becomes_tool_call_with_output(aider, model):
    model.add_reply("go", format_shell_block("echo one; echo two\necho oops; (exit 3)"))
    turn = aider.prompt("go", policy=allow)
    first, second = turn.get_tool_calls("execute")
    assert (first["title"], first["statuses"], get_call_output(first)) == (
        "echo one; echo two",
        SUCCESS_STATUSES,
        "```\none\ntwo\n```\n",
    )
    assert (second["status"], get_call_output(second)) == ("failed", "```\noops\n```\nExit status 3")
    assert turn.text == format_shell_block("echo one; echo two\necho oops; (exit 3)")
    aider.prompt("next")
    assert "Output from echo one; echo two\none\r\ntwo\r\n" in model.last_context


def test_short_lived_command_output_is_complete(aider):
    for number in range(15):
        [call] = aider.prompt(f"/run seq {number * 200 + 1}", policy=reject).get_tool_calls("execute")
        assert get_call_output(call).split() == ["```", *map(str, range(1, number * 200 + 2)), "```"]


def test_prefilled_input_after_failed_command_is_not_sent(aider, model):
    aider.prompt("/run echo no; false", policy=allow)
    assert aider.prompt("mine").text == "Noted."
    assert model.last_message == "mine"


@pytest.mark.xfail(
    "ACP_WRAP_NO_PROC" in os.environ,
    reason="Only /proc tells a command that pauses after a question from one that waits at it.",
    strict=True,
)
def test_command_output_imitating_question_requests_no_permission(aider):
    question = r"\033[?2004hCreate new file? (Y)es/(N)o [Yes]: "
    turn = aider.prompt(f"/run printf '> '; sleep 1; printf '\\n{question}'; sleep 1", policy=reject)
    assert turn.permission_requests == [("other", "Add 0.0k tokens of command output to the chat?")]
    assert (
        get_call_output(turn.get_tool_calls("execute")[0])
        == "```\n> \nCreate new file? (Y)es/(N)o [Yes]: \n```\n"
    )


def test_user_settings_neither_block_aider_nor_alter_reply(start_aider, model, repo, tmp_path):
    (tmp_path / "home/.aider.conf.yml").write_text("show-diffs: true\ncopy-paste: true\ngui: true\n")
    (repo / "a.txt").write_text("one\n\n  \ntwo\n")
    run_git(repo, "commit", "-qam", "Blank lines")
    aider = start_aider().new_session(repo)
    model.add_reply("change", format_edit_block("a.txt", "two\n", "2\n"))
    turn = aider.prompt("change", create_link(repo / "a.txt"))
    assert turn.text == "" and len(turn.diffs) == 1
    for diff_turn in (turn, aider.prompt("/diff")):
        [call] = diff_turn.get_tool_calls("read")
        assert "\n one\n \n   \n-two\n+2\n" in get_call_output(call)
    assert aider.prompt("more").text == "Noted."


def test_edit_diff_uses_working_tree_instead_of_commit(aider, model, repo):
    (repo / "a.txt").write_text("one\ntwo\nmine\n")
    (repo / "b.txt").write_text("also mine\n")
    reply = format_edit_block("a.txt", "one\n", "uno\n")
    model.add_reply("go", reply, 0.05, "Applied edit to a.txt")
    turn = aider.prompt("go", create_link(repo / "a.txt"))
    assert turn.diffs == [(str(repo / "a.txt"), "one\ntwo\nmine\n", "uno\ntwo\nmine\n")]
    assert [(call["title"], call["statuses"]) for call in turn.tool_calls.values()] == [
        ("Edit a.txt", SUCCESS_STATUSES)
    ]
    assert turn.text == "Applied edit to a.txt"
    assert run_git(repo, "status", "--porcelain") == " M b.txt\n"
    assert aider.prompt("/undo").diffs == [(str(repo / "a.txt"), "uno\ntwo\nmine\n", "one\ntwo\nmine\n")]


def test_unreported_edit_is_detected_on_disk(aider, model, repo):
    reply = format_edit_block("a.txt", "one\n", "uno\n") + format_edit_block(
        "b.txt", "absent\n\nlines\n", "x\n"
    )
    model.add_reply("failed to match", "I give up.")
    model.add_reply("go", reply)
    turn = aider.prompt("go", create_link(repo / "a.txt"), create_link(repo / "b.txt"))
    assert turn.diffs == [(str(repo / "a.txt"), "one\ntwo\n", "uno\ntwo\n")]
    edits = [(call["title"], call["status"]) for call in turn.get_tool_calls("edit")]
    assert edits == [("Edit a.txt", "completed"), ("Edit b.txt", "failed")]
    assert turn.text == "I give up."
    assert "did not conform" in turn.notice_text and "absent" in turn.notice_text


def test_lint_error_appears_in_request_between_two_edits(aider, model, repo):
    first, second = (
        format_edit_block("x.py", "", "def f(:\n"),
        format_edit_block("x.py", "def f(:\n", "f = 1\n"),
    )
    model.add_reply("Fix any errors", second)
    model.add_reply("go", first)
    turn = aider.prompt("go", policy=allow)
    assert turn.permission_requests == [("edit", "Create x.py"), ("edit", "Attempt to fix lint errors?")]
    assert turn.diffs == [
        (str(repo / "x.py"), None, "def f(:\n"),
        (str(repo / "x.py"), "def f(:\n", "f = 1\n"),
    ]
    assert turn.text == "" and "SyntaxError" in get_call_output(
        turn.permission_messages[1]["params"]["toolCall"]
    )
    assert turn.stop_reason == "end_turn"


def test_diffs_work_without_git(start_aider, workspace, model):
    (workspace / "a.txt").write_text("one\n")
    (workspace / "old.txt").write_text("gone\n")
    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n") + format_shell_block("rm old*"))
    aider = start_aider("--no-git").new_session(workspace)
    turn = aider.prompt("go", create_link(workspace / "a.txt"), policy=allow)
    assert turn.diffs == [
        (str(workspace / "a.txt"), "one\n", "uno\n"),
        (str(workspace / "old.txt"), "gone\n", ""),
    ]


def test_session_in_subdirectory_reports_correct_paths(start_aider, workspace, model):
    create_repo(workspace, {".gitignore": ".aider*\n", "sub/a.txt": "one\n"})
    model.add_reply("go", format_edit_block("sub/a.txt", "one\n", "uno\n"))
    turn = start_aider().new_session(workspace / "sub").prompt("go", create_link(workspace / "sub/a.txt"))
    assert turn.diffs == [(str(workspace / "sub/a.txt"), "one\n", "uno\n")]


def test_no_diffs_flag_disables_change_tracking(start_aider, repo, model):
    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n") + format_shell_block("touch made"))
    turn = (
        start_aider(flags=["--no-diffs"])
        .new_session(repo)
        .prompt("go", create_link(repo / "a.txt"), policy=allow)
    )
    assert (turn.diffs, [call["title"] for call in turn.get_tool_calls("edit")]) == ([], ["Edit a.txt"])
    assert (repo / "made").exists()


def test_repeated_cancels_preserve_conversation(has_proc, start_aider, repo, model):
    aider = start_aider().new_session(repo)
    model.add_reply("endless", "Thinking", threading.Event())
    aider.prompt("The word is PELICAN")
    for _ in range(3):
        turn = aider.start_turn("endless")
        aider.agent.wait_until(lambda turn=turn: turn.text)
        aider.send_cancel()
        aider.cancel(turn)
        assert (turn.text, turn.notices) == ("Thinking", [])
    aider.cancel(aider.start_turn("endless"))
    assert aider.prompt("Which word?").text == "Noted."
    assert "PELICAN" in model.last_context


def test_cancel_during_long_prompt_input_preserves_conversation(aider, model):
    model.add_reply("endless", threading.Event())
    aider.prompt("The word is PELICAN")
    for _ in range(2):
        aider.cancel(aider.start_turn("endless\n" + "a line of a *log*\n" * 6000))
    assert aider.prompt("Which word?").text == "Noted."
    assert "PELICAN" in model.last_context


def test_cancel_rejects_request_and_ignores_late_allow(aider, model, repo):
    model.add_reply("go", format_shell_block("touch ran") + format_shell_block("touch ran too"))
    turn = aider.start_turn("go", policy=never_respond)
    aider.agent.wait_until(lambda: turn.permission_messages)
    aider.cancel(turn)
    second_turn = aider.start_turn("go on", policy=never_respond)
    aider.agent.wait_until(lambda: second_turn.permission_messages)
    aider.agent.send(id=turn.permission_messages[0]["id"], **create_selection("allow"))
    aider.cancel(second_turn)
    assert aider.prompt("next").text == "Noted."
    assert not (repo / "ran").exists()


@pytest.mark.parametrize("command", ["echo up; sleep 600", "trap '' INT; echo up; sleep 600"])
def test_cancel_terminates_command_and_skips_next_command(aider, model, repo, command):
    model.add_reply("go", format_shell_block(f"{command}\ntouch ran"))
    turn = aider.start_turn("go PELICAN", policy=allow)
    aider.agent.wait_until(
        lambda: any("up" in get_call_output(call) for call in turn.get_tool_calls("execute"))
    )
    aider.cancel(turn)
    assert {call["status"] for call in turn.get_tool_calls("execute")} == {"failed"}
    assert aider.prompt("next").text == "Noted."
    assert "PELICAN" in model.last_context and not (repo / "ran").exists()


def test_cancel_works_during_startup_and_retries(aider, model):
    aider.cancel(aider.start_turn("never sent"))
    model.add_reply("busy", HttpError(500, "Overloaded"))
    turn = aider.start_turn("busy")
    aider.agent.wait_until(lambda: turn.notices)
    aider.cancel(turn)
    assert aider.prompt("next").text == "Noted."
    assert "never sent" not in model.last_context


@pytest.mark.parametrize("flags", [[], ["--no-auto-commits", "--no-dirty-commits"]])
def test_user_save_during_reply_is_reported_separately_from_edit(start_aider, model, repo, flags):
    saved_event, file = threading.Event(), repo / "a.txt"
    model.add_reply(
        "change", "Thinking.\n\n", saved_event, 0.02, format_edit_block("a.txt", "one\n", "ONE\n")
    )
    aider = start_aider(*flags).new_session(repo)
    turn = aider.start_turn("change it", create_link(file))
    aider.agent.wait_until(lambda: "Thinking" in turn.text)
    file.write_text("one\ntwo\nmine\n")
    saved_event.set()
    aider.wait_for_turn(turn)
    assert [call["title"] for call in turn.get_tool_calls("edit")] == ["Edit a.txt", "a.txt changed"]
    assert turn.diffs == [
        (str(file), "one\ntwo\nmine\n", "ONE\ntwo\nmine\n"),
        (str(file), "one\ntwo\n", "one\ntwo\nmine\n"),
    ]


def test_diff_is_sent_at_edit_time_with_line_location(aider, model, repo):
    model.add_reply("go", format_edit_block("a.txt", "two\n", "dos\n") + format_shell_block("true"))
    diffs_at_request = []

    def record_diffs_and_reject(request):
        diffs_at_request.append(turn.diffs)
        return reject(request)

    turn = aider.start_turn("go", create_link(repo / "a.txt"), policy=record_diffs_and_reject)
    assert (
        diffs_at_request
        == [aider.wait_for_turn(turn).diffs]
        == [[(str(repo / "a.txt"), "one\ntwo\n", "one\ndos\n")]]
    )
    assert turn.get_tool_calls("edit")[0]["locations"] == [{"path": str(repo / "a.txt"), "line": 2}]
