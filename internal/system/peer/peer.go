// Package peer decides whether to admit a TCP connection on loopback, by who owns the socket at its other end. It guards
// ports whose clients cannot present a secret.
package peer

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Anyone is the name that admits every connection.
const Anyone = "any"

// User identifies a user of this machine, by a uid in decimal or by a Windows SID. It is stored, so its form must not change.
type User string

// Conn holds the two addresses of a connection that this process has accepted.
type Conn struct{ Local, Remote netip.AddrPort }

// Parse returns the connection with the given addresses. If they are not those of a TCP connection, it has no owner.
func Parse(local, remote string) (c Conn) {
	c.Local, _ = netip.ParseAddrPort(local)
	c.Remote, _ = netip.ParseAddrPort(remote)
	return c
}

var errNoOwner = errors.New("no open socket on this machine is at its other end")

// Owner returns the user who owns the other end of the connection. On a system that cannot tell, the error matches
// [errors.ErrUnsupported].
func (c Conn) Owner() (User, error) {
	s, err := c.find()
	return s.user, err
}

// Process returns a process that matches and has the other end of the connection open, or 0 if it finds none.
func (c Conn) Process(match func(pid int) bool) (pid int) {
	s, err := c.find()
	if err != nil || !s.openIn(func(candidate int) bool { pid = candidate; return match(candidate) }) {
		return 0
	}
	return pid
}

func (c Conn) find() (socket, error) {
	if !c.Local.IsValid() || !c.Remote.IsValid() {
		return socket{}, errNoOwner
	}
	return find(Conn{plain(c.Local), plain(c.Remote)})
}

// plain gives an IPv4 address the same form, whether or not it came from an IPv6 socket.
func plain(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}

// Policy says who is admitted. The zero value admits this process's user, and root or its equivalent.
type Policy struct {
	anyone bool
	users  []User
}

// NewPolicy returns a policy that also admits the named users. A name may also be a User, or Anyone.
func NewPolicy(names []string) (p Policy, _ error) {
	for _, name := range names {
		if name == Anyone {
			p.anyone = true
		} else if user, err := lookup(name); err != nil {
			return Policy{}, err
		} else {
			p.users = append(p.users, user)
		}
	}
	return p, nil
}

// Guests are those whom one port admits in addition to its Policy.
type Guests struct {
	Users []User
	// Processes are admitted together with their descendants, whichever user they run as.
	Processes []proc.ID
}

// Check returns nil if a connection is admitted, and otherwise an error that says whose it is. It calls guests only if
// the policy does not suffice, and only if guests is not nil. On a system that cannot tell who owns a socket, Check
// admits everybody.
func (p Policy) Check(c Conn, guests func() Guests) error {
	if p.anyone {
		return nil
	}
	s, err := c.find()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err != nil:
		return fmt.Errorf("the connection's owner is unknown, because %w", err)
	case s.user == self() || s.user == superuser || slices.Contains(p.users, s.user):
		return nil
	}
	if guests != nil {
		if g := guests(); slices.Contains(g.Users, s.user) || len(g.Processes) > 0 && s.openIn(g.includes) {
			return nil
		}
	}
	return fmt.Errorf("the connection belongs to user %s", nameOf(s.user))
}

// includes reports whether a process is one of the guests' processes, or descends from one.
func (g Guests) includes(pid int) bool {
	line := append(proc.Ancestors(pid), pid)
	return slices.ContainsFunc(g.Processes, func(id proc.ID) bool {
		if !slices.Contains(line, id.PID) {
			return false
		}
		p, err := proc.Reopen(id) // its pid may have been reused
		return err == nil && p.Close() == nil
	})
}
