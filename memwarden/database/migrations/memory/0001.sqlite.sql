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
    PRIMARY KEY (id)
);

CREATE INDEX ix_api_keys_subject ON api_keys (subject);

CREATE TABLE audit_by_memory (
    term TEXT NOT NULL,
    position BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (term, position, used)
)
 WITHOUT ROWID;

CREATE TRIGGER audit_by_memory_guard_update BEFORE UPDATE ON audit_by_memory WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_by_memory_guard_delete BEFORE DELETE ON audit_by_memory WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE audit_by_subject (
    term TEXT NOT NULL,
    position BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (term, position, used)
)
 WITHOUT ROWID;

CREATE TRIGGER audit_by_subject_guard_update BEFORE UPDATE ON audit_by_subject WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_by_subject_guard_delete BEFORE DELETE ON audit_by_subject WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE audit_checkpoints (
    size BIGINT NOT NULL,
    origin TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (size, origin)
)
 WITHOUT ROWID;

CREATE TRIGGER audit_checkpoints_guard_update BEFORE UPDATE ON audit_checkpoints WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_checkpoints_guard_delete BEFORE DELETE ON audit_checkpoints WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE audit_entries (
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    operation TEXT NOT NULL,
    action TEXT NOT NULL,
    allowed BIGINT NOT NULL,
    hashes BLOB NOT NULL,
    leaf BLOB NOT NULL,
    PRIMARY KEY (position)
);

CREATE INDEX audit_entries_by_action ON audit_entries (action, position);

CREATE INDEX audit_entries_by_agent_id ON audit_entries (agent_id, position);

CREATE INDEX audit_entries_by_allowed ON audit_entries (allowed, position);

CREATE INDEX audit_entries_by_at ON audit_entries (at, position);

CREATE INDEX audit_entries_by_id ON audit_entries (id, position);

CREATE INDEX audit_entries_by_operation ON audit_entries (operation, position);

CREATE TRIGGER audit_entries_guard_update BEFORE UPDATE ON audit_entries WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_entries_guard_delete BEFORE DELETE ON audit_entries WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_entries_guard_insert BEFORE INSERT ON audit_entries WHEN EXISTS (SELECT 1 FROM audit_entries WHERE position = NEW.position) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE audit_head (
    slot INTEGER NOT NULL,
    note TEXT NOT NULL,
    peaks BLOB NOT NULL,
    last BLOB NOT NULL,
    PRIMARY KEY (slot)
);

CREATE TRIGGER audit_head_guard_delete BEFORE DELETE ON audit_head WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE audit_waiting (
    arrival INTEGER NOT NULL,
    id TEXT NOT NULL,
    body BLOB NOT NULL,
    tag BLOB NOT NULL,
    PRIMARY KEY (arrival)
);

CREATE TRIGGER audit_waiting_guard_update BEFORE UPDATE ON audit_waiting WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_waiting_guard_delete BEFORE DELETE ON audit_waiting WHEN NOT EXISTS (SELECT 1 FROM audit_entries WHERE id = OLD.id) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_waiting_guard_insert BEFORE INSERT ON audit_waiting WHEN EXISTS (SELECT 1 FROM audit_waiting WHERE arrival = NEW.arrival) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TABLE dead_copies (
    store TEXT NOT NULL,
    partition TEXT NOT NULL,
    key_id TEXT NOT NULL,
    PRIMARY KEY (store, partition, key_id)
)
 WITHOUT ROWID;

