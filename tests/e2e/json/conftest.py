"""Fixtures for the JSON driver tests."""

import json
import sys

import pytest

from support.paths import MOCK_TOOLS
from support.profiles import JSON_RULES, JSON_SEND_CONFIG


@pytest.fixture
def start_json_agent(start_agent, workspace, tmp_path):
    def start_json_agent(*args, top_level_toml="", rules="", send=JSON_SEND_CONFIG, flags=(), **options):
        command = json.dumps([sys.executable, str(MOCK_TOOLS / "json_agent.py"), *args])
        rules = JSON_RULES.replace("json = [", f"json = [{rules}")
        (tmp_path / "agent.toml").write_text(f"command = {command}\n{top_level_toml}\n{rules}{send}")
        return start_agent("--profile", tmp_path / "agent.toml", *flags, **options).new_session(workspace)

    return start_json_agent
