//go:build linux

// Package soak runs the real programs while their parts are killed or frozen, and their files deleted, at random.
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

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

var (
	duration = flag.Duration("duration", 16*time.Second, "how long to go on causing faults")
	least    = flag.Int("runs", 10, "the fewest runs that count as a soak")
)

func TestMain(m *testing.M) { rig.Main(m) }

const slots, workers = 4, 6

var profiles = []string{"ada", "grace", "Work (José)"}

const firefoxProfile = "edith"

// withFirefox reports whether the soak is long enough for Firefox, whose starts would take up all of a short one.
func withFirefox() bool { return *duration >= time.Minute }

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
	rig.Need(t, "sway")
	s := &soak{Rig: rig.New(t), t: t, claims: t.TempDir(), tally: map[string]int{}}
	s.Write(s.Home+"/config.toml", fmt.Sprintf("max = %d\nbrowsers = 3\nidle-ttl = '3s'\n", slots))
	s.Broker()
	s.logIn()

	// A single broker must run for the whole second half, so that any leak shows.
	s.storm(*duration/2, slices.Concat(faultsOfParts, faultsOfBroker))
	before := s.measure()
	s.storm(*duration/2, faultsOfParts)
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
	var expected []string
	if withFirefox() {
		expected = append(expected, "runs that succeeded with Firefox")
	}
	for _, f := range slices.Concat(faultsOfParts, faultsOfBroker) {
		expected = append(expected, f.name)
	}
	for _, victim := range runVictims {
		expected = append(expected, "kills: "+victim)
	}
	for _, name := range expected {
		if s.tally[name] == 0 && *duration >= 5*time.Minute { // a short soak may miss some by chance
			t.Errorf("there were no %s", name)
		}
	}
}

func (s *soak) storm(length time.Duration, faults []fault) {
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
		f := pick(faults)
		all.Go(func() {
			if f.cause(s) {
				s.count(f.name)
			}
		})
	}
	all.Wait()
}

func pick[T any](among []T) T { return among[rand.IntN(len(among))] }

func randomRun() (flags []string, profile string) {
	switch n := rand.IntN(100); {
	case n < 1 && withFirefox():
		flags = pick([][]string{{"--firefox"}, {"--firefox", "--headless"}, {"--firefox", "--headless", "--copy", "--profile", firefoxProfile}})
	case n < 2 && withFirefox():
		profile = firefoxProfile
		flags = []string{"--firefox", "--headless", "--profile", profile}
	case n < 10:
		flags = []string{"--wayland", "--screen", "640x480", "--port", "A"}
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
	if rand.IntN(10) == 0 { // without the timeout, the command's daemon would keep a detached lease for ever
		flags = append(flags, "--detach", "--timeout", "700ms")
	}
	return flags, profile
}

// runVictims are the processes of a run that may be killed. Those joined by "and" are killed together,
// the innermost first, because the death of a wrapper would let its stopped shim continue.
var runVictims = []string{"wrapper", "wrapper early", "shim", "command", "shim and wrapper", "command and shim and wrapper"}

// run makes one run, and now and then kills some of its processes.
func (s *soak) run() {
	flags, profile := randomRun()
	var said strings.Builder
	cmd := s.Command("offstage", "run", flags, "--", rig.Program("fixture"), "tenant", s.claims, profile)
	output, theirs, err := os.Pipe()
	if err == nil {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, &said, rig.Timeout
		err = cmd.Start()
		_ = theirs.Close()
		defer output.Close()
	}
	if err != nil {
		s.t.Error(err)
		return
	}
	defer time.AfterFunc(3*rig.Timeout, func() { s.t.Errorf("%v hangs", cmd.Args); _ = cmd.Process.Kill() }).Stop()

	var victim, line string
	if rand.IntN(4) == 0 {
		victim = pick(runVictims)
	}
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
			pids := map[string]int{"command": command, "shim": above[0], "wrapper": above[1]}
			var victims []int
			for name := range strings.SplitSeq(victim, " and ") {
				victims = append(victims, pids[name])
			}
			killTogether(victims)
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
		if s.count("runs that succeeded"); slices.Contains(flags, "--firefox") {
			s.count("runs that succeeded with Firefox")
		}
	default:
		lines := strings.Split(strings.TrimSpace(said.String()), "\n")
		s.count(fmt.Sprintf("runs that failed: %.56s", regexp.MustCompile(`\d+|\(.*?\)|".*?"`).ReplaceAllString(lines[len(lines)-1], "…")))
	}
}
