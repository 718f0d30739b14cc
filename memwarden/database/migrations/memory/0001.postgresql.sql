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
    term TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (term, position, used)
);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_by_memory FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_by_memory ENABLE ALWAYS TRIGGER guard;

CREATE TABLE audit_by_subject (
    term TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (term, position, used)
);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_by_subject FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_by_subject ENABLE ALWAYS TRIGGER guard;

CREATE TABLE audit_checkpoints (
    size BIGINT NOT NULL,
    origin TEXT COLLATE "C" NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (size, origin)
);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_checkpoints FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_checkpoints ENABLE ALWAYS TRIGGER guard;

CREATE TABLE audit_entries (
    position BIGINT NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    at BIGINT NOT NULL,
    agent_id TEXT COLLATE "C" NOT NULL,
    operation TEXT COLLATE "C" NOT NULL,
    action TEXT COLLATE "C" NOT NULL,
    allowed BIGINT NOT NULL,
    hashes BYTEA NOT NULL,
    leaf BYTEA NOT NULL,
    PRIMARY KEY (position)
);

CREATE INDEX audit_entries_by_action ON audit_entries (action, position);

CREATE INDEX audit_entries_by_agent_id ON audit_entries (agent_id, position);

CREATE INDEX audit_entries_by_allowed ON audit_entries (allowed, position);

CREATE INDEX audit_entries_by_at ON audit_entries (at, position);

CREATE INDEX audit_entries_by_id ON audit_entries (id, position);

CREATE INDEX audit_entries_by_operation ON audit_entries (operation, position);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_entries ENABLE ALWAYS TRIGGER guard;

CREATE TABLE audit_head (
    slot BIGINT NOT NULL,
    note TEXT NOT NULL,
    peaks BYTEA NOT NULL,
    last BYTEA NOT NULL,
    PRIMARY KEY (slot)
);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON audit_head FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_head ENABLE ALWAYS TRIGGER guard;

CREATE TABLE audit_waiting (
    arrival BIGSERIAL NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    body BYTEA NOT NULL,
    tag BYTEA NOT NULL,
    PRIMARY KEY (arrival)
);

CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END $$;

CREATE TRIGGER guard BEFORE UPDATE OR TRUNCATE ON audit_waiting FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_waiting ENABLE ALWAYS TRIGGER guard;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true); CREATE OR REPLACE FUNCTION audit_refuse_unlogged() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN IF NOT EXISTS (SELECT 1 FROM audit_entries WHERE id = OLD.id) THEN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END IF; RETURN OLD; END $$;

CREATE TRIGGER guard_delete BEFORE DELETE ON audit_waiting FOR EACH ROW EXECUTE FUNCTION audit_refuse_unlogged();

ALTER TABLE audit_waiting ENABLE ALWAYS TRIGGER guard_delete;

CREATE TABLE dead_copies (
    store TEXT NOT NULL,
    partition TEXT NOT NULL,
    key_id TEXT NOT NULL,
    PRIMARY KEY (store, partition, key_id)
);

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
);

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
);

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
);

CREATE INDEX lineage_by_child ON lineage (child);

CREATE TABLE members (
    partition TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    generation BIGINT NOT NULL,
    present BIGINT NOT NULL,
    PRIMARY KEY (partition, memory_id)
);

CREATE INDEX members_by_generation ON members (partition, generation);

CREATE TABLE memories (
    id TEXT NOT NULL,
    version BIGINT NOT NULL,
    expires_at BIGINT,
    withheld BIGINT NOT NULL,
    in_review BIGINT,
    PRIMARY KEY (id)
);

CREATE INDEX memories_by_expires_at ON memories (expires_at) WHERE expires_at IS NOT NULL;

CREATE INDEX memories_by_in_review ON memories (in_review) WHERE in_review IS NOT NULL;

CREATE TABLE notes (
    id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    revision BIGINT NOT NULL,
    subjects TEXT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE outbox (
    position BIGSERIAL NOT NULL,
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
    sealed BYTEA NOT NULL,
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
);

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
    sealed BYTEA NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX ix_sessions_partition ON sessions (partition);

CREATE TABLE upkeep_done (
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    product TEXT NOT NULL,
    PRIMARY KEY (source, job, product)
);

CREATE INDEX upkeep_done_by_product ON upkeep_done (product);
