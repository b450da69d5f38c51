package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// fakeTest is a testing.TB that records failures, so that a test can check whether a rig reports them.
type fakeTest struct {
	testing.TB
	cleanups []func()
	failures strings.Builder
}

func (t *fakeTest) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *fakeTest) Errorf(format string, args ...any) { fmt.Fprintf(&t.failures, format+"\n", args...) }

func (t *fakeTest) end() string {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.failures.String()
}

func TestABrokerIsStoppedAndIsNoFailure(t *testing.T) {
	fake := &fakeTest{TB: t}
	broker := New(fake).Broker()
	Equal(t, "the failures", fake.end(), "")
	AwaitGone(t, broker)
}

func TestAProcessLeftBehindFailsTheTestAndIsKilled(t *testing.T) {
	fake := &fakeTest{TB: t}
	r := New(fake)
	r.grace = 0
	daemon, err := strconv.Atoi(r.Must("sh", "-c", "setsid env -i sleep 600 & echo $!"))
	Check(t, err)
	Match(t, fake.end(), fmt.Sprintf(`process %d was left behind`, daemon))
	AwaitGone(t, daemon)
}

func TestARaceReportFailsTheTest(t *testing.T) {
	fake := &fakeTest{TB: t}
	r := New(fake)
	_, path, _ := strings.Cut(r.Getenv("GORACE"), "log_path=")
	r.Write(path+".123", "WARNING: DATA RACE")
	Match(t, fake.end(), `DATA RACE`)
}

func TestRigsShareNoPorts(t *testing.T) {
	first := map[int]bool{}
	for range 20 {
		first[New(t).FirstPort] = true
	}
	Equal(t, "the number of ranges", len(first), 20)
}
