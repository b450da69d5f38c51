-- +goose Up
-- The latest keys that were barred, numbered in order.
CREATE TABLE bars (
    number BIGINT PRIMARY KEY,
    name   TEXT NOT NULL
);
