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
	"syscall"
	"time"
)

// ErrMissing means that the server is not installed.
var ErrMissing = errors.New("PostgreSQL is not installed; make deps installs it")

const nobody = 65534 // the server refuses to run as root

// Server listens on a Unix socket only, and ends with the process that started it.
type Server struct {
	bin, dir string
	durable  bool
	cmd      *exec.Cmd
	ended    chan struct{}
}

// Start makes an empty database and serves it. Unless it is durable, commits do not wait for the disk.
func Start(durable bool) (_ *Server, err error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(installed) == 0 {
		return nil, ErrMissing
	}
	s := &Server{bin: filepath.Dir(installed[len(installed)-1]), durable: durable}
	if s.dir, err = os.MkdirTemp("", "postgres"); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		err = os.Chown(s.dir, nobody, nobody)
	}
	if err == nil {
		err = s.initialize()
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

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), append(args, "-D", filepath.Join(s.dir, "data"))...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *Server) initialize() error {
	said, err := s.command("initdb", "--username=offstage", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, said)
	}
	return nil
}

// URL is what --store takes.
func (s *Server) URL() string { return "postgres://offstage@/postgres?host=" + s.dir }

// Resume starts a halted server, and returns once it takes connections.
func (s *Server) Resume() error {
	var said bytes.Buffer
	cmd, ended := s.command("postgres", "-k", s.dir, "-c", "listen_addresses=", "-c", fmt.Sprint("fsync=", s.durable)), make(chan struct{})
	cmd.Stderr = &said
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	for exec.Command(filepath.Join(s.bin, "pg_isready"), "-q", "-d", s.URL()).Run() != nil {
		select {
		case <-ended:
			return fmt.Errorf("PostgreSQL ended:\n%s", &said)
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
