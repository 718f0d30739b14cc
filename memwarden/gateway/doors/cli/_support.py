"""What the commands share. Results go to standard output, and all else to standard error."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from memwarden.errors import Conflict, MemwardenError
from memwarden.model import DEFAULT_TENANT

if TYPE_CHECKING:
    from memwarden.gateway.pipeline import Pipeline

Arguments = argparse.Namespace
Run = Callable[[Arguments], int | None]
Operate = Callable[..., Any]

MAX_FILE_BYTES = 64 * 1024 * 1024
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class WrongCall(MemwardenError):
    """The arguments do not make sense. It exits with 2."""


class Commands:
    """A level of commands. `--data` is accepted before and after any of them."""

    def __init__(self, parser: argparse.ArgumentParser, *, tenant: bool = True) -> None:
        self._tenant = tenant
        _add_data(parser)
        parser.set_defaults(run=None, parser=parser)
        self._subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
        self._groups: dict[str, Commands] = {}

    def group(self, name: str, summary: str, *, tenant: bool = True) -> "Commands":
        """The group of commands under this name, which is made on first use.

        Without `tenant`, none of them takes --tenant.
        """
        if name not in self._groups:
            self._groups[name] = Commands(self._parser(name, summary), tenant=tenant)
        return self._groups[name]

    def add(
        self, name: str, run: Run, *, reports: bool = True, asks: bool = False, tenant: bool = True
    ) -> argparse.ArgumentParser:
        """Add a command, described by `run`'s docstring.

        `reports` adds --json, `asks` adds --yes, and `tenant` adds --tenant.
        """
        parser = self._parser(name, run.__doc__ or "")
        _add_data(parser)
        parser.set_defaults(run=run, parser=parser)
        if tenant and self._tenant:
            parser.set_defaults(in_one_tenant=True)
            summary = "the tenant to act in, if there are several"
            parser.add_argument(
                "--tenant", type=given, metavar="T", default=argparse.SUPPRESS, help=summary
            )
        if reports:
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
        if asks:
            parser.add_argument("--yes", "-y", action="store_true", help="do not ask first")
        return parser

    def _parser(self, name: str, summary: str) -> argparse.ArgumentParser:
        first_paragraph = summary.partition("\n\n")[0]
        parser: argparse.ArgumentParser = self._subparsers.add_parser(
            name, help=first_paragraph, description=summary, allow_abbrev=False
        )
        return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    summary = "the data folder (default: MEMWARDEN_DATA, else ./memwarden-data)"
    parser.add_argument(
        "--data", type=given, metavar="DIR", default=argparse.SUPPRESS, help=summary
    )


def folder_of(arguments: Arguments) -> Path:
    """The data folder that the command is about."""
    from memwarden.gateway.settings.folder import data_folder

    return data_folder(getattr(arguments, "data", None))


def open_pipeline(arguments: Arguments, *, create: bool = False, **settings: Any) -> "Pipeline":
    """Open the installation in the data folder."""
    from memwarden.gateway.pipeline import Pipeline

    pipeline = Pipeline(folder_of(arguments), create=create, **settings)
    with ExitStack() as on_failure:
        on_failure.callback(pipeline.close)
        _warn_of_other_tenants(pipeline, arguments)
        on_failure.pop_all()
    return pipeline


def _warn_of_other_tenants(pipeline: "Pipeline", arguments: Arguments) -> None:
    """Or "nothing found" would read as an answer about all of them."""
    if "tenant" in arguments or not getattr(arguments, "in_one_tenant", False):
        return
    if len(pipeline.tenant_names()) > 1:
        say("This acts in the tenant `default` alone. Pass --tenant for another.")


def tenant_of(arguments: Arguments) -> str:
    """The tenant in which the command acts."""
    return getattr(arguments, "tenant", DEFAULT_TENANT)


def operator_of(pipeline: "Pipeline", tenant: str = DEFAULT_TENANT) -> Operate:
    """`operate(route, **fields)`, which calls as the local operator. None leaves a field out."""
    from memwarden.gateway.pipeline import operator_in

    caller = operator_in(tenant)

    def operate(route: str, /, **fields: Any) -> Any:
        present = {name: value for name, value in fields.items() if value is not None}
        return pipeline.call(caller, route, present)

    return operate


@contextmanager
def operator(arguments: Arguments, *, create: bool = False) -> Iterator[Operate]:
    """Open the installation, and yield `operator_of` it."""
    with open_pipeline(arguments, create=create) as pipeline:
        yield operator_of(pipeline, tenant_of(arguments))


def pages(operate: Operate, route: str, **fields: object) -> Iterator[Any]:
    """Each page of a route that has a cursor."""
    page = operate(route, **fields)
    yield page
    while page["next_cursor"] is not None:
        page = operate(route, cursor=page["next_cursor"], **fields)
        yield page


def printable(text: object) -> str:
    """Users' text stays text: it cannot move the cursor or recolour the terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(message: str) -> None:
    """Print to standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def with_flags(message: str) -> str:
    """A refusal names fields of the HTTP API. Here they are flags."""
    return message.replace("set `mentions_only`", "pass --mentions-only")


def as_json(result: object) -> str:
    """A result as indented JSON."""
    return json.dumps(result, indent=2)


def report(arguments: Arguments, result: Any, as_text: str | Callable[[Any], str]) -> None:
    """Print a result: as JSON with --json, and else as this text, or the text made from it."""
    if arguments.json:
        print(as_json(result))
    elif isinstance(as_text, str):
        print(printable(as_text))
    else:
        print(printable(as_text(result)))


def exit_code(*, ok: bool) -> int:
    """0 for success, and 1 for a failed check."""
    return int(not ok)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Rows in aligned columns. None shows as a dash."""
    cells = [list(map(_cell_text, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = map(str.ljust, row, widths)
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _cell_text(cell: object) -> str:
    if cell is None:
        return "-"
    return printable(cell).replace("\n", " ")


def short_time(timestamp: str) -> str:
    """An RFC 3339 time to the second, for a table."""
    return timestamp[:19].replace("T", " ")


def open_binary(path: str) -> BinaryIO:
    """A file, or standard input for `-`."""
    if path == "-":
        return sys.stdin.buffer
    return Path(path).open("rb")


def confirm(arguments: Arguments, question: str) -> None:
    """Ask, once what will happen has been shown. No answer is a no."""
    if not arguments.yes:
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin is None or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Conflict("Nothing was done. Answer y, or pass --yes in a script.")


def read_file(path: str) -> bytes:
    """A small file whole, or standard input for `-`."""
    with open_binary(path) as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise WrongCall(
            f"{path} is larger than {MAX_FILE_BYTES} bytes, so it is not the file that is meant."
        )
    return data


def given(text: str) -> str:
    """An argument type: an unset shell variable must not pass for a flag that was left out."""
    if not text:
        raise argparse.ArgumentTypeError("it is empty; give a value, or leave the flag out")
    return text


def moment(text: str) -> str:
    """An argument type: an RFC 3339 time, or a date, which means its start in UTC."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return f"{text}T00:00:00Z"
    return text
