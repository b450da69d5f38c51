package lease_test

import (
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// commands are what a scenario can say. WHO is a client: its name is its tag,
// its connection, and the last lease that it was granted. +x is short for x=true.
var commands = map[string]func(*world, args){
	// config SETTINGS comes first; restart SETTINGS is a crash, and a new broker after down=.
	"config":  restart,
	"restart": restart,
	// show KIND... adds to the output: store, keep, open, probe, list or notices.
	"show": func(w *world, a args) { w.shown = append(w.shown, a.words...) },
	// slow KIND... holds such effects until finish or fail names them, and fast undoes it.
	"slow": func(w *world, a args) { w.slow = append(w.slow, a.words...) },
	"fast": func(w *world, _ args) { w.slow = nil },
	// finish KIND [WHAT], fail KIND [WHAT]
	"finish": func(w *world, a args) { w.finish(strings.Join(a.words, " "), nil) },
	"fail":   func(w *world, a args) { w.finish(strings.Join(a.words, " "), errBroken) },
	// wait DURATION ticks whenever the machine asks; oversleep does not.
	"wait":      func(w *world, a args) { w.wait(word[time.Duration](a, 0)) },
	"oversleep": func(w *world, a args) { w.now = w.now.Add(word[time.Duration](a, 0)) },
	"status":    func(w *world, _ args) { w.printStatus() },
	"stored":    func(w *world, _ args) { w.printStored() },

	// What clients do. Those on a lease are COMMAND WHO, with by=WHO for another's connection.
	"ask":    ask,
	"cancel": func(w *world, a args) { w.step(lease.Cancel{Ticket: w.client(a.words[0]).asked}) },
	"close":  func(w *world, a args) { w.step(lease.Disconnect{Conn: w.client(a.words[0]).conn}) },
	"attach": onLease(func(c call) lease.Event {
		attach := lease.Attach{Ticket: c.ticket, Conn: c.conn, Lease: c.lease}
		option(c.args, "pid", &attach.Client)
		return attach
	}),
	"release": onLease(func(c call) lease.Event {
		return lease.Release{Ticket: c.ticket, Conn: c.conn, Lease: c.lease}
	}),
	"inspect": onLease(func(c call) lease.Event { return lease.Inspect{Ticket: c.ticket, Lease: c.lease} }),
	"end":     onLease(func(c call) lease.Event { return lease.End{Ticket: c.ticket, Lease: c.lease} }),
	"renew": onLease(func(c call) lease.Event {
		renew := lease.Renew{Ticket: c.ticket, Lease: c.lease}
		option(c.args, "ttl", &renew.TTL)
		return renew
	}),
	// hold WHO PID [+shim] [runner=PID]
	"hold": onLease(func(c call) lease.Event {
		pid := word[int](c.args, 1)
		hold := lease.Hold{Ticket: c.ticket, Conn: c.conn, Lease: c.lease, Gone: c.w.exited[pid]}
		hold.Holder.PID = pid
		option(c.args, "shim", &hold.Holder.Shim)
		option(c.args, "runner", &hold.Runner.PID)
		return hold
	}),
	// dismiss KEY [lease=N] [+bar]
	"dismiss": func(w *world, a args) {
		dismiss := lease.Dismiss{Ticket: w.ticket("dismiss"), Key: a.words[0]}
		option(a, "lease", &dismiss.Lease)
		option(a, "bar", &dismiss.Bar)
		w.step(dismiss)
	},
	// A CDP client of WHO's lease comes, or leaves.
	"visit": func(w *world, a args) { w.step(lease.Visit{Lease: w.client(a.words[0]).lease}) },
	"leave": func(w *world, a args) { w.step(lease.Visit{Lease: w.client(a.words[0]).lease, Left: true}) },
	"end-slot": func(w *world, a args) {
		w.step(lease.ClearSlot{Ticket: w.ticket("end-slot"), Slot: word[int](a, 0)})
	},
	// end-surface ID [+if-idle]
	"end-surface": func(w *world, a args) {
		w.step(lease.EndSurface{Ticket: w.ticket("end-surface"), Surface: word[lease.SurfaceID](a, 0), IfIdle: option(a, "if-idle", new(false))})
	},
	"end-idle":   func(w *world, _ args) { w.step(lease.EndSurface{Ticket: w.ticket("end-idle")}) },
	"shutdown":   func(w *world, _ args) { w.step(lease.Shutdown{Ticket: w.ticket("shutdown")}) },
	"successor":  func(w *world, a args) { w.print("%v", w.machine.CheckSuccessor(a.words[0])) },
	"unfinished": func(w *world, _ args) { w.print("%v", w.machine.Unfinished()) },

	// outage [+over] is the loss of a store that another broker could take, or its return.
	"outage": func(w *world, a args) {
		if option(a, "over", new(false)) {
			w.step(lease.Outage{})
		} else {
			w.step(lease.Outage{Err: errBroken})
		}
	},

	// What happens to processes, ports and desktops.
	"exit": func(w *world, a args) {
		w.exited[word[int](a, 0)] = true
		w.step(lease.Exited{Process: lease.Process{PID: word[int](a, 0)}})
	},
	"occupy":  func(w *world, a args) { w.occupied = append(w.occupied, word[int](a, 0)) },
	"windows": func(w *world, a args) { w.windows[a.words[0]] = true },
	"empty": func(w *world, a args) {
		delete(w.windows, a.words[0])
		w.step(lease.DesktopEmptied{Name: a.words[0]})
	},
	"lose": func(w *world, a args) { w.step(lease.DesktopLost{Name: a.words[0], Err: errBroken}) },

	// What happens to browsers. The machine is told of a crash, and of no other.
	"crash": func(w *world, a args) {
		delete(w.browsers, word[lease.SurfaceID](a, 0))
		w.step(lease.SurfaceDied{Surface: word[lease.SurfaceID](a, 0), Err: errBroken})
	},
	"vanish": func(w *world, a args) { delete(w.browsers, word[lease.SurfaceID](a, 0)) },
	"appear": func(w *world, a args) {
		orphan := lease.SurfaceRecord{ID: word[lease.SurfaceID](a, 0)}
		option(a, "profile", &orphan.Profile)
		w.browsers[orphan.ID] = orphan
	},
}

func restart(w *world, a args) {
	option(a, "max", &w.cfg.Max)
	option(a, "prefix", &w.cfg.Prefix)
	option(a, "first-port", &w.cfg.FirstPort)
	option(a, "last-port", &w.cfg.LastPort)
	option(a, "spares", &w.cfg.Spares)
	option(a, "scrubs", &w.cfg.Scrubs)
	option(a, "browsers", &w.cfg.Browsers)
	option(a, "idle-ttl", &w.cfg.IdleTTL)
	option(a, "sweep", &w.cfg.SweepInterval)
	option(a, "allocator", &w.cfg.Allocator)
	option(a, "fixed", &w.cfg.Fixed)
	option(a, "browsers-only", &w.cfg.BrowsersOnly)
	var down time.Duration
	option(a, "down", &down)
	w.now = w.now.Add(down)
	var exited int
	if option(a, "exited", &exited) {
		w.exited[exited] = true
	}
	w.boot()
}

// ask WHO OPTIONS. With ttl= it comes over HTTP, and has no connection.
func ask(w *world, a args) {
	c := w.client(a.words[0])
	r := lease.Request{Conn: c.conn}
	r.Tag = a.words[0]
	option(a, "tag", &r.Tag)
	option(a, "screen", &r.Screen)
	option(a, "wm", &r.WM)
	option(a, "any-slot", &r.AnySlot)
	option(a, "ports", &r.Ports)
	option(a, "wait", &r.Wait)
	option(a, "wait-ms", &r.WaitMS)
	option(a, "priority", &r.Priority)
	option(a, "key", &r.Key)
	option(a, "folder", &r.Folder)
	option(a, "hosted", &r.Hosted)
	if option(a, "ttl", &r.TTL) {
		r.Conn, c.conn = 0, 0
	}
	var desktop, browser bool
	if option(a, "desktop", &desktop) {
		r.Desktop = &desktop
	}
	var ancestor int
	if option(a, "inside", &ancestor) {
		r.Ancestors = []int{ancestor}
	}
	var b protocol.BrowserRequest
	if slices.Contains([]bool{
		option(a, "browser", &browser), option(a, "profile", &b.Profile), option(a, "copy", &b.Copy),
		option(a, "headless", &b.Headless), option(a, "retain", &b.Retain),
	}, true) {
		r.Browser = &b
	}
	c.asked = w.ticket(a.words[0])
	w.step(lease.Acquire{Ticket: c.asked, Request: r})
}

// call is a command about a lease.
type call struct {
	w      *world
	args   args
	ticket lease.Ticket
	conn   lease.ConnID
	lease  lease.ID
}

func onLease(event func(call) lease.Event) func(*world, args) {
	return func(w *world, a args) {
		by := a.words[0]
		option(a, "by", &by)
		w.step(event(call{w: w, args: a, ticket: w.ticket(by), conn: w.client(by).conn, lease: w.client(a.words[0]).lease}))
	}
}
