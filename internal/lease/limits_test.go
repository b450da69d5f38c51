package lease_test

import (
	"fmt"
	"strings"
	"testing"
)

// These scenarios are too long to keep as files.

func repeated(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1)
	}
	return b.String()
}

func wantEnding(t *testing.T, script, want string) {
	t.Helper()
	if got := replay(t, script); !strings.HasSuffix(got, want) {
		t.Errorf("want the ending:\n%s\ngot:\n%s", want, got[max(0, len(got)-2*len(want)):])
	}
}

func TestHistoryIsBounded(t *testing.T) {
	wantEnding(t, repeated(1025, "ask c%[1]d desktop=false\nclose c%[1]d\n")+"inspect c1\ninspect c2\n", `
inspect c1
  c1 <- no-lease: there is no lease 1
inspect c2
  c2 <- no-lease: lease 2 has ended: disconnected
`)
}

func TestBarsAreBounded(t *testing.T) {
	wantEnding(t, repeated(10_001, "dismiss k%d +bar\n")+"restart\ndismiss more +bar\nask a key=k3\nask b key=k2 desktop=false\n", `
ask a key=k3
  a <- cancelled: it has been released already
ask b key=k2 desktop=false
  b <- lease 1 slot=1
`)
}

func TestHoldsAreBounded(t *testing.T) {
	wantEnding(t, "ask a\n"+repeated(1025, "hold a %d\n"), `
hold a 1024
  a <- ok
hold a 1025
  a <- bad-request: a lease has at most 1024 holds
  unwatch 1025
`)
}

func TestQueueIsBounded(t *testing.T) {
	// A request that need not wait is served all the same.
	wantEnding(t, "config max=1\nask a\n"+repeated(20_001, "ask w%d +wait\n")+"ask b +browser\n", `
  * a request (w20000) is waiting for a slot (--max is 1), held by lease 1 (a)
ask w20001 +wait
  w20001 <- queue-full: the queue is at its limit of 20000 waiters or 16 MB of tags
ask b +browser
  start s1
  b <- lease 2 surface=s1
`)
}

func TestQueuedTagsAreBounded(t *testing.T) {
	got := replay(t, "config max=1\nask a\n"+repeated(17, "ask w%d +wait tag="+strings.Repeat("x", 1<<20)+"\n"))
	if strings.Count(got, "<- queue-full") != 1 || !strings.Contains(got, "w17 <- queue-full") {
		t.Error("16 tags of 1 MB should be queued, and the 17th refused")
	}
}

func TestNamesAreBounded(t *testing.T) {
	longest := strings.Repeat("é", 1024)
	wantEnding(t, "ask a +copy profile="+longest+" key="+longest+"\n", "  a <- lease 1 surface=s1\n")
	wantEnding(t, "ask a profile=x"+longest+"\n", "  a <- bad-request: a profile's name has at most 1024 characters\n")
	wantEnding(t, "ask a key=x"+longest+"\n", "  a <- bad-request: a key has at most 1024 characters\n")
}
