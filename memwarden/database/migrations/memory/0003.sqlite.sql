CREATE TABLE tenants (
    id TEXT NOT NULL,
    folded_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    max_memories BIGINT,
    requests_per_second BIGINT,
    receipt TEXT,
    PRIMARY KEY (id)
);

CREATE INDEX ix_tenants_folded_name ON tenants (folded_name);

-- table api_keys
ALTER TABLE api_keys RENAME TO api_keys_before;

CREATE TABLE api_keys (
    id TEXT NOT NULL,
    hash TEXT NOT NULL,
    principal TEXT NOT NULL,
    subject TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT,
    last_used_at BIGINT,
    replaced_by TEXT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO api_keys (id, hash, principal, subject, created_at, expires_at, revoked_at, last_used_at, replaced_by)
SELECT id, hash, principal, subject, created_at, expires_at, revoked_at, last_used_at, replaced_by FROM api_keys_before;

DROP TABLE api_keys_before;

CREATE INDEX api_keys_by_id ON api_keys (id);

CREATE INDEX ix_api_keys_subject ON api_keys (tenant, subject);

-- table audit_entries
ALTER TABLE audit_entries ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

DROP INDEX audit_entries_by_action;

DROP INDEX audit_entries_by_agent_id;

DROP INDEX audit_entries_by_allowed;

DROP INDEX audit_entries_by_at;

DROP INDEX audit_entries_by_operation;

CREATE INDEX audit_entries_by_action ON audit_entries (tenant, action, position);

CREATE INDEX audit_entries_by_agent_id ON audit_entries (tenant, agent_id, position);

CREATE INDEX audit_entries_by_allowed ON audit_entries (tenant, allowed, position);

CREATE INDEX audit_entries_by_at ON audit_entries (tenant, at, position);

CREATE INDEX audit_entries_by_operation ON audit_entries (tenant, operation, position);

CREATE INDEX audit_entries_by_tenant ON audit_entries (tenant, position);

-- table dead_copies
ALTER TABLE dead_copies RENAME TO dead_copies_before;

CREATE TABLE dead_copies (
    store TEXT NOT NULL,
    partition TEXT NOT NULL,
    key_id TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, store, partition, key_id)
)
 WITHOUT ROWID;

INSERT INTO dead_copies (store, partition, key_id)
SELECT store, partition, key_id FROM dead_copies_before;

DROP TABLE dead_copies_before;

-- table erasure_marks
ALTER TABLE erasure_marks RENAME TO erasure_marks_before;

CREATE TABLE erasure_marks (
    digest TEXT NOT NULL,
    marked_at BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, digest)
);

INSERT INTO erasure_marks (digest, marked_at)
SELECT digest, marked_at FROM erasure_marks_before;

DROP TABLE erasure_marks_before;

CREATE INDEX erasure_marks_by_time ON erasure_marks (tenant, marked_at);

-- table erasures
ALTER TABLE erasures RENAME TO erasures_before;

CREATE TABLE erasures (
    id TEXT NOT NULL,
    subject TEXT,
    status TEXT NOT NULL,
    state TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO erasures (id, subject, status, state)
SELECT id, subject, status, state FROM erasures_before;

DROP TABLE erasures_before;

CREATE INDEX ix_erasures_status ON erasures (tenant, status);

CREATE INDEX ix_erasures_subject ON erasures (tenant, subject);

-- table fenced_keys
ALTER TABLE fenced_keys RENAME TO fenced_keys_before;

CREATE TABLE fenced_keys (
    key_id TEXT NOT NULL,
    fenced_at BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, key_id)
)
 WITHOUT ROWID;

INSERT INTO fenced_keys (key_id, fenced_at)
SELECT key_id, fenced_at FROM fenced_keys_before;

DROP TABLE fenced_keys_before;

-- table guards
ALTER TABLE guards RENAME TO guards_before;

