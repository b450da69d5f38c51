//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"
)

func init() {
	register("series", series)
	register("burst", burst)
}

// backToBack times 200 runs with no pause between them, so that the total includes every desktop scrub and the
// broker's start.
func backToBack(l *lab, program string, args ...string) (total time.Duration) {
	for range 200 {
		total += l.run(program, append(args, "xprop", "-root")...)
	}
	l.run("offstage", "stop")
	return total
}

// series compares runs back to back with xvfb-run, and with the same runs on a machine that has 2,000 more processes.
// Each figure is the median of three rounds, in which the three cases take turns.
func series(l *lab) []figure {
	var ours, crowded, peer []time.Duration
	for range 3 {
		ours = append(ours, backToBack(l, "offstage", "run", "--"))
		disperse := crowd(l, 2000)
		crowded = append(crowded, backToBack(l, "offstage", "run", "--"))
		disperse()
		peer = append(peer, backToBack(l, "xvfb-run", "-a"))
	}
	busy := within("the same, with 2,000 unrelated processes", median(crowded), "", median(ours), 1.1)
	busy.ours, busy.peer = fmt.Sprintf("%s (%.2fx)", ms(median(crowded)), busy.ratio), ms(median(ours))+", without them"
	return []figure{faster("xprop -root, 200 back to back from cold", median(ours), "xvfb-run -a", median(peer), 3).aiming(4), busy}
}

// crowd starts idle processes, and returns a function that ends them.
func crowd(l *lab, count int) (disperse func()) {
	var sleepers []*exec.Cmd
	disperse = sync.OnceFunc(func() {
		for _, cmd := range sleepers {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	})
	l.cleanup(disperse)
	for range count {
		cmd := l.command("sleep", "600")
		check(cmd.Start())
		sleepers = append(sleepers, cmd)
	}
	return disperse
}

// burst times runs that all start at once, on a new broker and on one that has its desktops.
func burst(l *lab) []figure {
	const runs, rounds = 32, 5
	together := func(program string, args ...string) time.Duration {
		var all sync.WaitGroup
		errs, began := make([]error, runs), time.Now()
		for i := range runs {
			cmd := l.command(program, args...)
			all.Go(func() { errs[i] = cmd.Run() })
		}
		all.Wait()
		took := time.Since(began)
		if program == "offstage" { // ignore xvfb-run's failures: some of its runs choose the same display
			check(errors.Join(errs...))
		}
		l.sleep(2 * time.Second)
		return took
	}
	var cold, warm, peer []time.Duration
	for range rounds {
		cold = append(cold, together("offstage", "run", "--", "xprop", "-root"))
		warm = append(warm, together("offstage", "run", "--", "xprop", "-root"))
		l.run("offstage", "stop")
		peer = append(peer, together("xvfb-run", "-a", "xprop", "-root"))
	}
	return []figure{
		faster("xprop -root, 32 at once from cold (median)", median(cold), "xvfb-run -a", median(peer), 2),
		faster("xprop -root, 32 at once again (median)", median(warm), "xvfb-run -a", median(peer), 2),
	}
}
