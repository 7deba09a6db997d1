"""Headless Chromium, driven through its DevTools protocol."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from websockets.sync.client import connect

from support.polling import TIMEOUT, wait_until

CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-port=0"),
    # Chromium does not start as root with its sandbox enabled.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, directory: Path) -> None:
        log = directory / "chromium.log"
        with log.open("w") as stderr:
            command = [
                shutil.which("chromium") or "chromium",
                *CHROMIUM_FLAGS,
                f"--user-data-dir={directory / 'chromium'}",
            ]
            self.process = subprocess.Popen(command, stderr=stderr)

        def read_log() -> str:
            assert self.process.poll() is None, f"Chromium exited: {log.read_text()}"
            return log.read_text()

        match = wait_until(lambda: re.search(r"(ws://\S+)\n", read_log()), describe_state=read_log)
        self._socket = connect(match[1], max_size=None, proxy=None, legacy=True)
        self._page: dict[str, str] = {}

    def call(self, method: str, **params: Any) -> Any:
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params, **self._page}))
        while "id" not in (response := json.loads(self._socket.recv(TIMEOUT))):
            pass
        assert "result" in response, response
        return response["result"]

    def open(self, url: str) -> None:
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._page = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.call("Page.navigate", url=url)
        self.wait_until(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")

    def evaluate(self, script: str) -> Any:
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def wait_until(self, condition: str) -> None:
        wait_until(
            lambda: self.evaluate(f"Boolean({condition})"),
            describe_state=lambda: self.evaluate("document.body.innerText"),
        )

    def get_texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)"))

    def submit(self, form: str, **fields: str) -> None:
        self.wait_until(f"!document.forms.{form}.inert")
        for name, value in fields.items():
            self.evaluate(f"document.forms.{form}.{name}.value = {json.dumps(value)}")
        self.click(f"#{form} [type=submit]")

    def click(self, selector: str) -> None:
        self.wait_until(f"document.querySelector('{selector}')")
        self.evaluate(f"document.querySelector('{selector}').click()")

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
