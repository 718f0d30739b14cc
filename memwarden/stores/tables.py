"""The tables that hold memories."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Text, func, literal_column, text

from memwarden.database import MEMORY, tenant_table


def _partial_index(name: str, column: str, condition: str) -> Index:
    return Index(name, column, sqlite_where=text(condition), postgresql_where=text(condition))


# A partition is one subject, or one scope's memories about nobody.
PARTITIONS = tenant_table(
    "partitions",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("generation", BigInteger, nullable=False),  # rises with every change, for the caches
    Column("removals", BigInteger, nullable=False),  # rises when something left, or was re-sealed
    Column("state", Text, nullable=False),
    Column("holds", BigInteger, nullable=False),
    _partial_index("partitions_on_hold", "id", "holds > 0"),
)
ON_HOLD = PARTITIONS.c.holds > literal_column("0")

# Which memories have a version in which partition.
MEMBERS = tenant_table(
    "members",
    MEMORY,
    Column("partition", Text, primary_key=True),
    Column("memory_id", Text, primary_key=True),
    Column("generation", BigInteger, nullable=False),
    Column("present", BigInteger, nullable=False),  # 0 if only earlier versions belong here
    Index("members_by_generation", "partition", "generation"),
    sqlite_with_rowid=False,
)

# One row for each memory, which names its newest version.
MEMORIES = tenant_table(
    "memories",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    # How many erasures wait for a hold on this memory.
    Column("withheld", BigInteger, nullable=False),
    Column("in_review", BigInteger),
    # 1 while a quarantine leaves it no version to show.
    Column("quarantined", BigInteger, nullable=False, server_default="0"),
    _partial_index("memories_by_expires_at", "expires_at", "expires_at IS NOT NULL"),
    _partial_index("memories_by_in_review", "in_review", "in_review IS NOT NULL"),
    sqlite_with_rowid=False,
)

# One row for each version of a memory: see `record`.
RECORDS = tenant_table(
    "records",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    Column("partition", Text, primary_key=True),  # the first of its partitions: the key to shard by
    Column("subjects", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("classification", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("team", Text),
    Column("expires_at", BigInteger),
    Column("valid_from", BigInteger, nullable=False),
    Column("key_id", Text, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
    Index("records_by_time", "id", "valid_from", "version"),
    _partial_index("records_in_redis", "expires_at", "length(sealed) = 0"),
)
# `sealed` is empty while a working memory's body lies in Redis.
IN_REDIS = func.length(RECORDS.c.sealed) == literal_column("0")

# A child goes when its parent goes.
LINEAGE = tenant_table(
    "lineage",
    MEMORY,
    Column("parent", Text, primary_key=True),
    Column("child", Text, primary_key=True),
    Index("lineage_by_child", "child"),
    sqlite_with_rowid=False,
)

# Who wrote each version, and when: see `provenance`.
AUTHORS = tenant_table(
    "authors",
    MEMORY,
    Column("memory_id", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("author", Text, nullable=False),
    Column("written_at", BigInteger, nullable=False),
    Index("authors_by_time", "author", "written_at"),
    sqlite_with_rowid=False,
)

# The versions that each quarantine hides.
QUARANTINED = tenant_table(
    "quarantined",
    MEMORY,
    Column("memory_id", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("quarantine", Text, primary_key=True),
    Index("quarantined_by_quarantine", "quarantine"),
    sqlite_with_rowid=False,
)

# Keys that no record may use any more: see `strays`.
FENCED_KEYS = tenant_table(
    "fenced_keys",
    MEMORY,
    Column("key_id", Text, primary_key=True),
    Column("fenced_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The version that each idempotency key was answered with.
REPEATS = tenant_table(
    "repeats",
    MEMORY,
    Column("digest", Text, primary_key=True),
    Column("memory_id", Text, nullable=False, index=True),
    Column("version", BigInteger, nullable=False),
    # A keyed digest of the request, until something is cut from the memory.
    Column("summary", Text),
    sqlite_with_rowid=False,
)

# Sealed records that are not memories: see `notes`.
NOTES = tenant_table(
    "notes",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("subjects", Text, nullable=False),
    Column("key_id", Text, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Index("notes_by_key", "key_id"),
)

# What lies outside this database: see `external_copies`. A restore empties these three tables, and
# the vector index then starts again.
DEAD_COPIES = tenant_table(
    "dead_copies",
    MEMORY,
    Column("store", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    Column("key_id", Text, primary_key=True),
    sqlite_with_rowid=False,
    info={"backup": False},
)
INDEXED = tenant_table(
    "indexed_partitions",
    MEMORY,
    Column("partition", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    # The mark: the index has every change up to this one.
    Column("generation", BigInteger, nullable=False),
    info={"backup": False},
)
TAGS = tenant_table(
    "indexed_tags",
    MEMORY,
    Column("partition", Text, primary_key=True),
    Column("tag", Text, primary_key=True),  # a keyed digest of a slot, a session or a task
    Column("key_id", Text, primary_key=True),
    Column("memory_id", Text, nullable=False),
    Index("indexed_tags_by_key", "partition", "key_id"),
    sqlite_with_rowid=False,
    info={"backup": False},
)
