//go:build !darwin

package conformance

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func running(r *rig.Rig) string { return "offstaged: running at " + r.Pipe }

func TestStartStatusAndStop(t *testing.T) {
	r := newRig(t)
	for _, command := range []string{"status", "stop"} {
		rig.Equal(t, command+"'s output with no broker", r.Exits(4, "offstaged", command).Stdout, "")
	}

	started := r.Must("offstaged") // no command means start
	pid := r.Status().Broker.PID
	rig.Equal(t, "the first start", started, fmt.Sprint(running(r), ", pid ", pid))
	rig.Equal(t, "the second start", r.Must("offstaged", "start", "--max", 7), running(r))

	line := r.Must("offstaged", "status")
	rig.Match(t, line, `^\{"ok":true,"broker":\{[^\n]*\}$`)
	broker := rig.Decode[protocol.Status](t, line).Broker
	rig.Equal(t, "the pid", broker.PID, pid)
	rig.Equal(t, "--max, which the second start must ignore", broker.Max, 32)

	rig.Equal(t, "stop's output", r.Must("offstaged", "stop"), ok)
	rig.AwaitGone(t, pid)
	r.Exits(4, "offstaged", "status")
}

func TestAStartStraightAfterAStopGetsANewBroker(t *testing.T) {
	r := newRig(t)
	for range 3 {
		rig.Match(t, r.Must("offstaged", "start"), `, pid \d+$`)
		r.Must("offstaged", "stop")
	}
}

func TestServe(t *testing.T) {
	r := newRig(t)
	first := r.Start("offstaged", "--serve")
	r.AwaitStatus("the broker to serve", func(s protocol.Status) bool { return s.Broker.PID == first.PID })
	rig.Equal(t, "a second broker's output", r.Exits(3, "offstaged", "--serve").Stdout, "")
	rig.Equal(t, "the broker after the second has gone", r.Status().Broker.PID, first.PID)
	r.Must("offstaged", "stop")
	rig.Equal(t, "the broker's output", first.Exits(0).Stdout, "")
}

func TestTwentyStartersGetOneBroker(t *testing.T) {
	r := newRig(t)
	var starters []*rig.Process
	for range 20 {
		starters = append(starters, r.Start("offstaged", "start"))
	}
	said := map[string]int{}
	for _, starter := range starters {
		said[strings.TrimSpace(starter.Exits(0).Stdout)]++
	}
	winner := fmt.Sprint(running(r), ", pid ", r.Status().Broker.PID)
	rig.Equal(t, "what the starters said", said, map[string]int{winner: 1, running(r): 19})
}

func TestACrashedBrokersPipeIsTakenOver(t *testing.T) {
	r, c := serve(t)
	old := r.KillBroker()
	rig.Equal(t, "what a client last heard", c.Rest(), "")
	r.Exits(4, "offstaged", "status")
	if r.Broker() == old {
		t.Fatal("the dead broker answers")
	}
}

// On Windows, a pipe's name exists for as long as a client has a handle to it.
func TestAClientThatStillHasACrashedBrokersPipeOpenIsInNobodysWay(t *testing.T) {
	r, stale := serve(t)
	status(t, stale)
	r.KillBroker()
	pid := r.Broker()
	lease(t, r.Dial(), "")
	r.Exits(3, "offstaged", "--serve")
	rig.Equal(t, "what the old client hears", stale.Rest(), "")
	rig.Check(t, stale.Close())
	rig.Equal(t, "the broker once it has let go", r.Status().Broker.PID, pid)
}

func TestTheBrokerKeepsNoneOfItsStartersFiles(t *testing.T) {
	r := newRig(t)
	var said strings.Builder // not a file, so the wait lasts until every copy of the pipe is closed
	start := r.Command("offstaged", "start")
	start.Stdout, start.Stderr, start.WaitDelay = &said, &said, rig.Timeout
	rig.Check(t, start.Run())
	rig.Match(t, said.String(), `running at`)
}

