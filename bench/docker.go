//go:build linux

package main

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("docker", dockerSpare) }

// dockerSpare measures the time from a lease request to the first CDP reply, with and without a spare container.
func dockerSpare(l *lab) []figure {
	if os.Getenv("DOCKER_HOST") != "unix://"+os.Getenv("LAB")+"/docker.sock" || os.Getenv("LAB") == "" {
		return l.runWithEngine("docker")
	}
	measure := func(spares int) time.Duration {
		const rounds = 9
		l.run("offstaged", "start", "--allocator", "docker", "--spares", strconv.Itoa(spares))
		defer l.run("offstage", "stop")
		c := l.connect()
		var took []time.Duration
		for range 1 + rounds {
			began := time.Now()
			grant, err := c.Lease(l.ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}})
			check(err)
			check(devtools.With(l.ctx, grant.Browser.CDPURL, (*devtools.Conn).Check))
			took = append(took, time.Since(began))
			check(c.Release(l.ctx, grant.Lease))
			l.await(c, func(s protocol.Status) bool {
				return len(s.Surfaces) == spares && (spares == 0 || s.Surfaces[0].State == protocol.SurfaceReady)
			})
			l.sleep(time.Second) // a browser is busy for a while after it has started
		}
		return median(took[1:]) // skip the first lease, which finds no spare
	}
	return []figure{faster("the first CDP reply from a spare container (median)", measure(1), "a cold container", measure(0), 10)}
}

// runWithEngine runs the named benchmark again under scripts/lab.sh, which starts the engine of the same name. It
// parses the figures from the output.
func (l *lab) runWithEngine(name string) (figures []figure) {
	self, err := os.Executable()
	check(err)
	cmd := l.command("scripts/lab.sh", name, self, "-bin", l.bin, "^"+name+"$")
	cmd.Stderr = os.Stderr
	table, err := cmd.Output()
	check(err)
	gap := regexp.MustCompile(` {3,}`)
	for line := range strings.Lines(string(table)) {
		if cells := gap.Split(strings.TrimSpace(line), -1); cells[0] == name {
			figures = append(figures, figure{what: cells[1], ours: cells[2], peer: cells[3], target: cells[4], met: cells[5] == "met"})
		}
	}
	return figures
}
