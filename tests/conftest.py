import json
import os
import shutil
import subprocess
import sys

import pytest

from support.acp_client import Agent
from support.aider import AIDER_ARGS, create_aider_environment
from support.git import create_repo
from support.mock_model.server import MockModel
from support.network import TOKEN, Listener
from support.paths import BINARY
from support.profiles import OPSCTL_COMMAND
from support.programs import PATH, PROGRAMS

pytest_plugins = ["support.support_matrix"]
IS_LINUX = sys.platform == "linux"
# Linux-only tests, keyed by the feature that they require.
LINUX_ONLY = {
    "/proc": [
        "test_stalled_client_receives_all_100_mb_with_bounded_memory",
        "test_output_flood_uses_bounded_memory_and_keeps_session_alive",
        "test_resources_are_released_after_10_000_turns_in_50_sessions",
        "test_stalled_client_blocks_no_other_client_and_loses_no_output",
        "test_token_is_absent_from_environments_logs_and_files",
    ],
    "GNU sed": [
        "test_unsaved_changes_conflict_only_when_overlapping_edit",
        "test_edit_overlapping_unsaved_changes_is_reported_as_conflict",
    ],
    "prlimit": ["test_session_is_complete_after_disk_space_is_freed"],
    "setsid": ["test_exit_kills_signal_ignoring_descendants_and_removes_temp_files"],
}

if not IS_LINUX:
    # The binary never uses /proc on these systems. Tests read this variable to select their expectations.
    os.environ["ACP_WRAP_NO_PROC"] = "1"


def pytest_runtest_setup(item):
    if IS_LINUX:
        return
    for feature, tests in LINUX_ONLY.items():
        if item.originalname in tests:
            pytest.skip(f"requires Linux for {feature}")
    if hasattr(item, "callspec") and item.callspec.params.get("has_proc") == "with /proc":
        pytest.skip("requires Linux for /proc")


@pytest.fixture
def model():
    model = MockModel()
    yield model
    model.close()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def repo(workspace):
    files = {".gitignore": ".aider*\n", "a.txt": "one\ntwo\n", "b.txt": "bee\n"}
    return create_repo(workspace, files)


@pytest.fixture
def env(tmp_path, model):
    return create_aider_environment(tmp_path / "home", model)


@pytest.fixture(params=["with /proc", "without /proc"])
def has_proc(request, env):
    """Runs a test with and without /proc. List it before any fixture that starts the binary."""
    if request.param == "without /proc":
        env["ACP_WRAP_NO_PROC"] = "1"
    return request.param == "with /proc"


@pytest.fixture
def start_without_profile(start_agent, env, workspace, require_program):
    """Returns a function that opens a session of `command` without a profile."""
    env["PATH"] = PATH

    def start_without_profile(*command, flags=(), **options):
        require_program(command[0])
        return start_agent(*flags, "--", *command, **options).new_session(workspace)

    return start_without_profile


@pytest.fixture
def start_agent(env):
    """Returns a function that starts the binary with `args`, and connects to its stdio."""
    agents = []

    def start_agent(*args, **options):
        agents.append(Agent(list(map(str, args)), env, **options))
        return agents[-1]

    yield start_agent
    for agent in agents:
        agent.close()


@pytest.fixture
def start_listener(env):
    """Returns a function that starts the binary with `--listen` on a free port."""
    listeners = []

    def start_listener(*args, token=TOKEN, **options):
        env.update({"ACP_WRAP_TOKEN": token} if token else {})
        listeners.append(Listener(list(map(str, args)), env, **options))
        return listeners[-1]

    yield start_listener
    assert "panicked" not in "".join([listener.close() for listener in listeners])


@pytest.fixture
def run_cli(env, workspace):
    def run_cli(*args, input=""):
        command = [BINARY, *args]
        return subprocess.run(
            command, input=input, env=env, cwd=workspace, capture_output=True, text=True, timeout=120
        )

    return run_cli


@pytest.fixture
def require_program():
    """Returns a function that skips the test if program `name` is missing, or fails it if CI is set."""

    def require_program(name):
        if not shutil.which(name, path=PATH):
            assert not os.environ.get("CI"), f"{name} is not installed"
            pytest.skip(f"{name} is not installed")

    return require_program


@pytest.fixture
def start_aider(start_agent, env):
    assert shutil.which("aider", path=env["PATH"]), "aider is not installed: use tests/run"

    def start_aider(*args, flags=(), **options):
        return start_agent("--profile", "aider", *flags, "--", *AIDER_ARGS, *args, **options)

    return start_aider


@pytest.fixture
def start_program(start_agent, env, tmp_path, model, require_program):
    """Returns a function that starts the binary with shipped profile `name`, in an isolated environment."""

    def start_program(name, *args, profile=None, flags=(), **options):
        program = PROGRAMS.get(name)
        require_program(name.removesuffix("-exec"))
        if program:
            env.clear()
            env.update(program.create_environment(tmp_path / "home", model))
        env["PATH"] = PATH
        program_args = program.args if program else []
        return start_agent("--profile", profile or name, *flags, "--", *program_args, *args, **options)

    return start_program


@pytest.fixture
def start_session(start_program, repo):
    """Returns a function that opens a session of shipped profile `name` in `repo`."""
    return lambda name, *args, **options: start_program(name, *args, **options).new_session(repo)


@pytest.fixture
def aider(start_aider, repo):
    return start_aider().new_session(repo)


@pytest.fixture
def bash(start_agent, workspace):
    return start_agent("--profile", "bash").new_session(workspace)


@pytest.fixture
def python(start_agent, workspace):
    return start_agent("--profile", "python").new_session(workspace)


@pytest.fixture
def start_with_profile(start_agent, workspace, tmp_path):
    """Returns a function that opens a session of a profile with `command`, `ready` and `extra_toml`."""

    def start_with_profile(command, ready, extra_toml="", servers=None, **options):
        profile = tmp_path / "tool.toml"
        profile.write_text(f"command = {json.dumps(command)}\nready = '{ready}'\n{extra_toml}")
        return start_agent("--profile", profile, **options).new_session(workspace, servers)

    return start_with_profile


@pytest.fixture
def start_opsctl(start_with_profile):
    def start_opsctl(*args, **options):
        return start_with_profile([*OPSCTL_COMMAND, *args], r"^ops\[\d+\]%$", **options)

    return start_opsctl


@pytest.fixture
def sessions_directory(tmp_path):
    return tmp_path / "home/.local/state/acp-wrap/sessions"
