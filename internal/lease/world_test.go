package lease_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
)

var (
	errBroken = errors.New("broken")
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// world simulates everything around a scenario's machine. It performs each effect immediately and successfully,
// unless the scenario says otherwise.
type world struct {
	t       *testing.T
	out     strings.Builder
	stamp   string // the time to print before each line, during a wait command
	shown   []string
	slow    []string
	cfg     lease.Config
	machine *lease.Machine
	now     time.Time
	wake    time.Time
	caller  lease.Caller // who gives the present command
	callers map[string]lease.Caller

	ready, held []job
	clients     map[string]*client
	tickets     []string // the client of each ticket; ticket n is at n-1
	store       map[any]lease.Write
	exited      map[int]bool
	occupied    []int
	desktops    map[string]lease.Spec
	windows     map[string]bool
	browsers    map[lease.SurfaceID]lease.SurfaceRecord
	profiles    map[string]bool // the profiles that have data
	tabs        map[lease.SurfaceID][]string
	downloading map[lease.SurfaceID]bool
	connecting  map[lease.Ticket]lease.ID // the connections whose use ends with their reply
}

type client struct {
	conn  lease.ConnID
	asked lease.Ticket
	lease lease.ID
	place int64
}

// job is an effect in flight.
type job struct {
	name   string
	result func(error) lease.Event
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, now: epoch,
		cfg: lease.Config{
			Max: 4, Prefix: "d", FirstPort: 7000, LastPort: 7003, Scrubs: true, Browsers: 4,
			IdleTTL: 10 * time.Minute, SweepInterval: 30 * time.Second, WaitTimeout: 5 * time.Minute, StartTimeout: 2 * time.Minute,
			ParkAfter: time.Minute, ErasesProfiles: true, Catalog: spec.Catalog{Allocator: "local"},
		},
		callers: map[string]lease.Caller{},
		clients: map[string]*client{}, store: map[any]lease.Write{}, exited: map[int]bool{},
		desktops: map[string]lease.Spec{}, windows: map[string]bool{}, browsers: map[lease.SurfaceID]lease.SurfaceRecord{},
		profiles: map[string]bool{}, tabs: map[lease.SurfaceID][]string{}, downloading: map[lease.SurfaceID]bool{}, connecting: map[lease.Ticket]lease.ID{},
	}
}

func (w *world) client(name string) *client {
	if w.clients[name] == nil {
		w.clients[name] = &client{conn: lease.ConnID(len(w.clients) + 1)}
	}
	return w.clients[name]
}

func (w *world) ticket(name string) lease.Ticket {
	w.tickets = append(w.tickets, name)
	return lease.Ticket(len(w.tickets))
}

func (w *world) stored() lease.Stored {
	stored := lease.Stored{Counters: map[string]int64{}}
	for _, write := range w.store {
		switch write := write.(type) {
		case lease.PutLease:
			stored.Leases = append(stored.Leases, write.Lease)
		case lease.PutSurface:
			stored.Surfaces = append(stored.Surfaces, write.Surface)
		case lease.Bar:
			stored.Bars = append(stored.Bars, write)
		case lease.PutUser:
			stored.Users = append(stored.Users, write.User)
		case lease.StablePort:
			stored.Ports = append(stored.Ports, write)
		case lease.SetCounter:
			stored.Counters[write.Name] = write.Value
		}
	}
	slices.SortFunc(stored.Leases, func(a, b lease.Record) int { return int(a.ID - b.ID) })
	slices.SortFunc(stored.Surfaces, func(a, b lease.SurfaceRecord) int { return strings.Compare(string(a.ID), string(b.ID)) })
	slices.SortFunc(stored.Bars, func(a, b lease.Bar) int { return int(a.Number - b.Number) })
	slices.SortFunc(stored.Users, func(a, b lease.User) int { return strings.Compare(a.Name, b.Name) })
	return stored
}

