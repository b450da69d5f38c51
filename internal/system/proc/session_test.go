package proc

import (
	"fmt"
	"regexp"
	"testing"
)

func TestABrokerInAnotherSessionIsRefusedWithTheCause(t *testing.T) {
	const overSSH, alsoOverSSH, atConsole, remoteDesktop, unknown = 1, 2, 3, 4, 5
	fake := func(pid int) (uint32, bool) {
		session, known := map[int]uint32{overSSH: 0, alsoOverSSH: 0, atConsole: 1, remoteDesktop: 2}[pid]
		return session, known
	}
	for pids, want := range map[[2]int]string{
		{overSSH, atConsole}:       `session 0 \(that of SSH and services\).*your session 1.*offstage stop`,
		{atConsole, overSSH}:       `session 1, .*your session 0.*OFFSTAGE_PIPE`,
		{atConsole, remoteDesktop}: `session 1, .*your session 2`,
		{overSSH, alsoOverSSH}:     `^<nil>$`,
		{atConsole, unknown}:       `^<nil>$`,
		{unknown, atConsole}:       `^<nil>$`,
	} {
		if got := fmt.Sprint(checkSession(fake, pids[0], pids[1])); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("broker %d and client %d: got %s, want a match for %s", pids[0], pids[1], got, want)
		}
	}
}
