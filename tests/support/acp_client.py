"""An ACP client that drives the built binary, and validates every message against the protocol's schema.

A typical test:

    session = start_agent("--profile", "bash").new_session(workspace)
    turn = session.prompt("rm -i a.txt", policy=reject)
    assert turn.permission_requests and turn.stop_reason == "end_turn"

A `Turn` collects the updates and requests of one prompt. Its `policy` responds to each permission request.
Messages are processed only inside `Client.wait_until` and the methods that call it.
"""

import json
import queue
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from support.paths import BINARY, TARGET_DIRECTORY
from support.polling import POLL_INTERVAL, TIMEOUT

Json = dict[str, Any]
# Maps a permission request's params to the response's fields, or to None to leave the request pending.
PermissionPolicy = Callable[[Json], Json | None]

# A tool call's status may only change to one of a higher rank.
FINAL_STATUS_RANK = 2
STATUS_RANKS = {"pending": 0, "in_progress": 1, "completed": FINAL_STATUS_RANK, "failed": FINAL_STATUS_RANK}

# The error codes of JSON-RPC and ACP.
PARSE_ERROR = -32700
METHOD_NOT_FOUND = -32601
AUTH_REQUIRED = -32000
NOT_FOUND = -32002

# Client capabilities, for the `capabilities` argument.
ELICITATION_CAPABILITY: Json = {"elicitation": {"form": {}}}
FILE_SYSTEM_CAPABILITY: Json = {"fs": {"readTextFile": True, "writeTextFile": True}}


def create_selection(option_id: str) -> Json:
    """Returns a response that selects `option_id`, even if the request did not offer it."""
    return {"result": {"outcome": {"outcome": "selected", "optionId": option_id}}}


def select_option_kind(kind: str) -> PermissionPolicy:
    """Returns a policy that selects the offered option of this `kind`, such as "allow_always"."""

    def policy(request: Json) -> Json:
        return create_selection(
            next(option["optionId"] for option in request["options"] if option["kind"] == kind)
        )

    return policy


allow, reject = select_option_kind("allow_once"), select_option_kind("reject_once")
CANCELLED: Json = {"result": {"outcome": {"outcome": "cancelled"}}}


def allow_only(is_allowed: Callable[[Json], object]) -> PermissionPolicy:
    """Returns a policy that allows a request if `is_allowed` accepts its tool call, and else rejects it."""
    return lambda request: allow(request) if is_allowed(request["toolCall"]) else reject(request)


def on_review(policy: PermissionPolicy) -> PermissionPolicy:
    """Returns a policy that applies `policy` to the Keep/Revert request, and allows all other requests."""
    return lambda request: (policy if request["options"][0]["name"] == "Keep" else allow)(request)


def delay_response(seconds: float, policy: PermissionPolicy) -> PermissionPolicy:
    """Returns a policy that simulates a slow user: it sleeps for `seconds`, and then applies `policy`."""

    def delayed_policy(request: Json) -> Json | None:
        time.sleep(seconds)
        return policy(request)

    return delayed_policy


def respond_in_order(*policies: PermissionPolicy) -> PermissionPolicy:
    """Returns a policy that uses the next item of `policies` for each request."""
    remaining_policies = iter(policies)
    return lambda request: next(remaining_policies)(request)


def never_respond(_: Json) -> None:
    """A policy or request handler that leaves the request pending."""
    return None


def fail_on_request(request: Json) -> None:
    """The default policy: any permission request fails the test."""
    raise AssertionError(f"unexpected permission request: {request['toolCall']}")


def create_link(path: Path) -> Json:
    """Returns a `resource_link` content block for `path`."""
    return {"type": "resource_link", "name": path.name, "uri": path.as_uri()}


@cache
def load_validators() -> dict[str, Draft202012Validator]:
    schemas = json.loads(subprocess.check_output([TARGET_DIRECTORY / "debug" / "examples" / "acp-schema"]))
    return {method: Draft202012Validator(schema) for method, schema in schemas.items()}


