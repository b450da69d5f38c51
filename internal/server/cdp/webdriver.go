package cdp

import (
	"net"
	"path/filepath"
	"strings"
	"sync"

	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// This file has what the gateway does for both of Firefox's protocols.

// openStream opens a stream to a Firefox's shim, which is closed when the route is.
func (r *route) openStream(kind string) (net.Conn, error) {
	conn, err := firefox.Open(r.lifetime, r.Endpoint, kind)
	if err != nil {
		return nil, err
	}
	return r.track(conn)
}

// takeSession takes the right to Firefox's only session, until the result is closed.
func (r *route) takeSession() (net.Conn, error) {
	if last := r.driver.Load(); last != nil && last.orphaned() {
		_ = last.conn.Close()
	}
	return r.openStream(firefox.Session)
}

// geckodriver is the process at the other end of a Marionette connection. It outlives a Selenium script that is killed,
// and would keep the session for ever.
type geckodriver struct {
	conn        net.Conn
	pid, parent int // 0 if they are unknown
}

func findGeckodriver(conn net.Conn) *geckodriver {
	pid := connOf(conn).Process(func(pid int) bool {
		args := proc.Args(pid)
		return len(args) > 0 && strings.HasPrefix(filepath.Base(args[0]), "geckodriver")
	})
	return &geckodriver{conn: conn, pid: pid, parent: parentOf(pid)}
}

// orphaned reports whether the process that started the driver has gone since the session began.
func (g *geckodriver) orphaned() bool { return g.parent != 0 && parentOf(g.pid) != g.parent }

func parentOf(pid int) int {
	if ancestors := proc.Ancestors(pid); pid != 0 && len(ancestors) > 0 {
		return ancestors[0]
	}
	return 0
}

func connOf(conn net.Conn) peer.Conn {
	return peer.Parse(conn.LocalAddr().String(), conn.RemoteAddr().String())
}

// newCommandUsage returns the usage of one WebDriver connection, or nil if the lease does not count it.
func (r *route) newCommandUsage() *usage {
	if r.Use == nil {
		return nil
	}
	u := newUsage(r.Use, r.Use())
	u.connected()
	return u
}

func (u *usage) begin(id int64) { u.update(func() { u.commands[id] = []string{""} }) }

func (u *usage) finish(id int64) { u.update(func() { u.answered(id) }) }

// closers collects connections that goroutines open, and closes them together.
type closers struct {
	mu     sync.Mutex
	conns  []net.Conn
	closed bool
}

// add closes conn at once if close has been called.
func (c *closers) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns = append(c.conns, conn); c.closed {
		_ = conn.Close()
	}
}

func (c *closers) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}