func (w *world) boot() {
	restore := lease.Restore{Stored: w.stored()}
	for _, l := range restore.Leases {
		for _, h := range l.Survivors() {
			if !w.exited[h.PID] {
				restore.Alive = append(restore.Alive, h.Process)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.desktops)) {
		restore.Desktops = append(restore.Desktops, lease.FoundDesktop{Name: name, Spec: w.desktops[name]})
	}
	w.machine, w.ready, w.held = lease.New(w.cfg), nil, nil
	w.step(restore)
	w.settle()
}

func (w *world) step(event lease.Event) {
	out := w.machine.Step(w.now, lease.As{Caller: w.caller, Event: event})
	if len(w.tickets) < 500 { // the check scans everything, which is too slow for the tests of limits
		if err := w.machine.CheckIndexes(); err != nil {
			w.t.Fatalf("%v, after:\n%s", err, &w.out)
		}
	}
	w.wake = out.Wake
	for _, write := range out.Writes {
		w.store[write.Key()] = write
		w.printIf("store", "store %s", formatWrite(write))
	}
	for _, effect := range out.Effects {
		w.printEffect(effect)
		w.perform(effect)
	}
}

func (w *world) perform(effect lease.Effect) {
	switch e := effect.(type) {
	case lease.Reply:
		if e.Lease != nil {
			w.client(w.tickets[e.Ticket-1]).lease = e.Lease.ID
		}
		if id, ok := w.connecting[e.Ticket]; ok {
			w.begin("rest", id, func(error) lease.Event { return lease.Use{Lease: id, Browser: true, Done: true} })
		}
	case lease.AllowUser:
		w.callers[e.User.Name] = lease.Caller{Name: e.User.Name, Admin: e.User.Admin, Hash: e.User.Hash}
	case lease.EndStrays:
		w.begin("strays", e.Tree.Mark, func(error) lease.Event { return lease.StraysEnded{Lease: e.Lease, Mark: e.Tree.Mark} })
	case lease.Notice:
		if e.Event.Ref != "" {
			w.client(e.Event.Ref).place = e.Event.Place
		}
	case lease.Probe:
		w.begin("probe", e.Lease, func(err error) lease.Event {
			busy := slices.DeleteFunc(slices.Clone(e.Ports), func(port int) bool { return !slices.Contains(w.occupied, port) })
			return lease.Probed{Lease: e.Lease, Busy: busy, Err: err}
		})
	case lease.Open:
		port := e.Lease.CDPPort
		if port == 0 && e.Lease.HasAddresses() {
			port = max(e.LastCDPPort, 9000) + 1
		}
		w.begin("open", e.Lease.ID, func(err error) lease.Event { return lease.Opened{Lease: e.Lease.ID, CDPPort: port, Err: err} })
	case lease.PrepareDesktop:
		w.begin("prepare", e.Name, func(err error) lease.Event {
			if err == nil {
				w.desktops[e.Name] = e.Spec
				w.windows[e.Name] = w.windows[e.Name] && !e.Clear
			}
			return lease.DesktopPrepared{Name: e.Name, Dirty: w.windows[e.Name], Starting: e.Early, Err: err}
		})
	case lease.CheckDesktop:
		w.begin("check-desktop", e.Name, func(err error) lease.Event { return lease.DesktopChecked{Name: e.Name, Fit: err == nil} })
	case lease.StopDesktop:
		w.begin("stop-desktop", e.Name, func(error) lease.Event {
			delete(w.desktops, e.Name)
			return lease.DesktopStopped(e)
		})
	case lease.ClearDesktop:
		w.begin("clear", e.Name, func(err error) lease.Event {
			w.windows[e.Name] = err != nil
			return lease.DesktopCleared{Name: e.Name, Err: err}
		})
	case lease.DropDesktop:
		delete(w.desktops, e.Name)
	default:
		w.performOnBrowser(effect)
	}
}

func (w *world) performOnBrowser(effect lease.Effect) {
	maintain := func(kind string, id lease.SurfaceID) {
		w.begin(kind, id, func(err error) lease.Event {
			if _, exists := w.browsers[id]; !exists {
				err = errors.New("no such browser")
			}
			return lease.SurfaceMaintained{Surface: id, Err: err}
		})
	}
	switch e := effect.(type) {
	case lease.StartSurface:
		id := e.Surface.ID
		w.browsers[id], w.profiles[e.Surface.Profile] = e.Surface, true
		w.begin("start", id, func(err error) lease.Event { return lease.SurfaceStarted{Surface: id, Err: err} })
	case lease.CheckSurface:
		maintain("check", e.Surface.ID)
	case lease.TidySurface:
		maintain("tidy", e.Surface.ID)
	case lease.StopSurface:
		w.begin("stop", e.Surface.ID, func(err error) lease.Event {
			if err == nil {
				delete(w.browsers, e.Surface.ID)
			}
			return lease.SurfaceStopped{Surface: e.Surface.ID, Err: err}
		})
	case lease.Unpark:
		if len(e.Tabs) > 0 {
			w.tabs[e.Surface.ID] = e.Tabs
		}
	case lease.SaveState:
		id := e.Surface.ID
		w.begin("state", id, func(err error) lease.Event {
			if err != nil {
				return lease.StateSaved{Lease: e.Lease, Surface: id, Err: err}
			}
			return lease.StateSaved{Lease: e.Lease, Surface: id, Tabs: w.tabs[id], Downloading: w.downloading[id]}
		})
	case lease.ListProfiles:
		w.begin("profiles", "", func(error) lease.Event { return lease.ProfilesListed{Names: slices.Sorted(maps.Keys(w.profiles))} })
	case lease.EraseProfile:
		if !slices.Contains(w.slow, "erase") { // a slow erasure never happens
			delete(w.profiles, e.Name)
		}
	case lease.ListSurfaces:
		var listing []lease.SurfaceRecord // taken now, so that a slow listing is stale when it arrives
		for _, id := range slices.Sorted(maps.Keys(w.browsers)) {
			listing = append(listing, w.browsers[id])
		}
		w.begin("list", "", func(err error) lease.Event {
			if err != nil {
				listing = nil
			}
			return lease.SurfacesListed{Surfaces: listing, Err: err}
		})
	}
}

func (w *world) begin(kind string, what any, result func(error) lease.Event) {
	j := job{name: strings.TrimSpace(fmt.Sprint(kind, " ", what)), result: result}
	if slices.Contains(w.slow, kind) {
		w.held = append(w.held, j)
	} else {
		w.ready = append(w.ready, j)
	}
}

func (w *world) finish(name string, err error) {
	i := slices.IndexFunc(w.held, func(j job) bool { return j.name == name })
	if i < 0 {
		w.t.Fatalf("%q is not in flight after:\n%s", name, &w.out)
	}
	j := w.held[i]
	w.held = slices.Delete(w.held, i, i+1)
	w.step(j.result(err))
}

func (w *world) settle() {
	for steps := 0; len(w.ready) > 0; steps++ {
		if steps > 1000 {
			w.t.Fatalf("the machine never comes to rest:\n%.2000s", &w.out)
		}
		j := w.ready[0]
		w.ready = w.ready[1:]
		w.step(j.result(nil))
	}
}

func (w *world) wait(d time.Duration) {
	until := w.now.Add(d)
	for !w.wake.IsZero() && !w.wake.After(until) {
		if w.wake.After(w.now) {
			w.now = w.wake
		}
		w.stamp = fmt.Sprintf("[%s] ", w.now.Sub(epoch))
		w.step(lease.Tick{})
		w.settle()
	}
	w.now, w.stamp = until, ""
}
