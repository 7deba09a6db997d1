"""Simulates a tool and a user who write the same files in random order. Each prompt is a seed.

Every line is unique, and starts with its author. Only the tool reports its edits, early or late.
"""

import json
import random
import sys
import time
from itertools import count
from pathlib import Path

line_numbers = count()


def send_message(**message: object) -> None:
    print(json.dumps(message), flush=True)


def write_lines(rng: random.Random, path: Path, lines: list[str]) -> None:
    """Writes in place, or replaces the inode."""
    target = rng.choice([path, path.with_suffix(".tmp")])
    target.write_text("".join(lines))
    target.replace(path)


def read_lines(path: Path) -> list[str]:
    return path.read_text().splitlines(keepends=True) if path.exists() else []


def write_as_user(rng: random.Random, path: Path) -> None:
    lines = read_lines(path)
    index = rng.randint(0, len(lines))
    lines[index : index + rng.choice([0, 0, 1])] = [f"user-{next(line_numbers)}\n"]
    write_lines(rng, path, lines)


def write_as_tool(rng: random.Random, path: Path) -> dict[str, object]:
    """Edits `path`, and returns the message that reports the edit."""
    lines, new_line = read_lines(path), f"tool-{next(line_numbers)}\n"
    message: dict[str, object] = {"id": new_line, "path": str(path), "type": "create", "new": new_line}
    edited = [new_line]
    if lines:
        start = rng.randrange(len(lines))
        old = lines[start : start + rng.choice([1, 2, len(lines)])]
        new = rng.choice([[new_line], [*old, new_line], [new_line, *old[1:]]])
        message |= {"type": "replace", "old": "".join(old), "new": "".join(new)}
        edited = lines[:start] + new + lines[start + len(old) :]
    if rng.random() < 0.5:
        send_message(**message, status="in_progress")
    write_lines(rng, path, edited)
    return message


for request in sys.stdin:
    rng = random.Random(int(json.loads(request)["seed"]))
    unreported: list[dict[str, object]] = []
    for _ in range(rng.randint(2, 8)):
        path = Path(rng.choice(["a.txt", "a.txt", "b.txt", "new.txt"]))
        if rng.random() < 0.5:
            write_as_user(rng, path)
        else:
            unreported.append(write_as_tool(rng, path))
        while unreported and rng.random() < 0.7:
            send_message(**unreported.pop(0), status="completed")
        time.sleep(rng.choice([0, 0, 0.005]))
    for message in unreported:
        send_message(**message, status="completed")
    send_message(type="done")
