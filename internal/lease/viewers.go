package lease

import (
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// A viewer is a person who watches a desktop or a browser. The machine says what may be watched, and when that has
// changed hands. It knows of a viewer only as a Use or a Control.

// Subject names something to watch. One of Lease, Slot and Surface is set.
type Subject struct {
	// Lease shows the lease's browser if it has one and Desktop is false, and otherwise its desktop.
	Lease   ID
	Desktop bool
	Slot    int       // a dirty slot
	Surface SurfaceID // an idle browser
}

// Target is what a Subject shows: a desktop, or else a browser.
type Target struct {
	Desktop string
	Surface SurfaceRecord
	// Spare means that the browser must stay untouched for its first holder.
	Spare bool
}

// EndViewers disconnects the viewers of a subject that has changed hands. It comes before any effect that could
// show them the next holder's screen. For a lease, it applies to both the browser and the desktop.
type EndViewers struct {
	Subject Subject
	Why     string
	// BrowserOnly leaves the viewers of a lease's desktop connected.
	BrowserOnly bool
}

func (EndViewers) isEffect() {}

func (m *Machine) endViewers(of Subject, why string) {
	m.emit(EndViewers{Subject: of, Why: text.Safe(why)})
}

// Locate returns what a subject shows, or an error if it may not be watched.
func (m *Machine) Locate(by Caller, at Subject) (Target, error) {
	switch {
	case at.Slot != 0:
		if !by.IsAdmin() || at.Slot < 0 || at.Slot > len(m.slots) || m.slotAt(at.Slot).view().State != protocol.SlotDirty {
			return Target{}, wording.NotDirty(at.Slot)
		}
		return Target{Desktop: m.slotAt(at.Slot).name}, nil
	case at.Surface != "":
		s := m.surfaceFor(by, at.Surface)
		if s == nil || s.State != protocol.SurfaceReady {
			return Target{}, wording.NoIdleBrowser(string(at.Surface))
		}
		return Target{Surface: s.SurfaceRecord, Spare: s.Throwaway()}, nil
	}
	switch l, err := m.live(by, at.Lease); {
	case err != nil:
		return Target{}, err
	case l.surface != nil && !at.Desktop:
		return Target{Surface: l.surface.SurfaceRecord}, nil
	case l.parked() && !at.Desktop:
		return Target{}, wording.IsParked(int64(l.ID))
	case l.Desktop != "":
		return Target{Desktop: l.Desktop}, nil
	case l.HasAddresses():
		return Target{}, wording.NoDesktop(int64(l.ID))
	default:
		return Target{}, wording.NothingToSee(int64(l.ID))
	}
}

// Control reports that a person has taken control of an idle browser or, if Done is set, has handed it back. Several
// people may be in control at once. Meanwhile a profile's browser is not stopped for idleness or to make room, because
// the person may be halfway through a login. A request for that profile still takes the browser. The browser
// counts against its user's cap meanwhile, so a user who is at their cap gets no such protection.
type Control struct {
	Surface SurfaceID
	Done    bool
}

func (e Control) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	if s == nil || s.Profile == "" {
		return
	}
	if u := m.users[s.user()]; s.controllers == 0 {
		s.overCap = u != nil && u.atCap() && s.indexed.charged == nil
	}
	s.controllers += count(!e.Done) - count(e.Done)
	if s.State == protocol.SurfaceReady {
		// Control does not survive a restart, so the stored time gives the person a while to take control again.
		s.IdleSince = m.now
		m.write(PutSurface{Surface: s.SurfaceRecord})
		m.alarms.clear(&s.alarm)
		m.awaitIdleTTL(s)
	}
	m.reindex(s)
}

// controlled reports whether only a person's control keeps s from being stopped.
func (s *surface) controlled() bool {
	return s.controllers > 0 && !s.overCap && s.idle() && s.policy().expires()
}
