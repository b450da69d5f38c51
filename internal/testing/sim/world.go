package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// occupiedPort is a port that an unrelated program is using.
const occupiedPort = firstPort + 1

// world is what really exists, whatever the machine believes. It outlives brokers.
type world struct {
	processes map[int]lease.Holder
	runners   map[int]bool     // the processes that are or were runners
	trees     map[string]*tree // by mark
	desktops  map[string]*desktop
	browsers  map[lease.SurfaceID]*browser
	launched  []lease.SurfaceRecord // every browser that was ever launched
	folders   map[folder]bool
}

type desktop struct {
	spec          lease.Spec
	used, windows bool
	unchecked     bool // it was started early, and has not answered a check since
}

type browser struct {
	lease.SurfaceRecord
	used   bool // a client has had it
	untidy bool // it has a holder's tabs, which the next must not see
	hidden bool // the machine is not expected to know about it
}

func newWorld() world {
	return world{
		processes: map[int]lease.Holder{}, runners: map[int]bool{}, trees: map[string]*tree{},
		desktops: map[string]*desktop{}, browsers: map[lease.SurfaceID]*browser{}, folders: map[folder]bool{},
	}
}

func (w *world) isAlive(pid int) bool { return w.processes[pid].PID != 0 }

func (s *sim) perform(effect lease.Effect) {
	switch e := effect.(type) {
	case lease.Reply:
		s.reply(e)
	case lease.Notice, lease.Keep, lease.Close, lease.CutOff, lease.EndViewers, lease.Suspend, lease.SaveCookies,
		lease.Park, lease.Unpark, lease.AllowUser, lease.DenyUser: // these matter only to the checker
	case lease.Unwatch:
		delete(s.broker.watched, e.Process.PID)
	case lease.EndTree:
		s.after(s.delay(), func() { s.exit(e.Shim.PID) })
	case lease.EndStrays:
		s.endStrays(e)
	case lease.Probe:
		s.background(func(fault error) lease.Event {
			busy := slices.DeleteFunc(slices.Clone(e.Ports), func(port int) bool { return port != occupiedPort })
			return lease.Probed{Lease: e.Lease, Busy: busy, Err: fault}
		})
	case lease.Open:
		port := e.Lease.CDPPort
		if port == 0 && (e.Lease.Surface != "" || e.Lease.OnDemand != nil) {
			port = s.newID()
		}
		s.background(func(fault error) lease.Event { return lease.Opened{Lease: e.Lease.ID, CDPPort: port, Err: fault} })

	case lease.PrepareDesktop:
		s.background(func(fault error) lease.Event { return s.prepare(e, fault) })
	case lease.CheckDesktop:
		s.background(func(fault error) lease.Event {
			if fault != nil { // the desktop is frozen, so the check ends it
				delete(s.world.desktops, e.Name)
			}
			if d := s.world.desktops[e.Name]; d != nil {
				d.unchecked = false
			}
			return lease.DesktopChecked{Name: e.Name, Fit: s.world.desktops[e.Name] != nil}
		})
	case lease.StopDesktop:
		s.background(func(error) lease.Event {
			delete(s.world.desktops, e.Name)
			return lease.DesktopStopped(e)
		})
	case lease.AwaitEmpty:
		s.broker.emptying[e.Name] = true
		if d := s.world.desktops[e.Name]; d == nil || !d.windows {
			s.closeWindows(e.Name)
		}
	case lease.ClearDesktop:
		s.background(func(fault error) lease.Event {
			if fault == nil {
				s.closeWindows(e.Name)
			}
			return lease.DesktopCleared{Name: e.Name, Err: fault}
		})
	case lease.DropDesktop:
		delete(s.world.desktops, e.Name)

	case lease.StartSurface:
		s.start(e.Surface)
	case lease.CheckSurface:
		s.maintain(e.Surface.ID, false)
	case lease.TidySurface:
		s.maintain(e.Surface.ID, true)
	case lease.StopSurface:
		s.stop(e.Surface.ID)
	case lease.ListSurfaces:
		s.background(s.list)
	case lease.SaveState:
		s.saveState(e)
	case lease.ListProfiles:
		s.background(s.listProfiles)
	case lease.EraseProfile:
		s.eraseProfile(e.Name)
	default:
		panic(fmt.Sprintf("bug: the simulator does not know %T", effect))
	}
}

