"""A text field with a default, which is in raw mode only while it reads. It writes the value to `answers`."""

import json
import time
from pathlib import Path

import click

text, keys = "demo", ""
while keys != "\r":
    for key in keys:
        text = text[:-1] if key == "\x7f" else text + key
    print(f"\r\033[KName: {text}", end="", flush=True)
    time.sleep(0.01)
    keys = click.getchar()
Path("answers").write_text(json.dumps(text))
