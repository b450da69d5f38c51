//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAFolderKeepsItsStablePorts(t *testing.T) {
	r := newRig(t)
	one := filepath.Dir(r.Write("one/file", ""))
	r.Write("two/file", "")
	rig.Check(t, os.Symlink(one, filepath.Join(r.Dir, "link")))
	// The shell sets $PWD, which has the link's name.
	in := func(folder, flags string) rig.Result {
		return r.Exits(0, "sh", "-c", "cd "+folder+" && offstage run --no-desktop "+flags+" -- printenv WEB")
	}
	port := func(n int) rig.Result { return rig.Result{Stdout: fmt.Sprintln(n)} }
	const stable = "--stable-ports --port WEB"
	rig.Equal(t, "the first run", in("one", stable), port(r.LastPort))
	rig.Equal(t, "another folder's run", in("two", stable), port(r.LastPort-1))
	rig.Equal(t, "an ordinary run", in("one", "--port WEB"), port(r.FirstPort))
	r.KillBroker()
	rig.Equal(t, "a run through a link, with another name first", in("link", "--port DB "+stable), port(r.LastPort))

	for _, host := range []string{"127.0.0.1", "127.0.0.2", "::1", "::"} {
		l, err := net.Listen("tcp", net.JoinHostPort(host, fmt.Sprint(r.LastPort)))
		rig.Check(t, err)
		busy := in("one", stable)
		rig.Check(t, l.Close())
		rig.Equal(t, "the port while "+host+" has the usual one", busy.Stdout, fmt.Sprintln(r.LastPort-3))
		rig.Match(t, busy.Stderr, fmt.Sprintf(`warning: .*usual port, %d, is in use`, r.LastPort))
		// A child that another test has just forked shares the socket until it calls exec.
		rig.Await(t, "the usual port", func() bool { return in("one", stable) == port(r.LastPort) })
	}

	r.Must("sh", "-c", "cd two && offstage open --name work --no-desktop "+stable)
	rig.Equal(t, "an open lease's port", r.Exits(0, "offstage", "exec", "work", "--", "printenv", "WEB"), port(r.LastPort-1))
	grant := r.API().Take(fmt.Sprintf(`{"desktop": false, "folder": %q, "stable_ports": ["DB", "WEB"]}`, one))
	rig.Equal(t, "the ports over HTTP", grant.Ports, []int{r.LastPort - 2, r.LastPort})
}

func TestAnInterruptedWaitEndsTheServer(t *testing.T) {
	r := newRig(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		r.Write("pid", "")
		run := r.Start("offstage", "run", "--detach", "--no-desktop", "--port", "A", "--ready", "A", "--", "sh", "-c", "echo $$ >pid; exec sleep 1000")
		rig.Await(t, "the command", func() bool { return strings.HasSuffix(r.Read("pid"), "\n") })
		run.Signal(signal)
		rig.Match(t, run.Exits(128+int(signal)).Stderr, `interrupted before the command was ready`)
		rig.Equal(t, "whether the command runs", rig.Alive(number(t, strings.TrimSpace(r.Read("pid")))), false)
		rig.Equal(t, "the leases", len(r.Status().Leases), 0)
	}
}
