-- +goose Up
-- The one row names the broker that last took the store, where others could.
CREATE TABLE owner (
    broker TEXT NOT NULL
);

INSERT INTO owner (broker) VALUES ('');