CREATE TABLE guards (
    id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO guards (id, revision)
SELECT id, revision FROM guards_before;

DROP TABLE guards_before;

-- table holds
ALTER TABLE holds RENAME TO holds_before;

CREATE TABLE holds (
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    placed_by TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO holds (id, subject, placed_by, placed_at)
SELECT id, subject, placed_by, placed_at FROM holds_before;

DROP TABLE holds_before;

-- table housekeeping
ALTER TABLE housekeeping RENAME TO housekeeping_before;

CREATE TABLE housekeeping (
    id BIGINT NOT NULL,
    enabled BIGINT NOT NULL,
    last_run_at BIGINT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO housekeeping (id, enabled, last_run_at)
SELECT id, enabled, last_run_at FROM housekeeping_before;

DROP TABLE housekeeping_before;

-- table indexed_partitions
ALTER TABLE indexed_partitions RENAME TO indexed_partitions_before;

CREATE TABLE indexed_partitions (
    partition TEXT NOT NULL,
    model TEXT NOT NULL,
    generation BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, partition, model)
);

INSERT INTO indexed_partitions (partition, model, generation)
SELECT partition, model, generation FROM indexed_partitions_before;

DROP TABLE indexed_partitions_before;

-- table indexed_tags
ALTER TABLE indexed_tags RENAME TO indexed_tags_before;

CREATE TABLE indexed_tags (
    partition TEXT NOT NULL,
    tag TEXT NOT NULL,
    key_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, partition, tag, key_id)
)
 WITHOUT ROWID;

INSERT INTO indexed_tags (partition, tag, key_id, memory_id)
SELECT partition, tag, key_id, memory_id FROM indexed_tags_before;

DROP TABLE indexed_tags_before;

CREATE INDEX indexed_tags_by_key ON indexed_tags (tenant, partition, key_id);

-- table lineage
ALTER TABLE lineage RENAME TO lineage_before;

CREATE TABLE lineage (
    parent TEXT NOT NULL,
    child TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, parent, child)
)
 WITHOUT ROWID;

INSERT INTO lineage (parent, child)
SELECT parent, child FROM lineage_before;

DROP TABLE lineage_before;

CREATE INDEX lineage_by_child ON lineage (tenant, child);

-- table members
ALTER TABLE members RENAME TO members_before;

CREATE TABLE members (
    partition TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    generation BIGINT NOT NULL,
    present BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, partition, memory_id)
)
 WITHOUT ROWID;

INSERT INTO members (partition, memory_id, generation, present)
SELECT partition, memory_id, generation, present FROM members_before;

DROP TABLE members_before;

CREATE INDEX members_by_generation ON members (tenant, partition, generation);

-- table memories
ALTER TABLE memories RENAME TO memories_before;

CREATE TABLE memories (
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    expires_at BIGINT,
    withheld BIGINT NOT NULL,
    in_review BIGINT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
)
 WITHOUT ROWID;

INSERT INTO memories (id, version, expires_at, withheld, in_review)
SELECT id, version, expires_at, withheld, in_review FROM memories_before;

DROP TABLE memories_before;

CREATE INDEX memories_by_expires_at ON memories (tenant, expires_at) WHERE expires_at IS NOT NULL;

CREATE INDEX memories_by_in_review ON memories (tenant, in_review) WHERE in_review IS NOT NULL;

-- table notes
ALTER TABLE notes RENAME TO notes_before;