@dataclass
class Turn:
    """The updates, requests and response that the agent has sent for one prompt."""

    id: int
    policy: PermissionPolicy
    chunks: list[str] = field(default_factory=list)
    thought: str = ""
    # Tool calls by id, with their updates applied. The extra key "statuses" has the status history.
    tool_calls: dict[str, Json] = field(default_factory=dict)
    notices: list[Json] = field(default_factory=list)
    permission_messages: list[Json] = field(default_factory=list)
    updates: list[Json] = field(default_factory=list)
    response: Json | None = None

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    @property
    def stop_reason(self) -> str:
        assert self.response and "result" in self.response, self.response
        return str(self.response["result"]["stopReason"])

    @property
    def error(self) -> str:
        assert self.response and "error" in self.response, self.response
        return str(self.response["error"]["message"])

    @property
    def notice_text(self) -> str:
        """The text of all notices."""
        return "\n".join(f"{notice['title']}\n{notice.get('description', '')}" for notice in self.notices)

    @property
    def notices_after_startup(self) -> list[Json]:
        """The notices other than the tool's startup output."""
        return [notice for notice in self.notices if notice["title"] != "Start-up output"]

    @property
    def permission_requests(self) -> list[tuple[str, str]]:
        """The kind and title of each permission request."""
        calls = [message["params"]["toolCall"] for message in self.permission_messages]
        return [(call["kind"], call["title"]) for call in calls]

    @property
    def tool_call_titles(self) -> list[str]:
        return [call["title"] for call in self.tool_calls.values()]

    @property
    def diffs(self) -> list[tuple[str, str | None, str]]:
        """The path, old text and new text of each diff, sorted by path."""
        content = [part for call in self.get_tool_calls("edit") for part in call.get("content", [])]
        diffs = [part for part in content if part["type"] == "diff"]
        entries = [(diff["path"], diff.get("oldText"), diff["newText"]) for diff in diffs]
        return sorted(entries, key=lambda diff: diff[0])

    def get_updates(self, kind: str) -> list[Json]:
        """Returns the updates of this `kind`, such as "plan"."""
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def get_tool_calls(self, kind: str) -> list[Json]:
        """Returns the tool calls of this `kind`, such as "edit"."""
        return [call for call in self.tool_calls.values() if call.get("kind", "other") == kind]

    def apply_update(self, update: Json) -> None:
        """Applies `update`, and asserts that a tool call's status only increases in rank."""
        kind = update["sessionUpdate"]
        self.updates.append(update)
        if kind == "agent_message_chunk":
            self.chunks.append(update["content"]["text"])
        elif kind == "agent_thought_chunk":
            self.thought += update["content"]["text"]
        elif kind == "notice":
            self.notices.append(update)
        elif kind == "tool_call":
            assert update["toolCallId"] not in self.tool_calls
            self.tool_calls[update["toolCallId"]] = update | {"statuses": [update.get("status", "pending")]}
        elif kind == "tool_call_update":
            call = self.tool_calls[update["toolCallId"]]
            assert STATUS_RANKS[call["statuses"][-1]] < FINAL_STATUS_RANK, (
                f"update for a finished tool call: {call}"
            )
            call.update(update)
            if update.get("status", call["statuses"][-1]) != call["statuses"][-1]:
                assert STATUS_RANKS[update["status"]] > STATUS_RANKS[call["statuses"][-1]]
                call["statuses"].append(update["status"])


def get_config_option(result: Json, category: str) -> Json:
    """Returns the config option with this `category` from `result`, which is a response or an update."""
    config_option: Json = next(option for option in result["configOptions"] if option["category"] == category)
    return config_option


def get_call_output(call: Json) -> str:
    """Returns the text content of the tool call `call`."""
    parts = [part for part in call.get("content", []) if part["type"] == "content"]
    return "".join(part["content"]["text"] for part in parts)


