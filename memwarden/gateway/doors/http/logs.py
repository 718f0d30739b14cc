"""Logs as JSON lines on standard error, with no content.

A line has only what our own code chose to say. An exception's message, and any message of another
library, might hold content, so of those only the type and the place are kept.
"""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType

import orjson

from memwarden.model import Json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    """Writes a record as one JSON object."""

    def format(self, record: logging.LogRecord) -> str:
        """The line for a record, without the fields that are null."""
        package = record.name.partition(".")[0]
        time = datetime.fromtimestamp(record.created, UTC)
        line: Json = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _safe_message(record, package),
            "request_id": request_id.get(),
        }
        if package == "memwarden":
            line.update(getattr(record, "fields", {}))
        if record.exc_info and record.exc_info[0] is not None:
            line["error"] = record.exc_info[0].__name__
            line["stack"] = _stack(record.exc_info[2])
        present = {name: value for name, value in line.items() if value is not None}
        return orjson.dumps(present).decode()


def configure(level: str) -> None:
    """Send all of this process's logs and warnings through `JsonFormatter`."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("memwarden").setLevel(level.upper())
    logging.captureWarnings(True)


def _safe_message(record: logging.LogRecord, package: str) -> str:
    if package == "memwarden":
        return record.getMessage()
    if package == "uvicorn":  # its templates are constants, and their arguments are left out
        return str(record.msg)
    return f"line {record.lineno}"


def _stack(trace: TracebackType | None) -> list[str]:
    places = []
    for frame in traceback.extract_tb(trace):
        file = "/".join(Path(frame.filename).parts[-2:])
        places.append(f"{file}:{frame.lineno}")
    return places
