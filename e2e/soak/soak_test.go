//go:build linux

// Package soak runs the real thing while its parts are killed at random.
package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/rig"
)

var (
	duration = flag.Duration("duration", 16*time.Second, "how long to go on killing")
	least    = flag.Int("runs", 10, "the fewest runs that count as a soak")
)

func TestMain(m *testing.M) { rig.Main(m) }

const slots, workers = 4, 6

var profiles = []string{"ada", "grace", "Work (José)"}

type soak struct {
	*rig.Rig
	t      *testing.T
	claims string

	mu    sync.Mutex
	tally map[string]int
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[what]++
}

func TestSoak(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes half a minute")
	}
	rig.Need(t, "chromium")
	s := &soak{Rig: rig.New(t), t: t, claims: t.TempDir(), tally: map[string]int{}}
	s.Write(s.Home+"/config.toml", fmt.Sprintf("max = %d\nbrowsers = 3\nidle-ttl = '3s'\n", slots))
	s.Broker()
	s.logIn()

	// One broker has to last the second half, for its growth to show.
	s.storm(*duration/2, "broker", "X server", "desktop's shim", "browser", "browser's shim")
	before := s.measure()
	s.storm(*duration/2, "X server", "desktop's shim", "browser", "browser's shim")
	s.checkGrowth(before, s.measure())

	s.checkNothingWasShared()
	s.checkLogins()
	s.StopBroker()
	s.checkNothingIsLeft()
	for _, what := range slices.Sorted(maps.Keys(s.tally)) {
		t.Logf("%6d %s", s.tally[what], what)
	}
	if s.tally["runs"] < *least || s.tally["runs that succeeded"] < s.tally["runs"]/4 {
		t.Errorf("too few runs were made, or succeeded")
	}
	for _, victim := range append(slices.Collect(maps.Keys(commandLines)), "wrapper", "wrapper early", "shim", "command") {
		if s.tally["kills: "+victim] == 0 && *duration >= 5*time.Minute { // a short soak may miss some by chance
			t.Errorf("no %s was killed", victim)
		}
	}
}

func (s *soak) storm(length time.Duration, victims ...string) {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				s.run()
			}
		})
	}
	for ; ctx.Err() == nil; time.Sleep(rand.N(2 * time.Second)) {
		s.kill(pick(victims))
	}
	all.Wait()
}

func pick[T any](among []T) T { return among[rand.IntN(len(among))] }

var commandLines = map[string]*regexp.Regexp{
	"broker":         regexp.MustCompile(`offstaged --serve`),
	"X server":       regexp.MustCompile(`^\S*Xvfb `),
	"desktop's shim": regexp.MustCompile(` __shim desktop `),
	"browser":        regexp.MustCompile(`^\S*chrom\S* .*--remote-debugging-pipe`),
	"browser's shim": regexp.MustCompile(` __shim browser `),
}

// kill kills one of this rig's processes of a kind, if it has any.
func (s *soak) kill(kind string) {
	var pids []int
	for pid, line := range s.Processes() {
		if commandLines[kind].MatchString(line) && !strings.Contains(line, "--type=") {
			pids = append(pids, pid)
		}
	}
	if len(pids) > 0 {
		rig.Kill(pick(pids))
		s.count("kills: " + kind)
	}
}

func randomRun() (flags []string, profile string) {
	switch n := rand.IntN(100); {
	case n < 50:
		flags = []string{"--port", "A", "--port", "B"}
	case n < 60:
		flags = []string{"--wm", "--screen", "640x480"}
	case n < 82:
		flags = []string{"--no-desktop", "--port", "A"}
	case n < 86:
		flags = []string{"--headless", "--port", "A"}
	case n < 88:
		flags = []string{"--browser"}
	case n < 90:
		flags = []string{"--headless", "--copy", "--profile", pick(profiles)}
	default:
		profile = pick(profiles)
		flags = []string{"--headless", "--profile", profile}
	}
	if rand.IntN(10) == 0 { // the daemon would keep it for ever
		flags = append(flags, "--detach", "--timeout", "700ms")
	}
	return flags, profile
}

// run makes one run, and now and then kills one of its wrapper, its shim and its command.
func (s *soak) run() {
	flags, profile := randomRun()
	var said strings.Builder
	cmd := s.Command("offstage", "run", flags, "--", rig.Program("fixture"), "tenant", s.claims, profile)
	output, theirs, err := os.Pipe()
	if err == nil {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, &said, rig.Patience
		err = cmd.Start()
		_ = theirs.Close()
		defer output.Close()
	}
	if err != nil {
		s.t.Error(err)
		return
	}
	defer time.AfterFunc(3*rig.Patience, func() { s.t.Errorf("%v hangs", cmd.Args); _ = cmd.Process.Kill() }).Stop()

	victim, line := pick([]string{"wrapper", "wrapper early", "shim", "command", "", "", "", "", "", "", "", "", "", "", "", ""}), ""
	switch {
	case victim == "wrapper early":
		time.Sleep(rand.N(50 * time.Millisecond))
		_ = cmd.Process.Kill()
	case victim == "" || slices.Contains(flags, "--detach"):
		victim = ""
	default:
		_, _ = fmt.Fscanln(output, &line)
		command, _ := strconv.Atoi(line)
		if above := proc.Ancestors(command); len(above) > 1 && above[1] == cmd.Process.Pid {
			rig.Kill(map[string]int{"command": command, "shim": above[0], "wrapper": above[1]}[victim])
		} else {
			victim = "" // it has ended already
		}
	}
	err = cmd.Wait()
	s.count("runs")
	switch {
	case victim != "":
		s.count("kills: " + victim)
	case err == nil:
		s.count("runs that succeeded")
	default:
		lines := strings.Split(strings.TrimSpace(said.String()), "\n")
		s.count(fmt.Sprintf("runs that failed: %.56s", regexp.MustCompile(`\d+|\(.*?\)|".*?"`).ReplaceAllString(lines[len(lines)-1], "…")))
	}
}
