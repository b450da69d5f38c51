//go:build linux

// Package postgres runs a throwaway PostgreSQL server, for tests and benchmarks.
package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ErrMissing means that a program is not installed.
var ErrMissing = errors.New("PostgreSQL or PgBouncer is not installed; make deps installs them")

const nobody = 65534 // the server refuses to run as root

// Server is a PostgreSQL server. It listens only on a Unix socket, and exits with the process that started it.
type Server struct {
	bin, dir string
	durable  bool
	cmd      *exec.Cmd
	ended    chan struct{}
}

// Start creates an empty database and starts a server for it. Commits wait for the disk only if durable is true.
func Start(durable bool) (*Server, error) { return start(durable, (*Server).initialize) }

// Replica starts a read-only standby that streams from s.
func (s *Server) Replica() (*Server, error) {
	return start(s.durable, func(replica *Server) error {
		return run(replica.command("pg_basebackup", "--dbname", s.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	})
}

// Promote makes a replica a primary, and returns once it accepts writes.
func (s *Server) Promote() error { return run(s.command("pg_ctl", "promote")) }

func start(durable bool, fill func(*Server) error) (_ *Server, err error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(installed) == 0 {
		return nil, ErrMissing
	}
	s := &Server{bin: filepath.Dir(installed[len(installed)-1]), durable: durable}
	if s.dir, err = makeFolder(); err == nil {
		err = fill(s)
	}
	if err == nil {
		err = s.Resume()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func makeFolder() (string, error) {
	dir, err := os.MkdirTemp("", "postgres")
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	return dir, err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	return unprivileged(s.dir, filepath.Join(s.bin, program), append(args, "-D", filepath.Join(s.dir, "data"))...)
}

func unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *Server) initialize() error {
	return run(s.command("initdb", "--username=offstage", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// URL returns the value for --store that connects to the server.
func (s *Server) URL() string { return "postgres://offstage@/postgres?host=" + s.dir }

// URLOf returns a value for --store that lists several servers.
func URLOf(first *Server, others ...*Server) string {
	parts := []string{first.URL()}
	for _, s := range others {
		parts = append(parts, s.dir)
	}
	return strings.Join(parts, ",")
}

// Resume starts a halted server, and returns once it takes connections.
func (s *Server) Resume() error {
	var output bytes.Buffer
	cmd, ended := s.command("postgres", "-k", s.dir, "-c", "listen_addresses=", "-c", fmt.Sprint("fsync=", s.durable)), make(chan struct{})
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	for exec.Command(filepath.Join(s.bin, "pg_isready"), "-q", "-d", s.URL()).Run() != nil {
		select {
		case <-ended:
			return fmt.Errorf("PostgreSQL ended:\n%s", &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// Halt ends the server as a crash would.
func (s *Server) Halt() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(syscall.SIGQUIT)
		<-s.ended
	}
}

// Close ends the server and erases its data.
func (s *Server) Close() {
	s.Halt()
	_ = os.RemoveAll(s.dir)
}
