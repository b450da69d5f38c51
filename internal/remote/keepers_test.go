//go:build unix

package remote

import (
	"os/exec"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// holdChild makes a new child process a keeper, and returns a function that makes the child exit.
func holdChild(t *testing.T, k *keepers) (child *proc.Process, exit func()) {
	t.Helper()
	cmd := exec.Command("sleep", "600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exit = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(exit)
	open := func() *proc.Process {
		p, err := proc.Open(cmd.Process.Pid)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	if err := k.hold(open(), true); err != nil {
		t.Fatal(err)
	}
	child = open()
	t.Cleanup(func() { _ = child.Close() })
	return child, exit
}

func hasEnded(k *keepers) bool {
	select {
	case <-k.ended:
		return true
	default:
		return false
	}
}

func TestAHeldProcessKeepsALoanAfterItsRelease(t *testing.T) {
	k := newKeepers(t.TempDir())
	_, exit := holdChild(t, k)
	if stillHeld := k.release(); !stillHeld || hasEnded(k) {
		t.Fatal("the release ended a loan that a process holds")
	}
	exit()
	select {
	case <-k.ended:
	case <-time.After(time.Minute):
		t.Fatal("the loan outlived its last keeper")
	}
}

func TestTheConnectionKeepsALoanUntilItCloses(t *testing.T) {
	k := newKeepers(t.TempDir())
	if hasEnded(k) {
		t.Fatal("the loan ended while its client was connected")
	}
	if k.disconnect(); !hasEnded(k) {
		t.Fatal("the loan outlived its connection")
	}
}

func TestARevocationSparesAProcessThatOnlyClaimsToBeAShim(t *testing.T) {
	k := newKeepers(t.TempDir())
	child, _ := holdChild(t, k)
	if k.revoke(); !hasEnded(k) || child.Exited() {
		t.Fatalf("the loan has ended: %t, and the process has exited: %t; want true and false", hasEnded(k), child.Exited())
	}
}
