"""`demo`."""

from memwarden.gateway.doors.cli._support import Arguments, Commands, WrongCall


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("demo", demo, reports=False, tenant=False)
    parser.add_argument(
        "--console", action="store_true", help="serve the web console on invented data instead"
    )
    parser.add_argument(
        "--port", type=int, metavar="P", help="the console's port (default: a free one)"
    )


def demo(arguments: Arguments) -> None:
    """Run the whole story in a temporary folder, over real HTTP."""
    if arguments.port is not None and not (arguments.console and 0 <= arguments.port <= 65535):
        raise WrongCall("--port goes with --console, and takes a number from 0 to 65535.")
    if arguments.console:
        from memwarden.gateway.doors.demo.showroom import serve

        serve(arguments.port or 0)
    else:
        from memwarden.gateway.doors.demo.story import tell

        tell()
