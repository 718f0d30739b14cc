CREATE TABLE audit_bundles (
    number BIGINT NOT NULL,
    format BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    hashes BYTEA NOT NULL,
    summaries BYTEA NOT NULL,
    PRIMARY KEY (number)
);

CREATE INDEX audit_bundles_by_time ON audit_bundles (last_at, first_at, number);

CREATE TABLE audit_bundle_leaves (
    number BIGINT NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (number)
);

CREATE TABLE audit_postings (
    span BIGINT NOT NULL,
    bucket BIGINT NOT NULL,
    bundle BIGINT NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (span, bucket, bundle)
);

CREATE TABLE audit_callers (
    tenant TEXT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE audit_archived (
    size BIGINT NOT NULL,
    PRIMARY KEY (size)
);

CREATE INDEX audit_by_memory_by_position ON audit_by_memory (position);

CREATE INDEX audit_by_subject_by_position ON audit_by_subject (position);

DROP TRIGGER guard ON audit_entries;

CREATE TRIGGER guard BEFORE UPDATE OR TRUNCATE ON audit_entries FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_entries ENABLE ALWAYS TRIGGER guard;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true); CREATE OR REPLACE FUNCTION audit_refuse_unpacked() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN IF NOT EXISTS (SELECT 1 FROM audit_bundles WHERE number = OLD.position / 256) THEN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END IF; RETURN OLD; END $$;

CREATE TRIGGER guard_delete BEFORE DELETE ON audit_entries FOR EACH ROW EXECUTE FUNCTION audit_refuse_unpacked();

ALTER TABLE audit_entries ENABLE ALWAYS TRIGGER guard_delete;

DROP TRIGGER guard ON audit_by_memory;

CREATE TRIGGER guard BEFORE UPDATE OR TRUNCATE ON audit_by_memory FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_by_memory ENABLE ALWAYS TRIGGER guard;

CREATE TRIGGER guard_delete BEFORE DELETE ON audit_by_memory FOR EACH ROW EXECUTE FUNCTION audit_refuse_unpacked();

ALTER TABLE audit_by_memory ENABLE ALWAYS TRIGGER guard_delete;

DROP TRIGGER guard ON audit_by_subject;

CREATE TRIGGER guard BEFORE UPDATE OR TRUNCATE ON audit_by_subject FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_by_subject ENABLE ALWAYS TRIGGER guard;

CREATE TRIGGER guard_delete BEFORE DELETE ON audit_by_subject FOR EACH ROW EXECUTE FUNCTION audit_refuse_unpacked();

ALTER TABLE audit_by_subject ENABLE ALWAYS TRIGGER guard_delete;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_bundles FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_bundles ENABLE ALWAYS TRIGGER guard;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true); CREATE OR REPLACE FUNCTION audit_drop_rows() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN DELETE FROM audit_entries WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; DELETE FROM audit_by_memory WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; DELETE FROM audit_by_subject WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; RETURN NULL; END $$;

REVOKE ALL ON FUNCTION audit_drop_rows() FROM PUBLIC;

CREATE TRIGGER drop_rows AFTER INSERT ON audit_bundles FOR EACH ROW EXECUTE FUNCTION audit_drop_rows();

CREATE TRIGGER guard BEFORE UPDATE OR TRUNCATE ON audit_bundle_leaves FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_bundle_leaves ENABLE ALWAYS TRIGGER guard;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true); CREATE OR REPLACE FUNCTION audit_refuse_unarchived() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN IF NOT EXISTS (SELECT 1 FROM audit_archived WHERE size > OLD.number * 256) THEN RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege'; END IF; RETURN OLD; END $$;

CREATE TRIGGER guard_delete BEFORE DELETE ON audit_bundle_leaves FOR EACH ROW EXECUTE FUNCTION audit_refuse_unarchived();

ALTER TABLE audit_bundle_leaves ENABLE ALWAYS TRIGGER guard_delete;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_postings FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_postings ENABLE ALWAYS TRIGGER guard;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_callers FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_callers ENABLE ALWAYS TRIGGER guard;

CREATE TRIGGER guard BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_archived FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

ALTER TABLE audit_archived ENABLE ALWAYS TRIGGER guard;
