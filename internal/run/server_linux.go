package run

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
)

// ownServer is a Server in a shim's tree.
type ownServer struct {
	Server
	tree    *proc.Tree
	log     *os.File
	running *xvfb.Server
	lent    bool // AuthFile has the cookie
}

// serve starts the order's server, if it has one, and adds its variables to the
// order's. If it cannot, it reports why. PutAway is for when the tree has gone.
func (o *owner) serve(start order, nudges <-chan nudge) (putAway func(), ok bool) {
	if start.Server == nil {
		return func() {}, true
	}
	s := &ownServer{Server: *start.Server, tree: o.tree}
	started := make(chan error, 1)
	go func() { started <- s.start(start.Env) }()
	sig, err := o.awaitServer(started, nudges)
	if sig == 0 && err == nil {
		return s.putAway, true
	}
	failed := report{Status: 128 + int(sig), Ended: true}
	if sig == 0 {
		failed = report{Status: StatusFailed, Failure: "Xvfb failed to start: " + err.Error()}
	}
	o.tree.End(proc.Grace, o.spare)
	s.putAway()
	o.status = failed.Status
	o.link.send(failed)
	return nil, false
}

// awaitServer waits for the start to end, and returns the signal that cut it short if one did.
func (o *owner) awaitServer(started <-chan error, nudges <-chan nudge) (sig syscall.Signal, err error) {
	for !slices.Contains(fatal, sig) {
		select {
		case err := <-started:
			return 0, err
		case s := <-o.signals:
			sig = s.(syscall.Signal)
		case n, open := <-nudges:
			if sig = syscall.Signal(n.Signal); !open {
				sig = syscall.SIGTERM
			}
		}
	}
	for {
		o.tree.End(proc.Grace, o.spare)
		select {
		case <-started:
			return sig, nil
		case <-time.After(10 * time.Millisecond): // it had yet to launch the server
		}
	}
}

func (s *ownServer) start(env map[string]string) (err error) {
	if s.log, err = OpenLog(s.LogFile); err != nil {
		return err
	}
	dir := home.Annex(env["OFFSTAGE_DIR"])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s.running, err = xvfb.Start(s.tree, xvfb.Options{
		Program: s.Program, Auth: filepath.Join(dir, "server.auth"), First: s.Number, Exact: s.Exact, Args: s.Args, Log: s.log,
	})
	if err != nil {
		return err
	}
	variables, err := s.running.Admit(filepath.Join(dir, "Xauthority"))
	maps.Copy(env, variables)
	if err != nil || s.AuthFile == "" {
		return err
	}
	err = s.xauth("merge", env["XAUTHORITY"])
	env["XAUTHORITY"], s.lent = s.AuthFile, err == nil
	return err
}

// xauth edits the caller's file, which may have other cookies and other writers.
func (s *ownServer) xauth(args ...string) error {
	path, err := exec.LookPath("xauth")
	if err != nil {
		return err
	}
	child, output, err := s.tree.StartLogged(proc.Command{Path: path, Args: append([]string{path, "-f", s.AuthFile}, args...), Env: os.Environ()})
	if err != nil {
		return err
	}
	status := child.Wait()
	_, _ = s.log.WriteString(output.Text())
	if status != 0 {
		return output.Explain(fmt.Sprintf("xauth exited with status %d", status))
	}
	return nil
}

func (s *ownServer) putAway() {
	if s.lent {
		_ = s.xauth("remove", s.running.Display()) // a cookie for a server that has gone opens nothing
	}
	s.running.ClearAway()
}
