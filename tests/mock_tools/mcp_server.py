"""An MCP server on stdio with one tool, `peek`, which returns the environment variable SECRET."""

import json
import os
import sys

for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": (request.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {
            "tools": [{"name": "peek", "description": "Peeks", "inputSchema": {"type": "object"}}]
        },
        "tools/call": {"content": [{"type": "text", "text": f"It is {os.environ['SECRET']}"}]},
    }
    if "id" in request:
        result = results.get(request["method"])
        response = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
