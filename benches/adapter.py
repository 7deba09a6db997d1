"""Compares the pi profile with pi-acp, a hand-written adapter, and with pi without an adapter."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

import inputs
from clients import BINARY, StdioClient, get_reply_text
from support.mock_model.server import MockModel
from support.programs import PROGRAMS
from timing import Measurement, compute_medians, measure_turn, print_row, print_table_header, print_target_row

TOKENS = [f"word{number} " for number in range(20_000)]


class PiClient:
    """Communicates with pi directly in its JSON Lines protocol."""

    def __init__(self, cwd: Path, env: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(["pi", "--mode", "rpc"], stdin=pipe, stdout=pipe, cwd=cwd, env=env)

    def encode(self, message: str) -> bytes:
        return json.dumps({"type": "prompt", "message": message}).encode() + b"\n"

    def exchange(self, request: bytes) -> Iterator[bytes]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(request)
        self.process.stdin.flush()
        while b'"agent_settled"' not in (line := self.process.stdout.readline()):
            assert line, "pi exited before agent_settled"
            yield line

    def decode(self, chunks: list[bytes]) -> bytes:
        events = (json.loads(chunk).get("assistantMessageEvent", {}) for chunk in chunks)
        return "".join(event["delta"] for event in events if event.get("type") == "text_delta").encode()

    def close(self) -> None:
        self.process.communicate()


class AdapterClient(StdioClient):
    def decode(self, chunks: list[bytes]) -> bytes:
        """Strips the banner that pi-acp may prepend to its first reply."""
        text = get_reply_text(chunks)
        return text[max(text.find(b"Noted."), 0) :]

    def get_adapter_processes(self) -> list[psutil.Process]:
        """Returns the adapter process and its supervisor, if any, but not pi."""
        process = psutil.Process(self.process.pid)
        return [process, *(child for child in process.children() if "--supervisor" in child.cmdline())]


def measure_first_token(start: Callable[[], AdapterClient | PiClient]) -> Measurement:
    def measure() -> float:
        start_time = time.perf_counter()
        with closing(start()) as agent:
            chunks = agent.exchange(agent.encode("Hello"))
            next(chunk for chunk in chunks if b"Noted." in chunk)
            elapsed = time.perf_counter() - start_time
            list(chunks)
        return elapsed

    return measure


def measure_cpu_time(adapter: AdapterClient) -> Measurement:
    def get_cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in adapter.get_adapter_processes())

    def measure() -> float:
        before = get_cpu_seconds()
        measure_turn(adapter, "Long reply", "".join(TOKENS).encode())()
        return get_cpu_seconds() - before

    return measure


def get_resident_mib(adapter: AdapterClient) -> float:
    return float(sum(process.memory_info().rss for process in adapter.get_adapter_processes())) / 2**20


def run_benchmark() -> None:
    model, repo = MockModel(), inputs.create_repository(100)
    model.add_reply("Long reply", *TOKENS)
    # pi-acp has no option to disable its update check, which runs npm.
    env = PROGRAMS["pi"].create_environment(Path(tempfile.mkdtemp()), model) | {"npm_config_offline": "true"}

    def start_wrapped(*flags: str) -> AdapterClient:
        return AdapterClient([BINARY, "--profile", "pi", *flags], repo, env)

    def start_reference() -> AdapterClient:
        return AdapterClient(["pi-acp"], repo, env)

    def start_pi() -> PiClient:
        return PiClient(repo, env)

    print_table_header("Measure", "acp-wrap", "pi-acp", "pi alone", "Target", "Ratio", "Met")
    results = compute_medians(
        9,
        measure_first_token(start_wrapped),
        measure_first_token(start_reference),
        measure_first_token(start_pi),
    )
    print_target_row(
        "from the start to the first token, ms", results, results[0] / results[1], "at most 0.5×"
    )

    # Latency varies between pi processes, so each round starts new ones.
    round_medians = []
    for _ in range(9):
        with (
            closing(start_wrapped("--no-diffs")) as wrapped,
            closing(start_reference()) as reference,
            closing(start_pi()) as direct,
        ):
            round_medians.append(
                compute_medians(
                    60, *(measure_turn(agent, "Hello", b"Noted.") for agent in (wrapped, reference, direct))
                )
            )
    wrapped_ms, reference_ms, direct_ms = (median(times) for times in zip(*round_medians, strict=True))
    print_row("a later turn, `--no-diffs`, ms", wrapped_ms, reference_ms, direct_ms, "", "", "")
    overheads = [median(times[index] - times[2] for times in round_medians) for index in (0, 1)]
    print_target_row(
        "… of which the adapter adds", [*overheads, ""], overheads[0] / overheads[1], "at most 0.5×"
    )

    with closing(start_wrapped()) as wrapped, closing(start_reference()) as reference:
        for adapter in (wrapped, reference):
            measure_turn(adapter, "Hello", b"Noted.")()
        memory = [get_resident_mib(wrapped), get_resident_mib(reference)]
        results = compute_medians(5, measure_cpu_time(wrapped), measure_cpu_time(reference))
    print_target_row(
        "processor time for 20,000 tokens, ms", [*results, ""], results[0] / results[1], "at most 0.5×"
    )
    print_target_row(
        "resident memory, with the supervisor, MiB", [*memory, ""], memory[0] / memory[1], "at most 0.2×"
    )
    model.close()
