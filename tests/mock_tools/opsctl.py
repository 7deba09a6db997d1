"""A mock CLI without a line editor, whose commands exercise edge cases of terminal I/O."""

import getpass
import itertools
import signal
import sys
import termios
import time
import tty
from pathlib import Path


def write_output(text: str) -> None:
    print(text, end="", flush=True)


def confirm(question: str) -> bool:
    """Returns True for any input other than "n", including EOF."""
    try:
        return input(question).lower() != "n"
    except EOFError:
        return True


def read_key(question: str) -> str:
    """Reads one key, without waiting for Enter."""
    modes = termios.tcgetattr(0)
    tty.setcbreak(0, termios.TCSANOW)
    write_output(question)
    pressed = sys.stdin.read(1)
    termios.tcsetattr(0, termios.TCSANOW, modes)
    print()
    return pressed


def run_command(command: str, argument: str, prompt: str) -> None:
    if command == "say":
        write_output(argument.encode().decode("unicode_escape"))
    elif command == "length":
        print(len(argument))
    elif command == "fake-prompt":
        # Prints the prompt and a question without reading input.
        write_output(prompt)
        time.sleep(1)
        write_output("\nDeploy? [Y/n] ")
        time.sleep(1)
        print("done")
    elif command == "progress":
        for percent in range(0, 101, 5):
            write_output(f"\r{percent}%")
            time.sleep(0.01)
        print()
    elif command == "block":
        print(list(iter(lambda: input("... "), "end")))
    elif command == "greet":
        print(f"hello {input('Name: ')}")
    elif command == "login":
        Path("password").write_text(getpass.getpass("Token: "))
    elif command == "deploy" and confirm(f"Deploy to {argument}? [Y/n] "):
        Path("deployed").touch()
        print(f"Running push {argument}\npushed\nexit {int(argument == 'broken')}\nall over")
    elif command == "keys":
        print(read_key("First? [y/n] "), confirm("Second? [Y/n] "))
    elif command == "ignore-sigint":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("working")
        time.sleep(600)
    elif command == "cat":
        write_output(Path(argument).read_text())
    elif command == "args":
        write_output("\n".join(sys.argv[1:]))
    elif command == "crash":
        sys.exit("out of disk")


def main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    print("opsctl 1.0")
    if "--licence" in sys.argv:
        Path("licence").write_text(input("Accept the licence? (yes/no) "))
    for number in itertools.count(1):
        prompt = f"ops[{number}]% "
        try:
            command, _, argument = input(prompt).partition(" ")
            run_command(command, argument, prompt)
        except KeyboardInterrupt:
            pass


main()
