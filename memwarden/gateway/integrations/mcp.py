"""An MCP server.

A credential that the model never sees settles who calls, and no argument can change that.
"""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from memwarden.client.calls import Calls
from memwarden.client.http import AsyncClient
from memwarden.errors import Denied, Invalid, MemwardenError, Unauthenticated
from memwarden.gateway.integrations._support import Caller, extra, in_thread, installed_version
from memwarden.gateway.integrations._tools import INSTRUCTIONS, TOOLS, Tool
from memwarden.model import Json

with extra("mcp"):
    from mcp import types
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
    from mcp.server.transport_security import TransportSecuritySettings

__all__ = ["create_app", "create_server"]

# A model keeps tokens from call to call, so their numbers must hold even if it names no session.
_SESSION = "mcp"
_CLIENT = "memwarden.client"
_METADATA = "/.well-known/oauth-protected-resource"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def create_server(memory: Calls, *, allow_reveal: bool = False) -> Server[Any]:
    """A server that acts as one principal, for any transport.

    Only with `allow_reveal` may the model ask for values, and then as far as the policy allows.
    """
    caller = Caller(memory)
    return _server(lambda _: caller, allow_reveal)


async def serve_stdio(memory: Calls, *, allow_reveal: bool = False) -> None:
    """Serve on standard input and output, until the input ends."""
    server = create_server(memory, allow_reveal=allow_reveal)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def create_app(
    url: str, *, host: str = "127.0.0.1", public_url: str | None = None, allow_reveal: bool = False
) -> ASGIApp:
    """Streamable HTTP at /mcp, for the gateway at `url`.

    It holds no key: each request acts with its own bearer token. `host` is where it will listen.
    On loopback, it refuses the pages of other origins. `public_url` is the endpoint as its clients
    know it, for a proxy that does not pass on the host and the scheme.
    """
    server = _server(lambda context: Caller(context.request.scope[_CLIENT]), allow_reveal)
    # Any Host will do, as a proxy may pass on its own. A rebound name gets nothing without a token.
    security = TransportSecuritySettings(
        enable_dns_rebinding_protection=host in _LOOPBACK,
        validate_host=False,
        allowed_origins=["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"],
    )
    app = server.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=security
    )
    trust = httpx.create_ssl_context()  # slow to make, so the requests share it

    async def metadata(resource: URL) -> JSONResponse:
        """RFC 9728. The gateway says who issues its tokens."""
        async with AsyncClient(url, "none", verify=trust) as client:
            described = await client.call(f"GET {_METADATA}")
        return JSONResponse(described | {"resource": str(resource)})

    async def authenticated(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        resource = Request(scope).url.replace(path="/mcp", query="")
        if public_url is not None:
            resource = URL(public_url)
        try:
            if scope["path"].startswith(_METADATA):
                response = await metadata(resource)
                await response(scope, receive, send)
                return
            async with AsyncClient(url, _bearer_token(scope), verify=trust) as client:
                await client.whoami()  # refuses a wrong key before MCP sees the request
                await app({**scope, _CLIENT: client}, receive, send)
        except MemwardenError as error:
            response = _problem(error, resource)
            await response(scope, receive, send)

    return authenticated


def _bearer_token(scope: Scope) -> str:
    scheme, _, token = Request(scope).headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send your API key in the header `Authorization: Bearer KEY`.")
    return token


def _problem(error: MemwardenError, resource: URL) -> JSONResponse:
    headers = {}
    if isinstance(error, Unauthenticated):
        described_at = quote(str(resource.replace(path=_METADATA + resource.path)), safe=":/[]%")
        headers["WWW-Authenticate"] = f'Bearer resource_metadata="{described_at}"'
    body = {"title": error.title, "status": error.status, "detail": str(error)}
    return JSONResponse(body, error.status, headers, "application/problem+json")


def _server(caller_for: Callable[[Any], Caller], allow_reveal: bool) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        subject = await in_thread(_bound_subject, caller_for(context))
        tools = [_described(name, _offered(name, subject, allow_reveal)) for name in TOOLS]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = call.arguments or {}
        try:
            if arguments.get("reveal") and not allow_reveal:
                raise Denied("This server does not reveal values. Use the tokens as they are.")
            answer = await in_thread(_call, caller_for(context), call.name, arguments)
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
        version=installed_version(),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _bound_subject(memory: Caller) -> str | None:
    return memory.whoami().get("subject")


def _offered(name: str, bound_subject: str | None, allow_reveal: bool) -> Tool:
    """A tool without the fields that the credential or the server has settled."""
    settled = set()
    if bound_subject is not None:
        settled |= {"subject", "subjects", "all_subjects"}
    if not allow_reveal:
        settled.add("reveal")
    tool = TOOLS[name]
    return tool._replace(
        required=[field for field in tool.required if field not in settled],
        fields={field: tool.fields[field] for field in tool.fields if field not in settled},
    )


def _described(name: str, tool: Tool) -> types.Tool:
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


def _about_bound_subject(memory: Caller, name: str, arguments: Json) -> Json:
    subject = _bound_subject(memory)
    if subject is None or arguments.get("all_subjects"):
        return {}
    if name == "remember":
        return {"subjects": [subject]}
    return {"subject": subject}


def _call(memory: Caller, name: str, arguments: Json) -> Json:
    tool = TOOLS.get(name)
    if tool is None:
        raise Invalid(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    if "id" in tool.required and not isinstance(arguments.get("id"), str):
        raise Invalid("`id` is required: the `id` of a memory, from recall or remember.")
    if "session" in tool.fields and arguments.get("session") is None:
        arguments = arguments | {"session": _SESSION}
    if name in ("recall", "remember") and arguments.keys().isdisjoint(("subject", "subjects")):
        arguments = arguments | _about_bound_subject(memory, name, arguments)
    answer: Json | None = memory.call(tool.route, **arguments)
    if answer is None:
        return {"id": arguments["id"], "forgotten": True}
    return answer
