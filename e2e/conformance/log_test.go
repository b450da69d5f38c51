//go:build !darwin

package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheLogTellsEachStepOnALineOfItsOwn(t *testing.T) {
	r, c := serve(t)
	broker, holder := r.Status().Broker, r.Start("fixture", "linger")
	g := lease(t, c, `,"tag":"lane 7\nsecond line\u001b[2J"`)
	hold(t, c, g.Lease, holder.PID)
	window := r.Window(g)
	holder.Kill()
	release(t, c, g.Lease)
	rig.Await(t, "the log to call the desktop dirty", func() bool { return strings.Contains(r.Log(), "dirty") })
	window.Kill()
	r.AwaitSlot(1, "free")
	lease(t, c, "")
	r.StopBroker()

	log := r.Read(broker.Log)
	for line := range strings.Lines(log) {
		rig.Match(t, line, fmt.Sprintf(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[%d\] [^\x00-\x1f]+\r?\n$`, broker.PID))
	}
	rig.Match(t, log, fmt.Sprintf(`(?s)connection \d+ [^\n]*%d.*lease 1 [^\n]*lane 7.*lease 1 [^\n]*%d.*lease 1 [^\n]*ended.*%s [^\n]*dirty.*%[3]s [^\n]*free`,
		os.Getpid(), holder.PID, g.Desktop))
}

func TestTheLogIsCutOverAboveOneMegabyte(t *testing.T) {
	r := newRig(t)
	old := strings.Repeat("x", 1<<20-2001) + "\n"
	path := r.Write("broker.log", old)
	r.Write("broker.log.1", "the one before")
	r.Broker("--log", path)
	c := r.Dial()
	const names = 100
	for i := range names {
		c.Askf(`{"op":"hello","client":"name %d."}`, i)
	}
	r.StopBroker()

	cut, current := r.Read(path+".1"), r.Read(path)
	if !strings.HasPrefix(cut, old) || len(cut) <= 1<<20 || len(cut) > 1<<20+500 {
		t.Fatalf("want the old log and one line over the limit, got %d bytes", len(cut))
	}
	for i := range names {
		rig.Equal(t, fmt.Sprint("the lines about name ", i), strings.Count(cut[len(old):]+current, fmt.Sprintf("name %d.", i)), 1)
	}
}

func TestALogIsCutOverAgainAndAgainWhileAnotherBrokerSharesIt(t *testing.T) {
	r, idle := newRig(t), rig.New(t)
	path := filepath.Join(r.Dir, "shared.log")
	idle.Broker("--log", path)
	r.Broker("--log", path)
	c := r.Dial()
	for _, filler := range []string{"first\n", "second\n"} {
		log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		rig.Check(t, err)
		_, err = log.WriteString(strings.Repeat(filler, 1<<18))
		rig.Check(t, errors.Join(err, log.Close()))
		names := 0
		rig.Await(t, "the log to be cut over", func() bool {
			names++
			c.Askf(`{"op":"hello","client":"name %d"}`, names)
			return strings.Contains(r.Read(path+".1"), filler)
		})
	}
	idle.Dial().Askf(`{"op":"hello","client":"awake"}`)
	rig.Await(t, "the other broker to write to the new log", func() bool { return strings.Contains(r.Read(path), "awake") })
	idle.StopBroker()
}

func TestNoLog(t *testing.T) {
	r, c := serve(t, "--log", "none")
	lease(t, c, "")
	r.StopBroker()
	rig.Equal(t, "the default log, and one called none", r.Log()+r.Read("none")+r.Read(filepath.Join(r.Home, "none")), "")
}

func TestALogThatCannotBeOpenedStopsNothing(t *testing.T) {
	r := newRig(t)
	folder := filepath.Join(r.Dir, "missing")
	r.Broker("--log", filepath.Join(folder, "log"))
	lease(t, r.Dial(), "")
	if _, err := os.Stat(folder); err == nil {
		t.Error("the log's folder was created")
	}
}
