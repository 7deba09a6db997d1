"""Measurements that verify their result, and functions that print their medians as a table."""

import random
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import TypeVar

from clients import StdioClient, Tool

Measurement = Callable[[], float]
T = TypeVar("T")


def measure_call(
    operation: Callable[[], T], expected: bytes, decode: Callable[[T], object] = lambda results: results
) -> Measurement:
    def measure() -> float:
        start = time.perf_counter()
        result = operation()
        elapsed = time.perf_counter() - start
        assert decode(result) == expected, (str(decode(result))[-300:], expected[-200:])
        return elapsed

    return measure


def measure_turn(tool: Tool, message: str, expected: bytes = b"") -> Measurement:
    """Measures from the first byte of the request to the last byte of the response."""
    request = tool.encode(message)
    return measure_call(lambda: list(tool.exchange(request)), expected, tool.decode)


def measure_turn_with_codec(tool: Tool, message: str, expected: bytes = b"") -> Measurement:
    """Measures a turn, including the client's encoding and decoding."""
    return measure_call(lambda: tool.decode(list(tool.exchange(tool.encode(message)))), expected)


def measure_startup(start_agent: Callable[[], StdioClient]) -> Measurement:
    def measure() -> float:
        with closing(start_agent()) as agent:
            return agent.startup_seconds

    return measure


def measure_token_latency(tool: Tool) -> Measurement:
    def measure() -> float:
        arrivals = [(time.time_ns(), chunk) for chunk in tool.exchange(tool.encode("tokens 100"))]
        tokens = [(now, token) for now, chunk in arrivals for token in re.findall(rb"(\d{19}),", chunk)]
        assert tool.decode([chunk for _, chunk in arrivals]).split(b",")[:-1] == [
            token for _, token in tokens
        ]
        delays = [(now - int(token)) / 1e9 for now, token in tokens]
        assert len(delays) == 100
        return median(delays)

    return measure


def measure_git_status(repo: Path) -> Measurement:
    command = ["git", "--no-optional-locks", "status", "-z", "-uall"]
    return measure_call(lambda: subprocess.check_output(command, cwd=repo), b"")


def compute_medians(round_count: int, *measurements: Measurement, repeat_count: int = 1) -> list[float]:
    """Returns medians in milliseconds. Measurements are interleaved, so load changes affect all equally."""
    times: list[list[float]] = [[] for _ in measurements]
    rng = random.Random(round_count)
    for _ in range(round_count):
        # The order affects CPU placement, so it is shuffled.
        for measure, samples in rng.sample(list(zip(measurements, times, strict=True)), len(measurements)):
            samples += [measure() for _ in range(repeat_count)]
    return [median(results) * 1000 for results in times]


def print_row(*cells: str | float) -> None:
    def format_cell(cell: str | float) -> str:
        return cell if isinstance(cell, str) else f"{cell:.3g}" if cell < 100 else f"{cell:,.0f}"

    print(f"| {' | '.join(map(format_cell, cells))} |", flush=True)


def print_table_header(*headers: str) -> None:
    print()
    print_row(*headers)
    print_row(*["---"] * len(headers))


def print_target_row(name: str, values: Sequence[float | str], ratio: float, target: str) -> None:
    limit = float(re.findall(r"[\d.]+(?=×)", target)[0])
    is_met = ratio >= limit if "least" in target else ratio <= limit
    print_row(name, *values, target, ratio, "yes" if is_met else "**no**")
