"""The JSON driver: handshake, requests, cancellation and failures, against mock_tools/json_agent.py."""

import json

import psutil
import pytest

from support.acp_client import (
    CANCELLED,
    ELICITATION_CAPABILITY,
    METHOD_NOT_FOUND,
    allow,
    create_selection,
    delay_response,
    reject,
    select_option_kind,
)
from support.elicitation import answer_elicitations
from support.profiles import JSON_SEND_CONFIG

PERMISSION_SCRIPT = "send_message(type='ask', id=7, title='Go on?'); send_text(read_message()); end_turn()"


def read_received_messages(workspace):
    """Returns the messages that the mock agent has received."""
    return [json.loads(line) for line in (workspace / "received.jsonl").read_text().splitlines()]


def format_wait_loop(file_name):
    """Returns Python code that blocks until `file_name` exists."""
    return f"import os, time\nwhile not os.path.exists({file_name!r}): time.sleep(0.01)\n"


def is_responsive(session):
    return session.prompt("send_text('fine'); end_turn()").text == "fine"


def test_prompt_is_encoded_as_single_json_string(start_json_agent, workspace):
    text = (
        'end_turn() # "}, {"type": "stop"} \\ {id} {prompt} \u2028 \x1b \t 👩‍💻 ' + "x" * 3_000_000 + "\r\n"
    )
    start_json_agent().prompt(text)
    assert read_received_messages(workspace)[1:] == [{"id": "prompt", "type": "prompt", "text": text}]


@pytest.mark.parametrize(
    ("policy", "is_allowed"),
    [
        (allow, True),
        (reject, False),
        (lambda _: create_selection("unknown"), False),
        (lambda _: {"error": {"code": -32603, "message": "Broken"}}, False),
    ],
)
def test_only_allow_option_approves_request(start_json_agent, workspace, policy, is_allowed):
    turn = start_json_agent().prompt(PERMISSION_SCRIPT, policy=policy)
    assert turn.permission_requests == [("other", "Go on?")]
    assert read_received_messages(workspace)[-1] == {"to": 7, "ok": is_allowed}


def test_cancel_interrupts_and_rejects_pending_and_later_requests(start_json_agent, workspace):
    def format_request(id):
        return f"send_message(type='ask', id={id}, title='Go on?')"

    session = start_json_agent()
    script = f"{format_request(1)}; {format_request(2)}; read_message(); {format_request(3)}\n"
    script += "while read_message().get('to') != 3: pass\nend_turn()"
    turn = session.prompt(script, policy=lambda _: CANCELLED)
    assert turn.stop_reason == "cancelled" and len(turn.permission_messages) == 1
    assert read_received_messages(workspace)[2] == {"type": "stop"}
    assert [message for message in read_received_messages(workspace) if "to" in message] == [
        {"to": id, "ok": False} for id in (1, 2, 3)
    ]


def test_abandoned_request_is_cancelled_and_late_allow_is_ignored(start_json_agent, workspace):
    session = start_json_agent()
    script = f"send_message(type='ask', id=7, title='Go on?')\n{format_wait_loop('received')}end_turn()"
    turn = session.prompt(script, policy=lambda _: (workspace / "received").touch())
    assert session.agent.cancelled_request_ids == [turn.permission_messages[0]["id"]]
    session.agent.send(id=turn.permission_messages[0]["id"], **create_selection("allow"))
    assert is_responsive(session)
    assert [message for message in read_received_messages(workspace) if "to" in message] == [
        {"to": 7, "ok": False}
    ]


def test_always_allow_covers_only_same_question_and_prompt(start_json_agent):
    session = start_json_agent()
    session.prompt(PERMISSION_SCRIPT, policy=select_option_kind("allow_always"))
    assert "True" in session.prompt(PERMISSION_SCRIPT).text
    assert session.prompt(PERMISSION_SCRIPT + " # Another task", policy=reject).permission_messages


