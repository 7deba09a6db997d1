"""`--listen`: the HTTP transport."""

from support.acp_client import NOT_FOUND
from support.network import HttpClient
from support.polling import wait_until

LIST_REQUEST = b'{"jsonrpc": "2.0", "id": 9, "method": "session/list"}'


def test_invalid_http_requests_get_errors_and_connection_stays_open(start_listener):
    listener = start_listener("--profile", "bash")
    client = HttpClient(listener)
    for method, headers, body, status, expected_error in [
        ("POST", client.headers, b"{", 400, "not a JSON-RPC message"),
        ("POST", client.headers, b'"\xff"', 400, "UTF-8"),
        ("POST", client.headers, b"[]", 400, "no batch"),
        ("POST", client.headers, b" " * 40_000_000, 413, "32 MiB"),
        ("POST", client.headers | {"Content-Type": "text/plain"}, LIST_REQUEST, 415, "application/json"),
        ("POST", listener.headers, LIST_REQUEST, 400, "Acp-Connection-Id is missing"),
        ("POST", listener.headers | {"Acp-Connection-Id": "x"}, LIST_REQUEST, 404, "has ended"),
        ("GET", client.headers, None, 409, "open already"),
        ("PUT", client.headers, None, 405, "GET, POST or DELETE"),
    ]:
        response, _ = listener.request(method, headers, body)
        assert (response.status, expected_error in response.read().decode()) == (status, True)
    assert client.call("session/prompt", sessionId="x", prompt=[])["error"]["code"] == NOT_FOUND
    assert client.list_sessions() == []


def test_closed_session_stream_blocks_no_session(start_listener, workspace):
    client = HttpClient(start_listener("--no-diffs", "--profile", "bash"))
    first, second = client.new_session(workspace), client.new_session(workspace)
    turn = first.start_turn(
        "echo up; until [ -e go ]; do sleep 0.02; done; for n in {1..50}; do echo $n; sleep 0.01; done"
    )
    client.wait_until(lambda: "up" in turn.text)
    client.close_stream(first.id)
    # The server does not signal that it has seen the stream close, so this allows 0.2 s for it.
    second.prompt("sleep 0.2; touch go")
    assert first.wait_for_turn(turn).text.split()[2:-1] == [str(n) for n in range(1, 51)]
    assert "still" in second.prompt("echo still").text


def test_unopened_session_stream_does_not_block_turn(start_listener, workspace):
    client = HttpClient(start_listener("--no-diffs", "--profile", "bash"))
    session = client.new_session(workspace)
    # Marks the session's stream as open, so that HttpClient never opens it.
    client.streams[session.id] = client.streams[None]
    turn = session.prompt("for n in {1..50}; do echo $n; sleep 0.02; done")
    assert turn.text.split()[1:-1] == [str(n) for n in range(1, 51)]


def test_delete_succeeds_after_streams_close(start_listener):
    listener = start_listener("--profile", "bash")
    client = HttpClient(listener)
    client.abort_connection()
    wait_until(lambda: listener.request("POST", client.headers, LIST_REQUEST)[0].status == 404)
    assert listener.request("DELETE", client.headers)[0].status == 202
