"""Root keys in AWS Key Management Service.

Every epoch has a KMS key of its own, under the alias `NAME/epoch-N`. The epoch's root key is a data
key of that KMS key, and the vault database keeps its ciphertext as the ticket.

KMS deletes a key a week after it is asked to, and until then the deletion can be cancelled. So a
retirement is refused until the older keys are really gone.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from memwarden.errors import Conflict, Unavailable
from memwarden.keyvault.custody import IN_FILE, IN_KMS, FileCustody, NewRoot, kind_of
from memwarden.keyvault.sealing import KEY_BYTES
from memwarden.model import Json

TIMEOUT_SECONDS = 3
WAITING_DAYS = 7  # the shortest wait that KMS allows

_TICKET = f"{IN_KMS}:v1:"
_ADVICE = {
    "AccessDeniedException": "Check that the role's IAM policy allows this.",
    "DisabledException": "The key is disabled. Enable it.",
    "KMSInvalidStateException": "The key waits to be deleted. Cancel that, unless it was retired.",
    "InvalidCiphertextException": "This is not the account or region that the vault was made in.",
    "NoRegionError": "Set AWS_DEFAULT_REGION.",
}


class KmsCustody:
    """Keeps root keys in AWS KMS. Credentials, region and endpoint come from boto3's own sources.

    `files` has the root keys from before an installation took up KMS, until they are retired.
    """

    def __init__(self, files: FileCustody, name: str) -> None:
        self._files = files
        self._alias_prefix = f"alias/{name}/epoch-"
        self._owns_aliases = False  # known once one of this vault's tickets has opened

    def create(self, after: int) -> NewRoot:
        """Make the next epoch's KMS key, and its root key."""
        with self._calling("make a root key") as kms:
            existing = self._keys(kms)
            if existing and not self._owns_aliases:
                raise Unavailable(
                    f"KMS has aliases {self._alias_prefix}N that this vault does not know, and a "
                    "retirement would delete their keys. Choose another `kms_alias`."
                )
            epoch = self._files.next_epoch(max([after, *existing]))
            made = kms.create_key(Description=f"memwarden root key, epoch {epoch}")
            key_id = made["KeyMetadata"]["KeyId"]
            kms.create_alias(AliasName=f"{self._alias_prefix}{epoch}", TargetKeyId=key_id)
            data_key = kms.generate_data_key(
                KeyId=key_id, NumberOfBytes=KEY_BYTES, EncryptionContext=_context(epoch)
            )
        ticket = _TICKET + base64.b64encode(data_key["CiphertextBlob"]).decode()
        return NewRoot(epoch, data_key["Plaintext"], ticket)

    def load(self, epoch: int, ticket: str) -> bytes:
        """Have KMS decrypt an epoch's root key, or raise `Unavailable`."""
        if kind_of(ticket) != IN_KMS:
            return self._files.load(epoch, ticket)
        if not ticket.startswith(_TICKET):
            raise Unavailable(
                "The root key is from a later release of memwarden. Upgrade this one."
            )
        with self._calling(f"unwrap the root key of epoch {epoch}") as kms:
            # Through the alias, so that a wrong `kms_alias` is noticed before a retirement.
            answer = kms.decrypt(
                KeyId=f"{self._alias_prefix}{epoch}",
                CiphertextBlob=base64.b64decode(ticket.removeprefix(_TICKET)),
                EncryptionContext=_context(epoch),
            )
        self._owns_aliases = True
        return bytes(answer["Plaintext"])

    def destroy_before(self, epoch: int, ticket: str) -> None:
        """Have the older keys deleted. Raises `Conflict` until KMS has done so."""
        self._files.destroy_before(epoch, ticket)
        if ticket == IN_FILE:
            return
        dates = []
        with self._calling("delete the older keys") as kms:
            for number, key_id in self._keys(kms).items():
                if number < epoch:
                    dates.append(_schedule_deletion(kms, key_id))
        if dates:
            raise Conflict(
                f"KMS deletes the older root keys on {max(dates):%Y-%m-%d}. Until then that can be "
                "cancelled, so no erasure is final yet. Run `memwarden vault retire` again after "
                "that day."
            )

    def signing_seed(self, *, create: bool) -> bytes | None:
        """The signing key of an installation that began with key files, or else None."""
        return self._files.signing_seed_if_any()

    def _keys(self, kms: Any) -> dict[int, str]:
        """The ids of this installation's KMS keys, by epoch. An alias goes with its key."""
        ours = re.compile(re.escape(self._alias_prefix) + "([0-9]+)")
        keys = {}
        for alias in kms.get_paginator("list_aliases").paginate().search("Aliases[]"):
            match = ours.fullmatch(alias["AliasName"])
            if match and "TargetKeyId" in alias:
                keys[int(match[1])] = alias["TargetKeyId"]
        return keys

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        config = Config(
            connect_timeout=TIMEOUT_SECONDS,
            read_timeout=TIMEOUT_SECONDS,
            retries={"mode": "standard", "max_attempts": 1},
        )
        return boto3.session.Session().client("kms", config=config)

    @contextmanager
    def _calling(self, purpose: str) -> Iterator[Any]:
        try:
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise Unavailable("AWS KMS needs the `kms` extra: install memwarden[kms].") from None
        try:
            yield self._client
        except (BotoCoreError, ClientError) as error:
            code = type(error).__name__
            if isinstance(error, ClientError):
                code = error.response["Error"].get("Code")
            advice = _ADVICE.get(code, "Check MEMWARDEN_KMS_ALIAS and the AWS_* variables.")
            raise Unavailable(f"AWS KMS did not {purpose} ({code}). {advice}") from None


def _context(epoch: int) -> Json:
    return {"memwarden-epoch": str(epoch)}


def _schedule_deletion(kms: Any, key_id: str) -> Any:
    """Return the time at which KMS will delete the key."""
    key = kms.describe_key(KeyId=key_id)["KeyMetadata"]
    if key["KeyState"] != "PendingDeletion":
        key = kms.schedule_key_deletion(KeyId=key_id, PendingWindowInDays=WAITING_DAYS)
    return key["DeletionDate"]
