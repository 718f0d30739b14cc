"""Check an installation's settings, keys, models and servers. It reads no memory."""

import ipaddress
import os
import shutil
import ssl
from collections.abc import Iterator
from pathlib import Path

from memwarden.errors import MemwardenError
from memwarden.gateway.diagnosis import diagnose, finding
from memwarden.gateway.pipeline import Pipeline
from memwarden.gateway.settings import Settings
from memwarden.gateway.settings.variables import unknown_variables
from memwarden.model import Json

_LOW_DISK_BYTES = 1 << 30


def examine(folder: Path) -> Iterator[Json]:
    """Findings, each `ok`, `warning` or `failed`."""
    try:
        settings = Settings.load(folder)
    except MemwardenError as error:
        yield finding("settings", "failed", str(error))
        return
    warnings = list(_setting_warnings(settings))
    for warning in warnings:
        yield finding("settings", "warning", warning)
    if not warnings:
        yield finding("settings", "ok")
    if settings.tls_cert_file:
        yield _certificate(settings)
    try:
        pipeline = Pipeline(folder)
    except MemwardenError as error:
        yield finding("installation", "failed", str(error))
        return
    with pipeline:
        yield from diagnose(pipeline.services)
    yield from _folder(folder)


def _setting_warnings(settings: Settings) -> Iterator[str]:
    yield from unknown_variables()
    if not (_is_loopback(settings.host) or settings.tls_cert_file or settings.trusted_proxies):
        yield (
            "Keys and memories would cross the network in the clear. "
            "Set `tls_cert_file`, or `trusted_proxies`."
        )
    if settings.database_url is not None and settings.database_url == settings.vault_url:
        yield (
            "The vault shares the memory database, so every dump holds both. "
            "Give it a database of its own."
        )
    if settings.database_url is not None and settings.vault_url is None:
        yield "The vault is a local file, which other replicas cannot share. Set `vault_url`."
    if settings.vault_url is not None and settings.ledger_url is None:
        yield (
            "The ledger lies in the vault's database, so that database's own restore rolls it "
            "back. Set `ledger_url`."
        )
    if settings.vector_index == "pgvector" and settings.pgvector_url is None:
        yield (
            "Dumps of the memory database hold unsealed vectors. "
            "Set `pgvector_url` to another database."
        )
    if settings.database_url is not None and settings.checkpoint_destination is None:
        yield (
            "No checkpoint is kept elsewhere, so a rolled-back log would not show. "
            "Set `checkpoint_destination`."
        )


def _certificate(settings: Settings) -> Json:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert_file or "", settings.tls_key_file, "")
    except OSError as error:
        return finding(
            "TLS", "failed", f"Cannot use `tls_cert_file` and `tls_key_file`: {error.strerror}."
        )
    return finding("TLS", "ok")


def _folder(folder: Path) -> Iterator[Json]:
    secrets = [*folder.glob("keys/*.key"), *folder.glob("starter-keys.env")]
    for path in secrets:
        if os.name == "posix" and path.stat().st_mode & 0o007:
            advice = f"Every user can read or write {path}. Run chmod 600 on it."
            yield finding("key files", "failed", advice)
    if (folder / "memory.db").exists() and shutil.disk_usage(folder).free < _LOW_DISK_BYTES:
        advice = "Less than 1 GiB is free. With a full disk, every request fails."
        yield finding("disk", "warning", advice)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
