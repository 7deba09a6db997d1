"""`--listen`: the WebSocket transport."""

import pytest
from websockets.exceptions import ConnectionClosed

from support.acp_client import PARSE_ERROR
from support.network import WebSocketClient
from support.processes import get_descendants


def test_websocket_survives_invalid_json_and_closes_on_oversized_message(start_listener):
    client = WebSocketClient(start_listener("--profile", "bash"))
    client.write(b"{")
    assert client.wait_for_response(None)["error"]["code"] == PARSE_ERROR
    with pytest.raises(ConnectionClosed, match="1009.*32 MiB"):
        client.write(b" " * 40_000_000)
        client.incoming_lines.get(timeout=30)
        client.write(b"{}")


def test_websocket_ping_timeout_releases_session(start_listener, workspace):
    listener = start_listener("--profile", "bash")
    unresponsive_client, idle_client = WebSocketClient(listener), WebSocketClient(listener)
    session = unresponsive_client.new_session(workspace)
    session.prompt("echo kept")
    [supervisor, *_] = get_descendants(listener.process)
    # Suppresses all outgoing frames, including pongs.
    unresponsive_client.socket.protocol.send_frame = lambda _: None
    supervisor.wait(80)
    assert "kept" in idle_client.reopen_session("session/load", session.id, workspace)[1].text
