"""`redact`."""

import json
import sys
from typing import TYPE_CHECKING, Any

from memwarden.errors import TooLarge
from memwarden.gateway.doors.cli._files import path_of, progress_bar
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    folder_of,
    given,
    read_file,
    say,
)
from memwarden.model import Json

if TYPE_CHECKING:
    from memwarden.gateway.doors.cli.files import TextReader
    from memwarden.gateway.offline_redaction import Redactor

_PIECE = 16 * 1024


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("redact", redact, tenant=False)
    parser.add_argument("file", nargs="?", metavar="FILE", help="default: standard input")
    parser.add_argument(
        "--jsonl", action="store_true", help='{"text"} lines in, and {"text", "spans"} lines out'
    )
    parser.add_argument(
        "--policy", type=given, metavar="FILE", help="use this policy's `pii` section"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of a file without a byte-order mark, such as cp1251"
    )


def redact(arguments: Arguments) -> int:
    """Replace the personal data in a text with tokens.
    It needs no data folder, and stores nothing.
    """
    from memwarden.gateway.doors.cli.files import open_text, paragraphs
    from memwarden.gateway.offline_redaction import Redactor

    path = path_of(arguments.file)
    with open_text(path, arguments.encoding, say) as reader, progress_bar(path, "Redacting") as bar:
        policy = None
        if arguments.policy:
            policy = (read_file(arguments.policy), arguments.policy)
        redactor = Redactor(folder_of(arguments), policy)
        if arguments.jsonl:
            return _redact_lines(reader, redactor, bar)
        if arguments.json:
            text = reader.peek(redactor.max_text_bytes + 1)
            print(json.dumps(redactor.answer(text)))
            return 0
        for piece in redactor.stream(paragraphs(reader, _PIECE)):
            sys.stdout.write(piece)
            bar.update(reader.bytes_read - bar.n)
    return 0


def _redact_lines(reader: "TextReader", redactor: "Redactor", bar: Any) -> int:
    """One line out for each line in, so that they pair up. A bad line gives {"error", "line"}."""
    from memwarden.gateway.doors.cli.files import read_texts

    failed = False
    for row in read_texts(reader):
        answer: Json = {"error": row.error, "line": row.line}
        if row.fields:
            try:
                answer = redactor.answer(row.fields["text"])
            except TooLarge as error:
                answer["error"] = str(error)
        if "error" in answer:
            say(f"line {row.line}: {answer['error']}")
            failed = True
        print(json.dumps(answer), flush=True)
        bar.update(row.position - bar.n)
    return int(failed)
