CREATE TABLE tenant_keys (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- table blind_index
ALTER TABLE blind_index RENAME TO blind_index_before;

CREATE TABLE blind_index (
    key_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, key_id, digest)
)
 WITHOUT ROWID;

INSERT INTO blind_index (key_id, digest)
SELECT key_id, digest FROM blind_index_before;

DROP TABLE blind_index_before;

CREATE INDEX blind_index_by_digest ON blind_index (tenant, digest);

-- table constants
ALTER TABLE constants RENAME TO constants_before;

CREATE TABLE constants (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO constants (id, epoch, wrapped)
SELECT id, epoch, wrapped FROM constants_before;

DROP TABLE constants_before;

-- table profile_index
ALTER TABLE profile_index RENAME TO profile_index_before;

CREATE TABLE profile_index (
    handle TEXT NOT NULL,
    digest TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, handle, digest)
)
 WITHOUT ROWID;

INSERT INTO profile_index (handle, digest)
SELECT handle, digest FROM profile_index_before;

DROP TABLE profile_index_before;

CREATE INDEX profile_index_by_digest ON profile_index (tenant, digest);

-- table profiles
ALTER TABLE profiles RENAME TO profiles_before;

CREATE TABLE profiles (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    "indexed" BIGINT DEFAULT 0 NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO profiles (id, epoch, wrapped, "indexed")
SELECT id, epoch, wrapped, "indexed" FROM profiles_before;

DROP TABLE profiles_before;

CREATE INDEX profiles_by_indexed ON profiles (tenant, "indexed");

-- table record_secrets
ALTER TABLE record_secrets RENAME TO record_secrets_before;

CREATE TABLE record_secrets (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO record_secrets (id, epoch, wrapped)
SELECT id, epoch, wrapped FROM record_secrets_before;

DROP TABLE record_secrets_before;

-- table subject_keys
ALTER TABLE subject_keys RENAME TO subject_keys_before;

CREATE TABLE subject_keys (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    lookup TEXT NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, lookup)
);

INSERT INTO subject_keys (id, epoch, wrapped, lookup)
SELECT id, epoch, wrapped, lookup FROM subject_keys_before;

DROP TABLE subject_keys_before;

CREATE INDEX subject_keys_by_handle ON subject_keys (id);

-- table token_maps
ALTER TABLE token_maps RENAME TO token_maps_before;

CREATE TABLE token_maps (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BLOB NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

INSERT INTO token_maps (id, epoch, wrapped)
SELECT id, epoch, wrapped FROM token_maps_before;

DROP TABLE token_maps_before;
