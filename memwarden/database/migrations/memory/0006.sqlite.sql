CREATE TABLE audit_bundles (
    number INTEGER NOT NULL,
    format BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    hashes BLOB NOT NULL,
    summaries BLOB NOT NULL,
    PRIMARY KEY (number)
);

CREATE INDEX audit_bundles_by_time ON audit_bundles (last_at, first_at, number);

CREATE TABLE audit_bundle_leaves (
    number INTEGER NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (number)
);

CREATE TABLE audit_postings (
    span BIGINT NOT NULL,
    bucket BIGINT NOT NULL,
    bundle BIGINT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (span, bucket, bundle)
);

CREATE TABLE audit_callers (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (tenant, name)
)
 WITHOUT ROWID;

CREATE TABLE audit_archived (
    size INTEGER NOT NULL,
    PRIMARY KEY (size)
);

CREATE INDEX audit_by_memory_by_position ON audit_by_memory (position);

CREATE INDEX audit_by_subject_by_position ON audit_by_subject (position);

DROP TRIGGER audit_entries_guard_delete;

CREATE TRIGGER audit_entries_guard_delete BEFORE DELETE ON audit_entries WHEN NOT EXISTS (SELECT 1 FROM audit_bundles WHERE number = OLD.position / 256) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

DROP TRIGGER audit_by_memory_guard_delete;

CREATE TRIGGER audit_by_memory_guard_delete BEFORE DELETE ON audit_by_memory WHEN NOT EXISTS (SELECT 1 FROM audit_bundles WHERE number = OLD.position / 256) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

DROP TRIGGER audit_by_subject_guard_delete;

CREATE TRIGGER audit_by_subject_guard_delete BEFORE DELETE ON audit_by_subject WHEN NOT EXISTS (SELECT 1 FROM audit_bundles WHERE number = OLD.position / 256) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundles_guard_update BEFORE UPDATE ON audit_bundles WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundles_guard_delete BEFORE DELETE ON audit_bundles WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundles_guard_insert BEFORE INSERT ON audit_bundles WHEN EXISTS (SELECT 1 FROM audit_bundles WHERE number = NEW.number) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundles_drop_rows AFTER INSERT ON audit_bundles BEGIN DELETE FROM audit_entries WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; DELETE FROM audit_by_memory WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; DELETE FROM audit_by_subject WHERE position >= NEW.number * 256 AND position < (NEW.number + 1) * 256; END;

CREATE TRIGGER audit_bundle_leaves_guard_update BEFORE UPDATE ON audit_bundle_leaves WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundle_leaves_guard_delete BEFORE DELETE ON audit_bundle_leaves WHEN NOT EXISTS (SELECT 1 FROM audit_archived WHERE size > OLD.number * 256) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_bundle_leaves_guard_insert BEFORE INSERT ON audit_bundle_leaves WHEN EXISTS (SELECT 1 FROM audit_bundle_leaves WHERE number = NEW.number) BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_postings_guard_update BEFORE UPDATE ON audit_postings WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_postings_guard_delete BEFORE DELETE ON audit_postings WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_callers_guard_update BEFORE UPDATE ON audit_callers WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_callers_guard_delete BEFORE DELETE ON audit_callers WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_archived_guard_update BEFORE UPDATE ON audit_archived WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_archived_guard_delete BEFORE DELETE ON audit_archived WHEN 1 BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
