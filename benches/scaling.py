"""Measures each workload at two sizes, to verify that its cost grows at most linearly."""

import json
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import inputs
from clients import BINARY, ROOT, StdioClient, encode_request, get_reply_text, parse_updates, spawn_on_pty
from support import aider
from support.git import create_repo
from support.mock_model.server import MockModel
from timing import (
    Measurement,
    compute_medians,
    measure_call,
    measure_git_status,
    measure_startup,
    measure_turn,
    measure_turn_with_codec,
    print_row,
    print_table_header,
)

MB = 1_000_000
# Yields the measurement of acp-wrap and the measurement of the reference.
MeasurementPairs = Iterator[tuple[Measurement, Measurement]]


@dataclass
class Case:
    name: str
    size: int
    reference: str
    round_count: int
    prepare: Callable[[int], AbstractContextManager[tuple[Measurement, Measurement]]]


CASES: list[Case] = []


def register_case(
    name: str, size: int, reference: str, round_count: int = 9
) -> Callable[[Callable[[int], MeasurementPairs]], None]:
    return lambda prepare: CASES.append(Case(name, size, reference, round_count, contextmanager(prepare)))


def measure_output(
    output: bytes, expected: bytes | None = None, config: str = inputs.READY_CONFIG
) -> MeasurementPairs:
    message = f"cat {inputs.create_temp_file(output)}"
    with (
        closing(StdioClient(inputs.create_command(config), inputs.create_temp_directory())) as wrapped,
        closing(spawn_on_pty()) as pty,
    ):
        measure_turn(wrapped, "x")()
        yield measure_turn(wrapped, message, expected or output), measure_turn(pty, message, output)


def generate_rules(count: int) -> str:
    patterns = [r"^Step{} (?<name>\S+)$", r"^\[task-{}\] (?<name>.+)", r"error E{:04}: (?<name>\w+)"]
    rule = "[[rule]]\nmatch = '{}'\nemit = 'warning'\n"
    return inputs.READY_CONFIG + "".join(rule.format(patterns[n % 3].format(n)) for n in range(count))


@register_case("1 MB under aider's rules", MB, "bare PTY")
def measure_aider_rules(size: int) -> MeasurementPairs:
    # Without the log, every line is matched against every rule.
    config = re.findall(r"(?s)\[\[question.*?(?=\[\[block)", (ROOT / "adapters/aider.toml").read_text())[0]
    return measure_output(
        inputs.generate_text(size), config=inputs.READY_CONFIG + config.replace("unlogged = true", "")
    )


@register_case("200 rules on 1 MB", 200, "bare PTY")
def measure_many_rules(count: int) -> MeasurementPairs:
    return measure_output(inputs.generate_text(MB), config=generate_rules(count))


@register_case("start with 200 rules", 200, "start with none")
def measure_startup_with_rules(count: int) -> MeasurementPairs:
    with_rules, without_rules, directory = (
        inputs.create_command(generate_rules(count)),
        inputs.create_command(),
        inputs.create_temp_directory(),
    )
    yield (
        measure_startup(lambda: StdioClient(with_rules, directory)),
        measure_startup(lambda: StdioClient(without_rules, directory)),
    )


@register_case("1 MB of coloured words", MB, "bare PTY")
def measure_colored_output(size: int) -> MeasurementPairs:
    words = [f"\x1b[1;3{n % 8}m{word}\x1b[0m" for n, word in enumerate(inputs.ENGLISH_WORDS)]
    text = inputs.generate_text(size, words)
    return measure_output(text, re.sub(rb"\x1b\[[\d;]*m", b"", text))


@register_case("1 MB of CJK and emoji", MB, "bare PTY")
def measure_multilingual_output(size: int) -> MeasurementPairs:
    return measure_output(inputs.generate_text(size, inputs.MULTILINGUAL_WORDS))


