"""Measures the race window in which an answer to an expired question can reach the next question."""

import json
import os
import random
import re
import sys
import time
from statistics import median

import inputs
from clients import ROOT, StdioClient, get_reply_text
from timing import print_row, print_table_header

PROFILE_CONFIG = inputs.READY_CONFIG + "[[question]]\nmatch = '^Go on until'\n"
TRIAL_COUNT = 2000
# Answer times are distributed over this interval, centered on the question's deadline.
SPREAD_SECONDS = 0.002


def allow_at_offset(agent: StdioClient, message: str, offset: float) -> str:
    """Allows the request `offset` seconds after its deadline, and returns the last word of the reply."""
    chunks = []
    agent.write(agent.encode(message))
    while b'"stopReason"' not in (chunk := agent.read()):
        assert b'"error"' not in chunk, chunk
        if b'"session/update"' in chunk:
            chunks.append(chunk)
        elif deadline := re.search(rb"until ([\d.]+)\?", chunk):
            while time.monotonic() < float(deadline[1]) + offset:
                pass
            outcome = {"outcome": {"outcome": "selected", "optionId": "allow"}}
            response = {"jsonrpc": "2.0", "id": json.loads(chunk)["id"], "result": outcome}
            agent.write(json.dumps(response).encode() + b"\n")
    return get_reply_text([*chunks, chunk]).split()[-1].decode()


def run_benchmark() -> None:
    command = inputs.create_command(
        PROFILE_CONFIG, (sys.executable, str(ROOT / "benches/expiring_question.py"))
    )
    print_table_header("Window", "Tries", "ms")
    agent, rng = StdioClient(command, inputs.create_temp_directory()), random.Random(1)
    results = [
        allow_at_offset(agent, "ask 0.01", SPREAD_SECONDS * (rng.random() - 0.5)) for _ in range(TRIAL_COUNT)
    ]
    assert "time" in results and "safe" in results
    print_row("with `/proc`", str(TRIAL_COUNT), results.count("wrong") / TRIAL_COUNT * SPREAD_SECONDS * 1000)
    agent.close()
    agent = StdioClient(command, inputs.create_temp_directory(), os.environ | {"ACP_WRAP_NO_PROC": "1"})
    times = [float(allow_at_offset(agent, "sleep 0.4", 0.05)) * 1000 for _ in range(30)]
    print_row("without `/proc`, median", "30", median(times))
    print_row("without `/proc`, longest", "30", max(times))
    agent.close()