func TestMistakesInTheCommandLine(t *testing.T) {
	r := newRig(t)
	for _, mistake := range []struct{ args, names string }{
		{"start start", "start"},
		{"start|stop", "stop"},
		{"start|start", "start"},
		{"status|--serve", "--serve"},
		{"Start", "Start"},
		{"--bogus", "--bogus"},
		{"--MAX|3", "--MAX"},
		{"--max=3", "--max=3"},
		{"--max", "--max"},
		{"--max|0", "--max"},
		{"--max|257", "--max"},
		{"--max|+3", "--max"},
		{"--max|-3", "--max"},
		{"--max|3.0", "--max"},
		{"--max|0000003", "--max"},
		{"--max|", "--max"},
		{"--ports|100-200", "--ports"},
		{"--ports|5000", "--ports"},
		{"--ports|5001-5000", "--ports"},
		{"--ports|5000-65536", "--ports"},
		{"--ports|None", "--ports"},
		{"--prefix|", "--prefix"},
		{`--prefix|a\b`, "--prefix"},
		{"--pipe", "--pipe"},
		{"--log", "--log"},
		{"status|--max|0", "--max"},
		{"stop|--ports|x", "--ports"},
		{"--serve|--max|0", "--max"},
		{"--bogus|--help", "--bogus"},
	} {
		result := r.Exits(2, "offstaged", strings.Split(mistake.args, "|"))
		rig.Equal(t, "the output of "+mistake.args, result.Stdout, "")
		rig.Match(t, result.Stderr, `^offstaged: .*`+regexp.QuoteMeta(mistake.names))
		rig.Match(t, result.Stderr, `(?i)usage`)
	}
	r.Exits(4, "offstaged", "status")
}

func TestHelp(t *testing.T) {
	r := newRig(t)
	for _, args := range [][]string{{"--help"}, {"-h"}, {"stop", "--help", "--bogus"}} {
		usage := r.Must("offstaged", args)
		for _, word := range []string{"start", "status", "stop", "--serve", "--pipe", "--prefix", "--max", "--ports", "--log"} {
			rig.Match(t, usage, word)
		}
	}
	r.Exits(4, "offstaged", "status")
}

func TestOptions(t *testing.T) {
	r := newRig(t)
	prefix, log := r.Getenv("OFFSTAGE_PREFIX")+"é ", filepath.Join(r.Dir, "my log.txt")
	r.Must("offstaged", "--max", 9, "--prefix", prefix, "start", "--ports", "1024-1024", "--max", "000256", "--log", log)
	b := r.Status().Broker
	rig.Equal(t, "the settings", []any{b.Pipe, b.Prefix, b.Max, b.Ports, b.Log}, []any{r.Pipe, prefix, 256, "1024-1024", log})
	rig.Equal(t, "the desktop", lease(t, r.Dial(), "").Desktop, prefix+"1")
}

func TestDefaults(t *testing.T) {
	r := newRig(t)
	r.Unsetenv("OFFSTAGE_PORTS")
	r.Unsetenv("OFFSTAGE_PREFIX")
	want := []any{"offstage-", "28000-28999", 32, filepath.Join(r.Home, "offstage.log")}
	if runtime.GOOS == "windows" {
		r.Unsetenv("OFFSTAGE_HOME")
		r.Pipe = `\\.\pipe\tbbroker-` + r.Getenv("USERNAME")
		want = []any{"tbpool-", "48000-48199", 32, filepath.Join(r.Getenv("LOCALAPPDATA"), "tbbroker", "tbbroker.log")}
	}
	r.Broker()
	b := r.Status().Broker
	rig.Equal(t, "the settings", []any{b.Prefix, b.Ports, b.Max, b.Log}, want)
}

func TestEachPipeHasItsOwnBroker(t *testing.T) {
	r, c := serve(t)
	lease(t, c, "")
	name := r.Getenv("OFFSTAGE_PREFIX") + "other"
	r.Exits(4, "offstaged", "status", "--pipe", name)

	t.Cleanup(func() { r.Run("offstaged", "stop", "--pipe", name) })
	started := r.Must("offstaged", "start", "--pipe", name, "--prefix", name)
	path := rig.Match(t, started, `running at (.*`+name+`.*), pid \d+$`)[1]
	other := rig.Decode[protocol.Status](t, r.Must("offstaged", "status", "--pipe", path))
	rig.Equal(t, "the other broker's pipe", other.Broker.Pipe, path)
	rig.Equal(t, "the other broker's leases", len(other.Leases), 0)

	r.Must("offstaged", "stop", "--pipe", name)
	rig.AwaitGone(t, other.Broker.PID)
	rig.Equal(t, "the first broker's leases", len(status(t, c).Leases), 1)
}

func TestABrokerThatCannotStartExitsWithOne(t *testing.T) {
	r := newRig(t)
	r.Write(filepath.Join(r.Home, "token", "in the way"), "")
	r.Setenv("OFFSTAGE_PORTS", "1024-65535") // this causes a warning, which must not be reported as the cause
	for _, command := range []string{"start", "--serve"} {
		result := r.Exits(1, "offstaged", command)
		rig.Equal(t, "the output", result.Stdout, "")
		rig.Match(t, result.Stderr, `(?m)^offstaged: .*token`)
	}
}
