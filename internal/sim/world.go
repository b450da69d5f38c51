package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// occupiedPort is a stranger's.
const occupiedPort = firstPort + 1

// world is what really exists, whatever the machine believes. It outlives brokers.
type world struct {
	processes map[int]lease.Holder
	desktops  map[string]*desktop
	browsers  map[lease.SurfaceID]*browser
	launched  []lease.SurfaceRecord // ever
}

type desktop struct {
	spec          lease.Spec
	used, windows bool
}

type browser struct {
	lease.SurfaceRecord
	used   bool // a client has had it
	untidy bool // it has a holder's tabs, which the next must not see
	hidden bool // the machine cannot be blamed for not knowing of it
}

func newWorld() world {
	return world{processes: map[int]lease.Holder{}, desktops: map[string]*desktop{}, browsers: map[lease.SurfaceID]*browser{}}
}

func (s *sim) perform(effect lease.Effect) {
	switch e := effect.(type) {
	case lease.Reply:
		s.reply(e)
	case lease.Notice, lease.Keep, lease.Close: // only the checker cares
	case lease.Unwatch:
		delete(s.broker.watched, e.Process.PID)
	case lease.EndTree:
		s.after(s.delay(), func() { s.exit(e.Shim.PID) })
	case lease.Probe:
		s.background(func(fault error) lease.Event {
			busy := slices.DeleteFunc(slices.Clone(e.Ports), func(port int) bool { return port != occupiedPort })
			return lease.Probed{Lease: e.Lease, Busy: busy, Err: fault}
		})
	case lease.Open:
		s.background(func(fault error) lease.Event { return lease.Opened{Lease: e.Lease.ID, Err: fault} })

	case lease.PrepareDesktop:
		s.background(func(fault error) lease.Event { return s.prepare(e, fault) })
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
		s.tend(e.Surface.ID, false)
	case lease.TidySurface:
		s.tend(e.Surface.ID, true)
	case lease.StopSurface:
		s.stop(e.Surface.ID)
	case lease.ListSurfaces:
		s.background(s.list)
	default:
		panic(fmt.Sprintf("bug: the simulator does not know %T", effect))
	}
}

func (s *sim) exit(pid int) {
	h, alive := s.world.processes[pid]
	delete(s.world.processes, pid)
	if alive && s.broker != nil && s.broker.watched[pid] {
		delete(s.broker.watched, pid)
		s.report(lease.Exited{Process: h.Process})
	}
}

func (s *sim) prepare(e lease.PrepareDesktop, fault error) lease.Event {
	if d := s.world.desktops[e.Name]; d != nil && d.windows {
		return lease.DesktopPrepared{Name: e.Name, Dirty: true}
	}
	if s.world.desktops[e.Name] = (&desktop{spec: e.Spec}); fault != nil {
		delete(s.world.desktops, e.Name)
	}
	return lease.DesktopPrepared{Name: e.Name, Err: fault}
}

// use is what a client does with a lease that has reached it in time.
func (s *sim) use(l lease.Record) {
	if b := s.world.browsers[l.Surface]; b != nil {
		b.used, b.untidy = true, !s.check.isRetained(l.Surface)
	}
	if d := s.world.desktops[l.Desktop]; d != nil {
		d.used = true
		if s.chance(s.plan.litter) {
			d.windows = true
			s.after(s.span(20*time.Second), func() { s.closeWindows(l.Desktop) })
		}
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
		// A start that fails leaves its process behind.
		s.background(func(fault error) lease.Event {
			return lease.SurfaceStarted{Surface: id, Handle: "of " + string(id), Err: fault}
		})
	})
}

func (s *sim) tend(id lease.SurfaceID, tidy bool) {
	s.background(func(fault error) lease.Event {
		if b := s.world.browsers[id]; b == nil {
			fault = errFault
		} else if tidy && fault == nil {
			b.untidy = false
		}
		return lease.SurfaceTended{Surface: id, Err: fault}
	})
}

func (s *sim) stop(id lease.SurfaceID) {
	delete(s.broker.launching, id)
	s.background(func(fault error) lease.Event {
		if fault == nil || s.chance(0.3) { // one that errs may have worked
			delete(s.world.browsers, id)
		}
		return lease.SurfaceStopped{Surface: id, Err: fault}
	})
}

// list may name a browser that has long gone, and may leave each one out, once.
func (s *sim) list(fault error) lease.Event {
	if fault != nil {
		return lease.SurfacesListed{Err: fault}
	}
	var listing []lease.SurfaceRecord
	for _, id := range keys(s.world.browsers) {
		if b := s.world.browsers[id]; !b.hidden && s.chance(s.plan.lie/5) {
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
	s.world.browsers[orphan.ID] = &browser{SurfaceRecord: orphan, hidden: true}
}
