"""Runs an agent, and logs the messages in both directions: proxy.py LOG COMMAND…"""

import subprocess
import sys
import threading
from typing import IO

log_path, *command = sys.argv[1:]
agent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def forward_messages(source: IO[bytes], target: IO[bytes]) -> None:
    with open(log_path, "ab", buffering=0) as log:
        for line in source:
            log.write(line)
            target.write(line)
            target.flush()
    target.close()


assert agent.stdin and agent.stdout
threading.Thread(target=forward_messages, args=(sys.stdin.buffer, agent.stdin), daemon=True).start()
forward_messages(agent.stdout, sys.stdout.buffer)
