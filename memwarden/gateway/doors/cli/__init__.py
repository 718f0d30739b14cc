"""The command line.

Each public module here has `register(commands)`. It imports the gateway only when a command
runs, so that `--help` is quick.
"""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from memwarden.errors import MemwardenError
from memwarden.gateway.doors.cli._support import Commands, WrongCall, say, with_flags


def build_parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="memwarden",
        description="A governance and privacy gateway in front of the memory of AI agents. "
        "Try `memwarden demo`.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = Commands(parser)
    for module in pkgutil.iter_modules(__path__):
        if not module.ispkg and not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}").register(commands)
    return parser


def _describe(error: OSError) -> str:
    cause = error.strerror or type(error).__name__
    if error.filename:
        return f"{cause}: {error.filename}"
    return cause


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 is success, 1 a failed check or a refusal, 2 a wrong call."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        print(importlib.import_module("importlib.metadata").version("memwarden"))
        return 0
    if arguments.run is None:
        arguments.parser.print_help(sys.stderr)
        return 2
    try:
        code: int = arguments.run(arguments) or 0
        sys.stdout.flush()
    except MemwardenError as error:
        say(f"memwarden: {with_flags(str(error))}")
        if isinstance(error, WrongCall):
            return 2
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        say(f"memwarden: {_describe(error)}.")
        return 1
    except KeyboardInterrupt:
        say("memwarden: interrupted.")
        return 130
    return code
