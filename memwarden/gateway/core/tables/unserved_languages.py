"""When a memory last arrived in each language that the embedder does not serve.

It is stored because `doctor` is another process. A row names no memory, person or tenant.
"""

from sqlalchemy import BigInteger, Column, Table, Text, select

from memwarden.database import MEMORY, Reader, Transaction, upsert

UNSERVED_LANGUAGES = Table(
    "unserved_languages",
    MEMORY,
    Column("language", Text, primary_key=True),
    Column("seen_at", BigInteger, nullable=False),
    info={"backup": False},
)
_PUT = upsert(UNSERVED_LANGUAGES)


def put(tx: Transaction, languages: list[str], seen_at: int) -> None:
    """Note that memories in these languages have arrived."""
    for language in sorted(languages):
        tx.run(_PUT, language=language, seen_at=seen_at)


def since(reader: Reader, moment: int) -> list[str]:
    """The languages that were seen from this moment on."""
    columns = UNSERVED_LANGUAGES.c
    return sorted(reader.column(select(columns.language).where(columns.seen_at >= moment)))
