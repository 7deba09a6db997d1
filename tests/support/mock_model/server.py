"""A mock language model server on loopback, which real tools use as their API endpoint.

A test scripts a reply with a trigger string and steps (see steps.py):

    model.add_reply("translate", "Here is", 0.5, " the rest.")

If the user's message contains "translate", the server sends the first text, sleeps for 0.5 s, and sends the
second text. The default reply is "Noted.".
"""

import json
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.mock_model import wire
from support.mock_model.steps import Disconnect, HttpError, ReplyPart, ReplyStep, ToolCall
from support.mock_model.wire import Json

STREAM_ENCODERS = {
    "/v1/chat/completions": wire.encode_completion_stream,
    "/v1/responses": wire.encode_responses_stream,
    "/v1/messages": wire.encode_messages_stream,
    "/api/chat": wire.encode_ollama_stream,
}
# Responses to the metadata requests that tools send at startup, by path.
STATIC_RESPONSES: dict[str, Any] = {
    "/api/show": {"capabilities": ["completion", "thinking"]},
    "/api/tags": {"models": [{"name": name, "digest": "0" * 64} for name in ("scripted:latest", "other:7b")]},
    "/providers": [{"id": "unused", "name": "Unused", "type": "openai", "api_key": "$UNSET"}],
}


def get_message_text(message: Json) -> str:
    content = message.get("content") or message.get("output") or ""
    if isinstance(content, str):
        return content
    texts = (part.get("text") or str(part) for part in content)
    return "".join(text for text in texts if not text.startswith("<system-reminder>"))


def is_user_message(message: Json) -> bool:
    """Returns False for tool results, which also have the role "user" in Anthropic's API."""
    content = message.get("content")
    is_result = isinstance(content, list) and all("tool_use_id" in part for part in content)
    return message.get("role") == "user" and not is_result


class MockModel:
    """Selects a reply by the last user message, because tools also request titles and commit messages."""

    def __init__(self) -> None:
        self.requests: list[list[Json]] = []
        # The errors to return for the next commit message requests.
        self.commit_failures: list[HttpError] = []
        self.rejects_streaming = False
        self.streams_usage = False
        # The headers of the last request to each path.
        self.headers: dict[str, dict[str, str]] = {}
        self.last_model = self.last_authorization = ""
        # Appended to each reply without a tool call, for a tool that requires one.
        self.final_tool_call: ToolCall | None = None
        self._scripts: dict[str, list[list[ReplyStep]]] = {}
        model = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                self.close_connection = True
                with suppress(ConnectionError):  # The tool was interrupted.
                    model._handle_request(self)

            do_GET = do_HEAD = do_POST

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.host}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_reply(self, trigger: str, *steps: ReplyStep) -> None:
        """Scripts the reply to a message that contains `trigger`.

        Multiple replies for one trigger are used in order, and the last one is repeated.
        """
        self._scripts.setdefault(trigger, []).append(list(steps))

    @property
    def last_message(self) -> str:
        """The text of the last user message in the last request."""
        return get_message_text(list(filter(is_user_message, self.requests[-1]))[-1])

    @property
    def last_context(self) -> str:
        """The concatenated text of all messages in the last request."""
        return "\n".join(map(get_message_text, self.requests[-1]))

    def _select_steps(self, body: Json, is_streaming: bool) -> list[ReplyStep]:
        messages = body.get("messages") or body["input"]
        if is_streaming and self.rejects_streaming:
            return [HttpError(400, "This server does not stream.")]
        # aider requests commit messages without streaming. With streaming disabled, match on the text.
        is_for_commit = not self.rejects_streaming or "commit message" in get_message_text(messages[0])
        if not is_streaming and not body.get("tools") and is_for_commit:
            return [self.commit_failures.pop(0)] if self.commit_failures else ["Scripted commit"]
        if get_message_text(messages[-1]).startswith(("Generate a concise title", "Given the following")):
            return ["Scripted title"]
        self.requests.append(messages)
        self.last_model = body["model"]
        # A message may quote earlier messages, so the trigger at the highest offset is selected.
        triggers = [trigger for trigger in self._scripts if trigger in self.last_message]
        default_scripts: list[list[ReplyStep]] = [["Noted."]]
        scripts = self._scripts[max(triggers, key=self.last_message.rfind)] if triggers else default_scripts
        steps = scripts.pop(0) if len(scripts) > 1 else scripts[0]
        if self.final_tool_call and not any(isinstance(step, ToolCall) for step in steps):
            return [*steps, self.final_tool_call]
        return steps

    def _handle_request(self, http: BaseHTTPRequestHandler) -> None:
        body = json.loads(http.rfile.read(int(http.headers["Content-Length"] or 0)) or "{}")
        http.path = http.path.partition("?")[0]
        self.headers[http.path] = dict(http.headers)
        if http.path not in STREAM_ENCODERS:
            return send_response(
                http, 200, "application/json", [json.dumps(STATIC_RESPONSES.get(http.path, {}))]
            )
        self.last_authorization = http.headers["Authorization"]
        is_streaming = body.get("stream", http.path == "/api/chat")
        steps = self._select_steps(body, is_streaming)
        if isinstance(first := steps[0], HttpError):
            error = first.message if http.path == "/api/chat" else {"message": first.message}
            send_response(http, first.code, "application/json", [json.dumps({"error": error})])
        elif is_streaming and self.streams_usage:
            send_response(
                http,
                200,
                "text/event-stream",
                wire.encode_completion_stream(execute_steps(steps), wire.USAGE),
            )
        elif is_streaming:
            send_response(http, 200, "text/event-stream", STREAM_ENCODERS[http.path](execute_steps(steps)))
        else:
            send_response(http, 200, "application/json", wire.encode_completion(execute_steps(steps)))


def execute_steps(steps: list[ReplyStep]) -> Iterator[ReplyPart]:
    """Yields the reply parts in `steps`, and executes the delays, waits and callbacks between them."""
    for step in steps:
        if isinstance(step, Disconnect):
            raise ConnectionAbortedError
        if isinstance(step, int | float):
            time.sleep(step)
        elif isinstance(step, threading.Event):
            step.wait(60)
        elif callable(step):
            step()
        elif not isinstance(step, HttpError):
            yield step


def send_response(http: BaseHTTPRequestHandler, code: int, content_type: str, chunks: Iterable[str]) -> None:
    http.send_response(code)
    http.send_header("Content-Type", content_type)
    http.send_header("Transfer-Encoding", "chunked")
    http.send_header("Connection", "close")
    http.end_headers()
    for chunk in chunks:
        http.wfile.write(b"%x\r\n%s\r\n" % (len(chunk.encode()), chunk.encode()))
    http.wfile.write(b"0\r\n\r\n")
