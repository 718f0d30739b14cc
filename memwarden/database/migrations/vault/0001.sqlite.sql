CREATE TABLE blind_index (
    key_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (key_id, digest)
)
 WITHOUT ROWID;

CREATE INDEX blind_index_by_digest ON blind_index (digest);

CREATE TABLE constants (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE profiles (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE record_secrets (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE root_epochs (
    epoch BIGINT NOT NULL,
    check_value TEXT NOT NULL,
    ticket TEXT NOT NULL,
    backed_up BIGINT NOT NULL,
    PRIMARY KEY (epoch)
);

CREATE TABLE subject_keys (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    lookup TEXT NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (lookup)
);

CREATE TABLE token_maps (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    PRIMARY KEY (id)
);