@register_case("1 MB of progress bar", MB, "bare PTY")
def measure_progress_bar(size: int) -> MeasurementPairs:
    frames = "".join(f"\r{n:8} |{'█' * (n % 30):30}|" for n in range(size // 70))
    return measure_output(f"{frames}\r\x1b[Kdone\n".encode(), b"done\n")


@register_case("10 MB of a redrawn screen", 10 * MB, "bare PTY", 5)
def measure_redrawn_screen(size: int) -> MeasurementPairs:
    lines = [line[:70].strip() for line in inputs.generate_text(20_000).decode().splitlines() if line][:20]
    rows = "".join(f"\x1b[3{n % 8}m{line}\x1b[m\x1b[K\n" for n, line in enumerate(lines))
    frames = (f"{rows}working {n}\x1b[K\r\x1b[20A" for n in range(size // len(rows)))
    output = ("".join(frames) + rows + "\x1b[K").encode()
    config = "ready = '(?m)^repl> ▮\\z'\n[screen]\nbusy = 'working \\d+▮\\z'\nmessage = '^repl> \\w'"
    message = f"cat {inputs.create_temp_file(output)}"
    with (
        closing(StdioClient(inputs.create_command(config), inputs.create_temp_directory())) as wrapped,
        closing(spawn_on_pty()) as pty,
    ):
        yield measure_turn(wrapped, message, "\n".join(lines).encode()), measure_turn(pty, message, output)


@register_case("one line of 10 MB", 10 * MB, "bare PTY", 5)
def measure_long_line(size: int) -> MeasurementPairs:
    return measure_output(inputs.generate_text(size).replace(b"\n", b" "))


@register_case("a prompt of 1 MB", MB, "bare PTY", 5)
def measure_large_prompt(size: int) -> MeasurementPairs:
    message, count = "count " + "x" * size, b"%d\n" % size
    # The terminal driver limits a line to 4,095 bytes, unless Ctrl-D flushes it.
    config = (
        "\x04".join(message[offset : offset + 4095] for offset in range(0, len(message), 4095)).encode()
        + b"\r"
    )
    with (
        closing(StdioClient(inputs.create_command(), inputs.create_temp_directory())) as wrapped,
        closing(spawn_on_pty()) as pty,
    ):

        def type_and_read() -> bytes:
            # The driver drops echo that is read too late, so each write is followed by a read.
            for offset in range(0, len(config) - 2048, 2048):
                os.write(pty.input_fd, config[offset : offset + 2048])
                echo = len(config[offset : offset + 2048].replace(b"\x04", b""))
                while echo:
                    echo -= len(os.read(pty.output_fd, echo))
            return pty.decode(list(pty.exchange(config[offset + 2048 :])))

        yield measure_turn(wrapped, message, count), measure_call(type_and_read, count)


def measure_one_shot(
    config: str, output: bytes, expected: bytes, read_output: Callable[[bytes], bytes]
) -> MeasurementPairs:
    command = ("cat", str(inputs.create_temp_file(output)))
    with closing(
        StdioClient(
            inputs.create_command(f"input.stdin = true\n{config}", command), inputs.create_temp_directory()
        )
    ) as wrapped:
        yield (
            measure_turn_with_codec(wrapped, "x", expected),
            measure_call(lambda: read_output(subprocess.check_output(command)), expected),
        )


@register_case("10 MB from a run per turn", 10 * MB, "bare pipe")
def measure_one_shot_text(size: int) -> MeasurementPairs:
    text = inputs.generate_text(size)
    return measure_one_shot("stdout = 'text'", text, text, bytes)


@register_case("10,000 lines of JSON", 10_000, "a pipe, read in Python")
def measure_one_shot_json(count: int) -> MeasurementPairs:
    texts = inputs.generate_text(count * 100).decode().splitlines(keepends=True)[:count]
    lines = "".join(json.dumps({"type": "delta", "item": {"id": 1, "text": text}}) + "\n" for text in texts)
    rule = "[[json]]\nmatch.type = 'delta'\nemit = 'message'\nid = '{item.id}'\ntext = '{item.text}'"

    def read_output(output: bytes) -> bytes:
        return "".join(json.loads(line)["item"]["text"] for line in output.decode().splitlines()).encode()

    config = f"stdout = 'json'\n{rule}"
    return measure_one_shot(config, lines.encode(), "".join(texts).encode(), read_output)


@register_case("a turn in each of 50 sessions at once", 50, "as many in one session")
def measure_concurrent_sessions(count: int) -> MeasurementPairs:
    with closing(StdioClient(inputs.create_command(), inputs.create_temp_directory())) as wrapped:
        sessions = [wrapped.new_session() for _ in range(count)]

        requests = [wrapped.encode("count x", session) for session in sessions]

        def prompt_concurrently() -> bytes:
            wrapped.write(b"".join(requests))
            return b"".join(get_reply_text(list(wrapped.read_until_response())) for _ in requests)

        def prompt_sequentially() -> bytes:
            return b"".join(get_reply_text(list(wrapped.exchange(requests[0]))) for _ in requests)

        prompt_concurrently()
        yield (
            measure_call(prompt_concurrently, b"1\n" * count),
            measure_call(prompt_sequentially, b"1\n" * count),
        )


@contextmanager
def create_saved_session(text: bytes) -> Iterator[tuple[StdioClient, Path]]:
    state = inputs.create_temp_directory()
    with closing(
        StdioClient(inputs.create_command(), state, os.environ | {"XDG_STATE_HOME": str(state)})
    ) as wrapped:
        measure_turn(wrapped, f"cat {inputs.create_temp_file(text)}", text)()
        yield wrapped, next(state.rglob("*.jsonl"))


def measure_listing(count: int, page_count: int) -> MeasurementPairs:
    with create_saved_session(b"hello\n") as (wrapped, saved):
        for _ in range(count - 1):
            shutil.copyfile(saved, saved.with_stem(str(uuid.uuid4())))

        def read_output() -> bytes:
            ids: set[str] = set()
            cursor = None
            for _ in range(page_count):
                page = wrapped.call("session/list", cursor=cursor)
                ids.update(session["sessionId"] for session in page["sessions"])
                cursor = page.get("nextCursor")
            return b"%d" % len(ids)

        def list_with_ls() -> bytes:
            return b"%d" % subprocess.check_output(["ls", "-t", saved.parent]).count(b"\n")

        yield measure_call(read_output, b"%d" % (50 * page_count)), measure_call(list_with_ls, b"%d" % count)


@register_case("the first page of 10,000 saved sessions", 10_000, "`ls -t`")
def measure_first_list_page(count: int) -> MeasurementPairs:
    return measure_listing(count, 1)


@register_case("all the pages of 10,000", 10_000, "`ls -t`", 3)
def measure_all_list_pages(count: int) -> MeasurementPairs:
    return measure_listing(count, count // 50)


@register_case("loading a session of 100 MB", 100 * MB, "its file, read in Python", 3)
def measure_session_load(size: int) -> MeasurementPairs:
    text = inputs.generate_text(size)
    with create_saved_session(text) as (wrapped, saved):

        def load_session() -> bytes:
            wrapped.call("session/close", sessionId=wrapped.session_id)
            load_request = encode_request(
                "session/load", sessionId=wrapped.session_id, cwd=str(wrapped.cwd), mcpServers=[]
            )
            return get_reply_text(list(wrapped.exchange(load_request)))

        def read_output() -> bytes:
            with saved.open() as lines:
                records = (record for record in map(json.loads, lines) if record != "opened")
                return b"".join(
                    record["text"].encode() for record in records if record.get("event") == "message"
                )

        yield measure_call(load_session, text), measure_call(read_output, text)


def measure_changes(file_count: int) -> MeasurementPairs:
    repo = inputs.create_repository(file_count)
    with closing(StdioClient(inputs.create_command(diffs=True), repo)) as wrapped:

        def measure_change() -> float:
            start = time.perf_counter()
            response = list(wrapped.exchange(wrapped.encode("change d0/f0.txt d0/f1.txt d0/f2.txt")))
            diffs = [diff for update in parse_updates(response) for diff in update.get("content", [])]
            elapsed = time.perf_counter() - start
            assert len(diffs) == 3 and all(diff["newText"] == diff["oldText"] + "more\n" for diff in diffs)
            subprocess.check_call([*inputs.GIT, "commit", "-qam", "More"], cwd=repo)
            return elapsed

        yield measure_change, measure_git_status(repo)


register_case("three changes among 100 files", 100, "`git status`", 21)(measure_changes)
register_case("three changes among 100,000 files", 100_000, "`git status`", 3)(measure_changes)


def measure_chat(*args: str, output: bytes) -> Measurement:
    command, script = (
        [BINARY, *args, *inputs.create_command()[1:]],
        f"cat {inputs.create_temp_file(output)}".encode(),
    )
    return measure_call(
        lambda: subprocess.check_output(command, input=script, cwd=inputs.create_temp_directory()), output
    )


@register_case("`chat` with 1 MB, start to exit", MB, "bare PTY")
def measure_chat_command(size: int) -> MeasurementPairs:
    text = inputs.generate_text(size)
    with closing(spawn_on_pty()) as pty:
        yield (
            measure_chat("chat", output=text),
            measure_turn(pty, f"cat {inputs.create_temp_file(text)}", text),
        )


@register_case("`replay` of 1 MB", MB, "bare PTY")
def measure_replay_command(size: int) -> MeasurementPairs:
    text, recording = inputs.generate_text(size), str(inputs.create_temp_directory() / "session.cast")
    measure_chat("record", recording, output=text)()

    def replay() -> bytes:
        events = map(json.loads, subprocess.check_output([BINARY, "replay", recording]).splitlines())
        return "".join(event.get("text", "") for event in events).encode()

    with closing(spawn_on_pty()) as pty:
        yield measure_call(replay, text), measure_turn(pty, f"cat {inputs.create_temp_file(text)}", text)


@register_case("an aider turn of 100 tokens", 100, "aider on a bare PTY", 21)
def measure_aider_turn(count: int) -> MeasurementPairs:
    tokens = [f"word{number} " for number in range(count - 1)] + ["end."]
    reply, flags = "".join(tokens).encode(), [*aider.AIDER_ARGS, "--no-pretty"]
    with closing(MockModel()) as model:
        model.add_reply("Go", *tokens)

        def create_workspace() -> tuple[Path, dict[str, str]]:
            repo = create_repo(inputs.create_temp_directory(), {".gitignore": ".aider*\n"})
            terminal = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}
            return repo, aider.create_aider_environment(inputs.create_temp_directory(), model) | terminal

        repo, env = create_workspace()
        # aider's line editor shows the cursor after it has drawn the prompt.
        pty = spawn_on_pty([str(ROOT / ".venv/bin/aider"), *flags], b"\x1b[?25h", cwd=repo, env=env)

        def time_prompt(message: str, expected: bytes) -> float:
            start, received = time.perf_counter(), b"".join(pty.exchange(pty.encode(message)))
            while b"\x1b[?2004h" not in received.partition(expected)[2]:
                received += b"".join(pty.read_until_prompt())
            return time.perf_counter() - start

        def reference() -> float:
            time_prompt("/clear", b"history cleared")
            return time_prompt("Go", reply)

        with (
            closing(pty),
            closing(StdioClient([BINARY, "--profile", "aider", "--", *flags], *create_workspace())) as agent,
        ):

            def wrapped() -> float:
                list(agent.exchange(agent.encode("/clear")))
                return measure_turn(agent, "Go", reply)()

            yield wrapped, reference


def run_benchmark(filters: list[str]) -> None:
    print_table_header(
        "Work", "acp-wrap, ms", "Reference", "Its ms", "Ratio", "Ten times the work, ms", "Ratio then"
    )
    for case in CASES:
        if not filters or any(word in case.name for word in filters):
            with case.prepare(case.size) as measurements:
                wrapped_ms, reference_ms = compute_medians(case.round_count, *measurements)
            with case.prepare(10 * case.size) as measurements:
                large_ms, large_reference_ms = compute_medians(max(1, case.round_count // 3), *measurements)
            print_row(
                case.name,
                wrapped_ms,
                case.reference,
                reference_ms,
                wrapped_ms / reference_ms,
                large_ms,
                large_ms / large_reference_ms,
            )
