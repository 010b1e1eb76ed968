"""An MCP server of the older protocol that starts fast: a tool for each argument, one a page.

A call with the argument `result` is answered with it. Like some published servers, it exits at a
request that it doesn't know. If its first tool is "newer", it speaks only the newer protocol.
"""

import json
import sys

NAMES = sys.argv[1:]
IS_NEWER = NAMES[:1] == ["newer"]

print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    match request["method"]:
        case "initialize" if IS_NEWER:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        case "server/discover" if IS_NEWER:
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            answer = {"result": result}
        case "initialize":
            info = {"name": "by-hand", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            answer = {"result": result | {"serverInfo": info}}
        case "tools/list":
            page = int(params.get("cursor", 0))
            tool = {"name": NAMES[page], "inputSchema": {"type": "object"}}
            if NAMES[page] == "sloppy":
                tool |= {"inputSchema": {"required": None, "properties": []}, "icons": "a.png"}
                tool |= {"outputSchema": {"type": "array"}, "description": 7}
            elif NAMES[page] == "typed":
                tool |= {"outputSchema": {"type": "object", "required": ["id"]}}
            result = {"tools": [tool | {"annotations": {"readOnlyHint": True}}]}
            if page + 1 < len(NAMES):
                result["nextCursor"] = str(page if NAMES[page] == "endless" else page + 1)
            answer = {"result": result}
        case "tools/call":
            ran = {"content": [{"type": "text", "text": f"ran {params['name']}"}]}
            answer = {"result": params.get("arguments", {}).get("result", ran)}
        case _ if "id" in request:
            sys.exit("Unknown request")
        case _:
            continue
    if IS_NEWER and "result" in answer:
        answer["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
