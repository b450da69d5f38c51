//go:build linux

package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const pgbouncer = "/usr/sbin/pgbouncer"

// Pooler is a PgBouncer. Like a Server, it listens only on a Unix socket and exits with the process that started it.
type Pooler struct {
	dir  string
	stop func()
}

// Pooler starts PgBouncer in front of s. Each of settings is a line of its configuration.
func (s *Server) Pooler(settings ...string) (_ *Pooler, err error) {
	if _, err := os.Stat(pgbouncer); err != nil {
		return nil, ErrMissing
	}
	p := &Pooler{stop: func() {}}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if p.dir, err = makeFolder(); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("[databases]\npostgres = host=%s user=offstage\n[pgbouncer]\nunix_socket_dir = %s\nlisten_port = 5432\nauth_type = any\n%s\n",
		s.dir, p.dir, strings.Join(settings, "\n"))
	if err := os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(config), 0o644); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd, ended := unprivileged(p.dir, pgbouncer, "pgbouncer.ini"), make(chan struct{})
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait(); close(ended) }()
	p.stop = func() { _ = cmd.Process.Kill(); <-ended }
	for {
		if conn, err := net.Dial("unix", filepath.Join(p.dir, ".s.PGSQL.5432")); err == nil {
			return p, conn.Close()
		}
		select {
		case <-ended:
			return nil, errors.New("PgBouncer ended:\n" + output.String())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// URL returns the value for --store that connects through the pooler.
func (p *Pooler) URL() string { return "postgres://offstage@/postgres?host=" + p.dir }

// Close ends the pooler.
func (p *Pooler) Close() {
	p.stop()
	_ = os.RemoveAll(p.dir)
}
