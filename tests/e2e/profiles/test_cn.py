"""Behavior specific to the cn profile."""

import re

from support.acp_client import allow_only
from support.mock_model.steps import ToolCall
from support.paths import ROOT


def test_cn_requests_permission_for_each_of_two_commands(start_session, model, repo):
    model.add_reply(
        "both", ToolCall("Bash", {"command": "touch one"}), ToolCall("Bash", {"command": "touch two"})
    )
    model.add_reply("both", "Done.")
    turn = start_session("cn").prompt("both", policy=allow_only(lambda call: call["title"] == "touch one"))
    assert turn.permission_requests == [("execute", "touch one"), ("execute", "touch two")]
    assert (repo / "one").exists() and not (repo / "two").exists()


def test_inline_tui_emits_each_line_once_without_journal(start_session, model, tmp_path):
    shipped = (ROOT / "adapters" / "cn.toml").read_text()
    profile = tmp_path / "cn-screen.toml"
    profile.write_text(shipped[: shipped.index("[input]")] + "rows = 40\nindent = 1\nmessage = '^● ask'\n")
    session = start_session("cn", profile=profile)
    for trigger, count in [("ask for few", 3), ("ask for many", 100), ("ask again", 30)]:
        lines = [f"{trigger.split()[-1]} {number}" for number in range(count)]
        model.add_reply(trigger, "\n".join(lines))
        assert re.sub(r"\A● |(?<=\n) +", "", session.prompt(trigger).text).split("\n") == lines
