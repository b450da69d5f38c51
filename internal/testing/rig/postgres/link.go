//go:build linux

package postgres

import (
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
)

// Link is a TCP proxy to a Server that can simulate a network partition: no data passes, and neither end gets an error.
type Link struct {
	listener net.Listener
	gate     sync.RWMutex // locked while the link is cut
	cut      bool
}

// Link opens a Link on a loopback port.
func (s *Server) Link() (*Link, error) { return s.LinkAt("127.0.0.1") }

// LinkAt opens a Link on the given IP address, such as one that a lab's Pods can reach.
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

// URL returns the value for --store that connects through the link, or else through the others.
func (l *Link) URL(others ...*Link) string {
	hosts := []string{l.listener.Addr().String()}
	for _, other := range others {
		hosts = append(hosts, other.listener.Addr().String())
	}
	return "postgres://offstage@" + strings.Join(hosts, ",") + "/postgres?sslmode=disable"
}

// Cut blocks all traffic until Mend is called.
func (l *Link) Cut() {
	l.gate.Lock()
	l.cut = true
}

// Mend restores the link, and delivers the traffic that Cut blocked.
func (l *Link) Mend() {
	if l.cut {
		l.cut = false
		l.gate.Unlock()
	}
}

// Close mends the link, and stops accepting connections.
func (l *Link) Close() {
	l.Mend()
	_ = l.listener.Close()
}
