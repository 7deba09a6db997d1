"""A mock tool whose question times out. Its input is `ask SECONDS` or `sleep SECONDS`.

After `ask`, it immediately asks a second question, and prints whether that question received input. After
`sleep`, it prints how many seconds the input stayed in the terminal's queue while it was not reading.
"""

import select
import sys
import time


def read_answer(timeout: float) -> bool:
    return bool(select.select([0], [], [], timeout)[0]) and bool(sys.stdin.readline())


def wait_for_readability(expected: bool) -> float:
    while bool(select.select([0], [], [], 0)[0]) != expected:
        time.sleep(0.0001)
    return time.monotonic()


while True:
    command, timeout = input("repl> ").split()
    deadline = time.monotonic() + float(timeout)
    print(f"Go on until {deadline:.6f}? ", end="", flush=True)
    if read_answer(deadline - time.monotonic()):
        print("in time")
    elif command == "ask":
        print("\nWipe? ", end="", flush=True)
        print("wrong" if read_answer(0.005) else "safe")
    else:
        key_time = wait_for_readability(True)
        print(f"\n{wait_for_readability(False) - key_time:.6f}")
