"""Benchmarks the release binary. Each argument is a table name, or a substring of a row in the last table."""

import os
import platform
import sys
import tempfile

import adapter
import input_latency
import race_window
import scaling
import targets
import transports

TABLES = {
    "adapter": adapter.run_benchmark,
    "targets": targets.run_benchmark,
    "transports": transports.run_benchmark,
    "waits": input_latency.run_benchmark,
    "window": race_window.run_benchmark,
}

filters = sys.argv[1:]
print(f"{platform.machine()}, {os.cpu_count()} cores")
with tempfile.TemporaryDirectory() as temp_directory:
    os.environ["XDG_STATE_HOME"] = tempfile.tempdir = temp_directory
    for name, run_benchmark in TABLES.items():
        if not filters or name in filters:
            run_benchmark()
    if not filters or set(filters) - set(TABLES):
        scaling.run_benchmark(filters)
