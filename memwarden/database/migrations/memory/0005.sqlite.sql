ALTER TABLE memories ADD COLUMN quarantined BIGINT DEFAULT '0' NOT NULL;

CREATE TABLE authors (
    memory_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    author TEXT NOT NULL,
    written_at BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, memory_id, version)
) WITHOUT ROWID;

CREATE INDEX authors_by_time ON authors (tenant, author, written_at);

CREATE TABLE quarantined (
    memory_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    quarantine TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, memory_id, version, quarantine)
) WITHOUT ROWID;

CREATE INDEX quarantined_by_quarantine ON quarantined (tenant, quarantine);

CREATE TABLE quarantines (
    id TEXT NOT NULL,
    principal TEXT NOT NULL,
    since BIGINT,
    until BIGINT,
    placed_by TEXT NOT NULL,
    placed_at BIGINT NOT NULL,
    ending TEXT,
    applied BIGINT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE deliveries (
    id TEXT NOT NULL,
    receiver TEXT NOT NULL,
    type TEXT NOT NULL,
    erasure TEXT,
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    next_at BIGINT NOT NULL,
    confirmed_at BIGINT,
    failure TEXT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE INDEX deliveries_by_status ON deliveries (tenant, status, next_at);

CREATE INDEX deliveries_by_erasure ON deliveries (tenant, erasure);
