package lease_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

func (w *world) print(format string, args ...any) {
	fmt.Fprintf(&w.out, "  %s%s\n", w.stamp, fmt.Sprintf(format, args...))
}

// printIf prints a line about routine work, but only if the scenario has named its kind in show or slow.
func (w *world) printIf(kind, format string, args ...any) {
	if slices.Contains(w.shown, kind) || slices.Contains(w.slow, kind) {
		w.print(format, args...)
	}
}

// fields formats pairs of names and values, leaving out those that are zero.
func fields(pairs ...any) string {
	var b strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		switch value := fmt.Sprint(pair[1]); value {
		case "", "0", "[]", "false":
		case "true":
			fmt.Fprintf(&b, " %s", pair[0])
		default:
			fmt.Fprintf(&b, " %s=%s", pair[0], value)
		}
	}
	return readable(b.String())
}

// readable spells out the character that begins the name of a private profile, or a name of a user's.
func readable(s string) string {
	return strings.NewReplacer("\uFFFDlease ", "private-", "\uFFFDuser ", "").Replace(s)
}

func (w *world) printEffect(effect lease.Effect) {
	switch e := effect.(type) {
	case lease.Reply:
		w.printReply(e)
		if e.Granted {
			for _, warning := range e.Lease.Warnings {
				w.print("warning: %s", warning)
			}
		}
	case lease.Notice:
		switch {
		case slices.Contains([]string{protocol.EventGranted, protocol.EventHeld, protocol.EventRefused, protocol.EventUnparked}, e.Event.Event) && e.Event.Reason != "restored",
			e.Event.Event == protocol.EventSurface && e.Event.State != "stopped":
			w.printIf("notices", "* %s", e.Event.Message) // a reply or an effect already shows this
		default:
			w.print("* %s", e.Event.Message)
		}
	case lease.AllowUser:
		w.printIf("access", "accept the token of %s", e.User.Name)
	case lease.DenyUser:
		w.print("refuse the token of %s", e.Name)
	case lease.Unwatch:
		w.print("unwatch %d", e.Process.PID)
	case lease.EndTree:
		w.print("end the tree under %d", e.Shim.PID)
	case lease.EndStrays:
		w.print("end the strays marked %s%s", e.Tree.Mark, fields("late", e.Late))
	case lease.Keep:
		var pids []int
		for _, p := range e.Holders {
			pids = append(pids, p.PID)
		}
		w.printIf("keep", "keep%s", fields("desktop", e.Desktop, "surface", e.Surface, "for", pids, "until", clock(e.Until)))
	case lease.Probe:
		w.printIf("probe", "probe %d%s", e.Lease, fields("ports", e.Ports, "returning", e.Returning))
	case lease.Open:
		w.printIf("open", "open %d%s", e.Lease.ID, fields("cdp-port", e.Lease.CDPPort, "after", e.LastCDPPort))
	case lease.Close:
		w.printIf("open", "close %d", e.Lease)
	case lease.CutOff:
		w.printIf("access", "cut off %d: %s", e.Lease, e.Why)
	case lease.EndViewers:
		w.printIf("access", "end the viewers of%s: %s",
			fields("lease", e.Subject.Lease, "slot", e.Subject.Slot, "browser", e.Subject.Surface, "browser-only", e.BrowserOnly), e.Why)
	case lease.Suspend:
		w.print("suspend %d", e.Lease)
	case lease.PrepareDesktop:
		w.print("prepare %s%s", e.Name, fields("screen", strings.TrimPrefix(e.Spec.Screen, lease.DefaultScreen),
			"dpi", e.Spec.DPI, "wm", e.Spec.WM, "kind", e.Spec.Kind, "scale", e.Spec.Scale, "clear", e.Clear, "early", e.Early))
	case lease.CheckDesktop:
		w.printIf("check-desktop", "check %s", e.Name)
	case lease.StopDesktop:
		w.print("stop %s", e.Name)
	case lease.AwaitEmpty:
		w.print("await empty %s", e.Name)
	case lease.ClearDesktop:
		w.print("clear %s", e.Name)
	case lease.DropDesktop:
		w.print("drop %s", e.Name)
	case lease.StartSurface:
		w.print("start %s%s", e.Surface.ID, fields("profile", e.Surface.Profile, "copy-of", e.Surface.CopyOf, "headless", e.Surface.Headless,
			"with", e.Surface.Details(), "tz", e.Surface.Env.TZ, "logins", len(e.Logins), "confined", e.Surface.Confined))
	case lease.CheckSurface:
		w.print("check %s", e.Surface.ID)
	case lease.SaveCookies:
		w.printIf("save", "save the cookies of %s", e.Surface.ID)
	case lease.TidySurface:
		w.print("tidy %s", e.Surface.ID)
	case lease.StopSurface:
		w.print("stop %s: %s%s", e.Surface.ID, e.Surface.Reason, fields("untidy", e.Surface.Untidy))
	case lease.ListSurfaces:
		w.printIf("list", "list")
	case lease.SaveState:
		w.printIf("state", "save the state of %s", e.Surface.ID)
	case lease.Park:
		w.printIf("access", "disconnect the clients of %d", e.Lease)
	case lease.Unpark:
		w.print("point %d at %s%s", e.Lease, e.Surface.ID, fields("tabs", e.Tabs))
	case lease.ListProfiles:
		w.print("list the profiles")
	case lease.EraseProfile:
		w.print("erase %s", readable(e.Name))
	default:
		w.t.Fatalf("cannot print %T", effect)
	}
}

