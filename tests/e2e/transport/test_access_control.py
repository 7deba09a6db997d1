"""`--listen`: bearer token and origin checks."""

import psutil

from support.network import INITIALIZE_REQUEST, TOKEN, HttpClient, WebSocketClient, probe_transports

ALLOWED_ORIGIN = "https://ui.example.com"


def test_request_without_valid_token_is_unauthorized(start_listener):
    listener = start_listener("--profile", "bash")
    assert probe_transports(listener, listener.headers) == (101, 200)
    assert probe_transports(listener, {"Authorization": f"bearer {TOKEN}"}) == (101, 200)
    for authorization in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN):
        assert probe_transports(listener, {"Authorization": authorization} if authorization else {}) == (
            401,
            401,
        )
    assert probe_transports(listener, {"Sec-WebSocket-Protocol": "acp, bearer.wrong"}) == (401, 401)
    assert probe_transports(listener, {}, "/elsewhere") == (401, 401)
    connection_headers = {"Acp-Connection-Id": HttpClient(listener).headers["Acp-Connection-Id"]}
    assert [
        listener.request(method, connection_headers)[0].status for method in ("GET", "POST", "DELETE")
    ] == [401] * 3


def test_generated_token_is_logged_once_and_default_host_is_loopback(start_listener, env, workspace):
    env["ACP_WRAP_LOG"] = "trace"
    first, second = (start_listener("--profile", "bash", token=None) for _ in range(2))
    assert first.token != second.token and len(first.token) >= 32
    assert [connection.laddr.ip for connection in psutil.Process(first.process.pid).net_connections()] == [
        "127.0.0.1"
    ]
    assert "hi" in WebSocketClient(first).new_session(workspace).prompt("echo hi").text
    assert probe_transports(first, second.headers) == (401, 401)
    assert first.close().count(first.token) == 1 and second.token not in first.log


def test_token_is_absent_from_environments_logs_and_files(
    start_listener, start_agent, env, workspace, tmp_path
):
    env["ACP_WRAP_LOG"] = "trace"
    listener = start_listener("--profile", "bash", "--record", tmp_path / "casts", token=f"{TOKEN}\r\n")
    # Prints the environments of the tool, the supervisor and acp-wrap.
    print_environments = "env; cat /proc/$PPID/environ /proc/$(ps -o ppid= $PPID | xargs)/environ"
    for agent in (WebSocketClient(listener), start_agent("--profile", "bash")):
        text = agent.new_session(workspace).prompt(print_environments).text
        assert text.count("SHELL=") == 3 and "sesame" not in text
    files = [file.read_text() for file in tmp_path.rglob("*") if file.is_file()]
    assert "sesame" not in "".join([listener.close(), *files])


def test_cross_origin_request_requires_allow_origin_flag(start_listener):
    listener = start_listener("--profile", "bash", "--allow-origin", "HTTPS://UI.example.com:443/")
    for origin in ("null", "http://ui.example.com", f"{ALLOWED_ORIGIN}.evil.test", "http://127.0.0.1:1"):
        assert probe_transports(listener, listener.headers | {"Origin": origin}) == (403, 403)
    rebinding_headers = {"Origin": "http://evil.test", "Host": "evil.test"}
    assert listener.request("POST", listener.headers | rebinding_headers, INITIALIZE_REQUEST)[0].status == 403
    assert probe_transports(listener, listener.headers | {"Origin": ALLOWED_ORIGIN}) == (101, 200)
    assert probe_transports(listener, {"Origin": ALLOWED_ORIGIN}) == (401, 401)
