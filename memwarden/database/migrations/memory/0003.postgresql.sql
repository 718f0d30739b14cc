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
ALTER TABLE api_keys ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE api_keys DROP CONSTRAINT api_keys_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX ix_api_keys_subject;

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
ALTER TABLE dead_copies ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE dead_copies DROP CONSTRAINT dead_copies_pkey, ADD PRIMARY KEY (tenant, store, partition, key_id);

-- table erasure_marks
ALTER TABLE erasure_marks ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE erasure_marks DROP CONSTRAINT erasure_marks_pkey, ADD PRIMARY KEY (tenant, digest);

DROP INDEX erasure_marks_by_time;

CREATE INDEX erasure_marks_by_time ON erasure_marks (tenant, marked_at);

-- table erasures
ALTER TABLE erasures ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE erasures DROP CONSTRAINT erasures_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX ix_erasures_status;

DROP INDEX ix_erasures_subject;

CREATE INDEX ix_erasures_status ON erasures (tenant, status);

CREATE INDEX ix_erasures_subject ON erasures (tenant, subject);

-- table fenced_keys
ALTER TABLE fenced_keys ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE fenced_keys DROP CONSTRAINT fenced_keys_pkey, ADD PRIMARY KEY (tenant, key_id);

-- table guards
ALTER TABLE guards ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE guards DROP CONSTRAINT guards_pkey, ADD PRIMARY KEY (tenant, id);

-- table holds
ALTER TABLE holds ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE holds DROP CONSTRAINT holds_pkey, ADD PRIMARY KEY (tenant, id);

-- table housekeeping
ALTER TABLE housekeeping ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE housekeeping DROP CONSTRAINT housekeeping_pkey, ADD PRIMARY KEY (tenant, id);

-- table indexed_partitions
ALTER TABLE indexed_partitions ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE indexed_partitions DROP CONSTRAINT indexed_partitions_pkey, ADD PRIMARY KEY (tenant, partition, model);

-- table indexed_tags
ALTER TABLE indexed_tags ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE indexed_tags DROP CONSTRAINT indexed_tags_pkey, ADD PRIMARY KEY (tenant, partition, tag, key_id);

DROP INDEX indexed_tags_by_key;

CREATE INDEX indexed_tags_by_key ON indexed_tags (tenant, partition, key_id);

-- table lineage
ALTER TABLE lineage ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE lineage DROP CONSTRAINT lineage_pkey, ADD PRIMARY KEY (tenant, parent, child);

DROP INDEX lineage_by_child;

CREATE INDEX lineage_by_child ON lineage (tenant, child);

-- table members
ALTER TABLE members ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE members DROP CONSTRAINT members_pkey, ADD PRIMARY KEY (tenant, partition, memory_id);

DROP INDEX members_by_generation;

CREATE INDEX members_by_generation ON members (tenant, partition, generation);

-- table memories
ALTER TABLE memories ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE memories DROP CONSTRAINT memories_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX memories_by_expires_at;

DROP INDEX memories_by_in_review;

CREATE INDEX memories_by_expires_at ON memories (tenant, expires_at) WHERE expires_at IS NOT NULL;

CREATE INDEX memories_by_in_review ON memories (tenant, in_review) WHERE in_review IS NOT NULL;

-- table notes
ALTER TABLE notes ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE notes DROP CONSTRAINT notes_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX notes_by_key;

CREATE INDEX notes_by_key ON notes (tenant, key_id);

-- table outbox
ALTER TABLE outbox ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

-- table partitions
ALTER TABLE partitions ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE partitions DROP CONSTRAINT partitions_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX partitions_on_hold;

CREATE INDEX partitions_on_hold ON partitions (tenant, id) WHERE holds > 0;

-- table principals
ALTER TABLE principals ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE principals DROP CONSTRAINT principals_pkey, ADD PRIMARY KEY (tenant, name);

-- table records
ALTER TABLE records ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE records DROP CONSTRAINT records_pkey, ADD PRIMARY KEY (tenant, id, version, partition);

DROP INDEX ix_records_key_id;

DROP INDEX records_by_time;

DROP INDEX records_in_redis;

CREATE INDEX ix_records_key_id ON records (tenant, key_id);

CREATE INDEX records_by_time ON records (tenant, id, valid_from, version);

CREATE INDEX records_in_redis ON records (tenant, expires_at) WHERE length(sealed) = 0;

-- table repeats
ALTER TABLE repeats ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE repeats DROP CONSTRAINT repeats_pkey, ADD PRIMARY KEY (tenant, digest);

DROP INDEX ix_repeats_memory_id;

CREATE INDEX ix_repeats_memory_id ON repeats (tenant, memory_id);

-- table requests
ALTER TABLE requests ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE requests DROP CONSTRAINT requests_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX ix_requests_status;

CREATE INDEX ix_requests_status ON requests (tenant, status);

-- table restrictions
ALTER TABLE restrictions ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE restrictions DROP CONSTRAINT restrictions_pkey, ADD PRIMARY KEY (tenant, subject);

-- table sessions
ALTER TABLE sessions ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE sessions DROP CONSTRAINT sessions_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX ix_sessions_partition;

CREATE INDEX ix_sessions_partition ON sessions (tenant, partition);

-- table upkeep_done
ALTER TABLE upkeep_done ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE upkeep_done DROP CONSTRAINT upkeep_done_pkey, ADD PRIMARY KEY (tenant, source, job, product);

DROP INDEX upkeep_done_by_product;

CREATE INDEX upkeep_done_by_product ON upkeep_done (tenant, product);
