package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

const (
	// keptStops bounds the history of stops.
	keptStops = 1000
	// maxRows is the most rows that one statement handles. Batching rows saves round trips.
	maxRows = 128
)

// table describes a table with one key column and one value column.
type table struct{ name, key, value string }

var (
	leases   = table{"leases", "id", "record"}
	surfaces = table{"surfaces", "id", "record"}
	counters = table{"counters", "name", "value"}
	bars     = table{"bars", "number", "name"}
	users    = table{"named_users", "name", "record"}
	ports    = table{"stable_ports", "port", "record"}
)

// batch is the net effect of a list of writes.
type batch struct {
	rows  map[table]map[any]any // a nil value deletes
	stops []lease.DropSurface
}

func gather(writes []lease.Write) (batch, error) {
	b := batch{rows: map[table]map[any]any{leases: {}, surfaces: {}, counters: {}, bars: {}, users: {}, ports: {}}}
	for _, write := range writes {
		var text []byte
		var err error
		switch w := write.(type) {
		case lease.PutLease:
			text, err = json.Marshal(w.Lease)
			b.rows[leases][int64(w.Lease.ID)] = string(text)
		case lease.DropLease:
			b.rows[leases][int64(w.Lease)] = nil
		case lease.PutSurface:
			text, err = json.Marshal(w.Surface)
			b.rows[surfaces][string(w.Surface.ID)] = string(text)
		case lease.DropSurface:
			b.rows[surfaces][string(w.Surface.ID)], b.stops = nil, append(b.stops, w)
		case lease.Bar:
			b.rows[bars][w.Number] = w.Name
		case lease.DropBar:
			b.rows[bars][w.Number] = nil
		case lease.PutUser:
			text, err = json.Marshal(w.User)
			b.rows[users][w.User.Name] = string(text)
		case lease.DropUser:
			b.rows[users][w.Name] = nil
		case lease.StablePort:
			text, err = json.Marshal(w)
			b.rows[ports][int64(w.Port)] = string(text)
		case lease.SetCounter:
			b.rows[counters][w.Name] = w.Value
		default:
			panic(fmt.Sprintf("bug: the store does not know %T", write))
		}
		if err != nil {
			return b, err
		}
	}
	return b, nil
}

// Commit stores all of the writes, or none.
func (s *Store) Commit(ctx context.Context, writes []lease.Write) error {
	b, err := gather(writes)
	if err != nil {
		return err
	}
	return s.commitBatch(ctx, b)
}

func (s *Store) commitBatch(ctx context.Context, b batch) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for t, rows := range b.rows {
		if err := t.apply(ctx, tx, rows); err != nil {
			return err
		}
	}
	if err := recordStops(ctx, tx, b.stops); err != nil {
		return err
	}
	return tx.Commit()
}

func (t table) apply(ctx context.Context, tx *sql.Tx, rows map[any]any) error {
	var puts, drops [][]any
	for key, value := range rows {
		if value == nil {
			drops = append(drops, []any{key})
		} else {
			puts = append(puts, []any{key, value})
		}
	}
	if err := execRows(ctx, tx, fmt.Sprintf(`DELETE FROM %s WHERE %s IN (%%s)`, t.name, t.key), drops); err != nil {
		return err
	}
	upsert := fmt.Sprintf(`INSERT INTO %s (%s, %s) VALUES %%s ON CONFLICT (%[2]s) DO UPDATE SET %[3]s = excluded.%[3]s`, t.name, t.key, t.value)
	return execRows(ctx, tx, upsert, puts)
}

func recordStops(ctx context.Context, tx *sql.Tx, stops []lease.DropSurface) error {
	if len(stops) == 0 {
		return nil
	}
	var last int64
	if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(number), 0) FROM stops`).Scan(&last); err != nil {
		return err
	}
	var rows [][]any
	for _, stop := range stops {
		last++
		rows = append(rows, []any{last, string(stop.Surface.ID), stop.Surface.Reason, stop.At.UTC().Format(time.RFC3339Nano)})
	}
	if err := execRows(ctx, tx, `INSERT INTO stops (number, surface, reason, stopped_at) VALUES %s`, rows); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM stops WHERE number <= $1`, last-keptStops)
	return err
}

// execRows runs a statement whose %s stands for a list of rows, each in parentheses.
func execRows(ctx context.Context, tx *sql.Tx, statement string, rows [][]any) error {
	for some := range slices.Chunk(rows, maxRows) {
		var args []any
		var tuples []string
		for _, row := range some {
			var marks []string
			for _, value := range row {
				args = append(args, value)
				marks = append(marks, fmt.Sprint("$", len(args)))
			}
			tuples = append(tuples, "("+strings.Join(marks, ",")+")")
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf(statement, strings.Join(tuples, ",")), args...); err != nil {
			return err
		}
	}
	return nil
}
