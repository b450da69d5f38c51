package sim

import (
	"maps"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// portUse is what a stable port is for.
type portUse struct{ user, folder, name string }

// stablePorts is what the checker knows of stable ports.
type stablePorts struct {
	uses    map[string]portUse              // by the hash that is stored
	written map[lease.ID][]lease.StablePort // the writes of each grant
	told    []lease.StablePort              // the writes whose grants have been acknowledged

	// These describe the current broker.
	remembered map[int]lease.StablePort
	// contested has the ports that each starting lease cannot be expected to get, because another lease has asked for
	// them to be probed, or has them.
	contested map[lease.ID]map[int]bool
	reserved  map[int]lease.ID
}

func (c *checker) acknowledgePorts(l lease.Record) {
	c.stable.told = append(c.stable.told, c.stable.written[l.ID]...)
}

func (c *checker) checkStablePorts(event lease.Event, out lease.Output) {
	s := &c.stable
	if e, ok := event.(lease.Restore); ok {
		s.restore(e)
	}
	var writes []lease.StablePort
	for _, w := range out.Writes {
		if p, ok := w.(lease.StablePort); ok {
			writes = append(writes, p)
		}
	}
	for _, effect := range out.Effects {
		switch e := effect.(type) {
		case lease.Probe:
			s.probe(e)
		case lease.Close:
			maps.DeleteFunc(s.reserved, func(_ int, id lease.ID) bool { return id == e.Lease })
		case lease.Notice:
			if id := lease.ID(e.Event.Lease); e.Event.Event == protocol.EventGranted && e.Event.Reason == "" && c.origins[id].StablePorts != nil {
				writes = c.grantStablePorts(c.open[id], writes)
			}
		}
	}
	must(len(writes) == 0, "stable: only a grant of a stable port changes what is remembered", writes)
}

func (s *stablePorts) restore(e lease.Restore) {
	if s.uses == nil {
		s.uses = map[string]portUse{}
	}
	s.written = map[lease.ID][]lease.StablePort{} // the id of a lease that was never stored may be used again
	s.remembered, s.contested, s.reserved = map[int]lease.StablePort{}, map[lease.ID]map[int]bool{}, map[int]lease.ID{}
	for _, p := range e.Ports {
		s.remembered[p.Port] = p
	}
	for _, p := range s.told {
		must(s.remembered[p.Port].Last >= p.Last, "15: an acknowledged stable port survives a crash", p)
	}
	for _, l := range e.Leases {
		for _, port := range l.Ports {
			s.reserved[port] = l.ID
		}
	}
}

func (s *stablePorts) probe(e lease.Probe) {
	for _, port := range e.Ports {
		s.reserved[port] = e.Lease
	}
	if s.contested[e.Lease] == nil {
		s.contested[e.Lease] = map[int]bool{occupiedPort: true}
	}
	for port, holder := range s.reserved {
		for id, ports := range s.contested {
			ports[port] = ports[port] || id != holder
		}
	}
}

// grantStablePorts checks a grant and its writes, and returns the writes that remain.
func (c *checker) grantStablePorts(l lease.Record, writes []lease.StablePort) []lease.StablePort {
	s, r := &c.stable, c.origins[l.ID]
	before := maps.Clone(s.remembered)
	for i, name := range *r.StablePorts {
		use, port := portUse{l.User, r.Folder, name}, l.Ports[i]
		var usual lease.StablePort
		unusedIsFree := false
		for other := c.rules.FirstPort; other <= c.rules.LastPort; other++ {
			p, known := before[other]
			if known && s.uses[p.Purpose] == use && (usual.Port == 0 || p.First < usual.First) {
				usual = p
			}
			unusedIsFree = unusedIsFree || !known && !s.contested[l.ID][other] && !slices.Contains(l.Ports, other)
		}
		was, known := before[port]
		foreign := known && s.uses[was.Purpose] != use
		must(usual.Port == 0 || port == usual.Port || s.contested[l.ID][usual.Port], "stable: a folder gets its usual port if that is free", l.ID, name)
		must(!foreign || !unusedIsFree, "stable: another folder's port is the last choice", l.ID, name)

		at := slices.IndexFunc(writes, func(p lease.StablePort) bool { return p.Port == port })
		must((at < 0) == (foreign && usual.Port != 0), "stable: a port is remembered unless it is only borrowed", l.ID, name)
		if at < 0 {
			continue
		}
		p := writes[at]
		earlier, seen := s.uses[p.Purpose]
		must(!seen || earlier == use, "stable: users, folders and names have separate ports", l.ID, name)
		s.uses[p.Purpose], s.remembered[port], s.written[l.ID] = use, p, append(s.written[l.ID], p)
		writes = slices.Delete(writes, at, at+1)
	}
	return writes
}
