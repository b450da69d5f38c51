//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

func init() { register("artifacts", artifacts) }

// artifacts compares passing runs of ten seconds with and without --artifacts. They take turns, and their screens are still.
func artifacts(l *lab) (figures []figure) {
	const length, rounds = 10 * time.Second, 3
	page := `const browser = await (await import("puppeteer-core")).connect({ browserWSEndpoint: process.env.OFFSTAGE_CDP_WS });
		await (await browser.pages())[0].goto("data:text/html,<h1>still");
		setTimeout(() => browser.disconnect(), 10_000 - performance.now());`
	for _, c := range []struct {
		what string
		args []string
	}{
		{"an xterm", []string{"--", "xterm", "-e", "sleep", "10"}},
		// A profile's browser outlasts the run, so its processor time can be read afterwards.
		{"a page in a headed browser", []string{"--profile", "bench", "--", "node", "--input-type=module", "-e", page}},
	} {
		l.run("offstage", slices.Concat([]string{"run"}, c.args[:slices.Index(c.args, "--")], []string{"--", "sleep", "3"})...)
		var wall, busy [2][]time.Duration
		for range rounds {
			for i, flags := range [][]string{{"run"}, {"run", "--artifacts", filepath.Join(l.home, "evidence")}} {
				before := l.processorTime()
				wall[i] = append(wall[i], l.run("offstage", slices.Concat(flags, c.args)...))
				l.sleep(time.Second) // for the desktop or browser to be reset
				busy[i] = append(busy[i], l.processorTime()-before)
			}
		}
		added := median(busy[1]) - median(busy[0])
		figures = append(figures, figure{
			what: c.what + " for 10 s, wall time (median)", ours: ms(median(wall[1])), peer: ms(median(wall[0])) + " without --artifacts",
			target: "under 10% more", met: median(wall[1]) < median(wall[0])*11/10,
		}, figure{
			what: "the same, processor time of every process", ours: ms(median(busy[1])), peer: ms(median(busy[0])) + " without --artifacts",
			target: "under 10% of the 10 s more", met: added < length/10,
		})
	}
	return figures
}

// processorTime returns the time used so far by the commands that have exited, and by the broker and all that it has started.
func (l *lab) processorTime() time.Duration {
	var commands syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &commands))
	total := time.Duration(commands.Utime.Nano() + commands.Stime.Nano())
	inLab := func(pid int) bool {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return bytes.Contains(environ, []byte("OFFSTAGE_HOME="+l.home+"\x00"))
	}
	entries, err := os.ReadDir("/proc")
	check(err)
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid == 0 || !inLab(pid) && !slices.ContainsFunc(proc.Ancestors(pid), inLab) {
			continue
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		// After the name come eleven other fields, and then the user and system ticks of the process and of its dead children.
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 15 {
			for _, field := range fields[11:15] {
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return total
}
