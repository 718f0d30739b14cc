"""Root keys, subject and record keys, sealing, token maps, the blind index and the ledger."""

from memwarden.keyvault.custody import Custody, FileCustody
from memwarden.keyvault.epochs import trim_backup
from memwarden.keyvault.kms import KmsCustody
from memwarden.keyvault.ledger import Ledger, erasure_event_id
from memwarden.keyvault.records import Value
from memwarden.keyvault.rotation import rewrap
from memwarden.keyvault.sealing import Key
from memwarden.keyvault.subjects import Profile, Subject, Subjects
from memwarden.keyvault.transit import TransitCustody
from memwarden.keyvault.vault import Vault

__all__ = [
    "Custody",
    "FileCustody",
    "Key",
    "KmsCustody",
    "Ledger",
    "Profile",
    "Subject",
    "Subjects",
    "TransitCustody",
    "Value",
    "Vault",
    "erasure_event_id",
    "rewrap",
    "trim_backup",
]
