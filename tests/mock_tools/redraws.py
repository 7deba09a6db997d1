"""Draws progress output with the function draw_MODE, and then prints `done`: `redraws.py MODE`."""

import sys
import time

from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.panel import Panel
from rich.progress import track

console = Console()


def draw_status() -> None:
    with console.status("Working"):
        for step in range(2):
            time.sleep(0.6)
            console.print(f"step {step}")


def draw_live() -> None:
    text = "# Title\n\nSome **bold** words.\n\n- one\n- two\n\nThe end."
    with Live(console=console, refresh_per_second=20) as live:
        for length in range(len(text)):
            live.update(Markdown(text[: length + 1]))
            time.sleep(0.02)


def draw_progress() -> None:
    for _ in track(range(20), description="Copying", console=console):
        time.sleep(0.03)


def draw_panel() -> None:
    console.print(Panel("inside"))
    console.rule()


def draw_block() -> None:
    print("a 0\nb 0", flush=True)
    for step in range(1, 6):
        time.sleep(0.03 if step == 1 else 0.2)
        print(f"\x1b[2A\x1b[Ka {step}\n\x1b[Kb {step}", flush=True)


def draw_screen() -> None:
    for step in range(6):
        print(f"\x1b[H\x1b[2Jframe {step}", flush=True)
        time.sleep(0.15 if step < 5 else 0)


globals()[f"draw_{sys.argv[1]}"]()
print("done")
