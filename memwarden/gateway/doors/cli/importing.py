"""`import`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.doors.cli._files import add_read_flags, path_of, progress_bar, read_options
from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    open_pipeline,
    operator_of,
    report,
    say,
    tenant_of,
)
from memwarden.gateway.integrations._mem0_moving import memory_key, write_key
from memwarden.model import Json

if TYPE_CHECKING:
    from memwarden.gateway.doors.cli._profiles import Profiles
    from memwarden.gateway.doors.cli.files import Row

BATCH_ROWS = 100
BATCH_BYTES = 256 * 1024
MOST_ERRORS_LISTED = 1000
# A row's key is a digest of its meaning, so a write that differs under the same key is that
# row, saved another way.
_KEY_REUSED = "idempotency key was used for a different write"
_MEM0_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("import", import_file)
    parser.add_argument(
        "file",
        metavar="FILE",
        help="JSON Lines, JSON, CSV, .xlsx or a mem0 export; - for standard input",
    )
    parser.add_argument(
        "--as", dest="principal", required=True, metavar="NAME", help="the principal who writes"
    )
    parser.add_argument("--dry-run", action="store_true", help="check every row, and store nothing")
    add_read_flags(parser)


def import_file(arguments: Arguments) -> int:
    """Write each row of a file as a memory. Running it again adds only what is missing."""
    from memwarden.gateway.doors.cli._profiles import Profiles
    from memwarden.gateway.doors.cli.files import read_memories

    path = path_of(arguments.file)
    options = read_options(arguments)
    tally: Json = {
        "dry_run": arguments.dry_run,
        "imported": 0,
        "already_there": 0,
        "failed": 0,
        "errors": [],
    }
    any_private = False
    with open_pipeline(arguments) as pipeline, progress_bar(path, "Importing") as bar:
        principal = pipeline.principal(arguments.principal, tenant_of(arguments))
        call = partial(pipeline.call, principal)
        batch_rows = min(BATCH_ROWS, pipeline.settings.max_batch)
        profiles = Profiles(operator_of(pipeline, tenant_of(arguments)), dry_run=arguments.dry_run)
        rows = _memories_among(read_memories(path, options, say), profiles, tally)
        try:
            for batch in _batches(rows, batch_rows, tally):
                _write(call, batch, tally)
                any_private |= any(map(_is_private, batch))
                bar.update(batch[-1].position - bar.n)
        except BaseException:
            if tally["imported"] and not arguments.dry_run:
                say(
                    f"Stopped after importing {tally['imported']} rows. "
                    "The same command goes on from there."
                )
            raise
    if any_private and tally["imported"]:
        say(
            f"Only {arguments.principal} can read the rows that have no team or organization scope."
        )
    report(arguments, tally, _summary)
    return int(tally["failed"] > 0)


def _memories_among(rows: Iterable["Row"], profiles: "Profiles", tally: Json) -> Iterator["Row"]:
    """Store each row that is a person, and pass on the memories that their choices allow."""
    from memwarden.gateway.doors.cli.files.memories import PROFILE

    for row in rows:
        fields = row.fields or {}
        subjects = fields.get("subjects", ())
        if PROFILE in fields:
            try:
                for notice in profiles.store(fields[PROFILE]):
                    say(f"{row.place}: {notice}")
                tally["people"] = tally.get("people", 0) + 1
            except Invalid as error:
                _fail(row, str(error), tally)
        elif not profiles.failed.isdisjoint(subjects):
            _fail(row, "it waits for the row with this person's choices, which failed", tally)
        elif not profiles.opted_out.isdisjoint(subjects) and fields.get("kind") != "working":
            tally["opted_out"] = tally.get("opted_out", 0) + 1
        else:
            yield row


def _batches(rows: Iterable["Row"], most: int, tally: Json) -> Iterator[list["Row"]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        if row.error is not None:
            _fail(row, row.error, tally)
            continue
        batch.append(row)
        size += len(str(row.fields))
        if len(batch) == most or size > BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _is_private(row: "Row") -> bool:
    return bool((row.fields or {}).get("scope", "private") == "private")


def _writes(call: Callable[[str, Json], Json], batch: list["Row"], edited: bool) -> list[Json]:
    """A row that has an id of mem0's keeps it. If it was `edited`, it becomes a new version."""
    from memwarden.gateway.doors.cli.files.times import InUtc

    writes = []
    with_ids = []
    for row in batch:
        write = {**(row.fields or {}), "idempotency_key": f"import {row.key}"}
        in_utc = write.get("occurred_at")
        if isinstance(in_utc, InUtc):
            write["occurred_at"] = in_utc.local  # a search by date goes by the writer's own day
        writes.append(write)
        if _MEM0_ID.fullmatch(str(row.mem0_id)) and _is_plain(write):
            with_ids.append((str(row.mem0_id), in_utc, write))
    if not with_ids:
        return writes
    keys = [write["idempotency_key"] for _, _, write in with_ids]
    imported = call("POST /v1/writes/find", {"idempotency_keys": keys})["ids"]
    for old_id, in_utc, write in with_ids:
        if write["idempotency_key"] not in imported:
            write["key"] = memory_key(old_id, in_utc)
            if not edited:
                write["idempotency_key"] = write_key(old_id)
    return writes


def _is_plain(write: Json) -> bool:
    return write.keys().isdisjoint(("key", "kind"))


def _write(
    call: Callable[[str, Json], Json], batch: list["Row"], tally: Json, edited: bool = False
) -> None:
    """A batch is all or none, so one that is refused is written again row by row."""
    memories = []
    try:
        memories = _writes(call, batch, edited)
        fields = {"memories": memories, "dry_run": tally["dry_run"]}
        repeated = call("POST /v1/memories/batch", fields)["repeated"]
    except (Invalid, Denied, NotFound, Conflict) as error:
        if len(batch) > 1:
            for row in batch:
                _write(call, [row], tally)
        elif isinstance(error, Conflict) and _KEY_REUSED in str(error):
            if memories[0]["idempotency_key"] == f"import {batch[0].key}":
                tally["already_there"] += 1
            else:
                _write(call, batch, tally, edited=True)
        else:
            _fail(batch[0], re.sub(r"memories\[0\](\.|: )?", "", str(error)), tally)
    else:
        tally["imported"] += len(batch) - repeated
        tally["already_there"] += repeated


def _fail(row: "Row", cause: str, tally: Json) -> None:
    say(f"{row.place}: {cause}")
    tally["failed"] += 1
    if len(tally["errors"]) < MOST_ERRORS_LISTED:
        tally["errors"].append({"line": row.line, "cause": cause})


def _summary(tally: Json) -> str:
    verb = "Imported"
    if tally["dry_run"]:
        verb = "Would import"
    text = (
        f"{verb} {tally['imported']}; {tally['already_there']} already there; "
        f"{tally['failed']} failed."
    )
    if "people" in tally:
        text += f" People with identifiers or choices: {tally['people']}."
    if "opted_out" in tally:
        text += f" Left out {tally['opted_out']} about people who have opted out of memory."
    if tally["failed"]:
        text += " Fix the failed rows and run it again."
    return text
