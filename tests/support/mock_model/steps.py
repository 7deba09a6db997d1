"""The step types of a scripted model reply."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Reasoning:
    text: str


@dataclass
class ToolCall:
    """A function call by the model."""

    name: str
    arguments: dict[str, Any]
    # For an API that groups functions, such as those of one MCP server.
    namespace: str | None = None


@dataclass
class HttpError:
    """An HTTP error response instead of a reply."""

    code: int
    message: str


class TokenLimit:
    """The reply ends at the model's token limit."""


class Disconnect:
    """Closes the connection at this point of the reply."""


ReplyPart = str | Reasoning | ToolCall | TokenLimit
# A number is a delay in seconds. An Event blocks the reply until the test sets it. A function is called at
# that point of the reply, to simulate a concurrent user action.
ReplyStep = ReplyPart | float | threading.Event | Callable[[], object] | HttpError | Disconnect
