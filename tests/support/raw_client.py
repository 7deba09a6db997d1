"""An ACP client without a reader thread, for backpressure and memory tests."""

import json
import subprocess

from support.paths import RELEASE_BINARY


class RawClient:
    """Reads only inside `wait_for_turn`, and stores no messages."""

    def __init__(self, env, workspace):
        command = [RELEASE_BINARY, "--no-diffs", "--", "bash", "--norc"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.call("initialize", protocolVersion=1)
        self.id = self.new_session(workspace)

    def new_session(self, workspace):
        return self.call("session/new", cwd=str(workspace), mcpServers=[])[0]["sessionId"]

    def send(self, method, **params):
        id = {} if method == "session/cancel" else {"id": 1}
        self.process.stdin.write(
            json.dumps({"jsonrpc": "2.0", **id, "method": method, "params": params}).encode()
        )
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def start_turn(self, text, id=None):
        self.send("session/prompt", sessionId=id or self.id, prompt=[{"type": "text", "text": text}])

    def wait_for_turn(self):
        """Reads up to the next response. Returns its result, and the length and tail of the reply text."""
        length, tail = 0, ""
        while "params" in (message := json.loads(self.process.stdout.readline())):
            if message["params"]["update"]["sessionUpdate"] == "agent_message_chunk":
                text = message["params"]["update"]["content"]["text"]
                length, tail = length + len(text), (tail + text)[-50:]
        return message["result"], length, tail

    def call(self, method, **params):
        self.send(method, **params)
        return self.wait_for_turn()

    def prompt(self, text):
        self.start_turn(text)
        return self.wait_for_turn()
