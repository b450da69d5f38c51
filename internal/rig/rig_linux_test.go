package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// trial stands in for a test, to see whether a rig fails it.
type trial struct {
	testing.TB
	cleanups []func()
	failures strings.Builder
}

func (t *trial) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *trial) Errorf(format string, args ...any) { fmt.Fprintf(&t.failures, format+"\n", args...) }

func (t *trial) end() string {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.failures.String()
}

func TestABrokerIsStoppedAndIsNoFailure(t *testing.T) {
	tried := &trial{TB: t}
	broker := New(tried).Broker()
	Equal(t, "the failures", tried.end(), "")
	AwaitGone(t, broker)
}

func TestAProcessLeftBehindFailsTheTestAndIsKilled(t *testing.T) {
	tried := &trial{TB: t}
	r := New(tried)
	r.grace = 0
	daemon, err := strconv.Atoi(r.Must("sh", "-c", "setsid env -i sleep 600 & echo $!"))
	Check(t, err)
	Match(t, tried.end(), fmt.Sprintf(`process %d was left behind`, daemon))
	AwaitGone(t, daemon)
}

func TestARaceReportFailsTheTest(t *testing.T) {
	tried := &trial{TB: t}
	r := New(tried)
	_, path, _ := strings.Cut(r.Getenv("GORACE"), "log_path=")
	r.Write(path+".123", "WARNING: DATA RACE")
	Match(t, tried.end(), `DATA RACE`)
}

func TestRigsShareNoPorts(t *testing.T) {
	first := map[int]bool{}
	for range 20 {
		first[New(t).FirstPort] = true
	}
	Equal(t, "the number of ranges", len(first), 20)
}