CREATE TABLE erasures (
    id TEXT NOT NULL,
    subject TEXT,
    status TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX ix_erasures_status ON erasures (status);

CREATE INDEX ix_erasures_subject ON erasures (subject);

CREATE TABLE fenced_keys (
    key_id TEXT NOT NULL,
    fenced_at BIGINT NOT NULL,
    PRIMARY KEY (key_id)
)
 WITHOUT ROWID;

CREATE TABLE guards (
    id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE holds (
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    placed_by TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE housekeeping (
    id BIGINT NOT NULL,
    enabled BIGINT NOT NULL,
    last_run_at BIGINT,
    PRIMARY KEY (id)
);

CREATE TABLE indexed_partitions (
    partition TEXT NOT NULL,
    model TEXT NOT NULL,
    generation BIGINT NOT NULL,
    PRIMARY KEY (partition, model)
);

CREATE TABLE indexed_tags (
    partition TEXT NOT NULL,
    tag TEXT NOT NULL,
    key_id TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    PRIMARY KEY (partition, tag, key_id)
)
 WITHOUT ROWID;

CREATE INDEX indexed_tags_by_key ON indexed_tags (partition, key_id);

CREATE TABLE last_shipment (
    slot BIGINT NOT NULL,
    shipped_at BIGINT NOT NULL,
    PRIMARY KEY (slot)
);

CREATE TABLE lineage (
    parent TEXT NOT NULL,
    child TEXT NOT NULL,
    PRIMARY KEY (parent, child)
)
 WITHOUT ROWID;

CREATE INDEX lineage_by_child ON lineage (child);

CREATE TABLE members (
    partition TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    generation BIGINT NOT NULL,
    present BIGINT NOT NULL,
    PRIMARY KEY (partition, memory_id)
)
 WITHOUT ROWID;

CREATE INDEX members_by_generation ON members (partition, generation);

CREATE TABLE memories (
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    expires_at BIGINT,
    withheld BIGINT NOT NULL,
    in_review BIGINT,
    PRIMARY KEY (id)
)
 WITHOUT ROWID;

CREATE INDEX memories_by_expires_at ON memories (expires_at) WHERE expires_at IS NOT NULL;

CREATE INDEX memories_by_in_review ON memories (in_review) WHERE in_review IS NOT NULL;

CREATE TABLE notes (
    id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    revision BIGINT NOT NULL,
    subjects TEXT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE outbox (
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    event TEXT,
    key_ids TEXT NOT NULL,
    PRIMARY KEY (position)
);

CREATE TABLE partitions (
    id TEXT NOT NULL,
    generation BIGINT NOT NULL,
    removals BIGINT NOT NULL,
    state TEXT NOT NULL,
    holds BIGINT NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX partitions_on_hold ON partitions (id) WHERE holds > 0;

CREATE TABLE policies (
    version BIGINT NOT NULL,
    text TEXT NOT NULL,
    applied_by TEXT NOT NULL,
    applied_at BIGINT NOT NULL,
    PRIMARY KEY (version)
);

CREATE TABLE principals (
    name TEXT NOT NULL,
    roles TEXT NOT NULL,
    teams TEXT NOT NULL,
    PRIMARY KEY (name)
);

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
    PRIMARY KEY (id, version, partition)
);

CREATE INDEX ix_records_key_id ON records (key_id);

CREATE INDEX records_by_time ON records (id, valid_from, version);

CREATE INDEX records_in_redis ON records (expires_at) WHERE length(sealed) = 0;

CREATE TABLE repeats (
    digest TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    summary TEXT,
    PRIMARY KEY (digest)
)
 WITHOUT ROWID;

CREATE INDEX ix_repeats_memory_id ON repeats (memory_id);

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
    PRIMARY KEY (id)
);

CREATE INDEX ix_requests_status ON requests (status);

CREATE TABLE restrictions (
    subject TEXT NOT NULL,
    id TEXT NOT NULL,
    placed_by TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    PRIMARY KEY (subject)
);

CREATE TABLE retirements (
    oldest_kept BIGINT NOT NULL,
    retired_at BIGINT NOT NULL,
    PRIMARY KEY (oldest_kept)
);

CREATE TABLE sessions (
    id TEXT NOT NULL,
    partition TEXT NOT NULL,
    revision BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX ix_sessions_partition ON sessions (partition);

CREATE TABLE upkeep_done (
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    product TEXT NOT NULL,
    PRIMARY KEY (source, job, product)
)
 WITHOUT ROWID;

CREATE INDEX upkeep_done_by_product ON upkeep_done (product);
