"""Launches and inspects processes."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from support.paths import BINARY
from support.polling import wait_until

MIB = 1024 * 1024


# A command prefix that drops root's capabilities to bypass file permissions.
WITHOUT_ROOT_FILE_ACCESS = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)


def get_memory_bytes(pid, field="VmHWM"):
    """Returns `field` of process `pid`: VmHWM is its peak resident memory, and VmRSS is the current size."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def create_launcher(setup_command):
    """Returns a command line that runs `setup_command` in a shell, and then execs acp-wrap."""
    return ["sh", "-c", f'{setup_command}; exec "$0" "$@"', BINARY]


def get_descendants(parent):
    """Returns all descendant processes of `parent`, which is a Popen or a psutil.Process."""
    return psutil.Process(parent.pid).children(recursive=True)


def find_descendants(parent, name):
    """Returns the descendant processes of `parent` that have this `name`."""
    matches = []
    for process in get_descendants(parent):
        with suppress(psutil.NoSuchProcess):
            if process.name() == name:
                matches.append(process)
    return matches


def count_context_switches(processes):
    return [process.num_ctx_switches() for process in processes]


def wait_until_idle(*processes):
    """Waits until `processes` have no context switch between two samples that are 0.5 s apart."""
    samples = []

    def is_idle():
        samples.append(count_context_switches(processes))
        return len(samples) > 1 and samples[-1] == samples[-2]

    wait_until(is_idle, interval=0.5)
