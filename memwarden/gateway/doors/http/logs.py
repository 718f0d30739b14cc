"""Logs as JSON lines on standard error, with no content.

A line has only what our own code chose to say. An exception's message, and any message of another library, might hold
content, so of those only the type and the place are kept.
"""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

import orjson

from memwarden.model import Json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] == "memwarden"
        fixed = (
            record.name.partition(".")[0] == "uvicorn"
        )  # its templates are constants; their arguments are left out
        line: Json = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage()
            if ours
            else str(record.msg)
            if fixed
            else f"line {record.lineno}",
            "request_id": request_id.get(),
            **(getattr(record, "fields", {}) if ours else {}),
        }
        if record.exc_info and record.exc_info[0] is not None:
            frames = traceback.extract_tb(record.exc_info[2])
            line["error"] = record.exc_info[0].__name__
            line["stack"] = [
                f"{'/'.join(Path(frame.filename).services[-2:])}:{frame.lineno}" for frame in frames
            ]
        return orjson.dumps(
            {name: value for name, value in line.items() if value is not None}
        ).decode()


def configure(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("memwarden").setLevel(level.upper())
    logging.captureWarnings(True)
