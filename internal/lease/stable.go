package lease

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// A request for stable ports names each port. A user, a folder and a name together are a port's purpose, and the machine
// remembers one purpose for each port. These rules apply:
//
//   - A purpose gets the first free port of those that are remembered for it, oldest first. The oldest that is in the
//     range is its usual port.
//   - Otherwise it gets the highest free port that is not remembered. Other leases take the lowest free port, so they
//     reach the remembered ones last.
//   - Otherwise it gets a port of another purpose: one that is not a usual port if possible, and the least recently
//     granted. It keeps that port only if it has no usual one.

// StablePort is what is remembered about a port, and the Write that stores it. There is at most one for each port number.
type StablePort struct {
	Port int `json:"port"`
	// Purpose is a hash, so that its size is fixed however long the folder's path is.
	Purpose string `json:"purpose"`
	// First and Last say when the port was first and last granted for this purpose. They count grants of stable ports.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Key is the port's number.
func (w StablePort) Key() any { return StablePort{Port: w.Port} }

// stablePorts holds the remembered ports, including any outside the range, which a later broker may have again.
type stablePorts struct {
	byPort map[int]StablePort
	grants int64
}

func (s *stablePorts) put(p StablePort) {
	if s.byPort == nil {
		s.byPort = map[int]StablePort{}
	}
	s.byPort[p.Port], s.grants = p, max(s.grants, p.Last)
}

// byPurpose returns each purpose's ports, oldest first.
func (s *stablePorts) byPurpose() map[string][]int {
	all := map[string][]int{}
	for port, p := range s.byPort {
		all[p.Purpose] = append(all[p.Purpose], port)
	}
	for _, ports := range all {
		slices.SortFunc(ports, func(a, b int) int { return cmp.Compare(s.byPort[a].First, s.byPort[b].First) })
	}
	return all
}

func (r Request) stableNames() []string {
	if r.StablePorts == nil {
		return nil
	}
	return *r.StablePorts
}

func (r Request) checkStablePorts() *protocol.Error {
	switch names := r.stableNames(); {
	case len(names) == 0:
	case len(names) > MaxPorts:
		return wording.BadPorts(MaxPorts)
	case r.Folder == "":
		return wording.NeedsFolder
	case r.Ports > len(names), slices.Contains(names, ""), len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names):
		return wording.BadStablePorts
	}
	return nil
}

// purposesOf returns the purpose of each stable port that a user asks for. It is stored, so its form must not change.
func (r Request) purposesOf(user string) (purposes []string) {
	for _, name := range r.stableNames() {
		hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", user, r.Folder, name))
		purposes = append(purposes, fmt.Sprintf("%x", hash[:16]))
	}
	return purposes
}

// portSearch is the progress of a starting lease's search for stable ports.
type portSearch struct {
	chosen []int // for each purpose, its port, or 0 while it has none
	tried  map[int]bool
}

func (m *Machine) inRange(port int) bool { return port >= m.cfg.FirstPort && port <= m.cfg.LastPort }

// firstPort returns the first of ports that matches, or 0.
func firstPort(ports []int, matches func(int) bool) int {
	if i := slices.IndexFunc(ports, matches); i >= 0 {
		return ports[i]
	}
	return 0
}

// takeStablePorts gives a port to each of l's purposes that has none, or whose port has turned out to be busy. It
// returns the Probe for the new ports, and false if there are too few.
func (m *Machine) takeStablePorts(l *lease) (probe Probe, ok bool) {
	purposes, remembered := l.request.purposes, m.stable.byPurpose()
	if l.search == nil {
		l.search = &portSearch{chosen: make([]int, len(purposes)), tried: map[int]bool{}}
	}
	chosen, tried := l.search.chosen, l.search.tried
	available := func(port int) bool { return m.inRange(port) && !m.ports[port] && !tried[port] }
	take := func(i, port int) {
		chosen[i], m.ports[port], tried[port] = port, true, true
		l.Ports, probe.Ports = append(l.Ports, port), append(probe.Ports, port)
	}
	// Every purpose takes its own port first, so that a new name cannot take the port of a name that follows it.
	for i, purpose := range purposes {
		if slices.Contains(l.Ports, chosen[i]) {
			continue
		}
		if chosen[i] = firstPort(remembered[purpose], available); chosen[i] != 0 {
			take(i, chosen[i])
			probe.Returning = append(probe.Returning, chosen[i])
		}
	}
	if slices.Contains(chosen, 0) {
		others := m.otherPorts(remembered)
		for i := range purposes {
			if chosen[i] != 0 {
				continue
			}
			port := firstPort(others, available)
			if port == 0 {
				return probe, false
			}
			take(i, port)
		}
	}
	l.Ports = slices.Clone(chosen)
	return probe, true
}

// otherPorts lists the range in the order in which it is offered to a purpose that has no free port of its own.
func (m *Machine) otherPorts(remembered map[string][]int) []int {
	var unknown, second, usual []int
	for port := m.cfg.LastPort; port >= m.cfg.FirstPort; port-- {
		switch p, known := m.stable.byPort[port]; {
		case !known:
			unknown = append(unknown, port)
		case port == firstPort(remembered[p.Purpose], m.inRange):
			usual = append(usual, port)
		default:
			second = append(second, port)
		}
	}
	for _, ports := range [][]int{second, usual} {
		slices.SortFunc(ports, func(a, b int) int { return cmp.Compare(m.stable.byPort[a].Last, m.stable.byPort[b].Last) })
	}
	return slices.Concat(unknown, second, usual)
}

// rememberPorts stores the stable ports of a lease that is being granted, and warns of each that is not the usual one.
func (m *Machine) rememberPorts(l *lease, req *request) {
	if l.search == nil {
		return
	}
	l.search = nil
	remembered := m.stable.byPurpose()
	var warnings []string
	for i, purpose := range req.purposes {
		name, port, own := req.stableNames()[i], l.Ports[i], remembered[purpose]
		usual := firstPort(own, m.inRange)
		switch {
		case usual != 0 && usual != port:
			warnings = append(warnings, wording.UsualPortBusy(name, port, usual))
		case usual == 0 && len(own) > 0:
			warnings = append(warnings, wording.UsualPortOutside(name, port, own[0], m.cfg.FirstPort, m.cfg.LastPort))
		}
		p, known := m.stable.byPort[port]
		if known && p.Purpose != purpose {
			if warnings = append(warnings, wording.PortReused(name, port, m.cfg.FirstPort, m.cfg.LastPort)); usual != 0 {
				continue
			}
		}
		if p.Purpose != purpose {
			p = StablePort{Port: port, Purpose: purpose, First: m.stable.grants + 1}
		}
		p.Last = m.stable.grants + 1
		m.stable.put(p)
		m.write(p)
	}
	l.Warnings = slices.Concat(l.Warnings, warnings)
}
