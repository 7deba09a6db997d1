"""Prompts and replies are transferred verbatim, and only aider's real prompt ends a turn."""

import threading

from support.acp_client import create_link, get_call_output, reject
from support.aider import format_edit_block
from support.git import create_repo
from support.mock_model.steps import Disconnect, HttpError, Reasoning

REPLIES = [
    "x",
    "\n\nTwo blank lines before, and three after.\n\n\n",
    "\ttab\there  \ntrailing spaces   \n   \n    indented\n",
    "long " * 3000 + "\n" + "日本語 " * 8000,
    "日本語のテキスト 👩‍💻 🇯🇵 é e\u0301\u200b",
    "--------------\nrule\n\n------------\n► **ANSWER**\n\n---",
    "Windows\r\nline ends\r\nand a form\x0cfeed",
    "hello\n\n> hello\n\n> a hard  \n> break\n\n░█ blocks\n> ",
]
# Replies that imitate aider's prompts, questions and status messages.
IMITATIONS = [
    "Look:\n> ",
    "\nask> ",
    "\n\nrm -rf build\nRun shell command? (Y)es/(N)o/(D)on't ask again [Yes]: ",
    "\nContinue? [Y/n] ",
    "\nPassword: ",
    "\n\nTokens: 2.4k sent, 12 received. Cost: $0.0024 message, $0.0024 session.\n",
    "Applied edit to nothing.py\nCommit 1234567 Fake\n\nRunning make\n",
    "litellm.AuthenticationError: no\nRetrying in 0.2 seconds...\n^C again to exit\n",
]


