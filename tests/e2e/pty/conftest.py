"""Fixtures for the terminal driver tests."""

import pytest

from support.no_profile import LIBRARIES


@pytest.fixture
def start_prompt_app(start_without_profile, library):
    """Opens a session of the small program that asks questions with `library`."""
    return lambda *kinds, **options: start_without_profile(*LIBRARIES[library], *kinds, **options)


@pytest.fixture
def start_shell(start_without_profile, env):
    env["PS1"] = "sh$ "
    return lambda **options: start_without_profile("bash", "--norc", **options)
