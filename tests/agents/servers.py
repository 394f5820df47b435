"""An MCP server on stdio that starts at once: a shop, or a stand-in for `calldebug-bot mcp`."""

import json
import sys

GOT = {"shop": "one kettle", "calldebug": "run 7 failed, says the store"}
SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}}


def result(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": SCHEMA} for name in ("get", "refund")]}
    if method == "tools/call":
        fails = params["name"] == "refund"
        text = "It is too late." if fails else GOT[sys.argv[1]]
        return {"content": [{"type": "text", "text": text}], "isError": fails}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            found = result(request["method"], request.get("params"))
            answer = {"result": found} if found else {"error": {"code": -32601, "message": "No."}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
