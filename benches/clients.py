"""Benchmark clients: on a raw PTY, through the minimal relay in floor.rs, and over ACP."""

import json
import os
import pty
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any, Protocol

ROOT = Path(__file__).parents[1]
RELEASE_DIRECTORY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release"
BINARY = str(RELEASE_DIRECTORY / "acp-wrap")
REPL, FLOOR = (str(RELEASE_DIRECTORY / "examples" / name) for name in ("repl", "floor"))

Json = dict[str, Any]


class Tool(Protocol):
    def encode(self, message: str) -> bytes: ...

    def exchange(self, request: bytes) -> Iterator[bytes]:
        """Sends `request`, and yields each chunk of the response as it arrives."""

    def decode(self, chunks: list[bytes]) -> bytes:
        """Returns the reply text in `chunks`."""


class RawClient:
    """Reads a program's output up to `prompt`, without parsing it."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", input_fd: int, output_fd: int, prompt: bytes
    ) -> None:
        self.process, self.input_fd, self.output_fd, self.prompt = process, input_fd, output_fd, prompt
        list(self.read_until_prompt())

    def read_until_prompt(self) -> Iterator[bytes]:
        tail = b""
        while not tail.endswith(self.prompt):
            chunk = os.read(self.output_fd, 1 << 16)
            assert chunk, "the program exited before its prompt"
            tail = tail[-len(self.prompt) :] + chunk
            yield chunk

    def encode(self, message: str) -> bytes:
        return message.encode() + b"\r"

    def exchange(self, request: bytes) -> Iterator[bytes]:
        os.write(self.input_fd, request)
        return self.read_until_prompt()

    def decode(self, chunks: list[bytes]) -> bytes:
        return b"".join(chunks).replace(b"\r\n", b"\n").split(b"\n", 1)[1].removesuffix(self.prompt)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def spawn_on_pty(command: Sequence[str] = (REPL,), prompt: bytes = b"repl> ", **options: Any) -> RawClient:
    master, slave = pty.openpty()
    process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, **options)
    os.close(slave)
    return RawClient(process, master, master, prompt)


def spawn_relay() -> RawClient:
    process = subprocess.Popen([FLOOR, REPL], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    return RawClient(process, process.stdin.fileno(), process.stdout.fileno(), b"repl> ")


class StdioClient:
    """An ACP client on the agent's stdio, with one open session."""

    def __init__(self, command: Sequence[str], cwd: Path, env: dict[str, str] | None = None) -> None:
        start = time.perf_counter()
        self.process = self.spawn(command, env)
        assert self.call("initialize", protocolVersion=1)["protocolVersion"] == 1
        self.startup_seconds = time.perf_counter() - start
        self.cwd = cwd
        self.session_id = self.new_session()

    def spawn(self, command: Sequence[str], env: dict[str, str] | None) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=1 << 16, env=env)

    def write(self, message: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(message)
        self.process.stdin.flush()

    def read(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline()

    def close(self) -> None:
        self.process.communicate()

    def read_until_response(self) -> Iterator[bytes]:
        while (message := self.read()).find(b'"method"', 0, 40) > 0:
            yield message
        yield message

    def exchange(self, request: bytes) -> Iterator[bytes]:
        self.write(request)
        return self.read_until_response()

    def call(self, method: str, **params: Any) -> Json:
        *_, response = self.exchange(encode_request(method, **params))
        return dict(json.loads(response)["result"])

    def new_session(self) -> str:
        return str(self.call("session/new", cwd=str(self.cwd), mcpServers=[])["sessionId"])

    def encode(self, message: str, session: str | None = None) -> bytes:
        prompt = [{"type": "text", "text": message}]
        return encode_request("session/prompt", sessionId=session or self.session_id, prompt=prompt)

    def decode(self, chunks: list[bytes]) -> bytes:
        assert json.loads(chunks[-1])["result"] == {"stopReason": "end_turn"}
        return get_reply_text(chunks)


class NetworkClient(StdioClient):
    """An ACP client that connects to `--listen` on loopback."""

    HEADERS = {"Authorization": "Bearer bench", "Content-Type": "application/json"}

    def spawn(self, command: Sequence[str], env: dict[str, str] | None) -> "subprocess.Popen[bytes]":
        env = (env or os.environ.copy()) | {"ACP_WRAP_TOKEN": "bench"}
        process = subprocess.Popen([*command, "--listen", "0"], stderr=subprocess.PIPE, env=env)
        assert process.stderr
        self.port = int(process.stderr.readline().split(b":")[-1].removesuffix(b"/acp\n"))
        return process

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class WebSocketClient(NetworkClient):
    """Implements WebSocket framing directly, because a library's threads would dominate the measurement."""

    def spawn(self, command: Sequence[str], env: dict[str, str] | None) -> "subprocess.Popen[bytes]":
        process = super().spawn(command, env)
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.frames = self.socket.makefile("rb", 1 << 16)
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = self.HEADERS | upgrade | {"Host": "localhost", "Sec-WebSocket-Key": "A" * 22 + "=="}
        header_text = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.socket.sendall(f"GET /acp HTTP/1.1\r\n{header_text}\r\n".encode())
        assert b" 101 " in list(iter(self.frames.readline, b"\r\n"))[0]
        return process

    def write(self, message: bytes) -> None:
        # One text frame with an all-zero mask.
        self.socket.sendall(struct.pack("!BBQI", 0x81, 0xFF, len(message), 0) + message)

    def read(self) -> bytes:
        opcode, length = self.frames.read(2)
        if length > 125:
            length = int.from_bytes(self.frames.read(2 if length == 126 else 8), "big")
        payload = self.frames.read(length)
        return payload if opcode == 0x81 else self.read()


class HttpClient(NetworkClient):
    def spawn(self, command: Sequence[str], env: dict[str, str] | None) -> "subprocess.Popen[bytes]":
        process = super().spawn(command, env)
        self.posts, self.headers = HTTPConnection("127.0.0.1", self.port), dict(self.HEADERS)
        self.pending_message = b""
        self.streams: list[HTTPResponse] = []
        return process

    def open_stream(self, headers: dict[str, str]) -> None:
        stream = HTTPConnection("127.0.0.1", self.port)
        stream.request("GET", "/acp", headers=self.headers | headers | {"Accept": "text/event-stream"})
        self.streams.append(stream.getresponse())

    def new_session(self) -> str:
        session = super().new_session()
        self.open_stream({"Acp-Session-Id": session})
        return session

    def write(self, message: bytes) -> None:
        self.posts.request("POST", "/acp", message, self.headers)
        response = self.posts.getresponse()
        self.pending_message = response.read()
        if connection := response.getheader("Acp-Connection-Id"):
            self.headers["Acp-Connection-Id"] = connection
            self.open_stream({})

    def read(self) -> bytes:
        # Each server-sent event is one HTTP chunk.
        events = self.streams[-1].fp
        while not self.pending_message:
            self.pending_message = events.read(int(events.readline(), 16) + 2)[len("data: ") :].strip()
        message, self.pending_message = self.pending_message, b""
        return message


def encode_request(method: str, **params: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"


def parse_updates(messages: list[bytes]) -> list[Json]:
    return [json.loads(message)["params"]["update"] for message in messages[:-1]]


def get_reply_text(messages: list[bytes]) -> bytes:
    chunks = (
        update for update in parse_updates(messages) if update["sessionUpdate"] == "agent_message_chunk"
    )
    return "".join(chunk["content"]["text"] for chunk in chunks).encode()


def spawn_baseline(cwd: Path) -> StdioClient:
    # `-S` skips `site`, whose hooks for unrelated packages would inflate the startup time.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return StdioClient([sys.executable, "-S", str(ROOT / "benches/shim.py"), REPL], cwd, env)
