"""A real MCP server, made with the SDK. Given "http" or "sse", it prints its port and listens."""

import os
import signal
import socket
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test")


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    print("adding noisily", file=sys.stderr, flush=True)
    return a + b


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variables() -> dict[str, str]:
    return dict(os.environ)


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers[name]


@server.tool()
def picture():
    return ["A dot", Image(data=b"dot", format="png"), Image(data=b"<svg/>", format="svg+xml")]


@server.tool()
def structured() -> types.CallToolResult:
    return types.CallToolResult(content=[], structured_content={"city": "Tromsø"})


@server.tool()
def refuse() -> str:
    raise ToolError("No such order")


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def charge_and_die(ledger: str) -> str:
    with open(ledger, "a") as file:
        file.write("charged\n")
    os.kill(os.getpid(), signal.SIGKILL)


if sys.argv[1:]:
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
else:
    server.run()
