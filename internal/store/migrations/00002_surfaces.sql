-- +goose Up
CREATE TABLE surfaces (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- The latest stops, numbered in order.
CREATE TABLE stops (
    number     BIGINT PRIMARY KEY,
    surface    TEXT NOT NULL,
    reason     TEXT NOT NULL,
    stopped_at TEXT NOT NULL
);
