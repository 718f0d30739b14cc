"""The tables that hold memories."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text, func, literal_column

from memwarden.database import MEMORY

# A partition is one subject, or one scope's memories about nobody.
PARTITIONS = Table(
    "partitions",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("generation", BigInteger, nullable=False),  # rises with every change, for the caches
    Column("removals", BigInteger, nullable=False),  # rises when something left, or was re-sealed
    Column("state", Text, nullable=False),
    Column("holds", BigInteger, nullable=False),
)
ON_HOLD = PARTITIONS.c.holds > literal_column("0")
Index("partitions_on_hold", PARTITIONS.c.id, sqlite_where=ON_HOLD, postgresql_where=ON_HOLD)

# Which memories have a version in which partition.
MEMBERS = Table(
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
MEMORIES = Table(
    "memories",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    # How many erasures wait for a hold on this memory.
    Column("withheld", BigInteger, nullable=False),
    Column("in_review", BigInteger),
    sqlite_with_rowid=False,
)
for _name in ("expires_at", "in_review"):
    _set = MEMORIES.c[_name].is_not(None)
    Index(f"memories_by_{_name}", MEMORIES.c[_name], sqlite_where=_set, postgresql_where=_set)

# One row for each version of a memory: see `record`.
RECORDS = Table(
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
)
# `sealed` is empty while a working memory's body lies in Redis.
IN_REDIS = func.length(RECORDS.c.sealed) == literal_column("0")
Index("records_in_redis", RECORDS.c.expires_at, sqlite_where=IN_REDIS, postgresql_where=IN_REDIS)

# A child goes when its parent goes.
LINEAGE = Table(
    "lineage",
    MEMORY,
    Column("parent", Text, primary_key=True),
    Column("child", Text, primary_key=True),
    Index("lineage_by_child", "child"),
    sqlite_with_rowid=False,
)

# Keys that no record may use any more: see `strays`.
FENCED_KEYS = Table(
    "fenced_keys",
    MEMORY,
    Column("key_id", Text, primary_key=True),
    Column("fenced_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The version that each idempotency key was answered with.
REPEATS = Table(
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
NOTES = Table(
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
DEAD_COPIES = Table(
    "dead_copies",
    MEMORY,
    Column("store", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    Column("key_id", Text, primary_key=True),
    sqlite_with_rowid=False,
    info={"backup": False},
)
INDEXED = Table(
    "indexed_partitions",
    MEMORY,
    Column("partition", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    # The mark: the index has every change up to this one.
    Column("generation", BigInteger, nullable=False),
    info={"backup": False},
)
TAGS = Table(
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