CREATE TABLE notes (
    id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    revision BIGINT NOT NULL,
    subjects TEXT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO notes (id, purpose, revision, subjects, key_id, sealed)
SELECT id, purpose, revision, subjects, key_id, sealed FROM notes_before;

DROP TABLE notes_before;

CREATE INDEX notes_by_key ON notes (tenant, key_id);

-- table outbox
ALTER TABLE outbox ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

-- table partitions
ALTER TABLE partitions RENAME TO partitions_before;

CREATE TABLE partitions (
    id TEXT NOT NULL,
    generation BIGINT NOT NULL,
    removals BIGINT NOT NULL,
    state TEXT NOT NULL,
    holds BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO partitions (id, generation, removals, state, holds)
SELECT id, generation, removals, state, holds FROM partitions_before;

DROP TABLE partitions_before;

CREATE INDEX partitions_on_hold ON partitions (tenant, id) WHERE holds > 0;

-- table principals
ALTER TABLE principals RENAME TO principals_before;

CREATE TABLE principals (
    name TEXT NOT NULL,
    roles TEXT NOT NULL,
    teams TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, name)
);

INSERT INTO principals (name, roles, teams)
SELECT name, roles, teams FROM principals_before;

DROP TABLE principals_before;

-- table records
ALTER TABLE records RENAME TO records_before;

CREATE TABLE records (
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    partition TEXT NOT NULL,
    subjects TEXT NOT NULL,
    scope TEXT NOT NULL,
    classification TEXT NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    owner TEXT NOT NULL,
    team TEXT,
    expires_at BIGINT,
    valid_from BIGINT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id, version, partition)
);

INSERT INTO records (id, version, revision, partition, subjects, scope, classification, kind, source, owner, team, expires_at, valid_from, key_id, sealed)
SELECT id, version, revision, partition, subjects, scope, classification, kind, source, owner, team, expires_at, valid_from, key_id, sealed FROM records_before;

DROP TABLE records_before;

CREATE INDEX ix_records_key_id ON records (tenant, key_id);

CREATE INDEX records_by_time ON records (tenant, id, valid_from, version);

CREATE INDEX records_in_redis ON records (tenant, expires_at) WHERE length(sealed) = 0;

-- table repeats
ALTER TABLE repeats RENAME TO repeats_before;

CREATE TABLE repeats (
    digest TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    summary TEXT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, digest)
)
 WITHOUT ROWID;

INSERT INTO repeats (digest, memory_id, version, summary)
SELECT digest, memory_id, version, summary FROM repeats_before;

DROP TABLE repeats_before;

CREATE INDEX ix_repeats_memory_id ON repeats (tenant, memory_id);

-- table requests
ALTER TABLE requests RENAME TO requests_before;

CREATE TABLE requests (
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    received TEXT NOT NULL,
    registered_by TEXT NOT NULL,
    subject TEXT,
    months BIGINT NOT NULL,
    status TEXT NOT NULL,
    closed_at BIGINT,
    erasure TEXT,
    entry TEXT,
    revision BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO requests (id, type, received, registered_by, subject, months, status, closed_at, erasure, entry, revision)
SELECT id, type, received, registered_by, subject, months, status, closed_at, erasure, entry, revision FROM requests_before;

DROP TABLE requests_before;

CREATE INDEX ix_requests_status ON requests (tenant, status);

-- table restrictions
ALTER TABLE restrictions RENAME TO restrictions_before;

CREATE TABLE restrictions (
    subject TEXT NOT NULL,
    id TEXT NOT NULL,
    placed_by TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, subject)
);

INSERT INTO restrictions (subject, id, placed_by, placed_at)
SELECT subject, id, placed_by, placed_at FROM restrictions_before;

DROP TABLE restrictions_before;

-- table sessions
ALTER TABLE sessions RENAME TO sessions_before;

CREATE TABLE sessions (
    id TEXT NOT NULL,
    partition TEXT NOT NULL,
    revision BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    sealed BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO sessions (id, partition, revision, changed_at, sealed)
SELECT id, partition, revision, changed_at, sealed FROM sessions_before;

DROP TABLE sessions_before;

CREATE INDEX ix_sessions_partition ON sessions (tenant, partition);

-- table upkeep_done
ALTER TABLE upkeep_done RENAME TO upkeep_done_before;

CREATE TABLE upkeep_done (
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    product TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, source, job, product)
)
 WITHOUT ROWID;

INSERT INTO upkeep_done (source, job, product)
SELECT source, job, product FROM upkeep_done_before;

DROP TABLE upkeep_done_before;

CREATE INDEX upkeep_done_by_product ON upkeep_done (tenant, product);
