package store

import (
	"context"
	"database/sql"
	"fmt"
)

// snapshot holds the rows of each table, by the text of their keys.
type snapshot map[table]map[string]row

type row struct{ key, value any }

func (s snapshot) add(b batch) {
	for t, rows := range b.rows {
		for key, value := range rows {
			if value == nil {
				delete(s[t], fmt.Sprint(key))
			} else {
				s[t][fmt.Sprint(key)] = row{key, value}
			}
		}
	}
}

// takeSnapshot reads every table that a batch can change.
func (p *Postgres) takeSnapshot(ctx context.Context) (snapshot, error) {
	empty, _ := gather(nil)
	s := snapshot{}
	for t := range empty.rows {
		s[t] = map[string]row{}
		err := p.each(ctx, fmt.Sprintf(`SELECT %s, %s FROM %s`, t.key, t.value, t.name), func(rows *sql.Rows) error {
			var r row
			err := rows.Scan(&r.key, &r.value)
			s[t][fmt.Sprint(r.key)] = r
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// repair makes the tables match what this broker has committed. They differ if the broker has reconnected to a replica
// that was promoted before it had received the last commits.
func (p *Postgres) repair(ctx context.Context) error {
	found, err := p.takeSnapshot(ctx)
	if err != nil {
		return err
	}
	b, _ := gather(nil)
	differences := 0
	for t, rows := range b.rows {
		for id, r := range p.committed[t] {
			if stored, ok := found[t][id]; !ok || stored.value != r.value {
				rows[r.key] = r.value
			}
			delete(found[t], id)
		}
		for _, r := range found[t] {
			rows[r.key] = nil
		}
		differences += len(rows)
	}
	if differences == 0 {
		return nil
	}
	p.hooks.Logf("the database has lost commits, as a replica that lags does when it is promoted; writing %d rows again", differences)
	return p.commitBatch(ctx, b)
}
