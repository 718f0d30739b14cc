CREATE TABLE sweep_ranges (
    erasure TEXT NOT NULL,
    last_id TEXT NOT NULL,
    first_id TEXT NOT NULL,
    findings TEXT,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, erasure, last_id)
);
