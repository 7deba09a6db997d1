"""A scriptable agent that communicates in JSON Lines.

It executes each prompt as Python: `send_text('hi'); end_turn()` replies "hi" and ends the turn. It executes
its first argument, if any, as the handshake. It appends each message that it reads to received.jsonl.
"""

import json
import sys
from typing import Any


def send_message(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def read_message() -> Any:
    line = sys.stdin.readline()
    with open("received.jsonl", "a") as log:
        log.write(line)
    return json.loads(line)


def send_text(text: object) -> None:
    send_message(type="text", text=str(text))


def end_turn() -> None:
    send_message(type="done")


while True:
    message = read_message()
    if message.get("type") == "hello":
        exec(sys.argv[1] if len(sys.argv) > 1 else "end_turn()")
    elif message.get("type") == "prompt":
        exec(message["text"])
    elif message.get("type") == "model":
        if message["name"] == "wrong":
            send_message(id=message["id"], error="No such model")
        else:
            end_turn()