def test_question_is_answered_by_elicitation_or_next_message(start_json_agent, workspace):
    script = "send_message(type='name', id=1, title='Where?', options=['prod', 'a \"b\"']); "
    script += "send_text(read_message()); end_turn()"
    elicitation_session = start_json_agent(capabilities=ELICITATION_CAPABILITY)
    answer_elicitations(elicitation_session, 'a "b"')
    elicitation_session.prompt(script)
    assert read_received_messages(workspace)[-1] == {"to": 1, "answer": 'a "b"'}
    session = start_json_agent()
    assert "1. prod" in session.prompt(script).notice_text
    assert "names none of the items" in session.prompt("pro").notice_text
    assert "'answer': 'prod'" in session.prompt("1").text
    session.prompt(script)
    session.prompt("^C")
    assert {"type": "stop"} in read_received_messages(workspace) and is_responsive(session)


def test_secret_question_is_rejected_without_elicitation(start_json_agent):
    turn = start_json_agent(capabilities=ELICITATION_CAPABILITY).prompt(
        "send_message(type='name', id=1, title='Enter your API key'); send_text(read_message()); end_turn()"
    )
    assert "asked for a secret" in turn.notice_text and "'ok': False" in turn.text


def test_handshake_question_is_forwarded_in_first_turn(start_json_agent):
    session = start_json_agent(
        "send_message(type='ask', id=1, title='Sign in?'); read_message(); end_turn()",
        top_level_toml="start-limit-s = 1",
    )
    turn = session.start_turn("send_text('fine'); end_turn()", policy=delay_response(1.5, allow))
    assert session.wait_for_turn(turn).text == "fine" and turn.permission_requests == [("other", "Sign in?")]


QUESTION_SCRIPT = "send_message(type='name', id=1, title='Who are you?')"


@pytest.mark.parametrize(
    "handshake",
    [f"{QUESTION_SCRIPT}; read_message(); end_turn()", f"{QUESTION_SCRIPT}; end_turn(); read_message()"],
)
def test_turn_answering_out_of_turn_question_ends(start_json_agent, workspace, handshake):
    session = start_json_agent(handshake)
    assert "Who are you?" in session.prompt("send_text('early'); end_turn()").notice_text
    assert session.prompt("Ada").stop_reason == "end_turn" and is_responsive(session)
    assert {"to": 1, "answer": "Ada"} in read_received_messages(workspace)


def test_clear_command_discards_history_preamble(start_json_agent, workspace):
    clear_command = "{ description = 'Forget', forgets = true, send = { type = 'hello' } }"
    session = start_json_agent(top_level_toml=f"restore.recap = true\ncommands.clear = {clear_command}")
    session.prompt("send_text('secret plan'); end_turn()")
    assert session.prompt("sys.exit(1)").error
    session.prompt("/clear")
    assert is_responsive(session)


@pytest.mark.parametrize(
    "reply",
    ["error={'code': 1, 'message': 'No quota'}", "error='No quota'", "success=False, message='No quota'"],
)
def test_unmatched_error_response_fails_turn(start_json_agent, reply):
    session = start_json_agent()
    assert session.prompt(f"send_message(id='prompt', {reply})").error == "No quota"
    assert is_responsive(session)


def test_failed_handshake_fails_turn_and_sends_no_prompt(start_json_agent, workspace):
    assert (
        start_json_agent("send_message(id='hello', error='Wrong version')").prompt("end_turn()").error
        == "Wrong version"
    )
    assert {message["type"] for message in read_received_messages(workspace)} == {"hello"}


def test_handshake_times_out(start_json_agent):
    assert (
        "`start-limit-s`"
        in start_json_agent("pass", top_level_toml="start-limit-s = 1").prompt("end_turn()").error
    )


def test_failed_config_change_is_rolled_back_and_prompt_is_not_sent(start_json_agent, workspace):
    session = start_json_agent()
    session.call("session/set_config_option", configId="model", value="right")
    assert is_responsive(session)
    session.call("session/set_config_option", configId="model", value="wrong")
    assert session.prompt("end_turn() # Unsent").error == "No such model"
    assert session.get_config_value("model") == "right" and "Unsent" not in str(
        read_received_messages(workspace)
    )
    assert is_responsive(session)