class Client(ABC):
    """The transport-independent part of the client."""

    def initialize(
        self,
        read_messages: Callable[[], None],
        notices: bool = True,
        capabilities: Json | None = None,
        name: str | None = None,
    ) -> None:
        """Sends `initialize` with `capabilities` and the client `name`.

        `read_messages` runs on its own thread, and must put each message into `incoming_lines`.
        """
        self.commands: list[Json] = []
        # Handlers by method. Each returns the response's fields, or None to leave the request pending.
        self.request_handlers: dict[str, Callable[[Json], Json | None]] = {}
        # The requests that were dispatched to `request_handlers`.
        self.received_requests: list[Json] = []
        # The ids from the agent's `$/cancel_request` notifications.
        self.cancelled_request_ids: list[int | str] = []
        # The latest state update, keyed by session id and update kind.
        self.latest_updates: dict[tuple[str, str], Json] = {}
        self.incoming_lines: queue.Queue[bytes] = queue.Queue()
        self._methods: dict[int, str] = {}
        self._responses: dict[int | None, Json] = {}
        self._turns: dict[str, Turn] = {}
        threading.Thread(target=read_messages, daemon=True).start()
        client_capabilities: Json = ({"session": {"notices": {}}} if notices else {}) | (capabilities or {})
        client_info = {"clientInfo": {"name": name, "version": "1"}} if name else {}
        response = self.call(
            "initialize", protocolVersion=1, clientCapabilities=client_capabilities, **client_info
        )
        self.initialize_result = response["result"]

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    def send(self, **message: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method: str, **params: Any) -> int:
        """Sends a request, and returns its id without waiting."""
        id = len(self._methods) + 1
        self._methods[id] = method
        self.send(id=id, method=method, params=params)
        return id

    def wait_for_response(self, id: int | None) -> Json:
        self.wait_until(lambda: id in self._responses)
        return self._responses.pop(id)

    def call(self, method: str, **params: Any) -> Json:
        return self.wait_for_response(self.request(method, **params))

    def new_session(self, cwd: Path, servers: list[Json] | None = None, **params: Any) -> "Session":
        result = self.call("session/new", cwd=str(cwd), mcpServers=servers or [], **params)["result"]
        return Session(self, result["sessionId"], result)

    def reopen_session(self, method: str, id: str, cwd: Path) -> tuple["Session", Turn]:
        """Loads or resumes session `id`. The returned turn has the updates that preceded the response."""
        replay = Turn(self.request(method, sessionId=id, cwd=str(cwd), mcpServers=[]), fail_on_request)
        self._turns[id] = replay
        return Session(self, id, self.wait_for_response(replay.id).get("result", {})), replay

    def collect_background_updates(self, id: str) -> Turn:
        """Returns a turn that collects the updates of session `id` until its next prompt."""
        self._turns[id] = Turn(0, fail_on_request)
        return self._turns[id]

    def list_sessions(self, **params: Any) -> list[Json]:
        return list(self.call("session/list", **params)["result"]["sessions"])

    def wait_until(self, condition: Callable[[], object], poll: bool = False) -> None:
        """Processes messages until `condition` is true. Set `poll` if it can change without a message."""
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            try:
                line = self.incoming_lines.get(
                    timeout=POLL_INTERVAL if poll else max(0, deadline - time.monotonic())
                )
            except queue.Empty:
                if time.monotonic() < deadline:
                    continue
                raise TimeoutError(
                    f"condition is still false after {TIMEOUT} s; turns: {str(self._turns)[:3000]}"
                ) from None
            assert line, "the agent closed its output"
            self._handle_message(json.loads(line))

    def _handle_message(self, message: Json) -> None:
        assert message["jsonrpc"] == "2.0"
        if "method" not in message:
            return self._handle_response(message)
        params = message["params"]
        load_validators()[message["method"]].validate(params)
        update = params.get("update", {})
        if update.get("sessionUpdate") == "available_commands_update":
            self.commands = update["availableCommands"]
            return
        if message["method"] == "$/cancel_request":
            return self.cancelled_request_ids.append(params["requestId"])
        if update.get("sessionUpdate") in ("current_mode_update", "config_option_update", "usage_update"):
            self.latest_updates[params["sessionId"], update["sessionUpdate"]] = update
            return
        assert params["sessionId"] in self._turns, f"message outside a turn: {message}"
        turn = self._turns[params["sessionId"]]
        if update:
            return turn.apply_update(update)
        if message["method"] != "session/request_permission":
            self.received_requests.append(message)
            if (result := self.request_handlers[message["method"]](params)) is not None:
                self.send(id=message["id"], **result)
            return
        assert turn.tool_calls[params["toolCall"]["toolCallId"]]["statuses"] == ["pending"]
        turn.permission_messages.append(message)
        if (result := turn.policy(params)) is not None:
            self.send(id=message["id"], **result)

    def _handle_response(self, message: Json) -> None:
        if "error" in message:
            load_validators()["error"].validate(message["error"])
        elif not self._methods[message["id"]].startswith("_"):
            load_validators()[self._methods[message["id"]]].validate(message["result"])
        self._responses[message["id"]] = message
        for session_id, turn in list(self._turns.items()):
            if turn.id == message["id"]:
                turn.response = message
                del self._turns[session_id]
                ranks = [STATUS_RANKS[call["statuses"][-1]] for call in turn.tool_calls.values()]
                assert all(rank == FINAL_STATUS_RANK for rank in ranks), turn.tool_calls


