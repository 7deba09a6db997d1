"""Session updates and turn results: usage, slash commands, plans and stop reasons."""

import threading

from support.acp_client import reject
from support.aider import format_edit_block
from support.mock_model.steps import TokenLimit


def test_usage_and_cost_update_after_each_turn(aider):
    usages = []
    for text in ("one", "two " * 2000):
        turn = aider.prompt(text)
        assert (turn.text, turn.notices) == ("Noted.", [])
        usages.append(aider.get_latest_update("usage_update"))
    assert [usage["size"] for usage in usages] == [200_000] * 2
    assert 1800 < usages[1]["used"] - usages[0]["used"] < 2300
    costs = [usage["cost"]["amount"] for usage in usages]
    # The scripted model costs $0.000001 for each token of input.
    assert (
        abs(costs[1] - costs[0] - usages[1]["used"] * 1e-6) < 3e-4 and usages[0]["cost"]["currency"] == "USD"
    )


def test_aider_commands_are_advertised_unless_they_require_terminal(aider):
    help_commands = {
        line.split()[0][1:] for line in aider.prompt("/help").notice_text.splitlines() if line.startswith("/")
    }
    assert help_commands - {command["name"] for command in aider.agent.commands} == {
        "edit",
        "editor",
        "voice",
        "multiline-mode",
    }
    assert {command["name"] for command in aider.agent.commands} < help_commands
    assert next(command for command in aider.agent.commands if command["name"] == "run")["input"] == {
        "hint": "command"
    }
    for command, expected in (
        ("/settings", "Option settings"),
        ("/git log", "Start"),
        ("/models seeing", "openai/seeing"),
        ("/ls", "a.txt"),
    ):
        assert expected in aider.prompt(command).text


def test_aider_limits_map_to_stop_reasons(aider, model):
    model.add_reply("long", "It goes on and", TokenLimit())
    turn = aider.prompt("long", policy=reject)
    assert (turn.stop_reason, turn.text) == ("max_tokens", "It goes on and")
    for trigger in ("failed to match", "wrong"):
        model.add_reply(trigger, format_edit_block("a.txt", "absent\n", "x\n"))
    aider.prompt("/add a.txt")
    assert aider.prompt("wrong").stop_reason == "max_turn_requests"


def test_rule_sets_any_stop_reason(start_opsctl):
    reasons = ["max-tokens", "max-turn-requests", "refusal", "cancelled", "end-turn"]
    session = start_opsctl(
        extra_toml="".join(
            f"[[rule]]\nmatch = '^{reason}$'\nemit = 'ignore'\nstop = '{reason}'\n" for reason in reasons
        )
    )
    assert [session.prompt(rf"say {reason}\n").stop_reason for reason in reasons] == [
        reason.replace("-", "_") for reason in reasons
    ]


def test_rules_emit_plan(start_opsctl):
    statuses = {" ": "pending", ">": "in-progress", "x": "completed"}
    rule = "[[rule]]\nmatch = '^\\[%s\\] (?<step>.+)'\nemit = 'plan'\ntitle = '{step}'\nstatus = '%s'\n"
    session = start_opsctl(extra_toml="".join(rule % pair for pair in statuses.items()))
    turn = session.prompt(r"say [ ] build\n[ ] ship\n[>] build\nworking\n[x] build\n")
    plans = [
        [(step["content"], step["status"]) for step in plan["entries"]] for plan in turn.get_updates("plan")
    ]
    assert plans[-2:] == [[("build", status), ("ship", "pending")] for status in ("in_progress", "completed")]
    assert turn.text == "working\n"


def test_usage_query_is_not_sent_before_reply_ends(start_aider, model, repo, tmp_path):
    resume_event = threading.Event()
    model.add_reply("hello", "Begun now", resume_event)
    aider = start_aider(flags=["--record", tmp_path / "casts"]).new_session(repo)
    turn = aider.start_turn("hello")
    aider.agent.wait_until(lambda: turn.text)
    assert "/tokens" not in next((tmp_path / "casts").iterdir()).read_text()
    resume_event.set()
    aider.wait_for_turn(turn)
    assert aider.get_latest_update("usage_update")["size"] == 200_000
