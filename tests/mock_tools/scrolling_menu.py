"""A menu that shows five rows: `scrolling_menu.py stops|wraps LABEL...`. Space or Enter submits it.

It writes the chosen index to `answers`.
"""

import os
import sys
import tty
from pathlib import Path

ROW_COUNT = 5


def main() -> None:
    wraps, labels = sys.argv[1] == "wraps", sys.argv[2:]
    tty.setcbreak(0)
    print("\x1b[?25lWhich one?" + "\n" * ROW_COUNT)
    index = top = 0
    while True:
        top = min(max(top, index - ROW_COUNT + 1), index)
        rows = [
            f"\x1b[K{'>' if row == index else ' '} {labels[row]}\n" for row in range(top, top + ROW_COUNT)
        ]
        print(f"\x1b[{ROW_COUNT}A" + "".join(rows), end="", flush=True)
        key = os.read(0, 3)
        if key in (b"\n", b" "):
            Path("answers").write_text(f"{index}\n")
            return
        index += {b"\x1b[A": -1, b"\x1b[B": 1}.get(key, 0)
        index = index % len(labels) if wraps else min(max(index, 0), len(labels) - 1)


main()
