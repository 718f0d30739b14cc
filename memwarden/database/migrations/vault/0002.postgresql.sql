ALTER TABLE profiles ADD COLUMN indexed BIGINT DEFAULT 0 NOT NULL;

CREATE INDEX profiles_by_indexed ON profiles (indexed);

CREATE TABLE profile_index (
    handle TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (handle, digest)
);

CREATE INDEX profile_index_by_digest ON profile_index (digest);
