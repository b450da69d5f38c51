-- +goose Up
-- What each stable port was granted for. A port has one row, which bounds the table.
CREATE TABLE stable_ports (
    port   BIGINT PRIMARY KEY,
    record TEXT NOT NULL
);
