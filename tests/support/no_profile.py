"""Commands and typical user configurations of programs that have no profile."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from support.paths import MOCK_TOOLS
from support.programs import PATH, write_file

PYTHON_COMMAND = [sys.executable, str(MOCK_TOOLS / "questions.py")]
NODE_COMMAND = ["node", str(MOCK_TOOLS / "questions.mjs")]
# The command line of the mock CLI for each prompt library.
LIBRARIES = {
    "questionary": [*PYTHON_COMMAND, "questionary"],
    "click": [*PYTHON_COMMAND, "click"],
    "rich": [*PYTHON_COMMAND, "rich"],
    "@inquirer/prompts": [*NODE_COMMAND, "inquirer"],
    "@clack/prompts": [*NODE_COMMAND, "clack"],
}
BRANCH_COMMAND = "$(git branch --show-current 2>/dev/null)"


@dataclass
class Shell:
    command: list[str]
    # File contents, keyed by path relative to the home directory.
    files: dict[str, str] = field(default_factory=dict)

    def write_config(self, home: Path) -> None:
        for name, text in self.files.items():
            write_file(home / name, text)


FISH_PROMPT = f'function fish_prompt; echo -n "[{BRANCH_COMMAND}] $status > "; end\n'
FISH = ["fish", "--init-command", "set fish_greeting"]
SHELLS = {
    "bash with the branch in its prompt": Shell(["bash"], {".bashrc": f"PS1='\\W ({BRANCH_COMMAND})\\$ '\n"}),
    "bash with starship": Shell(["bash"], {".bashrc": 'eval "$(starship init bash)"\n'}),
    "zsh with RPROMPT": Shell(
        ["zsh"], {".zshrc": f"setopt prompt_subst\nRPROMPT='%* %? {BRANCH_COMMAND}'\n"}
    ),
    "zsh with starship": Shell(["zsh"], {".zshrc": 'eval "$(starship init zsh)"\n'}),
    "fish": Shell(FISH),
    "fish with starship": Shell(FISH, {".config/fish/config.fish": "starship init fish | source\n"}),
    "fish with its own prompt": Shell(FISH, {".config/fish/config.fish": FISH_PROMPT}),
}


def run_unprivileged(*command: str | Path) -> None:
    """Runs `command` as `nobody` if the current user is root, because PostgreSQL refuses to run as root."""
    as_nobody = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
    read_capabilities = ["--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search"]
    launcher = (
        [*as_nobody, "--securebits", "+no_setuid_fixup", *read_capabilities] if os.getuid() == 0 else []
    )
    subprocess.run([*launcher, *command], env={"PATH": PATH}, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def run_postgres(require_program: Callable[[str], object] = shutil.which) -> Iterator[list[str]]:
    """Runs a server on a private Unix socket, and yields the psql command line that connects to it."""
    require_program("initdb")
    with TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o777)
        data = Path(directory, "data")
        run_unprivileged("initdb", "--no-sync", "--username", "postgres", "--auth", "trust", data)
        run_unprivileged("pg_ctl", "-D", data, "-l", data / "log", "-o", f"-h '' -k {directory}", "start")
        try:
            yield ["psql", "--host", directory, "--username", "postgres"]
        finally:
            run_unprivileged("pg_ctl", "-D", data, "--mode", "immediate", "stop")


ENVIRONMENTS = ["prod", "staging", "dev"]


MENU_LIBRARIES = ["questionary", "@inquirer/prompts", "@clack/prompts"]


# A program that prints its argument, reads one key, and writes that key to the file `pressed`.
READ_ONE_KEY = r"""
import os, pathlib, sys, tty
tty.setcbreak(0)
print(sys.argv[1], end="", flush=True)
pathlib.Path("pressed").write_bytes(os.read(0, 1))
"""


def format_numbered_list(items):
    return "".join(f"{number}. {item}\n" for number, item in enumerate(items, 1))


def assert_replies(session, *pairs, has_banner=False):
    """For each (message, reply) in `pairs`, asserts that the message yields that reply and no notice."""
    for message, reply in pairs:
        turn = session.prompt(message)
        notices = turn.notices_after_startup if has_banner else turn.notices
        assert (message, turn.text, turn.stop_reason, notices) == (message, reply, "end_turn", [])
