-- +goose Up
-- The named users. A record has the hash of the user's token, and never the token.
-- The table is not called users, because a schema that is shared with another program is likely to have one of those.
CREATE TABLE named_users (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
