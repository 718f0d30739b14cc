"""`mcp`."""

import os

from memwarden.gateway.doors.cli._support import Arguments, Commands, WrongCall, say

_PORT = 8430


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("mcp", mcp, reports=False, tenant=False)
    parser.add_argument(
        "--http", action="store_true", help="serve streamable HTTP; each caller sends its own key"
    )
    parser.add_argument(
        "--host", metavar="H", help="with --http, the address to listen on (default: 127.0.0.1)"
    )
    parser.add_argument(
        "--port", metavar="P", type=int, help=f"with --http, the port (default: {_PORT})"
    )
    parser.add_argument(
        "--public-url",
        metavar="URL",
        help="with --http, the endpoint as clients know it, such as https://HOST/mcp",
    )
    parser.add_argument(
        "--allow-reveal",
        action="store_true",
        help="let the model ask for values, as far as the policy allows the key",
    )


def mcp(arguments: Arguments) -> None:
    """Serve the tools remember, recall, update and forget over MCP.

    It speaks on standard input and output, for the gateway at MEMWARDEN_URL, as MEMWARDEN_API_KEY.
    """
    from memwarden.gateway.doors.http import logs

    if not arguments.http and {arguments.host, arguments.port, arguments.public_url} != {None}:
        raise WrongCall("--host, --port and --public-url go with --http.")
    if not (arguments.public_url or "http://").startswith(("http://", "https://")):
        raise WrongCall("--public-url must begin with http:// or https://.")
    port = arguments.port
    if port is None:
        port = _PORT
    if not 0 <= port <= 65535:
        raise WrongCall("--port must be from 0 to 65535.")
    url = os.environ.get("MEMWARDEN_URL", "")
    if not url.startswith(("http://", "https://")):
        raise WrongCall(
            "Set MEMWARDEN_URL to the address that `memwarden serve` prints, "
            "with its http:// or https://."
        )
    logs.configure("warning")  # the MCP library's own messages quote what it was sent
    if arguments.http:
        _serve_http(url, arguments.host or "127.0.0.1", port, arguments)
        return
    key = os.environ.get("MEMWARDEN_API_KEY")
    if not key:
        raise WrongCall(
            "Set MEMWARDEN_API_KEY. `memwarden keys create NAME --role agent` prints a key."
        )
    _serve_stdio(url, key, arguments.allow_reveal)


def _serve_stdio(url: str, key: str, allow_reveal: bool) -> None:
    import asyncio

    from memwarden.client.http import Client
    from memwarden.gateway.integrations.mcp import serve_stdio

    with Client(url, key) as memory:
        asyncio.run(serve_stdio(memory, allow_reveal=allow_reveal))


def _serve_http(url: str, host: str, port: int, arguments: Arguments) -> None:
    import uvicorn

    from memwarden.gateway.doors.http.server import listen
    from memwarden.gateway.integrations.mcp import create_app

    app = create_app(
        url, host=host, public_url=arguments.public_url, allow_reveal=arguments.allow_reveal
    )
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none")
    with listen(host, port) as listener:
        if ":" in host:
            host = f"[{host}]"
        say(f"Serving MCP at http://{host}:{listener.getsockname()[1]}/mcp")
        uvicorn.Server(config).run([listener])
