package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// promise is what clients have been told about a lease, which a crash must therefore not undo.
type promise struct {
	pids         []int
	until        time.Time
	noTTL, ended bool
}

func (p *promise) void() { p.pids, p.until = nil, time.Time{} }

func (c *checker) promise(id lease.ID) *promise {
	if c.told[id] == nil {
		c.told[id] = &promise{}
	}
	return c.told[id]
}

// liveGrant returns the lease, or nil if it ended or was revoked while its reply was on the way.
func (c *checker) liveGrant(id lease.ID) *grant {
	if g := c.leases[id]; g != nil && !g.revoked {
		return g
	}
	return nil
}

// acknowledgeLease records that a client has received its grant, and reports whether the lease is still live.
func (c *checker) acknowledgeLease(l lease.Record) bool {
	c.promise(l.ID)
	c.acknowledgeTTL(l)
	return c.liveGrant(l.ID) != nil
}

func (c *checker) acknowledgeTTL(l lease.Record) {
	if g := c.liveGrant(l.ID); g != nil && g.Expires.Equal(l.Expires) {
		c.promise(l.ID).until = l.Expires
	}
}

func (c *checker) acknowledgeHold(id lease.ID, pid int) {
	if c.liveGrant(id) != nil {
		c.promise(id).pids = append(c.promise(id).pids, pid)
	}
}

func (c *checker) acknowledgeNoTTL(id lease.ID) { c.promise(id).noTTL = true }

func (c *checker) acknowledgeEnd(id lease.ID) { c.promise(id).ended = true }

// restore checks the stored state against the promises, and records what the new broker must adopt.
func (c *checker) restore(e lease.Restore) {
	c.restoreBars(e.Bars)
	for _, record := range e.Surfaces {
		if c.setAside(record) {
			continue
		}
		s := &surface{SurfaceRecord: record, started: record.State != protocol.SurfaceStarting, retained: record.Retained, idleSince: record.IdleSince}
		if record.State == protocol.SurfaceLeased {
			s.idleSince = c.now
		}
		s.resumed = record.State == protocol.SurfaceStopping
		s.hostedStart = record.StopsWith != ""
		c.surfaces[record.ID] = s
	}
	for _, record := range e.Leases {
		g := newGrant(record)
		g.durable, g.quietSince = true, c.now
		c.noteHosting(record)
		if record.Visited { // its client gets a whole TTL to reconnect
			g.Expires = c.now.Add(g.TTL)
		} else if !g.Expires.After(c.now) {
			g.Expires = time.Time{}
		}
		for _, h := range record.Holds {
			if slices.Contains(e.Alive, h.Process) {
				g.holds[h.PID] = h
			}
		}
		g.restoreTrees(e.Alive)
		g.revoked = record.Revoked != ""
		g.cutOff = g.revoked // the broker opens no CDP address for a revoked record
		if g.kept() {
			c.addLease(g)
		}
	}
	for id, p := range c.told {
		g := c.leases[id]
		must(!p.ended || g == nil, "5: an acknowledged end is final", id)
		must(!p.noTTL || g == nil || g.Expires.IsZero(), "5: an acknowledged release is final", id)
		must(!p.until.After(c.now) || g != nil && !g.Expires.Before(p.until), "15: an acknowledged TTL survives a crash", id)
		for _, pid := range p.pids {
			_, alive := c.world.processes[pid]
			must(!alive || g != nil && g.holds[pid].PID == pid, "15: an acknowledged hold survives a crash", id, pid)
		}
	}
	for _, g := range c.leases {
		c.desktopDemand = c.desktopDemand || g.Desktop != ""
		if s := c.surfaces[g.Surface]; g.Surface != "" && (s == nil || s.resumed) {
			c.loseBrowser(g)
		} else if s != nil && !s.Confined && c.confines(g.User) {
			c.revoke(g)
		}
		c.restoreOpen(g, e.Desktops)
	}
	for _, s := range c.surfaces {
		_, exists := c.users[userOf(s.Profile)]
		s.unfit = s.unfit || !exists || !s.Confined && c.confines(userOf(s.Profile))
	}
	c.desktopDemand = c.desktopDemand || len(e.Desktops) > 0
}
