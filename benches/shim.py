"""The baseline: a minimal ACP adapter built on pexpect and pyte."""

import json
import sys
from typing import Any

import pexpect
import pyte


def send_message(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def read_until_prompt(child: "pexpect.spawn[str]") -> list[str]:
    screen = pyte.HistoryScreen(500, 50, history=10**9)
    stream = pyte.Stream(screen)

    def get_row_text(row: Any) -> str:
        return "".join(row[column].data for column in range(len(row)))

    while get_row_text(screen.buffer[screen.cursor.y]) != "repl> ":
        stream.feed(child.read_nonblocking(1 << 16, timeout=None))
    return [
        get_row_text(row)
        for row in (*screen.history.top, *(screen.buffer[y] for y in range(screen.cursor.y)))
    ]


for line in sys.stdin:
    request = json.loads(line)
    result: dict[str, Any] = {"protocolVersion": 1}
    if request["method"] == "session/new":
        child = pexpect.spawn(sys.argv[1], encoding="utf-8", cwd=request["params"]["cwd"])
        child.delaybeforesend = None
        read_until_prompt(child)
        result = {"sessionId": "only"}
    elif request["method"] == "session/prompt":
        child.sendline(request["params"]["prompt"][0]["text"])
        if reply := "".join(f"{row}\n" for row in read_until_prompt(child)[1:]):
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": reply}}
            send_message(method="session/update", params={"sessionId": "only", "update": update})
        result = {"stopReason": "end_turn"}
    send_message(id=request["id"], result=result)
