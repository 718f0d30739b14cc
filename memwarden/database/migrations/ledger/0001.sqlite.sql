CREATE TABLE ledger_events (
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (position),
    UNIQUE (id)
);

CREATE TABLE ledger_flags (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name)
);
