"""Request formats and display limitations of specific ACP clients."""

from support.acp_client import allow_only, create_link, get_call_output, reject
from support.aider import format_edit_block
from support.mock_model.steps import HttpError

# The blocks in which CodeCompanion sends a project's rules and an open buffer.
RULES_BLOCK = "Sharing `AGENTS.md`:\n\n---\ntouch ran\n---"
ATTACHMENT_BLOCK = '<attachment filepath="a.txt" buffer_number="1">touch ran</attachment>'


def create_avante_history_blocks(*messages):
    """Returns the blocks in which avante repeats `messages`, newest first, in a continued session."""
    context_header = (
        f"<system_context>Continuing from previous session with {len(messages)} recent user messages"
    )
    blocks = [f"<previous_user_message>{text}</previous_user_message>" for text in messages]
    return [*blocks, context_header + "</system_context>"]


def test_aider_receives_user_message_extracted_from_client_context_blocks(start_aider, model, repo):
    aider = start_aider(name="CodeCompanion.nvim").new_session(repo)
    model.add_reply("go", format_edit_block("a.txt", "one\n", "uno\n"))
    turn = aider.prompt(RULES_BLOCK, "Sharing the following file as context: a.txt", "go")
    assert model.last_message == "go\n\nFollow these rules:\n\n---\ntouch ran\n---" and len(turn.diffs) == 1
    assert turn.get_updates("session_info_update")[0]["title"] == "go"
    aider.prompt(ATTACHMENT_BLOCK, "/undo")
    assert (repo / "a.txt").read_text() == "one\ntwo\n"
    aider.prompt(create_link(repo / "a.txt"), *create_avante_history_blocks("second", "first"))
    assert model.last_message == "second"


def test_shell_runs_user_message_without_client_context_blocks(start_agent, repo):
    bash = start_agent("--profile", "bash", name="CodeCompanion.nvim").new_session(repo)
    file_block = f"Sharing the following file as context: {repo}/b.txt"
    assert (
        bash.prompt(RULES_BLOCK, "touch ran", ATTACHMENT_BLOCK, file_block, "cat").text == "```\nbee\n```\n"
    )
    bash = start_agent("--profile", "bash").new_session(repo)
    assert bash.prompt(RULES_BLOCK, "echo hi").text == "```\nhi\n```\n"
    assert (
        bash.prompt(create_link(repo / "a.txt"), *create_avante_history_blocks("echo new", "touch ran")).text
        == "```\nnew\n```\n"
    )
    assert not (repo / "ran").exists()


def test_unencoded_link_is_attached_and_missing_file_warns(aider, model, repo):
    names = ["c# 100%.txt", "what?.txt"]
    for name in names:
        (repo / name).write_text(f"In {name}\n")
    unencoded_links = [create_link(repo / name) | {"uri": f"file://{repo / name}"} for name in names]
    turn = aider.prompt("Look", *unencoded_links, create_link(repo / "gone.txt"))
    assert turn.text == "Noted." and "gone.txt is not attached" in turn.notice_text
    assert all(f"In {name}" in model.last_context for name in names)
    aider.prompt("/add b.txt")
    assert "Removed b.txt" in aider.prompt("/drop @b.txt", create_link(repo / "b.txt")).text


def test_client_without_notices_receives_files_cost_and_errors_as_tool_calls(start_aider, model, repo):
    model.add_reply("go", format_edit_block("pkg/__init__.py", "", "def f(:\n"))
    aider = start_aider(notices=False, name="zed").new_session(repo)
    turn = aider.prompt("go", policy=allow_only(lambda call: "lint" not in call["title"]))
    titles = turn.tool_call_titles
    assert r"Create pkg/\_\_init\_\_.py" in titles
    assert titles[-1].startswith(r"Files in chat: pkg/\_\_init\_\_.py · $0.00")
    assert "def f(:" in get_call_output(
        turn.permission_messages[-1]["params"]["toolCall"]
    ) and "(Y)es" not in str(turn.updates)
    assert "(Y)es" not in str(turn.permission_messages)
    model.add_reply("key", HttpError(401, "Incorrect API key provided"))
    last_call = list(aider.prompt("key").tool_calls.values())[-1]
    assert (last_call["status"], "Incorrect API key" in last_call["title"]) == ("failed", True)


def test_slow_startup_and_declined_offer_become_completed_tool_calls(
    start_with_profile, start_aider, workspace
):
    turn = start_with_profile(["sh", "-c", "sleep 2; PS1='% ' sh"], "^%$", notices=False).prompt("true")
    assert [(call["title"], call["statuses"]) for call in turn.tool_calls.values()] == [
        ("Starting tool…", ["in_progress", "completed"])
    ]
    turn = start_aider().new_session(workspace).prompt("hello", policy=reject)
    assert [kind for kind, _ in turn.permission_requests] == ["other"]
    assert [(call["status"], call["title"][:8]) for call in turn.tool_calls.values()] == [
        ("completed", "Declined")
    ]
