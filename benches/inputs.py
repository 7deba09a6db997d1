"""Generates deterministic benchmark inputs."""

import json
import os
import random
import subprocess
import tempfile
from pathlib import Path

from clients import BINARY, REPL, ROOT

GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
ENGLISH_WORDS = (ROOT / "LICENSE").read_text().split()
MULTILINGUAL_WORDS = ["日本語", "émoji", "👩‍💻", "\ttab", '"quoted"', "текст", "中文字符"]
READY_CONFIG = "ready = '^repl>$'\n"


def generate_text(size: int, words: list[str] = ENGLISH_WORDS) -> bytes:
    """Returns slightly more than `size` bytes of text, in lines of up to 24 words."""
    rng = random.Random(size)
    lines = [" ".join(rng.choices(words, k=rng.randrange(25))) + "\n" for _ in range(1000)]
    block = "".join(lines).encode()
    text = block * (size // len(block) + 1)
    return text[: text.index(b"\n", size) + 1]


def create_temp_directory() -> Path:
    return Path(tempfile.mkdtemp())


def create_temp_file(content: bytes, name: str = "output") -> Path:
    path = create_temp_directory() / name
    path.write_bytes(content)
    return path


def create_command(
    config: str = READY_CONFIG, command: tuple[str, ...] = (REPL,), diffs: bool = False
) -> list[str]:
    """Returns an acp-wrap command line whose profile contains `command` and the TOML in `config`."""
    profile = create_temp_file(f"command = {json.dumps(command)}\n{config}".encode(), "repl.toml")
    return [BINARY, "--profile", str(profile), *([] if diffs else ["--no-diffs"])]


def create_repository(file_count: int) -> Path:
    """Creates `file_count` files, 100 per directory. Only those in `d0` have content, to save disk space."""
    repo = create_temp_directory()
    for number in range(file_count):
        path = repo / f"d{number // 100}" / f"f{number}.txt"
        if number % 100 == 0:
            path.parent.mkdir()
        path.write_text(f"{number}\n" if number < 100 else "")
        # An old mtime keeps the file from being racily clean, which would make git reread it.
        os.utime(path, (1e9, 1e9))
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.check_call([*GIT, *args], cwd=repo)
    return repo
