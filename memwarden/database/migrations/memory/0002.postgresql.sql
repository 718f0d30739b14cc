CREATE TABLE erasure_marks (
    digest TEXT NOT NULL,
    marked_at BIGINT NOT NULL,
    PRIMARY KEY (digest)
);

CREATE INDEX erasure_marks_by_time ON erasure_marks (marked_at);

CREATE TABLE job_failures (
    job TEXT NOT NULL,
    failures BIGINT NOT NULL,
    failed_at BIGINT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (job)
);

CREATE INDEX notes_by_key ON notes (key_id);
