"""Fixtures for the permission tests."""

import pytest

from support.git import create_repo, run_git

QUESTION_PROFILE = """extends = 'bash'
trust = [{ files = ['.toolrc', '.tool/hooks.json'], harmless = ['lint'] }]
[[question]]
match = '^Edit (?<path>.*)\\?$'
kind = 'edit'
path = '{path}'
[[question]]
match = '^Read (?<path>.*)\\?$'
kind = 'read'
path = '{path}'
always = 'read files'
[[question]]
match = '^Run (?<path>.*)\\?$'
kind = 'execute'
path = '{path}'
"""


@pytest.fixture
def start_question_tool(start_agent, workspace, tmp_path):
    create_repo(workspace, {"a.txt": "a\n", ".toolrc": "lint: ./lint.sh\n"})
    run_git(workspace, "config", "core.hooksPath", "hooks")
    (workspace / "holds-a-key.txt").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n")
    (tmp_path / "outside").write_text("")
    for name, target in [("out", ".."), ("link", "../outside"), ("dangling", "../no"), ("to-git", ".git")]:
        (workspace / name).symlink_to(target)
    (tmp_path / "tool.toml").write_text(QUESTION_PROFILE)
    return lambda *flags, **options: start_agent("--profile", tmp_path / "tool.toml", *flags, **options)
