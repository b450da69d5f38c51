-- +goose Up
CREATE TABLE leases (
    id     BIGINT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