func (w *world) printReply(r lease.Reply) {
	answer := "ok"
	switch {
	case r.Err != nil:
		answer = fmt.Sprintf("%s: %s", string(r.Err.Code), r.Err.Message)
	case r.Lease != nil:
		answer = formatLease(*r.Lease)
	case r.Answer != nil:
		answer = "answered" + fields("declined", r.Answer.Declined, "reply", r.Answer.Reply)
	}
	if r.Durable && slices.Contains(w.shown, "store") {
		answer += ", once stored"
	}
	w.print("%s <- %s", w.tickets[r.Ticket-1], answer)
}

func formatLease(l lease.Record) string {
	var pids []int
	for _, h := range l.Holds {
		pids = append(pids, h.PID)
	}
	return fmt.Sprint("lease ", l.ID, fields("slot", l.Slot, "desktop", l.Desktop, "ports", l.Ports, "surface", l.Surface,
		"takers", l.Takers, "profile", l.Profile, "holds", pids, "expires", clock(l.Expires), "revoked", l.Revoked, "starting", l.Starting,
		"name", l.Name, "on-demand", l.OnDemand != nil, "tabs", l.Tabs, "log", l.Log))
}

func formatWrite(write lease.Write) string {
	switch w := write.(type) {
	case lease.PutLease:
		return formatLease(w.Lease)
	case lease.DropLease:
		return fmt.Sprintf("lease %d ended", w.Lease)
	case lease.PutSurface:
		return fmt.Sprintf("%s %s%s", w.Surface.ID, w.Surface.State, fields("retained", w.Surface.Retained, "reason", w.Surface.Reason))
	case lease.DropSurface:
		return fmt.Sprintf("%s stopped reason=%s at=%s", w.Surface.ID, w.Surface.Reason, clock(w.At))
	case lease.Bar:
		return "bar on " + readable(w.Name)
	case lease.StablePort:
		return fmt.Sprintf("port %d for %s", w.Port, w.Purpose)
	case lease.PutUser:
		return "user " + w.User.Name
	case lease.DropUser:
		return "user " + w.Name + " removed"
	case lease.SetCounter:
		return fmt.Sprintf("counter %s=%d", w.Name, w.Value)
	}
	return fmt.Sprint(write)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Sub(epoch).String()
}

// printStored prints the store's contents, except for counters and leases that have ended.
func (w *world) printStored() {
	var lines []string
	for _, write := range w.store {
		switch write.(type) {
		case lease.PutLease, lease.PutSurface, lease.DropSurface:
			lines = append(lines, formatWrite(write))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		w.print("%s", line)
	}
}

func (w *world) printStatus() {
	v := w.machine.View(w.caller)
	for i, s := range v.Slots {
		v.SetWindows(i, 1) // a window makes an unsettled slot dirty
		w.print("slot %d %s%s", s.Slot, s.State, fields("lease", s.Lease, "unsettled", v.Slots[i].State != s.State))
	}
	for _, l := range v.Leases {
		w.print("lease %d%s", l.Lease, fields("slot", l.Slot, "ports", l.Ports, "connected", l.Connected, "holds", l.Holds, "name", l.Name))
	}
	for _, l := range v.BrowserLeases {
		w.print("browser lease %d%s", l.Lease, fields("surface", l.Surface, "profile", l.Profile, "parked", l.Parked))
	}
	for _, s := range v.Surfaces {
		w.print("%s %s%s", s.Surface, s.State, fields("profile", s.Profile, "retained", s.Retained, "lease", s.Lease, "lapses", s.IdleStop != ""))
	}
	for _, a := range v.Waiters {
		w.print("waiter %s %s%s", a.Tag, a.Priority, fields("lacks", a.Lacks, "blocked-by", a.BlockedBy))
	}
	for _, a := range v.Asks {
		w.print("request %d for help%s: %s", a.ID, fields("leases", a.Leases, "times-out", a.Expires != ""), a.Message)
	}
	if o := v.Others; o != nil {
		w.print("others%s", fields("leases", o.Leases, "leased-browsers", o.LeasedBrowsers, "idle-browsers", o.IdleBrowsers, "waiters", o.Waiters))
	}
	if v.Waiting > 0 {
		w.print("%d waiting for a slot", v.Waiting)
	}
	if w.wake.IsZero() {
		w.print("no tick is due")
	}
}
