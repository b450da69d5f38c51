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
	// A request that does not need to wait is served even when the queue is full.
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

func TestOneUserCannotFillTheQueueForTheOthers(t *testing.T) {
	flood := repeated(15, "ask w%d +browser +wait tag="+strings.Repeat("x", 1<<20)+"\n") + "ask last +browser +wait tag=" + strings.Repeat("x", 1<<20) + "\n"
	got := replay(t, "config browsers=1 +containers\nadd-user ada\nask a +browser\n"+flood+repeated(33, "ask m%d +browser +wait as=ada\n"))
	if strings.Count(got, "<- queue-full") != 1 || !strings.Contains(got, "m33 <- queue-full") {
		t.Error("32 waiters of another user should be queued, and the 33rd refused")
	}
}

func TestAMembersLeasesAreBounded(t *testing.T) {
	wantEnding(t, "config +containers\nadd-user ada\n"+repeated(257, "ask a%d +on-demand as=ada\n")+"close a1\nask b +on-demand as=ada\n", `
  a257 <- queue-full: you already have 256 leases, which is the limit for a member; release some
close a1
  * lease 1 of user ada (a1) ended: disconnected
  erase private-1
ask b +on-demand as=ada
  b <- lease 257 on-demand
`)
}

func TestUsersAreBounded(t *testing.T) {
	wantEnding(t, repeated(1001, "add-user u%d\n"), `
  add-user <- ok
add-user u1001
  add-user <- bad-request: the broker already has 1000 named users, which is the limit
`)
}

func TestNamesAreBounded(t *testing.T) {
	longest := strings.Repeat("é", 1024)
	wantEnding(t, "ask a +copy profile="+longest+" key="+longest+"\n", "  a <- lease 1 surface=s1\n")
	wantEnding(t, "ask a profile=x"+longest+"\n", "  a <- bad-request: a profile's name has at most 1024 characters\n")
	wantEnding(t, "ask a key=x"+longest+"\n", "  a <- bad-request: a key has at most 1024 characters\n")
}

func TestRequestsForHelpAreBounded(t *testing.T) {
	wantEnding(t, repeated(1025, "help c%d\n"), "c1025 <- queue-full: 1024 requests for help are already waiting, which is the limit\n")
	wantEnding(t, "ask a\nhelp b"+strings.Repeat(" a", 65)+"\n", "b <- bad-request: a request for help names at most 64 leases\n")
	long := strings.Repeat("x", 2001)
	wantEnding(t, "help b message="+long+"\n", "in at most 2000 characters\n")
	wantEnding(t, "help b\nanswer 1 reply="+long+"\n", "answer <- bad-request: a reply has at most 2000 characters\n")
}

func TestNamesAreForgottenWithTheHistory(t *testing.T) {
	wantEnding(t, repeated(1025, "ask c%[1]d desktop=false name=n%[1]d\nclose c%[1]d\n")+"lookup n1\nlookup n2\n", `
lookup n1
  there is no lease named "n1"; offstage ps lists them (no-lease)
lookup n2
  lease 2
`)
}
