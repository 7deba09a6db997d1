"""Measures the metrics that have a target, compared with a raw PTY, a relay and a Python shim."""

import re
import time
from pathlib import Path

import inputs
from clients import StdioClient, spawn_baseline, spawn_on_pty, spawn_relay
from timing import (
    compute_medians,
    measure_git_status,
    measure_startup,
    measure_token_latency,
    measure_turn,
    print_row,
    print_table_header,
    print_target_row,
)

IDLE_SECONDS = 12


def get_resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def count_context_switches(*pids: int) -> dict[Path, int]:
    """Returns the context switch count of each thread of `pids`."""
    files = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/status")]
    return {file: sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", file.read_text()))) for file in files}


def run_benchmark() -> None:
    repo = inputs.create_repository(100)
    untracked, tracked = inputs.create_command(), inputs.create_command(diffs=True)
    tools = StdioClient(untracked, repo), spawn_on_pty(), spawn_relay(), spawn_baseline(repo)
    _, pty, relay, shim = tools
    wrapped = StdioClient(tracked, repo)
    supervisor = int(Path(f"/proc/{wrapped.process.pid}/task/{wrapped.process.pid}/children").read_text())
    print_table_header("Measure", "acp-wrap", "Bare PTY", "Relay", "Python shim", "Target", "Ratio", "Met")

    results = compute_medians(40, *(measure_turn(tool, "x") for tool in tools), repeat_count=100)
    print_row("empty turn, `--no-diffs`, ms", *results, "", "", "")
    elapsed, git_ms = compute_medians(200, measure_turn(wrapped, "x"), measure_git_status(repo))
    target = f"at most 3× `git status` ({git_ms:.2f})"
    print_target_row("empty turn, changes tracked, ms", [elapsed, "", "", ""], elapsed / git_ms, target)
    wrapped_value, relay_value, shim_value = (
        get_resident_mib(tool.process.pid) for tool in (wrapped, relay, shim)
    )
    values = (
        f"{wrapped_value:.1f} (supervisor {get_resident_mib(supervisor):.1f})",
        "",
        relay_value,
        shim_value,
    )
    print_target_row(
        "resident memory, one session, MiB", values, wrapped_value / shim_value, "at most 0.5× the shim"
    )
    results = compute_medians(9, *(measure_token_latency(tool) for tool in (wrapped, pty, relay)))
    print_row("from a token's write to its update, ms", *results, "", "", "", "")

    text = inputs.generate_text(20_000_000)
    message = f"cat {inputs.create_temp_file(text)}"
    results = compute_medians(31, *(measure_turn(tool, message, text) for tool in (wrapped, pty, relay)))
    rates = [len(text) / 1000 / elapsed for elapsed in results]
    print_target_row(
        "sustained output, MB/s", [*rates, ""], rates[0] / rates[1], "at least 0.8× the bare PTY"
    )
    text = inputs.generate_text(1_000_000)
    measurements = [
        measure_turn(tool, f"cat {inputs.create_temp_file(text)}", text)
        for tool in (wrapped, pty, relay, shim)
    ]
    results = compute_medians(31, *measurements[:3]) + compute_medians(3, measurements[3])
    print_target_row("1 MB of output, ms", results, results[0] / results[3], "at most 0.05× the shim")
    wrapped_value, shim_value = compute_medians(
        21, measure_startup(lambda: StdioClient(tracked, repo)), measure_startup(lambda: spawn_baseline(repo))
    )
    print_target_row(
        "start to `initialize`, ms",
        [wrapped_value, "", "", shim_value],
        wrapped_value / shim_value,
        "at most 0.1× the shim",
    )

    measure_turn(wrapped, "x")()
    time.sleep(1)
    before = count_context_switches(wrapped.process.pid, supervisor)
    time.sleep(IDLE_SECONDS)
    after = count_context_switches(wrapped.process.pid, supervisor)
    # A thread that has exited counts as one wakeup.
    wakeup_count = sum(after.get(thread, count + 1) - count for thread, count in before.items())
    print_row(
        f"wake-ups in {IDLE_SECONDS} idle seconds",
        wakeup_count,
        "",
        "",
        "",
        "none",
        "",
        "**no**" if wakeup_count else "yes",
    )
    for tool in (*tools, wrapped):
        tool.close()
