"""Puts a checkpoint beyond the reach of the database's owner: in a folder, or in a locked bucket.

A checkpoint's name is its origin and size, and Ed25519 signs the same text the same way. So
replicas that ship at the same moment agree, and a different checkpoint under the same name is
evidence of a fork. Nothing is ever overwritten.
"""

import contextlib
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from memwarden import durable
from memwarden.audit.checkpoints import MAX_NOTE_BYTES, read_unverified
from memwarden.errors import Invalid, Unavailable, VerificationFailed
from memwarden.model import system_clock

MAX_RETAIN_DAYS = 36_500
S3_SECONDS = 10


def ship(checkpoint: str, destination: str, retain_days: int) -> str:
    """Store a checkpoint in a folder or under `s3://bucket/prefix`, and return where.

    Only S3, through object lock, enforces `retain_days`.
    """
    if not 1 <= retain_days <= MAX_RETAIN_DAYS:
        raise Invalid(f"A shipped checkpoint is retained for 1 to {MAX_RETAIN_DAYS} days.")
    origin, size, _ = read_unverified(checkpoint)
    folder = re.sub(r"[^A-Za-z0-9-]", "_", origin)
    name = f"{folder}/{size:020}.checkpoint"
    note = checkpoint.encode()
    s3_url = re.fullmatch(r"s3://([^/]+)/*(.*?)/*", destination, re.IGNORECASE)
    if s3_url:
        bucket, prefix = s3_url.groups()
        key = f"{prefix}/{name}".lstrip("/")
        place = f"s3://{bucket}/{key}"
        stored = _to_bucket(note, bucket, key, retain_days)
    elif (
        not destination
        or "\0" in destination
        or re.match(r"s3:|\w+://", destination, re.IGNORECASE)
    ):
        raise Invalid("Checkpoints are shipped to a folder, or to s3://BUCKET/PREFIX.")
    else:
        path = Path(destination, name).expanduser()
        place = str(path)
        stored = _to_folder(note, path)
    if stored != note:
        raise VerificationFailed(
            f"A different checkpoint for the same {size} entries was shipped before: "
            "the log was rolled back or "
            "forked, or that copy was edited. Pass it to `memwarden audit verify --checkpoint`."
        )
    return place


def _to_folder(note: bytes, path: Path) -> bytes:
    """Write the file unless it exists, and return what it holds."""
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if durable.create_once(path, note, "."):
                path.chmod(0o444)
        with path.open("rb") as file:
            return file.read(MAX_NOTE_BYTES)
    except OSError as error:
        raise Unavailable(
            f"The checkpoint could not be written ({error.strerror}). "
            "Name a writable folder on a file system with "
            "hard links."
        ) from None


def _to_bucket(note: bytes, bucket: str, key: str, retain_days: int) -> bytes:
    """Write the object unless it exists, and return what it holds."""
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise Unavailable("Shipping to S3 needs the `s3` extra: install memwarden[s3].") from None
    config = Config(
        connect_timeout=S3_SECONDS,
        read_timeout=S3_SECONDS,
        retries={"mode": "standard", "max_attempts": 1},
    )
    try:
        with contextlib.closing(boto3.session.Session().client("s3", config=config)) as client:
            return _put_once(client, note, {"Bucket": bucket, "Key": key}, retain_days)
    except (BotoCoreError, ClientError, ValueError) as error:
        code = type(error).__name__
        if isinstance(error, ClientError):
            code = error.response["Error"].get("Code")
        raise Unavailable(
            f"S3 did not take the checkpoint ({code}). "
            "Check the AWS_* variables, and that the bucket exists and was "
            "created with object lock."
        ) from None


def _put_once(client: Any, note: bytes, place: dict[str, str], retain_days: int) -> bytes:
    until = system_clock() + timedelta(days=retain_days)
    try:
        client.put_object(
            **place,
            Body=note,
            ChecksumAlgorithm="CRC32",  # object lock needs one, whatever the AWS_* variables say
            IfNoneMatch="*",
            ObjectLockMode="COMPLIANCE",
            ObjectLockRetainUntilDate=until,
        )
    except client.exceptions.ClientError as error:
        code = error.response["Error"].get("Code")
        if code not in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise
        return bytes(client.get_object(**place)["Body"].read(MAX_NOTE_BYTES))
    return note
