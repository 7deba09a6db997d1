"""Fixtures for the session tests."""

import pytest

from support.raw_client import RawClient


@pytest.fixture
def raw_client(env, workspace):
    raw_client = RawClient(env | {"PS1": "ready$ "}, workspace)
    yield raw_client
    raw_client.process.kill()
    raw_client.process.wait()
