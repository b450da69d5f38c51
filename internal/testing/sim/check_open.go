package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file checks open leases and names. The Expires of an open lease's grant is the exact end of its idle timeout.

// byName returns the lease or the request that has a name. Both are nil if the name is free.
func (c *checker) byName(name string) (*grant, *request) {
	for _, g := range c.leases {
		if g.Name == name && !g.revoked {
			return g, nil
		}
	}
	for _, r := range c.requests {
		if r.Name == name {
			return nil, r
		}
	}
	return nil, nil
}

// reuseName reports whether a request's name is in use, and if so records what must happen.
func (c *checker) reuseName(e lease.Acquire) bool {
	matches := func(first lease.Request) bool {
		return e.IdleMS > 0 && e.IdleMS == first.IdleMS && e.Ports == first.Ports
	}
	switch g, first := c.byName(e.Name); {
	case g != nil:
		if c.expected[e.Ticket] = matches(c.origins[g.ID]); c.expected[e.Ticket] {
			g.conns[e.Conn] = true
			c.touch(g)
		}
	case first == nil:
		return false
	case matches(first.Request):
		c.join(first, e.Ticket, e.Conn)
	default:
		c.expected[e.Ticket] = false
	}
	return true
}

func (c *checker) lookUp(name string, id lease.ID, err error) {
	if g, _ := c.byName(name); g != nil {
		must(err == nil && id == g.ID, "names: a name finds its live lease", name, id)
	} else {
		must(err != nil || c.origins[id].Name == name, "names: a free name finds only a lease that had it", name, id)
	}
}

func (c *checker) touch(g *grant) {
	if g.Open && !g.Expires.IsZero() {
		g.Expires = c.now.Add(g.TTL)
		if p := c.told[g.ID]; p != nil && g.Expires.Before(p.until) {
			p.until = g.Expires
		}
	}
}

// touchBusy restarts the idle timeouts of the leases that have been in use since the last step.
func (c *checker) touchBusy() {
	for _, g := range c.leases {
		if g.browserUses+g.otherUses+len(g.conns) > 0 {
			c.touch(g)
		}
	}
}

// forsaken reports whether g is an open lease that must be taken back, whatever commands still run in it.
func (g *grant) forsaken() bool {
	if g.TTL > 0 {
		return g.Open && g.Expires.IsZero()
	}
	return g.Open && !g.conns[g.opener] && g.holds[g.Client].PID == 0
}

// expiresAt reports whether a deadline that the store or a shim is given is right. An open lease's may be a little
// late, but never early.
func (g *grant) expiresAt(deadline time.Time) bool {
	if !g.Open || g.Expires.IsZero() {
		return deadline.Equal(g.Expires)
	}
	return !deadline.Before(g.Expires) && deadline.Sub(g.Expires) <= max(g.TTL/10, time.Second)
}

func (c *checker) loseDesktop(name string) {
	for _, g := range c.leases {
		if g.Open && g.Desktop == name {
			c.revoke(g)
		}
	}
}

func (c *checker) restoreOpen(g *grant, found []lease.FoundDesktop) {
	if g.Desktop != "" && len(g.holds) == 0 && !slices.ContainsFunc(found, func(d lease.FoundDesktop) bool { return d.Name == g.Desktop }) {
		c.loseDesktop(g.Desktop)
	}
}

func (c *checker) checkOpen(writes []lease.Write) {
	for _, write := range writes {
		if put, ok := write.(lease.PutLease); ok && c.leases[put.Lease.ID] != nil {
			c.leases[put.Lease.ID].storedExpiry = put.Lease.Expires
		}
	}
	for id, g := range c.leases {
		must(!g.Open || g.revoked || g.expiresAt(g.storedExpiry), "open: a crash now would neither shorten an idle timeout nor add much to it", id)
	}
}
