"""Text input requests, with and without the elicitation capability."""

from support.acp_client import ELICITATION_CAPABILITY, allow, get_call_output, never_respond, reject
from support.elicitation import answer_elicitations


def test_blocked_command_is_answered_by_next_message_or_interrupted(aider, model):
    command = "/run read -p 'Name: ' x; echo hello $x"
    turn = aider.prompt(command)
    assert "The command is waiting for input at: Name:" in turn.notice_text
    [call] = aider.prompt("Ada", policy=reject).get_tool_calls("execute")
    assert (call["status"], get_call_output(call)) == ("completed", "```\nhello Ada\n```\n")
    aider.prompt(command)
    assert [call["status"] for call in aider.prompt("^C").get_tool_calls("execute")] == ["failed"]
    assert aider.prompt("next").text == "Noted." and len(model.requests) == 1


def test_command_questions_become_elicitations_and_permission_requests(start_aider, repo):
    aider = start_aider(capabilities=ELICITATION_CAPABILITY).new_session(repo)
    answer_elicitations(aider, "Ada")
    turn = aider.prompt("/run read -p 'Name: ' x; read -p 'Sure? [y/N] ' y; echo $x $y", policy=allow)
    assert turn.permission_requests[0] == ("other", "Sure? [y/N]")
    assert get_call_output(turn.get_tool_calls("execute")[0]) == "```\nName: \nSure? [y/N] \nAda y\n```\n"
    turn = aider.prompt("/run read -sp 'Who goes there: ' x && touch ran")
    assert "asks for a password" in turn.error and not (repo / "ran").exists()
    aider.agent.request_handlers["elicitation/create"] = never_respond
    turn = aider.start_turn("/run read -p 'Name: ' && touch ran")
    aider.agent.wait_until(lambda: len(aider.agent.received_requests) == 2)
    aider.cancel(turn)
    assert aider.prompt("next").text == "Noted." and not (repo / "ran").exists()


def test_free_text_question_becomes_elicitation(start_opsctl):
    session = start_opsctl(capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(session, "Ada\nsay no\x03", {"action": "decline"}, {"action": "cancel"})
    assert session.prompt("greet\nsay after").text == "Name: hello Ada say no␃\nafter"
    assert session.agent.received_requests[0]["params"]["message"] == "Name:"
    assert "hello" not in session.prompt("greet").text
    assert "next message is the answer" in session.prompt("greet").notice_text
    assert session.prompt("Bo").text == "hello Bo\n"


def test_profile_declares_text_and_secret_questions(start_with_profile):
    extra_toml = """
        [[question]]
        match = '^(?<what>\\w+)>>$'
        answer = "text"
        title = "Which {what}?"
        [[question]]
        match = '^Magic word'
        answer = "secret"
    """
    session = start_with_profile(
        ["env", "PS1=sh> ", "sh"], "^sh>$", extra_toml, capabilities=ELICITATION_CAPABILITY
    )
    answer_elicitations(session, "prod")
    assert session.prompt("read -p 'target>> ' x; echo $x").text == "prod\n"
    for secret in ("Magic word? ", "Enter your API key: ", "Passphrase for x: "):
        assert "asks for a password" in session.prompt(f"read -p '{secret}' x").error
    assert [message["params"]["message"] for message in session.agent.received_requests] == ["Which target?"]
