"""Measures the latency from a program's input request to the client's notification, without a profile."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import termios
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import inputs
from clients import BINARY, StdioClient
from support.no_profile import LIBRARIES, SHELLS, Shell, run_postgres
from support.programs import PATH
from timing import print_row, print_table_header

# The first round is a warm-up.
WORDS = ["amber", "birch", "cedar", "dune"]
# On a raw PTY, a program counts as waiting for input after this many seconds without output.
IDLE_THRESHOLD_SECONDS = 0.2
QUERY_RESPONSES = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[0c": b"\x1b[?62c",
    b"\x1b[c": b"\x1b[?62c",
    b"\x1b]11;?": b"\x1b]11;rgb:0/0/0\x1b\\",
}


@dataclass
class InputCase:
    """`{}` in `message` is replaced by a unique word. `exit_input` returns the program to its prompt."""

    name: str
    message: str
    exit_input: str | None = "^C"


def list_programs(psql: list[str]) -> Iterator[tuple[str, Shell, list[InputCase]]]:
    questions = [
        InputCase("text", "text"),
        InputCase("yes or no", "confirm"),
        InputCase("one of three", "select"),
    ]
    menus = [InputCase("checkboxes", "several"), InputCase("one of 20", "long")]
    for name, command in LIBRARIES.items():
        yield name, Shell(command), questions + ([] if name in ("click", "rich") else menus)
    prompts = [InputCase("prompt", "true", None), InputCase("new prompt", "git checkout -q -b {}", None)]
    for name, shell in SHELLS.items():
        yield name, shell, prompts
    bash_cases = [
        InputCase("`rm -i`", "rm -i d0/f0.txt"),
        InputCase("`select`", "select a in b c; do :; done"),
        InputCase("`git add -p`", "echo {} > d0/f0.txt; git add -p"),
        InputCase("sqlite3's prompt", "sqlite3", ".quit"),
        InputCase("node's prompt", "node", ".exit"),
    ]
    yield "bash", Shell(["bash", "--norc"]), bash_cases
    yield "psql", Shell(psql), [InputCase("new prompt", "create database {} \\g \\c {}", None)]
    yield "ptpython", Shell(["ptpython"]), [InputCase("prompt", "1", None)]
    yield "duckdb", Shell(["duckdb"]), [InputCase("prompt", "select 1;", None)]


class PtyClient:
    def __init__(self, command: list[str], cwd: Path, env: dict[str, str]) -> None:
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.chdir(cwd)
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 500, 1000, 0, 0))
            os.execvpe(command[0], command, env)
        self.read_until_idle(1.5)

    def read_until_idle(self, idle_seconds: float) -> float:
        last_output_time = time.perf_counter()
        while select.select([self.master], [], [], idle_seconds)[0]:
            last_output_time = time.perf_counter()
            for query in re.findall(
                b"|".join(map(re.escape, QUERY_RESPONSES)), os.read(self.master, 1 << 16)
            ):
                os.write(self.master, QUERY_RESPONSES[query])
        return last_output_time

    def send(self, message: str) -> float:
        start = time.perf_counter()
        os.write(self.master, b"\x03" if message == "^C" else message.encode() + b"\r")
        return self.read_until_idle(IDLE_THRESHOLD_SECONDS) - start

    def close(self) -> None:
        os.close(self.master)
        os.kill(self.pid, 9)
        os.waitpid(self.pid, 0)


class WrappedClient(StdioClient):
    def send(self, message: str) -> float:
        """Returns the seconds until a permission request, which it rejects, or else until the turn ends."""
        if message == "^C" and self.had_permission_request:
            return 0
        start, elapsed = time.perf_counter(), None
        self.had_permission_request = False
        self.write(self.encode(message))
        while b'"stopReason"' not in (chunk := self.read()):
            assert b'"error"' not in chunk and b"may be waiting" not in chunk, chunk
            if b'"session/request_permission"' in chunk:
                elapsed, self.had_permission_request = time.perf_counter() - start, True
                outcome = {"outcome": {"outcome": "selected", "optionId": "reject"}}
                response = {"jsonrpc": "2.0", "id": json.loads(chunk)["id"], "result": outcome}
                self.write(json.dumps(response).encode() + b"\n")
        return elapsed or time.perf_counter() - start

    had_permission_request = False


def measure_cases(tool: PtyClient | WrappedClient, cases: list[InputCase], suffix_length: int) -> list[float]:
    """Returns the median latency of each of `cases`, in milliseconds."""

    def measure_case(case: InputCase, word: str) -> float:
        elapsed = tool.send(case.message.replace("{}", word + "x" * suffix_length))
        if case.exit_input:
            tool.send(case.exit_input)
        return elapsed

    with closing(tool):
        return [median([measure_case(case, word) for word in WORDS][1:]) * 1000 for case in cases]


def run_benchmark() -> None:
    print_table_header("Program", "Waits at", "Bare PTY, ms", "Added with `/proc`, ms", "Added without, ms")
    with run_postgres() as psql:
        for name, shell, cases in list_programs(psql):
            home = inputs.create_temp_directory()
            shell.write_config(home)
            env = {"HOME": str(home), "PATH": PATH, "LANG": "C.UTF-8", "TERM": "xterm-256color"}
            command, no_proc_env = (
                [BINARY, "--no-diffs", "--", *shell.command],
                env | {"ACP_WRAP_NO_PROC": "1"},
            )
            pty_times = measure_cases(PtyClient(shell.command, inputs.create_repository(1), env), cases, 0)
            proc_times = measure_cases(WrappedClient(command, inputs.create_repository(1), env), cases, 1)
            no_proc_times = measure_cases(
                WrappedClient(command, inputs.create_repository(1), no_proc_env), cases, 2
            )
            for case, pty_time, *wrapped_times in zip(
                cases, pty_times, proc_times, no_proc_times, strict=True
            ):
                print_row(
                    name,
                    case.name,
                    *(
                        f"{elapsed:,.0f}"
                        for elapsed in [
                            pty_time,
                            *(max(0, wrapped_time - pty_time) for wrapped_time in wrapped_times),
                        ]
                    ),
                )
