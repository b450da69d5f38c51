package lease_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// commands are the commands that a scenario can use. WHO is a client's name, which stands for its tag, its
// connection, and the last lease that it was granted. +x is short for x=true. With as=USER, any command is that of
// a named user, and with only=LEASE, that of somebody who has a link to that lease.
var commands = map[string]func(*world, args){
	// config SETTINGS configures the first broker, and must come first. restart SETTINGS crashes the broker, and
	// starts a new one after the duration given by down=.
	"config":  restart,
	"restart": restart,
	// show KIND... adds a kind of line to the output: store, keep, open, probe, list, save, state, access or notices.
	"show": func(w *world, a args) { w.shown = append(w.shown, a.words...) },
	// slow KIND... keeps effects of those kinds in flight until finish or fail names them. fast undoes slow.
	"slow": func(w *world, a args) { w.slow = append(w.slow, a.words...) },
	"fast": func(w *world, _ args) { w.slow = nil },
	// finish KIND [WHAT], fail KIND [WHAT]
	"finish": func(w *world, a args) { w.finish(strings.Join(a.words, " "), nil) },
	"fail":   func(w *world, a args) { w.finish(strings.Join(a.words, " "), errBroken) },
	// wait DURATION advances the clock, and sends each Tick that the machine asks for. oversleep sends none.
	"wait":      func(w *world, a args) { w.wait(word[time.Duration](a, 0)) },
	"oversleep": func(w *world, a args) { w.now = w.now.Add(word[time.Duration](a, 0)) },
	"status":    func(w *world, _ args) { w.printStatus() },
	"stored":    func(w *world, _ args) { w.printStored() },

	// These commands are clients' actions. Those that act on a lease have the form COMMAND WHO. Add by=WHO to use
	// another client's connection.
	"ask":    ask,
	"cancel": func(w *world, a args) { w.step(lease.Cancel{Ticket: w.client(a.words[0]).asked}) },
	"close":  func(w *world, a args) { w.step(lease.Disconnect{Conn: w.client(a.words[0]).conn}) },
	"attach": onLease(func(c call) lease.Event {
		attach := lease.Attach{Ticket: c.ticket, Conn: c.conn, Lease: c.lease}
		option(c.args, "pid", &attach.Client)
		option(c.args, "log", &attach.Log)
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
	// hold WHO PID [+shim] [runner=PID] [mark=TEXT]
	"hold": onLease(func(c call) lease.Event {
		pid := word[int](c.args, 1)
		hold := lease.Hold{Ticket: c.ticket, Conn: c.conn, Lease: c.lease, Gone: c.w.exited[pid]}
		hold.Holder.PID = pid
		option(c.args, "shim", &hold.Holder.Shim)
		option(c.args, "runner", &hold.Runner.PID)
		option(c.args, "mark", &hold.Tree.Mark)
		return hold
	}),
	// dismiss KEY [lease=N] [+bar]
	"dismiss": func(w *world, a args) {
		dismiss := lease.Dismiss{Ticket: w.ticket("dismiss"), Key: a.words[0]}
		option(a, "lease", &dismiss.Lease)
		option(a, "bar", &dismiss.Bar)
		w.step(dismiss)
	},
	// visit and leave connect and disconnect a CDP client of WHO's lease.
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
	"occupancy":  func(w *world, _ args) { w.print("%s", []string{"empty", "warm", "busy"}[w.machine.Occupancy()]) },
	"unfinished": func(w *world, _ args) { w.print("%v", w.machine.Unfinished()) },

	// use and rest begin and end a use of WHO's browser. With +watch, the use does not need the browser.
	"use":  func(w *world, a args) { use(w, a, false) },
	"rest": func(w *world, a args) { use(w, a, true) },
	// keep-pages WHO [awake=SECONDS]
	"keep-pages": onLease(func(c call) lease.Event {
		keep := lease.KeepPages{Ticket: c.ticket, Lease: c.lease}
		option(c.args, "awake", &keep.AwakeMS)
		keep.AwakeMS *= 1000
		return keep
	}),
	// take-over ID and hand-back ID begin and end a person's control of an idle browser.
	"take-over": func(w *world, a args) { w.step(lease.Control{Surface: word[lease.SurfaceID](a, 0)}) },
	"hand-back": func(w *world, a args) { w.step(lease.Control{Surface: word[lease.SurfaceID](a, 0), Done: true}) },
	// connect WHO [by=WHO] [+busy] connects a CDP client. Unless it is busy, its use ends with the reply.
	"connect": connect,
	// help WHO [LEASE-HOLDER...] [timeout=DURATION] [message=TEXT] asks a person for help.
	"help": help,
	// answer WHO|ID [+decline] [reply=TEXT]
	"answer": answer,
	"lookup": func(w *world, a args) {
		if id, err := w.machine.Named(w.caller, a.words[0]); err != nil {
			w.print("%v", err)
		} else {
			w.print("lease %d", id)
		}
	},
	// locate WHO [+desktop] prints what a viewer of WHO's lease would see.
	"locate": func(w *world, a args) {
		at, err := w.machine.Locate(w.caller, lease.Subject{Lease: w.client(a.words[0]).lease, Desktop: option(a, "desktop", new(false))})
		if err != nil {
			w.print("%v", err)
		} else {
			w.print("%s%s", at.Desktop, at.Surface.ID)
		}
	},

	// add-user NAME [browsers=N] [+admin]
	"add-user": func(w *world, a args) {
		add := lease.AddUser{Ticket: w.ticket("add-user")}
		add.User.Name, add.User.Hash = a.words[0], fmt.Sprint("hash ", add.Ticket)
		option(a, "browsers", &add.User.Browsers)
		option(a, "admin", &add.User.Admin)
		w.step(add)
	},
	"remove-user": func(w *world, a args) { w.step(lease.RemoveUser{Ticket: w.ticket("remove-user"), Name: a.words[0]}) },

	// outage reports that a shared store has become unreachable. With +over, it reports that the store is back.
	"outage": func(w *world, a args) {
		if option(a, "over", new(false)) {
			w.step(lease.Outage{})
		} else {
			w.step(lease.Outage{Err: errBroken})
		}
	},

	// These commands change processes, ports and desktops.
	"exit": func(w *world, a args) {
		w.exited[word[int](a, 0)] = true
		w.step(lease.Exited{Process: lease.Process{PID: word[int](a, 0)}})
	},
	"occupy":  func(w *world, a args) { w.occupied = append(w.occupied, word[int](a, 0)) },
	"vacate":  func(w *world, _ args) { w.occupied = nil },
	"windows": func(w *world, a args) { w.windows[a.words[0]] = true },
	"empty": func(w *world, a args) {
		delete(w.windows, a.words[0])
		w.step(lease.DesktopEmptied{Name: a.words[0]})
	},
	"lose": func(w *world, a args) { w.step(lease.DesktopLost{Name: a.words[0], Err: errBroken}) },

	// These commands change browsers. Only crash and interrupt are reported to the machine.
	"crash": func(w *world, a args) {
		delete(w.browsers, word[lease.SurfaceID](a, 0))
		w.step(lease.SurfaceDied{Surface: word[lease.SurfaceID](a, 0), Err: errBroken})
	},
	"interrupt": func(w *world, a args) {
		w.step(lease.SurfaceStarted{Surface: word[lease.SurfaceID](a, 0), Err: errBroken, Interrupted: true})
	},
	// tabs ID ADDRESS... sets what is open in a browser. download ID begins a download, or with +over ends it.
	"tabs": func(w *world, a args) { w.tabs[word[lease.SurfaceID](a, 0)] = a.words[1:] },
	"download": func(w *world, a args) {
		w.downloading[word[lease.SurfaceID](a, 0)] = !option(a, "over", new(false))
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
	option(a, "fixed-dpi", &w.cfg.FixedDPI)
	option(a, "browsers", &w.cfg.Browsers)
	option(a, "idle-ttl", &w.cfg.IdleTTL)
	option(a, "park-after", &w.cfg.ParkAfter)
	option(a, "erases", &w.cfg.ErasesProfiles)
	option(a, "sweep", &w.cfg.SweepInterval)
	option(a, "allocator", &w.cfg.Allocator)
	option(a, "fixed", &w.cfg.Fixed)
	option(a, "browsers-only", &w.cfg.BrowsersOnly)
	option(a, "trust-members", &w.cfg.TrustMembers)
	if option(a, "containers", new(false)) {
		w.cfg.Catalog.Placement = spec.Container
	}
	var down time.Duration
	option(a, "down", &down)
	w.now = w.now.Add(down)
	var exited int
	if option(a, "exited", &exited) {
		w.exited[exited] = true
	}
	var lost string
	if option(a, "lost", &lost) {
		delete(w.desktops, lost)
	}
	w.boot()
}

// ask implements "ask WHO OPTIONS". With ttl=, the request has no connection, like one that comes over HTTP.
func ask(w *world, a args) {
	c := w.client(a.words[0])
	r := lease.Request{Conn: c.conn}
	r.Tag = a.words[0]
	option(a, "tag", &r.Tag)
	option(a, "screen", &r.Screen)
	option(a, "early", &r.Early)
	option(a, "wm", &r.WM)
	option(a, "kind", &r.DesktopKind)
	option(a, "scale", &r.Scale)
	option(a, "clear", &r.Clear)
	option(a, "any-slot", &r.AnySlot)
	option(a, "ports", &r.Ports)
	option(a, "dpi", &r.DPI)
	option(a, "in", &r.Folder)
	if names := ""; option(a, "stable", &names) { // a list with commas, which needs no desktop
		r.StablePorts, r.Desktop = new(strings.Split(names, ",")), new(false)
	}
	option(a, "wait", &r.Wait)
	option(a, "wait-ms", &r.WaitMS)
	option(a, "priority", &r.Priority)
	option(a, "key", &r.Key)
	option(a, "name", &r.Name)
	option(a, "pid", &r.Client)
	option(a, "open", &r.Open)
	var idle time.Duration
	option(a, "idle", &idle)
	r.IdleMS = idle.Milliseconds()
	if option(a, "returns", new(false)) { // the client asks to be told its place, and sends any that it was given before
		r.Ref, r.Place = a.words[0], c.place
	}
	option(a, "folder", &r.ProfileOnly)
	option(a, "profile-of", &r.ProfileOf)
	option(a, "hosted", &r.Hosted)
	if taker := ""; option(a, "taker", &taker) {
		r.Takers = []string{taker}
	}
	option(a, "other-network", &r.OtherNetwork)
	option(a, "policy", &r.Policy)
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
		option(a, "headless", &b.Headless), option(a, "retain", &b.Retain), option(a, "on-demand", &b.OnDemand),
		option(a, "locale", &b.Locale), option(a, "proxy", &b.Proxy), option(a, "size", &b.Screen),
		option(a, "tz", &b.Env.TZ), option(a, "http-proxy", &b.Env.HTTPProxy), option(a, "engine", &b.Engine),
	}, true) {
		r.Browser = &b
	}
	c.asked = w.ticket(a.words[0])
	w.step(lease.Acquire{Ticket: c.asked, Request: r})
}

func use(w *world, a args, done bool) {
	w.step(lease.Use{Lease: w.client(a.words[0]).lease, Browser: !option(a, "watch", new(false)), Done: done})
}

func connect(w *world, a args) {
	id, by := w.client(a.words[0]).lease, a.words[0]
	option(a, "by", &by)
	ticket := w.ticket(by)
	if w.client(by).asked = ticket; !option(a, "busy", new(false)) {
		w.connecting[ticket] = id
	}
	w.step(lease.Use{Lease: id, Browser: true})
	w.step(lease.Connect{Ticket: ticket, Lease: id})
}

func help(w *world, a args) {
	e := lease.Ask{Ticket: w.ticket(a.words[0]), Conn: w.client(a.words[0]).conn}
	e.Message = "Please log in"
	option(a, "message", &e.Message)
	var timeout time.Duration
	option(a, "timeout", &timeout)
	e.TimeoutMS = timeout.Milliseconds()
	for _, holder := range a.words[1:] {
		e.Leases = append(e.Leases, int64(w.client(holder).lease))
	}
	w.step(e)
}

func answer(w *world, a args) {
	e := lease.Answer{Ticket: w.ticket("answer")}
	if c := w.clients[a.words[0]]; c != nil {
		e.Lease = int64(c.lease)
	} else {
		e.Lease = word[int64](a, 0)
	}
	option(a, "decline", &e.Declined)
	option(a, "reply", &e.Reply)
	w.step(e)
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
