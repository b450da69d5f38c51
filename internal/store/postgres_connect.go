package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// These are PostgreSQL's error codes, or the classes with which they begin.
const (
	readOnlyTransaction  = "25006"
	invalidAuthorization = "28"
	unknownDatabase      = "3D000"
	undefinedTable       = "42P01"
)

// probeTimeout is how long a pooler has to serve a second connection.
const probeTimeout = 3 * time.Second

var (
	errReadOnly = errors.New("the server is read-only, as a replica is; --store must name the primary, or list every server that can become it")
	errPooled   = errors.New("its pooler shares server connections between clients, so the broker's lock would not hold; use session pooling (PgBouncer's pool_mode = session), or connect directly")
)

func hasCode(err error, prefix string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(refusal.Code, prefix)
}

// isMisconfigured reports whether err shows a mistake in the settings, rather than an outage.
func isMisconfigured(err error) bool {
	return errors.Is(err, errPooled) || hasCode(err, invalidAuthorization) || hasCode(err, unknownDatabase)
}

// connector finds the primary among the servers of a URL, and sets up each session.
type connector struct {
	config   *pgx.ConnConfig
	settings map[string]string // the session's settings
	// servers has the ways to connect to each server, such as with TLS and then without it.
	servers [][]*pgconn.FallbackConfig

	attempts, connections atomic.Int64
}

func newConnector(url string) (*connector, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// Do not return err: it quotes the URL, and the password in a malformed URL may escape redaction.
		return nil, errors.New("--store is not a URL that PostgreSQL would take; check its port and parameters, and percent-encode its password")
	}
	config.ConnectTimeout, config.ValidateConnect = commitTimeout, requirePrimary

	// PgBouncer refuses most start-up parameters, so the settings are made once the session has begun.
	c := &connector{config: config, settings: config.RuntimeParams}
	config.RuntimeParams = map[string]string{"application_name": "offstaged"}
	if options, ok := c.settings["options"]; ok { // this is not a setting, and can be given only at start-up
		config.RuntimeParams["options"] = options
	}
	for name := range config.RuntimeParams {
		delete(c.settings, name)
	}
	c.settings["idle_session_timeout"] = fmt.Sprint(idleTimeout.Milliseconds())
	c.settings["idle_in_transaction_session_timeout"] = fmt.Sprint(idleTimeout.Milliseconds())

	c.servers = [][]*pgconn.FallbackConfig{{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}}
	for _, way := range config.Fallbacks {
		if last := &c.servers[len(c.servers)-1]; way.Host == (*last)[0].Host && way.Port == (*last)[0].Port {
			*last = append(*last, way)
		} else {
			c.servers = append(c.servers, []*pgconn.FallbackConfig{way})
		}
	}
	return c, nil
}

// orderHosts moves on to another first server after each failed attempt. Otherwise a server that has gone silent
// would use up the time of every attempt, and the new primary would never be tried.
func (c *connector) orderHosts(_ context.Context, config *pgx.ConnConfig) error {
	failures := c.attempts.Add(1) - 1 - c.connections.Load()
	first := int(failures) % len(c.servers)
	ways := slices.Concat(slices.Concat(c.servers[first:], c.servers[:first])...)
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:]
	return nil
}

// ask returns the value of an expression. It prepares no statement, so it works through any pooler.
func ask(ctx context.Context, conn *pgconn.PgConn, expression string) (string, error) {
	results, err := conn.Exec(ctx, "SELECT "+expression).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

func requirePrimary(ctx context.Context, conn *pgconn.PgConn) error {
	readOnly, err := ask(ctx, conn, `current_setting('transaction_read_only')`)
	if readOnly == "on" {
		return errReadOnly
	}
	return err
}

// prepare checks a new connection, and makes its settings.
func (c *connector) prepare(ctx context.Context, conn *pgx.Conn) error {
	if c.connections.Load() == 0 {
		if err := requireOwnSession(ctx, conn); err != nil {
			return err
		}
	}
	var names, values []string
	for name, value := range c.settings {
		names, values = append(names, name), append(values, value)
	}
	_, err := conn.Exec(ctx, `SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS s (name, value)`, names, values)
	if err == nil {
		c.connections.Add(1)
	}
	return err
}

// requireOwnSession fails if conn is seen to share a server process with another client, or to move between server
// processes. A session's lock belongs to that process, so two brokers could then both hold it.
func requireOwnSession(ctx context.Context, conn *pgx.Conn) error {
	const process = `pg_backend_pid()`
	ours, err := ask(ctx, conn.PgConn(), process)
	if err != nil || ours == fmt.Sprint(conn.PgConn().PID()) { // a pooler makes up the pid that it gives at start-up
		return err
	}
	// It is no fault if the second connection is not served, because a pool of sessions may have no more room.
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if second, err := pgconn.ConnectConfig(probing, &conn.Config().Config); err == nil {
		defer second.Close(ctx)
		if theirs, _ := ask(probing, second, process); theirs == ours {
			return errPooled
		}
	}
	for range 2 { // a pooler that rotates its connections cannot give the same one twice in a row
		if again, err := ask(ctx, conn.PgConn(), process); err != nil {
			return err
		} else if again != ours {
			return errPooled
		}
	}
	return nil
}
