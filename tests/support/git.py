"""Creates and modifies git repositories for tests."""

import os
import subprocess
from pathlib import Path


def run_git(repo: Path, *args: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", "-C", repo, *identity, *args], text=True, env=env)


def create_repo(directory: Path, files: dict[str, str]) -> Path:
    """Initializes a repository in `directory`, and commits `files` and any existing files."""
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())
    run_git(directory, "init", "-q", "-b", "main")
    run_git(directory, "add", "-A")
    run_git(directory, "commit", "-q", "-m", "Start")
    return directory
