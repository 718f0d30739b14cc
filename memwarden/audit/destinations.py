"""Places beyond the reach of the database's owner: a folder, or a bucket with object lock."""

import contextlib
import os
import re
import secrets
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from memwarden import durable
from memwarden.errors import Denied, Invalid, Unavailable
from memwarden.model import system_clock

MAX_RETAIN_DAYS = 36_500
S3_SECONDS = 10


class Destination(ABC):
    """Holds files by name. Only S3, through object lock, enforces `retain_days`."""

    @staticmethod
    def folder_for(name: str) -> str:
        """A log's name or origin, as the name of one folder."""
        return re.sub(r"[^A-Za-z0-9-]", "_", name)

    @abstractmethod
    def place_of(self, name: str) -> str:
        """The path or URL of a file."""

    @abstractmethod
    def read(self, name: str, most_bytes: int) -> bytes | None:
        """The beginning of a file, or None if there is no such file."""

    def add(self, name: str, content: bytes, retain_days: int) -> bool:
        """Write a file unless it exists. Returns whether it now holds `content`."""
        if self._create(name, content, retain_days):
            return True
        return self.read(name, len(content) + 1) == content

    @abstractmethod
    def replace(self, name: str, content: bytes, retain_days: int) -> None:
        """Write a file, whole or not at all, over any earlier one."""

    @abstractmethod
    def check(self) -> None:
        """Raise `Unavailable` if the place is unfit, and `Denied` if it will not say.

        Nothing is left there.
        """

    @abstractmethod
    def close(self) -> None:
        """Close any connections."""

    @abstractmethod
    def _create(self, name: str, content: bytes, retain_days: int) -> bool:
        """Returns False if the file exists."""


def open_destination(destination: str, relative_to: Path = Path()) -> Destination:
    """The folder, or the `s3://bucket/prefix`. Nothing is touched before its first use."""
    s3_url = re.fullmatch(r"s3://([^/]+)/*(.*?)/*", destination, re.IGNORECASE)
    if s3_url:
        return _Bucket(*s3_url.groups())
    is_url = re.match(r"s3:|\w+://", destination, re.IGNORECASE)
    if not destination or "\0" in destination or is_url:
        raise Invalid("Checkpoints and the audit archive go to a folder, or to s3://BUCKET/PREFIX.")
    return _Folder(relative_to / Path(destination).expanduser())


class _Folder(Destination):
    def __init__(self, path: Path) -> None:
        self._path = path

    def place_of(self, name: str) -> str:
        return str(self._path / name)

    def read(self, name: str, most_bytes: int) -> bytes | None:
        with self._errors_named():
            try:
                with (self._path / name).open("rb") as file:
                    return file.read(min(most_bytes, os.fstat(file.fileno()).st_size))
            except FileNotFoundError:
                return None

    def replace(self, name: str, content: bytes, retain_days: int) -> None:
        draft = f"{name}.{secrets.token_hex(8)}"
        self._create(draft, content, retain_days)
        with self._errors_named():
            (self._path / draft).replace(self._path / name)
            durable.sync((self._path / name).parent)

    def check(self) -> None:
        with self._errors_named():
            nearest = self._path.absolute()
            while not os.path.lexists(nearest):
                nearest = nearest.parent
            with tempfile.TemporaryDirectory(dir=nearest, prefix=".") as trial:
                durable.create_once(Path(trial) / "trial", b"", ".")

    def close(self) -> None:
        """A folder has no connections."""

    def _create(self, name: str, content: bytes, retain_days: int) -> bool:
        path = self._path / name
        with self._errors_named():
            if path.exists():
                return False
            new_folders = [folder for folder in path.parents if not folder.exists()]
            path.parent.mkdir(parents=True, exist_ok=True)
            durable.sync(*[folder.parent for folder in new_folders])
            if not durable.create_once(path, content, "."):
                return False
            path.chmod(0o444)
            return True

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"The folder for the audit log's files cannot be used ({error.strerror}). "
                "Name a writable folder on a file system with hard links."
            ) from None


class _Bucket(Destination):
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket = bucket
        self._prefix = prefix
        self._lock = threading.Lock()
        self._client: Any = None

    def place_of(self, name: str) -> str:
        return f"s3://{self._bucket}/{self._key(name)}"

    def read(self, name: str, most_bytes: int) -> bytes | None:
        with self._connected() as client:
            try:
                stored = client.get_object(Bucket=self._bucket, Key=self._key(name))
            except client.exceptions.NoSuchKey:
                return None
            with contextlib.closing(stored["Body"]) as body:
                if stored["ContentLength"] > most_bytes:
                    return bytes(body.read(most_bytes))
                return bytes(body.read())

    def replace(self, name: str, content: bytes, retain_days: int) -> None:
        with self._connected() as client:
            client.put_object(**self._locked_object(name, content, retain_days))

    def check(self) -> None:
        with self._connected() as client:  # a trial file would stay locked, so none is written
            try:
                client.get_object_lock_configuration(Bucket=self._bucket)
            except client.exceptions.ClientError as error:
                if error.response["Error"].get("Code") != "AccessDenied":
                    raise
                raise Denied(
                    "The bucket could not be checked. "
                    "That takes the permission s3:GetBucketObjectLockConfiguration."
                ) from None

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _create(self, name: str, content: bytes, retain_days: int) -> bool:
        with self._connected() as client:
            try:
                client.put_object(
                    **self._locked_object(name, content, retain_days), IfNoneMatch="*"
                )
            except client.exceptions.ClientError as error:
                code = error.response["Error"].get("Code")
                if code not in ("PreconditionFailed", "ConditionalRequestConflict"):
                    raise
                return False
            return True

    def _key(self, name: str) -> str:
        return f"{self._prefix}/{name}".lstrip("/")

    def _locked_object(self, name: str, content: bytes, retain_days: int) -> dict[str, Any]:
        return {
            "Bucket": self._bucket,
            "Key": self._key(name),
            "Body": content,
            "ChecksumAlgorithm": "CRC32",  # object lock needs one, whatever the AWS_* variables say
            "ObjectLockMode": "COMPLIANCE",
            "ObjectLockRetainUntilDate": system_clock() + timedelta(days=retain_days),
        }

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            import boto3
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise Unavailable("S3 needs the `s3` extra: install memwarden[s3].") from None
        try:
            with self._lock:
                if self._client is None:
                    config = Config(
                        connect_timeout=S3_SECONDS,
                        read_timeout=S3_SECONDS,
                        retries={"mode": "standard", "max_attempts": 1},
                    )
                    self._client = boto3.session.Session().client("s3", config=config)
            yield self._client
        except (BotoCoreError, ClientError, ValueError) as error:
            code = type(error).__name__
            if isinstance(error, ClientError):
                code = error.response["Error"].get("Code")
            raise Unavailable(
                f"S3 failed on a file of the audit log ({code}). Check the AWS_* variables, and "
                "that the bucket exists and was created with object lock."
            ) from None
