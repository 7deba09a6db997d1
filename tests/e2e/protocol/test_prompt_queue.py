"""Prompts that arrive while a turn is in progress."""


def test_prompts_run_in_order_and_cancel_discards_queued_prompts(bash, workspace):
    first = bash.start_turn("until [ -e gate ]; do sleep 0.02; done; echo 1 >> order")
    queued_ids = [bash.send_prompt(f"echo {number} >> order") for number in (2, 3)]
    (workspace / "gate").touch()
    bash.wait_for_turn(first)
    bash.agent.collect_background_updates(bash.id)
    assert [bash.agent.wait_for_response(id)["result"]["stopReason"] for id in queued_ids] == ["end_turn"] * 2
    running_turn = bash.start_turn("echo up; sleep 600")
    cancelled_id = bash.send_prompt("echo never >> order")
    bash.agent.wait_until(lambda: running_turn.text)
    bash.send_cancel()
    next_id = bash.send_prompt("echo 4 >> order")
    bash.wait_for_turn(running_turn)
    bash.agent.collect_background_updates(bash.id)
    stop_reasons = [
        bash.agent.wait_for_response(id)["result"]["stopReason"] for id in (cancelled_id, next_id)
    ]
    assert (stop_reasons, (workspace / "order").read_text()) == (["cancelled", "end_turn"], "1\n2\n3\n4\n")


def test_queued_prompt_does_not_answer_later_question(bash, workspace):
    first = bash.start_turn("until [ -e gate ]; do sleep 0.02; done; read -p 'Name: ' name; echo hello $name")
    queued_id = bash.send_prompt("rm everything")
    # A round trip guarantees that the prompt is queued.
    bash.agent.list_sessions()
    (workspace / "gate").touch()
    bash.wait_for_turn(first)
    error = bash.agent.wait_for_response(queued_id)["error"]["message"]
    assert "before `bash` began to wait at: Name:" in error and "rm everything" in error
    assert "hello Ada" in bash.prompt("Ada").text
