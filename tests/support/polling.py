"""Waits for a condition by polling."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

TIMEOUT = float(os.environ.get("TEST_TIMEOUT", 90))
POLL_INTERVAL = 0.02
T = TypeVar("T")


def wait_until(
    condition: Callable[[], T | None],
    timeout: float = TIMEOUT,
    interval: float = POLL_INTERVAL,
    describe_state: Callable[[], object] | None = None,
) -> T:
    """Calls `condition` every `interval` seconds, and returns its first truthy result.

    After `timeout` seconds, raises TimeoutError with the result of `describe_state`. It processes no ACP
    messages; for a condition that depends on them, use `Client.wait_until`.
    """
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() >= deadline:
            state = f": {describe_state()}" if describe_state else ""
            raise TimeoutError(f"condition is still false after {timeout} s{state}")
        time.sleep(interval)
    return result