class Agent(Client):
    """A client that starts the binary and connects to its stdio."""

    def __init__(
        self,
        args: list[str],
        env: dict[str, str],
        notices: bool = True,
        capabilities: Json | None = None,
        launcher: Sequence[str | Path] = (BINARY,),
        name: str | None = None,
    ) -> None:
        self.process = subprocess.Popen(
            [*launcher, *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, start_new_session=True
        )
        self.initialize(self._read_messages, notices, capabilities, name)

    def _read_messages(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.incoming_lines.put(line)
        self.incoming_lines.put(b"")

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(5)
        finally:
            self.process.kill()


@dataclass
class Session:
    agent: Client
    id: str
    # The result of the request that opened the session.
    open_result: Json

    def call(self, method: str, **params: Any) -> Json:
        return self.agent.call(method, sessionId=self.id, **params)

    def get_latest_update(self, kind: str) -> Json:
        """Returns the latest update of this `kind`, and waits for the first one if necessary."""
        self.agent.wait_until(lambda: (self.id, kind) in self.agent.latest_updates)
        return self.agent.latest_updates[self.id, kind]

    def get_config_value(self, category: str) -> str:
        """Returns the current value of the config option with this `category`."""
        return str(
            get_config_option(self.get_latest_update("config_option_update"), category)["currentValue"]
        )

    def send_prompt(self, *blocks: str | Json) -> int:
        prompt = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        return self.agent.request("session/prompt", sessionId=self.id, prompt=prompt)

    def start_turn(self, *blocks: str | Json, policy: PermissionPolicy = fail_on_request) -> Turn:
        turn = Turn(self.send_prompt(*blocks), policy)
        self.agent._turns[self.id] = turn
        return turn

    def wait_for_turn(self, turn: Turn) -> Turn:
        """Waits for the end of a `turn` that `start_turn` returned."""
        self.agent.wait_for_response(turn.id)
        return turn

    def prompt(self, *blocks: str | Json, policy: PermissionPolicy = fail_on_request) -> Turn:
        """Sends a prompt, and waits for the end of its turn."""
        return self.wait_for_turn(self.start_turn(*blocks, policy=policy))

    def send_cancel(self) -> None:
        self.agent.send(method="session/cancel", params={"sessionId": self.id})

    def cancel(self, turn: Turn) -> None:
        """Cancels `turn`, and asserts that it ends with `cancelled` within 3 s."""
        start_time = time.monotonic()
        self.send_cancel()
        assert self.wait_for_turn(turn).stop_reason == "cancelled"
        assert time.monotonic() - start_time < 3
