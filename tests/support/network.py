"""Starts the binary on a loopback port, and implements the validating client on each transport."""

import json
import re
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support.acp_client import Client, Json
from support.paths import BINARY
from support.polling import TIMEOUT

TOKEN = "open/sesame+(1)="
INITIALIZE_REQUEST = b'{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": 1}}'


class Listener:
    """The binary, started with `--listen` on a free port."""

    def __init__(self, args: Sequence[str], env: dict[str, str], binary: Path = BINARY) -> None:
        command: list[str | Path] = [binary, "--listen", "0", *args]
        self.process = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        self.log = ""
        while not (match := re.search(r"Listening on http://127\.0\.0\.1:(\d+)", self.log)):
            line = self.process.stderr.readline()
            self.log += line
            assert line, self.log
        self.port = int(match[1])
        self.token = env.get("ACP_WRAP_TOKEN", "").strip() or re.findall(r"Token: (\S+)", self.log)[0]
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def request(
        self, method: str, headers: dict[str, str], body: bytes | None = None, path: str = "/acp"
    ) -> tuple[HTTPResponse, socket.socket]:
        http = HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        default_headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
        http.request(method, path, body, default_headers | headers)
        sock = http.sock
        return http.getresponse(), sock

    def close(self) -> str:
        """Kills the process, and returns its entire log."""
        if self.process.returncode is None:
            self.process.kill()
            self.log += self.process.communicate()[1]
        return self.log


class NetworkClient(Client):
    """A network client that can simulate a stall or a disconnect."""

    def __init__(self) -> None:
        # The reader threads block while this event is clear.
        self.read_enabled = threading.Event()
        self.read_enabled.set()
        self.sockets: list[socket.socket] = []

    def abort_connection(self) -> None:
        """Shuts down the sockets without a closing handshake, which simulates a client crash."""
        for sock in self.sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self.read_enabled.set()


class WebSocketClient(NetworkClient):
    def __init__(self, listener: Listener, path: str = "/acp") -> None:
        super().__init__()
        url, headers = f"ws://127.0.0.1:{listener.port}{path}", listener.headers
        self.socket = connect(
            url, additional_headers=headers, max_size=None, ping_interval=None, proxy=None, legacy=True
        )
        self.sockets.append(self.socket.socket)
        self.initialize(self._read_messages)

    def _read_messages(self) -> None:
        with suppress(ConnectionClosed):
            while self.read_enabled.wait():
                self.incoming_lines.put(self.socket.recv(decode=False))
        self.incoming_lines.put(b"")

    def write(self, data: bytes) -> None:
        self.socket.send(data, text=True)


class HttpClient(NetworkClient):
    """Like the Python SDK, opens a session's stream only after the session is loaded."""

    def __init__(self, listener: Listener, path: str = "/acp") -> None:
        super().__init__()
        self.listener, self.path, self.headers = listener, path, listener.headers
        self.streams: dict[str | None, socket.socket] = {}
        self.initialize(lambda: None)

    def _open_stream(self, session: str | None) -> None:
        headers = self.headers | ({"Acp-Session-Id": session} if session else {})
        events, sock = self.listener.request("GET", headers, path=self.path)
        assert events.status == 200
        self.sockets.append(sock)
        self.streams[session] = sock

        def read_events() -> None:
            with suppress(OSError, HTTPException):
                while self.read_enabled.wait() and (line := events.readline()):
                    if line.startswith(b"data: "):
                        self.incoming_lines.put(line.removeprefix(b"data: "))
            if session in self.streams:
                self.incoming_lines.put(b"")

        threading.Thread(target=read_events, daemon=True).start()

    def close_stream(self, session: str) -> None:
        self.streams.pop(session).shutdown(socket.SHUT_RDWR)

    def write(self, data: bytes) -> None:
        message: Json = json.loads(data)
        session = message.get("params", {}).get("sessionId")
        if session and session not in self.streams and message["method"] != "session/load":
            self._open_stream(session)
        response, _ = self.listener.request("POST", self.headers, data, self.path)
        if id := response.getheader("Acp-Connection-Id"):
            self.headers = self.headers | {"Acp-Connection-Id": id}
            self.incoming_lines.put(response.read())
            self._open_stream(None)
        else:
            assert response.status == 202, response.read()


def probe_transports(listener, headers, path="/acp"):
    """Returns the HTTP statuses of a WebSocket handshake and of an HTTP `initialize` with `headers`."""
    try:
        connect(
            f"ws://127.0.0.1:{listener.port}{path}", additional_headers=headers, proxy=None, legacy=True
        ).close()
        handshake = 101
    except InvalidStatus as error:
        handshake = error.response.status_code
    return handshake, listener.request("POST", headers, INITIALIZE_REQUEST, path)[0].status
