"""An MCP server.

A credential that the model never sees settles who calls, and no argument can change that.
"""

import json
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from memwarden.client.calls import Calls
from memwarden.client.http import AsyncClient
from memwarden.errors import Invalid, MemwardenError, Unauthenticated
from memwarden.gateway.integrations._support import Caller, extra, in_thread
from memwarden.gateway.integrations._tools import INSTRUCTIONS, TOOLS
from memwarden.model import Json

with extra("mcp"):
    from mcp import types
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

__all__ = ["create_app", "create_server"]

# A model keeps tokens from call to call, so their numbers must hold even if it names no session.
_SESSION = "mcp"
_CLIENT = "memwarden.client"


def create_server(memory: Calls) -> Server[Any]:
    """A server that acts as one principal, for any transport."""
    caller = Caller(memory)
    return _server(lambda _: caller)


async def serve_stdio(memory: Calls) -> None:
    """Serve on standard input and output, until the input ends."""
    server = create_server(memory)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def create_app(url: str, *, host: str = "127.0.0.1") -> ASGIApp:
    """Streamable HTTP at /mcp, for the gateway at `url`.

    It holds no key: each request acts with its own bearer token. `host` is where it will listen.
    On loopback, it refuses other Host and Origin headers.
    """
    server = _server(lambda context: Caller(context.request.scope[_CLIENT]))
    app = server.streamable_http_app(stateless_http=True, json_response=True, host=host)
    trust = httpx.create_ssl_context()  # slow to make, so the requests share it

    async def authenticated(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        try:
            async with AsyncClient(url, _bearer_token(scope), verify=trust) as client:
                await client.whoami()  # refuses a wrong key before MCP sees the request
                await app({**scope, _CLIENT: client}, receive, send)
        except MemwardenError as error:
            response = _problem(error)
            await response(scope, receive, send)

    return authenticated


def _bearer_token(scope: Scope) -> str:
    scheme, _, token = Request(scope).headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send your API key in the header `Authorization: Bearer KEY`.")
    return token


def _problem(error: MemwardenError) -> JSONResponse:
    headers = {}
    if isinstance(error, Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    body = {"title": error.title, "status": error.status, "detail": str(error)}
    return JSONResponse(body, error.status, headers, "application/problem+json")


def _server(caller_for: Callable[[Any], Caller]) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name) for name in TOOLS])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            answer = await in_thread(_call, caller_for(context), call.name, call.arguments or {})
        except MemwardenError as error:
            return types.CallToolResult(
                content=[types.TextContent(text=f"{error.title}: {error}")], is_error=True
            )
        text = json.dumps(answer, ensure_ascii=False)
        return types.CallToolResult(
            content=[types.TextContent(text=text)], structured_content=answer
        )

    return Server(
        "memwarden",
        version=version("memwarden"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    schema = {
        "type": "object",
        "properties": tool.fields,
        "required": tool.required,
        "additionalProperties": False,
    }
    hints = types.ToolAnnotations(
        read_only_hint=name == "recall",
        destructive_hint="id" in tool.required,
        open_world_hint=False,
    )
    return types.Tool(
        name=name, description=tool.description, input_schema=schema, annotations=hints
    )


def _call(memory: Caller, name: str, arguments: Json) -> Json:
    tool = TOOLS.get(name)
    if tool is None:
        raise Invalid(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    if "id" in tool.required and not isinstance(arguments.get("id"), str):
        raise Invalid("`id` is required: the `id` of a memory, from recall or remember.")
    if "session" in tool.fields and arguments.get("session") is None:
        arguments = arguments | {"session": _SESSION}
    answer: Json | None = memory.call(tool.route, **arguments)
    if answer is None:
        return {"id": arguments["id"], "forgotten": True}
    return answer
