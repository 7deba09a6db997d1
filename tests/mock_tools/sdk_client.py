"""Uses the official SDK to send one prompt to URL, and then to load the session on a new connection.

Usage: sdk_client.py URL TOKEN CWD PROMPT. It prints each connection's updates and requests as JSON.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import acp
from acp.http.client import create_http_stream
from acp.schema import AllowedOutcome, RequestPermissionResponse, TextContentBlock
from acp.ws.client import create_websocket_stream

URL, TOKEN, CWD, PROMPT = sys.argv[1:]


class Client:
    def __init__(self) -> None:
        self.updates: list[Any] = []

    async def session_update(self, update: Any, **_: Any) -> None:
        self.updates.append(update.model_dump(mode="json", by_alias=True, exclude_none=True))

    async def request_permission(self, tool_call: Any, **_: Any) -> RequestPermissionResponse:
        self.updates.append({"sessionUpdate": "permission_request", "title": tool_call.title})
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id="allow"))


@asynccontextmanager
async def open_connection() -> AsyncIterator[acp.Agent]:
    client, headers = Client(), {"Authorization": f"Bearer {TOKEN}"}
    if URL.startswith("ws"):
        transport = await create_websocket_stream(URL, headers=headers)
    else:
        transport = create_http_stream(URL, headers=headers)
    agent = acp.connect_to_agent(cast(acp.Client, client), transport)
    await agent.initialize(protocol_version=1)
    yield agent
    await agent.close()
    await transport.close()
    print(json.dumps(client.updates))


async def main() -> None:
    async with open_connection() as agent:
        session = (await agent.new_session(cwd=CWD, mcp_servers=[])).session_id
        response = await agent.prompt(session_id=session, prompt=[TextContentBlock(text=PROMPT)])
        assert response.stop_reason == "end_turn"
    async with open_connection() as agent:
        await agent.load_session(session_id=session, cwd=CWD, mcp_servers=[])
        await agent.prompt(session_id=session, prompt=[TextContentBlock(text="Again")])
        await agent.close_session(session_id=session)


asyncio.run(main())
