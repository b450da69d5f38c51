//go:build linux

package postgres

import (
	"io"
	"net"
	"path/filepath"
	"sync"
)

// Link is a way to a Server that can be cut as a network is: nothing passes, and neither end is told.
type Link struct {
	listener net.Listener
	gate     sync.RWMutex // locked while the link is cut
	cut      bool
}

// Link opens one on a loopback port.
func (s *Server) Link() (*Link, error) { return s.LinkAt("127.0.0.1") }

// LinkAt opens one at an address of a lab's, where its Pods can reach it.
func (s *Server) LinkAt(ip string) (*Link, error) {
	listener, err := net.Listen("tcp4", ip+":0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.join(near, filepath.Join(s.dir, ".s.PGSQL.5432"))
		}
	}()
	return l, nil
}

func (l *Link) join(near net.Conn, socket string) {
	defer near.Close()
	l.pass()
	if far, err := net.Dial("unix", socket); err == nil {
		go l.carry(far, near)
		l.carry(near, far)
	}
}

func (l *Link) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.pass()
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

func (l *Link) pass() {
	l.gate.RLock()
	defer l.gate.RUnlock()
}

// URL is what --store takes.
func (l *Link) URL() string {
	return "postgres://offstage@" + l.listener.Addr().String() + "/postgres?sslmode=disable"
}

// Cut holds back all traffic, until Mend.
func (l *Link) Cut() {
	l.gate.Lock()
	l.cut = true
}

// Mend delivers what was held back.
func (l *Link) Mend() {
	if l.cut {
		l.cut = false
		l.gate.Unlock()
	}
}

// Close takes no more connections.
func (l *Link) Close() {
	l.Mend()
	_ = l.listener.Close()
}
