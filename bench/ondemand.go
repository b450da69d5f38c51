//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	register("parked", parkedBrowser)
	register("on-demand", idleOnDemand)
}

// parkedBrowser measures the time until a client can read a page, in a parked browser that had the page open, and in a
// new throwaway for which there is no spare.
func parkedBrowser(l *lab) []figure {
	const rounds = 11
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>Hello</title>") }))
	l.cleanup(site.Close)
	l.run("offstaged", "start", "--spares", "0", "--idle-ttl", "1s")
	c := l.connect()
	lease := func(onDemand bool) protocol.Grant {
		grant, err := c.Lease(l.ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true, OnDemand: onDemand}})
		check(err)
		return grant
	}
	settle := func() {
		l.await(c, func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
		l.sleep(500 * time.Millisecond)
	}
	parked := lease(true)
	readPage(l, parked, site.URL)

	var ours, cold []time.Duration
	for range rounds {
		settle()
		began := time.Now()
		readPage(l, parked, "")
		ours = append(ours, time.Since(began))

		settle()
		began = time.Now()
		fresh := lease(false)
		readPage(l, fresh, site.URL)
		cold = append(cold, time.Since(began))
		check(c.Release(l.ctx, fresh.Lease))
	}
	f := within("a parked browser back at its page (median)", median(ours), "", median(cold), 1.5)
	f.ours, f.peer = fmt.Sprintf("%s (%.2fx)", ms(median(ours)), f.ratio), ms(median(cold))+", a cold throwaway at the same page"
	return []figure{f}
}

// readPage waits until the browser's first tab shows the site. It loads address first, unless that is empty.
func readPage(l *lab, grant protocol.Grant, address string) {
	ctx, cancel := context.WithTimeout(l.ctx, time.Minute)
	defer cancel()
	conn, err := devtools.Dial(ctx, grant.Browser.WSURL)
	check(err)
	defer conn.Close()
	tabs, err := conn.Tabs(ctx)
	check(err)
	session, err := conn.Attach(ctx, tabs[0].ID)
	if check(err); address != "" {
		check(conn.CallIn(ctx, session, "Page.navigate", devtools.Params{"url": address}, nil))
	}
	for {
		var reply struct{ Result struct{ Value string } }
		_ = conn.CallIn(ctx, session, "Runtime.evaluate", devtools.Params{"expression": "document.title"}, &reply)
		if check(ctx.Err()); reply.Result.Value == "Hello" {
			return
		}
	}
}

// idleOnDemand measures the memory of runs whose browser is not in use. It counts all of their processes except the
// command, and what the broker grows by.
func idleOnDemand(l *lab) []figure {
	const count = 10
	c := l.connect()
	pss := func(pid int) float64 { return float64(sumOf("Pss", fmt.Sprintf("/proc/%d/smaps_rollup", pid))) / 1024 }
	total := -pss(c.Hello().PID)
	var runs []int
	for range count {
		run := l.command("offstage", "run", "--on-demand", "--", "sleep", "999")
		check(run.Start())
		l.cleanup(func() { _ = run.Process.Signal(syscall.SIGTERM); _ = run.Wait() })
		runs = append(runs, run.Process.Pid)
	}
	l.await(c, func(s protocol.Status) bool { return len(s.BrowserLeases) == count })
	l.sleep(2 * time.Second)
	for _, pid := range proc.Owned() {
		ours := slices.ContainsFunc(append(proc.Ancestors(pid), pid), func(above int) bool { return slices.Contains(runs, above) })
		if ours && !slices.Contains(proc.Args(pid)[:1], "sleep") || pid == c.Hello().PID {
			total += pss(pid)
		}
	}
	each := total / count
	return []figure{{what: "the memory of an idle on-demand run (PSS, mean of 10)", ours: fmt.Sprintf("%.1f MB", each), target: "under 15 MB", met: each < 15}}
}
