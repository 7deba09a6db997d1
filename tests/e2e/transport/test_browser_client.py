"""The example web client in docs/web, run in Chromium."""

import json
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.aider import AIDER_ARGS, format_edit_block
from support.browser import Browser
from support.network import INITIALIZE_REQUEST, TOKEN
from support.paths import ROOT

MARKUP = "<img src=x onerror=\"document.title='ran'\">"


@pytest.fixture
def origin():
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=ROOT / "docs/web")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def page(require_program, tmp_path, origin):
    require_program("chromium")
    with closing(Browser(tmp_path)) as browser:
        browser.open(f"{origin}/")
        yield browser


def test_page_renders_reply_permission_request_and_diff_as_plain_text(
    start_listener, origin, page, repo, model
):
    resume_event, name = threading.Event(), "<b>new.txt"
    model.add_reply(
        "PELICAN", f"Look: {MARKUP}", resume_event, "\n\n" + format_edit_block(name, "", f"{MARKUP}\n")
    )
    listener = start_listener("--profile", "aider", "--allow-origin", origin, "--", *AIDER_ARGS)
    page.submit("connect", url=f"ws://127.0.0.1:{listener.port}/acp", token=TOKEN, cwd=str(repo))
    page.submit("chat", text=f"PELICAN {MARKUP}")
    page.wait_until("document.querySelector('.reply')?.textContent.endsWith('>')")
    assert page.get_texts(".reply") == [f"Look: {MARKUP}"]
    resume_event.set()
    page.wait_until("document.querySelector('.question')")
    assert f"Create {name}" in page.get_texts(".title") and not (repo / name).exists()
    page.click(".allow_once")
    page.wait_until("document.querySelector('[data-status=completed] ins')")
    assert page.get_texts("ins") == [f"+{MARKUP}\n"] and (repo / name).read_text() == f"{MARKUP}\n"
    assert page.get_texts("img, b") == [] and page.evaluate("document.title") == "acp-wrap"


def test_page_connects_only_with_token_and_allowed_origin(start_listener, origin, page, workspace):
    allowing_listener, default_listener = (
        start_listener("--profile", "bash", "--allow-origin", origin),
        start_listener("--profile", "bash"),
    )
    for number, (listener, token) in enumerate([(allowing_listener, "wrong"), (default_listener, TOKEN)], 1):
        page.submit("connect", url=f"ws://127.0.0.1:{listener.port}/acp", token=token, cwd=str(workspace))
        page.wait_until(f"document.querySelectorAll('.error').length == {number}")
        assert page.evaluate("document.forms.chat.inert")

    def fetch_connection_id_length(listener):
        headers = listener.headers | {"Content-Type": "application/json"}
        options = json.dumps({"method": "POST", "headers": headers, "body": INITIALIZE_REQUEST.decode()})
        fetch_call = f"fetch('http://127.0.0.1:{listener.port}/acp', {options})"
        return page.evaluate(
            f"{fetch_call}.then(r => r.headers.get('Acp-Connection-Id').length, () => 'blocked')"
        )

    assert (fetch_connection_id_length(allowing_listener), fetch_connection_id_length(default_listener)) == (
        36,
        "blocked",
    )