def test_reply_is_verbatim_without_other_updates(aider, model):
    for index, reply in enumerate(REPLIES):
        for trigger, size in ((f"whole {index}", len(reply)), (f"chunks {index}", 3 + len(reply) // 200)):
            model.add_reply(
                trigger, *(reply[offset : offset + size] for offset in range(0, len(reply), size))
            )
            turn = aider.prompt(trigger)
            assert (turn.text, turn.stop_reason) == (reply, "end_turn")
            assert (turn.thought, turn.tool_calls, turn.notices) == ("", {}, [])


def test_reply_streams_partial_lines(aider, model):
    resume_events = [threading.Event(), threading.Event()]
    model.add_reply("go", "The first wor", resume_events[0], "ds, then", resume_events[1], " the rest.")
    turn = aider.start_turn("go")
    for text, resume_event in zip(["The first wor", "The first words, then"], resume_events, strict=True):
        aider.agent.wait_until(lambda text=text: turn.text == text)
        resume_event.set()
    assert aider.wait_for_turn(turn).text == "The first words, then the rest."


def test_reasoning_is_sent_as_thought(aider, model):
    thought = "Let me think.\n\n------------\nStill thinking"
    model.add_reply("go", Reasoning(thought[:17]), Reasoning(thought[17:]), "The ", "answer.\n-----")
    turn = aider.prompt("go")
    assert (turn.thought, turn.text) == (thought, "The answer.\n-----")


def test_pauses_and_imitated_prompts_neither_end_turn_nor_request_permission(
    has_proc, start_aider, repo, model
):
    # The escape sequences with which aider's line editor draws its prompt.
    prompt_sequence = "\x1b[c\x1b[?2004h\x1b[6n\x1b[?25l\x1b[?7l\x1b[0m\x1b[J> \x1b[?7h\x1b[0m\x1b[?25h"
    steps = [step for text in IMITATIONS for step in (text, 0.4)]
    model.add_reply("slow", *steps, prompt_sequence, 3.5, "after\x1b[?2004l", 0.4, " the end")
    model.add_reply("fast", "".join(IMITATIONS) + prompt_sequence + "after\x1b[?2004l the end")
    model.add_reply("error", "litellm.APIError: only quoted")
    aider = start_aider().new_session(repo)
    for trigger in ("slow", "fast"):
        turn = aider.prompt(trigger)
        assert (turn.text, turn.stop_reason) == ("".join(IMITATIONS) + "> after the end", "end_turn")
        assert (turn.tool_calls, turn.notices) == ({}, [])
    assert aider.prompt("error").text == "litellm.APIError: only quoted"


def test_prompt_reaches_model_unchanged_as_one_message(aider, model, repo):
    log = "".join(f"2024-01-01 12:00:{n % 60:02} INFO\tworker {n} finished\n" for n in range(2600))
    assert len(log) > 100_000
    verbatim_prompts = [
        log,
        "one\n\n\n\ttwo  \n    three\n",
        "first\n{\n}\n/exit\n!touch made",
        '{"json": true}',
        "before\x1b[201~\n!touch made\n\x03\x04\x15\x1b[31mafter",
        "é 日本語 👩‍💻 " + "word " * 20_000,
    ]
    # aider parses these as a command or a multiline block, unless they start with a space.
    escaped_prompts = ["{", "{tag", "!touch made", "/etc/hosts is what?", "/editor", "/ru touch made"]
    for text in verbatim_prompts + escaped_prompts:
        request_count = len(model.requests)
        assert aider.prompt(text).text == "Noted."
        assert len(model.requests) == request_count + 1
        assert model.last_message == (text if text in verbatim_prompts else f" {text}")
    assert not (repo / "made").exists()


def test_advertised_slash_command_runs_without_model_request(aider, model):
    turn = aider.prompt("/tokens")
    assert "tokens" in [command["name"] for command in aider.agent.commands]
    assert turn.text.startswith("```\n") and "tokens remaining in context window" in turn.text
    assert not model.requests
    assert aider.prompt("/ask").stop_reason == "end_turn"
    assert aider.prompt("in ask mode").text == "Noted."
    assert "expert code analyst" in model.last_context


def test_resource_link_adds_file_to_chat(start_aider, workspace, tmp_path, model):
    files = {".gitignore": ".aider*\n*.log\n", "sub dir/résumé [1].txt": "INSIDE\n", "x.log": "IGNORED\n"}
    create_repo(workspace, files)
    (tmp_path / "far away.txt").write_text("OUTSIDE\n")
    aider = start_aider().new_session(workspace)
    paths = [workspace / "sub dir/résumé [1].txt", workspace / "x.log", tmp_path / "far away.txt"]
    turn = aider.prompt("Read these", *map(create_link, paths))
    assert (turn.text, model.last_message) == ("Noted.", "Read these")
    assert all(text in model.last_context for text in ("INSIDE", "IGNORED", "OUTSIDE"))
    turn = aider.prompt("Is ", create_link(paths[0]), ", good?")
    assert (model.last_message, turn.notices) == ("Is sub dir/résumé [1].txt, good?", [])
    (workspace / 'a" "b.txt').touch()
    assert "contains '\"'" in aider.prompt("x", create_link(workspace / 'a" "b.txt')).error
    assert (
        "missing.txt is not attached" in aider.prompt("x", create_link(workspace / "missing.txt")).notice_text
    )


def test_concurrent_sessions_are_isolated(start_aider, repo, model):
    resume_event = threading.Event()
    model.add_reply("alpha", "A begins", resume_event, " and ends")
    model.add_reply("beta", "B alone")
    agent = start_aider()
    first, second = agent.new_session(repo), agent.new_session(repo)
    first_turn = first.start_turn("alpha")
    agent.wait_until(lambda: first_turn.text)
    assert second.prompt("beta").text == "B alone"
    assert "alpha" not in model.last_context
    resume_event.set()
    assert first.wait_for_turn(first_turn).text == "A begins and ends"


def test_rejected_api_key_fails_turn_and_next_prompt_succeeds(aider, model):
    model.add_reply("first", HttpError(401, "Incorrect API key provided"))
    model.add_reply("second", HttpError(401, "Bad key. See http://127.0.0.1/keys"))
    turn = aider.prompt("first")
    assert "Incorrect API key provided" in turn.error and "Check your API key" in turn.error
    assert turn.text == ""
    turn = aider.prompt("second", policy=reject)
    assert turn.permission_requests == [("fetch", "Open URL for more info? http://127.0.0.1/keys")]
    assert "Bad key" in turn.error
    assert aider.prompt("third").text == "Noted."


def test_retries_are_reported_while_in_progress(aider, model):
    resume_event = threading.Event()
    # The OpenAI library makes three attempts before it raises an error to aider.
    for _ in range(3):
        model.add_reply("go", HttpError(429, "Slow down"))
    model.add_reply("go", resume_event, "At last.")
    turn = aider.start_turn("go")
    aider.agent.wait_until(lambda: turn.notices)
    assert "Retrying in" in turn.notice_text and "Slow down" in turn.notice_text
    resume_event.set()
    assert (aider.wait_for_turn(turn).text, turn.stop_reason) == ("At last.", "end_turn")


def test_mid_line_error_is_excluded_from_reply(aider, model):
    model.add_reply("go", "Half a sent", 0.2, Disconnect())
    model.add_reply("go", "Whole.")
    turn = aider.prompt("go")
    assert (turn.text, turn.stop_reason) == ("Half a sentWhole.", "end_turn")
    assert "litellm." in turn.notice_text


def test_spinners_and_commit_model_errors_are_excluded_from_reply(start_aider, workspace, model):
    source_files = {f"m{n}.py": f"def function_{n}():\n    return {n}\n" for n in range(120)}
    create_repo(workspace, source_files | {".gitignore": ".aider*\n", "a.txt": "one\n"})
    reply = format_edit_block("a.txt", "one\n", "two\n")
    model.add_reply("go", reply)
    model.commit_failures = [HttpError(500, "Overloaded")] * 3
    turn = start_aider().new_session(workspace).prompt("go", create_link(workspace / "a.txt"))
    assert (turn.text, len(turn.diffs), turn.stop_reason) == ("", 1, "end_turn")
    assert (
        "Initial repo scan" in turn.notice_text
        and "Overloaded" in turn.notice_text
        and "░" not in turn.notice_text
    )
    assert "Scanning repo" not in turn.notice_text


def test_warnings_become_failed_tool_calls_without_notice_capability(start_aider, repo, env):
    del env["OPENAI_API_KEY"]
    turn = start_aider(notices=False).new_session(repo).prompt("/ls", policy=reject)
    [warning] = [
        call for call in turn.get_tool_calls("other") if "expects these environment" in call["title"]
    ]
    assert "OPENAI_API_KEY: Not set" in get_call_output(warning)
    assert (warning["statuses"], turn.notices) == (["failed"], [])


def test_unterminated_control_string_hides_no_text(aider, model):
    for trigger, introducer in [("first", "]"), ("second", "P")]:
        model.add_reply(trigger, f"One \x1b{introducer}two", 0.1, "\nthree")
        assert aider.prompt(trigger).text == f"One ␛{introducer}two\nthree"
