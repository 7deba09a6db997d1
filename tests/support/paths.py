"""Paths of the checkout and the built binaries."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


TARGET_DIRECTORY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))


BINARY = TARGET_DIRECTORY / "debug" / "acp-wrap"


# Memory tests use this build. The debug build is larger, and its dev-dependencies change JSON parsing.
RELEASE_BINARY = TARGET_DIRECTORY / "release" / "acp-wrap"


MOCK_TOOLS = ROOT / "tests" / "mock_tools"