def test_mid_turn_exit_fails_turn_and_cancels_pending_request(start_json_agent, workspace):
    session = start_json_agent()
    script = f"send_message(type='ask', id=1, title='Go on?')\n{format_wait_loop('received')}"
    turn = session.prompt(
        script + "sys.exit('Out of memory')", policy=lambda _: (workspace / "received").touch()
    )
    assert "exited with status 1" in turn.error and "Out of memory" in turn.error
    assert session.agent.cancelled_request_ids and is_responsive(session)


@pytest.mark.parametrize("size", [1, 5_000_000])
def test_tool_that_stops_reading_is_terminated(start_json_agent, size):
    session = start_json_agent()
    session.prompt("end_turn(); import time; time.sleep(600)")
    assert "has not read its input for 10 s" in session.prompt("#" * size).error
    assert is_responsive(session)


@pytest.mark.parametrize(
    "send",
    [JSON_SEND_CONFIG, JSON_SEND_CONFIG.replace('cancel = { type = "stop" }', "")],
    ids=["cancel ignored", "no cancel message"],
)
def test_tool_that_ignores_cancel_is_restarted(start_json_agent, send):
    session = start_json_agent(send=send)
    turn = session.start_turn("send_text('begun'); import time; time.sleep(600)")
    session.agent.wait_until(lambda: turn.text)
    session.cancel(turn)
    assert is_responsive(session)


def test_unacknowledged_cancel_is_resent(start_json_agent):
    session = start_json_agent()
    turn = session.start_turn("import os; send_text(os.getpid()); read_message(); read_message(); end_turn()")
    session.agent.wait_until(lambda: turn.text)
    session.cancel(turn)
    assert session.prompt("send_text(os.getpid()); end_turn()").text == turn.text


def test_unmatched_json_rpc_request_gets_method_not_found(start_json_agent, workspace):
    turn = start_json_agent().prompt("send_message(id=5, method='fs/erase'); read_message(); end_turn()")
    assert "no rule knows" in turn.notice_text and "fs/erase" in turn.notice_text
    assert (
        read_received_messages(workspace)[-1]["id"],
        read_received_messages(workspace)[-1]["error"]["code"],
    ) == (5, METHOD_NOT_FOUND)


def test_unmatched_non_json_rpc_request_fails_turn(start_json_agent, workspace):
    session = start_json_agent()
    turn = session.prompt("send_message(type='erase_request', request_id=5); read_message(); end_turn()")
    assert "no rule knows" in turn.error and "erase_request" in turn.error
    assert read_received_messages(workspace)[-1] == {"type": "stop"} and is_responsive(session)


def test_idle_after_unmatched_message_with_id_emits_notice(start_json_agent):
    session = start_json_agent()
    turn = session.start_turn("send_message(type='may_i', id=5); read_message(); end_turn()")
    session.agent.wait_until(lambda: "may_i" in turn.notice_text)
    session.cancel(turn)


def test_background_work_is_reported_and_does_not_end_next_turn(start_json_agent, workspace):
    session = start_json_agent()

    session.prompt(
        f"end_turn()\n{format_wait_loop('start')}send_message(type='busy'); send_text('By itself.')\n"
        f"{format_wait_loop('finish')}end_turn()"
    )
    background_turn = session.agent.collect_background_updates(session.id)
    (workspace / "start").touch()
    session.agent.wait_until(lambda: background_turn.text == "By itself.")
    turn = session.start_turn("send_text('Asked for.'); end_turn()")
    # A round trip guarantees that the agent has received the prompt.
    session.agent.list_sessions()
    (workspace / "finish").touch()
    assert session.wait_for_turn(turn).text == "Asked for."


def test_agent_exit_terminates_tool(start_json_agent):
    session = start_json_agent()
    pid = session.prompt("import os, time; send_text(os.getpid()); end_turn(); time.sleep(600)").text
    tool = psutil.Process(int(pid))
    session.agent.process.kill()
    tool.wait(10)
