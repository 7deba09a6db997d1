"""Compares the WebSocket and HTTP transports with stdio."""

from collections.abc import Callable
from functools import partial

import inputs
from clients import HttpClient, StdioClient, WebSocketClient
from timing import (
    Measurement,
    compute_medians,
    measure_token_latency,
    measure_turn,
    print_row,
    print_table_header,
)


def run_benchmark() -> None:
    clients = [
        client_class(inputs.create_command(), inputs.create_temp_directory())
        for client_class in (StdioClient, WebSocketClient, HttpClient)
    ]
    print_table_header("Measure, ms", "stdio", "WebSocket", "Ratio", "HTTP", "Ratio")

    def print_comparison(
        name: str,
        round_count: int,
        repeat_count: int,
        create_measurement: Callable[[StdioClient], Measurement],
    ) -> None:
        stdio, socket, http = compute_medians(
            round_count, *map(create_measurement, clients), repeat_count=repeat_count
        )
        print_row(name, stdio, socket, socket / stdio, http, http / stdio)

    print_comparison("empty turn", 20, 100, partial(measure_turn, message="x"))
    print_comparison("a token's write to its update", 9, 1, measure_token_latency)
    for size in (1, 10):
        text = inputs.generate_text(size * 1_000_000)
        print_comparison(
            f"{size} MB of output",
            15,
            1,
            partial(measure_turn, message=f"cat {inputs.create_temp_file(text)}", expected=text),
        )
    for client in clients:
        client.close()
