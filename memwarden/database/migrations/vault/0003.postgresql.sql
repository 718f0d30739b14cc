CREATE TABLE tenant_keys (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    wrapped BYTEA NOT NULL,
    tenant TEXT DEFAULT 'default' NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- table blind_index
ALTER TABLE blind_index ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE blind_index DROP CONSTRAINT blind_index_pkey, ADD PRIMARY KEY (tenant, key_id, digest);

DROP INDEX blind_index_by_digest;

CREATE INDEX blind_index_by_digest ON blind_index (tenant, digest);

-- table constants
ALTER TABLE constants ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE constants DROP CONSTRAINT constants_pkey, ADD PRIMARY KEY (tenant, id);

-- table profile_index
ALTER TABLE profile_index ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE profile_index DROP CONSTRAINT profile_index_pkey, ADD PRIMARY KEY (tenant, handle, digest);

DROP INDEX profile_index_by_digest;

CREATE INDEX profile_index_by_digest ON profile_index (tenant, digest);

-- table profiles
ALTER TABLE profiles ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE profiles DROP CONSTRAINT profiles_pkey, ADD PRIMARY KEY (tenant, id);

DROP INDEX profiles_by_indexed;

CREATE INDEX profiles_by_indexed ON profiles (tenant, indexed);

-- table record_secrets
ALTER TABLE record_secrets ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE record_secrets DROP CONSTRAINT record_secrets_pkey, ADD PRIMARY KEY (tenant, id);

-- table subject_keys
ALTER TABLE subject_keys ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE subject_keys DROP CONSTRAINT subject_keys_pkey, ADD PRIMARY KEY (tenant, id);

CREATE INDEX subject_keys_by_handle ON subject_keys (id);

ALTER TABLE subject_keys DROP CONSTRAINT subject_keys_lookup_key, ADD UNIQUE (tenant, lookup);

-- table token_maps
ALTER TABLE token_maps ADD COLUMN tenant TEXT DEFAULT 'default' NOT NULL;

ALTER TABLE token_maps DROP CONSTRAINT token_maps_pkey, ADD PRIMARY KEY (tenant, id);
