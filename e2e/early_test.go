//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// useServer starts a broker whose X server is a script. Like Xvfb, its file says that it accepts listening sockets.
// The script runs in the rig's folder. Xvfb must run in the folder that it was given, or a scrub closes its sockets.
func useServer(r *rig.Rig, script string, flags ...any) {
	server := r.Write("server", "#!/bin/sh\ncd '"+r.Dir+"'\n"+script+"\ncd \"$OLDPWD\"\nexec Xvfb \"$@\"\n\x00sd_listen_fds\x00")
	r.Broker(append(flags, "--max", 1, "--spares", 0, "--xvfb-path", server)...)
}

func TestTheFirstCommandStartsWhileItsServerDoes(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	useServer(r, "until [ -e began ]; do sleep 0.01; done")
	first := server(t, r, r.Must("offstage", "run", "--", "sh", "-ec", `test -S /tmp/.X11-unix/X${DISPLAY#:}; xprop -root >/dev/null & : >began; wait $!; echo $DISPLAY`))
	next := server(t, r, r.Must("offstage", "run", "--", "sh", "-ec", `xprop -root >/dev/null; echo $DISPLAY`))
	rig.Equal(t, "the server after a scrub", next, first)
}

func TestAServerThatWasStartedEarlySurvivesItsScrubs(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	r.Broker("--max", 1, "--spares", 0)
	use := func() int {
		return server(t, r, r.Must("offstage", "run", "--", "sh", "-ec", `xprop -root >/dev/null; echo $DISPLAY`))
	}
	first := use()
	rig.Equal(t, "the servers of the next runs", []int{use(), use()}, []int{first, first})
	rig.Match(t, r.Must("readlink", fmt.Sprintf("/proc/%d/cwd", first)), regexp.QuoteMeta(r.Home))
}

func TestAServerThatFailsAfterItsCommandHasStartedIsReported(t *testing.T) {
	for name, command := range map[string]string{"has succeeded": "true", "has failed": "false", "is waiting": "xprop -root", "is busy": "sleep 999"} {
		t.Run("the command "+name, func(t *testing.T) {
			r := newRig(t, "xprop")
			useServer(r, "until [ -e began ]; do sleep 0.01; done; echo no fonts >&2; exit 7")
			said := r.Exits(125, "offstage", "run", "--", "sh", "-c", ": >began; "+command).Stderr
			rig.Match(t, said, `offstage: the X server exited with status 7: no fonts`)
			r.AwaitLeases(0)
		})
	}
}

func TestARunThatWaitsForItsServerCanBeInterrupted(t *testing.T) {
	r := newRig(t)
	useServer(r, "exec sleep 999", "--start-timeout", "1h")
	run := r.Start("offstage", "run", "--", "sh", "-c", "echo began; exec sleep 999")
	run.Line()
	rig.Check(t, syscall.Kill(run.PID, syscall.SIGINT))
	run.Exits(130)
	r.Must("offstage", "stop", "--force")
}

func TestOtherLeasesGetAServerThatIsReady(t *testing.T) {
	for name, lease := range map[string]func(*rig.Rig){
		"--wm":     func(r *rig.Rig) { r.Must("offstage", "run", "--wm", "--", "true") },
		"--detach": func(r *rig.Rig) { r.Must("offstage", "run", "--detach", "--", "true") },
		"xvfb-run": func(r *rig.Rig) { r.Must("offstage", "xvfb-run", "-a", "true") },
		"a client": func(r *rig.Rig) { r.Lease(protocol.LeaseRequest{}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "openbox")
			useServer(r, `echo "sockets: $LISTEN_FDS" >given`)
			lease(r)
			rig.Equal(t, "what the server was given", strings.TrimSpace(r.Read("given")), "sockets:")
		})
	}
}
