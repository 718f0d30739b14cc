CREATE TABLE unserved_languages (
    language TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (language)
);
