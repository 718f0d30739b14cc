"""`demo`."""

from memwarden.gateway.cli._support import Arguments, Commands


def register(commands: Commands) -> None:
    commands.add("demo", demo, reports=False)


def demo(arguments: Arguments) -> None:
    """Run the whole story in a temporary folder, over real HTTP."""
    from memwarden.gateway.demo.story import tell

    tell()
