package lease

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// browserSupply is what one pass over the queue can still give of browsers.
type browserSupply struct {
	any    bool // false if no request for a browser can be served
	room   int  // places under the cap
	coming int  // places that stops in flight will free
	// Those that a request further up is sitting out a start or a stop for.
	surfaces map[*surface]bool
	profiles map[string]bool
}

func (m *Machine) browserSupply() browserSupply {
	if m.queue.wanting[wantsBrowser]+m.queue.wanting[wantsBoth] == 0 {
		return browserSupply{}
	}
	p := browserSupply{room: m.cfg.Browsers - len(m.surfaces), surfaces: map[*surface]bool{}, profiles: map[string]bool{}}
	// A profile's folder needs no place, so a request for one must be looked at whatever the cap.
	p.any = p.room > 0 || m.queue.folders > 0
	for _, s := range m.surfaces {
		p.any = p.any || s.lease == nil
		if s.stopping() && s.failures == 0 {
			p.coming++
		}
	}
	if p.room < 0 { // orphans, or a cap that was lowered
		p.room, p.coming = 0, p.coming+p.room
	}
	return p
}

// findBrowser says whether a can have its browser now, and which warm one if
// not a new one. If not, it starts any stop that would make way.
func (m *Machine) findBrowser(a *asker, p *browserSupply) (warm *surface, now bool) {
	sitOut := func() (*surface, bool) {
		a.sitting = m.queue.passes
		p.profiles[a.profile] = a.profile != ""
		return nil, false
	}
	if err := m.checkMode(a); err != nil {
		m.refuse(a, err)
		return nil, false
	}
	if m.holders[a.profile] != nil || p.profiles[a.profile] {
		return nil, false
	}

	if s := m.surfaceOf(a.profile); s != nil {
		switch {
		case s.failures > 0, p.surfaces[s]:
			return nil, false
		case s.stopping():
		case a.fits(s):
			return s, true
		default:
			m.claim(s, ReasonModeChange)
			p.coming++
		}
		// Its own stop makes its place, unless a request further up counts on that.
		if a.Folder || m.makeWay(p) {
			return sitOut()
		}
		return nil, false
	}
	if a.Folder {
		return nil, true
	}
	if m.cfg.Fixed {
		if s := m.first(func(s *surface) bool { return s.lease == nil && !s.stopping() }); s != nil {
			return s, true
		}
	}
	if s := m.spareFor(a, p); s != nil {
		return s, true
	}
	if p.room > 0 {
		p.room--
		return nil, true
	}
	if m.makeWay(p) {
		return sitOut()
	}
	return nil, false
}

func (a *asker) fits(s *surface) bool { return a.browser && a.headless == s.Headless }

func (m *Machine) spareFor(a *asker, p *browserSupply) *surface {
	if a.profile != "" || a.copyOf != "" || a.retried {
		return nil
	}
	return m.first(func(s *surface) bool { return s.spare() && a.fits(s) && !p.surfaces[s] })
}

// makeWay finds a place that will come free by itself, or reclaims one.
func (m *Machine) makeWay(p *browserSupply) bool {
	for p.coming <= 0 {
		s := m.first(func(s *surface) bool { return s.lease == nil && !s.stopping() && !s.Retained && !p.surfaces[s] })
		if s == nil {
			return false
		}
		if s.starting() {
			p.surfaces[s] = true // it is reclaimed once it has started
		} else {
			m.claim(s, ReasonPressure)
		}
		p.coming++
	}
	p.coming--
	return true
}

// first returns the surface that comes first in reclaim order of those that match, or nil.
func (m *Machine) first(match func(*surface) bool) *surface {
	var best *surface
	for _, s := range m.surfaces {
		if match(s) && (best == nil || byReclaimOrder(s, best) < 0) {
			best = s
		}
	}
	return best
}

// checkMode refuses what would need a retained surface to be stopped.
func (m *Machine) checkMode(a *asker) *protocol.Error {
	s := m.surfaceOf(a.profile)
	if s == nil || !s.Retained || s.stopping() || a.fits(s) {
		return nil
	}
	mode := "headed"
	if s.Headless {
		mode = "headless"
	}
	return protocol.Errorf(protocol.ProfileMode, "profile %q is retained in a %s browser; stop that first with: offstage end --surface %s", a.profile, mode, s.ID)
}

// checkReserve keeps one place under the cap that retention cannot take, so
// that other requests are always served in the end.
func (m *Machine) checkReserve(profile string) *protocol.Error {
	retained := map[string]bool{}
	for _, s := range m.surfaces {
		if s.Retained && !s.stopping() || s.lease != nil && s.lease.asker != nil && s.lease.asker.retain {
			retained[s.Profile] = true
		}
	}
	for a := range m.queue.all() {
		if a.retain {
			retained[a.profile] = true
		}
	}
	if retained[profile] || len(retained) < m.cfg.Browsers-1 {
		return nil
	}
	return protocol.Errorf(protocol.RetainedLimit, "at most %d of the %d browsers may be retained; raise --browsers, or stop one with offstage end --surface",
		m.cfg.Browsers-1, m.cfg.Browsers)
}

// sparePause keeps a spare's start from slowing the first moments of the lease that used up the last one.
const sparePause = 500 * time.Millisecond

type spareBrowsers struct {
	lastAsked [2]time.Time // for a headed throwaway, and a headless one
	pause     alarm
}

func (m *Machine) noteDemand(n needs) {
	if n.profile == "" && n.copyOf == "" && !m.cfg.Fixed {
		mode := 0
		if n.headless {
			mode = 1
		}
		m.spares.lastAsked[mode] = m.now
		m.alarms.set(&m.spares.pause, m.now.Add(sparePause), func() {})
	}
}

func (m *Machine) makeSpareBrowsers() {
	if m.spares.pause.isSet() || slices.ContainsFunc(m.surfaces, func(s *surface) bool { return s.lease != nil && !s.lease.live }) {
		return
	}
	for mode, asked := range m.spares.lastAsked {
		if asked.IsZero() || m.now.Sub(asked) >= m.cfg.IdleTTL {
			continue
		}
		headless, missing := mode == 1, m.cfg.Spares
		for _, s := range m.surfaces {
			if s.spare() && s.Headless == headless {
				missing--
			}
		}
		for ; missing > 0 && len(m.surfaces) < m.cfg.Browsers; missing-- {
			m.launch(SurfaceRecord{Headless: headless})
		}
	}
}
