"""Reads the log of messages between a real editor and the agent."""

from pathlib import Path

from support.polling import wait_until


class MessageLog:
    """The file that tests/editors/proxy.py writes."""

    def __init__(self, path: Path) -> None:
        self.path, self.next_line_index = path, 0
        path.touch()

    def read_lines(self) -> list[str]:
        return self.path.read_text().splitlines()

    def wait_for_message(self, text: str) -> None:
        """Waits for the next unread message that contains `text`."""

        def find_message() -> bool:
            for index, line in enumerate(self.read_lines()):
                if index >= self.next_line_index and text in line:
                    self.next_line_index = index + 1
                    return True
            return False

        wait_until(find_message)