func (s *sim) prepare(e lease.PrepareDesktop, fault error) lease.Event {
	if d := s.world.desktops[e.Name]; d != nil && d.windows && !e.Clear {
		return lease.DesktopPrepared{Name: e.Name, Dirty: true}
	}
	if s.world.desktops[e.Name] = (&desktop{spec: e.Spec}); fault != nil {
		delete(s.world.desktops, e.Name)
	}
	if e.Early && fault == nil {
		s.world.desktops[e.Name].unchecked = true
	}
	return lease.DesktopPrepared{Name: e.Name, Err: fault, Starting: e.Early}
}

// use simulates a client using a lease that was still live when the grant arrived.
func (s *sim) use(l lease.Record) {
	if l.OnDemand == nil {
		s.useBrowser(l.Surface)
	}
	if d := s.world.desktops[l.Desktop]; d != nil {
		d.used = true
		if s.chance(s.plan.leaveWindows) {
			d.windows = true
			s.after(s.span(20*time.Second), func() { s.closeWindows(l.Desktop) })
		}
	}
}

func (s *sim) useBrowser(id lease.SurfaceID) {
	if b := s.world.browsers[id]; b != nil {
		b.used, b.untidy = true, !s.check.isRetained(id)
	}
}

func (s *sim) closeWindows(name string) {
	if d := s.world.desktops[name]; d != nil {
		d.windows = false
	}
	if s.broker != nil && s.broker.emptying[name] {
		delete(s.broker.emptying, name)
		s.report(lease.DesktopEmptied{Name: name})
	}
}

func (s *sim) start(record lease.SurfaceRecord) {
	id := record.ID
	s.broker.launching[id] = true
	s.onceStored(func(err error) {
		if err != nil || !s.broker.launching[id] {
			s.report(lease.SurfaceStarted{Surface: id, Err: errFault})
			return
		}
		s.check.launch(record)
		s.world.browsers[id], s.world.launched = &browser{SurfaceRecord: record}, append(s.world.launched, record)
		if record.Profile != "" {
			s.world.folders[folder{record.Allocator, record.Profile}] = true
		}
		// A start that fails leaves its process behind. Any locale is reported as a warning.
		s.background(func(fault error) lease.Event {
			return lease.SurfaceStarted{
				Surface: id, Handle: "of " + string(id), Warning: record.Locale, Err: fault, Interrupted: fault != nil && s.chance(0.5),
			}
		})
	})
}

func (s *sim) maintain(id lease.SurfaceID, tidy bool) {
	s.background(func(fault error) lease.Event {
		if b := s.world.browsers[id]; b == nil {
			fault = errFault
		} else if tidy && fault == nil {
			b.untidy = false
		}
		return lease.SurfaceMaintained{Surface: id, Err: fault}
	})
}

func (s *sim) stop(id lease.SurfaceID) {
	delete(s.broker.launching, id)
	s.background(func(fault error) lease.Event {
		if s.manages(id) && (fault == nil || s.chance(0.3)) { // a stop that returns an error may still have worked
			delete(s.world.browsers, id)
		}
		return lease.SurfaceStopped{Surface: id, Err: fault}
	})
}

// manages reports whether a browser exists and belongs to the current allocator.
func (s *sim) manages(id lease.SurfaceID) bool {
	return s.world.browsers[id] != nil && s.world.browsers[id].Allocator == s.plan.rules.Allocator
}

// list returns an unreliable listing. It may include a browser that is foreign or long gone, and may omit each
// browser once.
func (s *sim) list(fault error) lease.Event {
	if fault != nil {
		return lease.SurfacesListed{Err: fault}
	}
	var listing []lease.SurfaceRecord
	for _, id := range keys(s.world.browsers) {
		if !s.manages(id) && s.chance(0.5) { // two allocators' settings may overlap
			continue
		}
		if b := s.world.browsers[id]; s.manages(id) && !b.hidden && s.chance(s.plan.lie/5) {
			b.hidden = true
		} else {
			listing = append(listing, b.SurfaceRecord)
		}
	}
	if len(s.world.launched) > 0 && s.chance(s.plan.lie) {
		listing = append(listing, oneOf(s, s.world.launched...))
	}
	return lease.SurfacesListed{Surfaces: listing}
}

func (s *sim) leaveOrphan() {
	orphan := lease.SurfaceRecord{ID: lease.SurfaceID(fmt.Sprint("orphan", s.newID())), Profile: oneOf(s, "", s.someProfile())}
	orphan.Allocator = s.plan.rules.Allocator
	s.world.browsers[orphan.ID] = &browser{SurfaceRecord: orphan, hidden: true}
}
