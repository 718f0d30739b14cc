"""TEMPORARY: use `core.tables.credentials`."""

from memwarden.gateway.core.tables.credentials import API_KEYS as API_KEYS
from memwarden.gateway.core.tables.credentials import PRINCIPALS as PRINCIPALS
