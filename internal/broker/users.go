package broker

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// tokenPrefix lets people and secret scanners recognize a named user's token.
const tokenPrefix = "offstage_"

// users holds an Access for each named user. The loop keeps it equal to the machine's users, and front doors read it
// without waiting for the loop.
type users struct {
	mu     sync.RWMutex
	byName map[string]*Access
	byHash map[string]*Access // keyed by hash, so that the time a lookup takes reveals nothing about a token
}

func (u *users) any() bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return len(u.byName) > 0
}

func (b *Broker) allowUser(user lease.User) {
	a := newAccess(b, lease.Caller{Name: user.Name, Admin: user.Admin, Hash: user.Hash})
	b.users.mu.Lock()
	defer b.users.mu.Unlock()
	b.users.byName[user.Name], b.users.byHash[user.Hash] = a, a
}

func (b *Broker) denyUser(name string) {
	b.users.mu.Lock()
	defer b.users.mu.Unlock()
	a := b.users.byName[name]
	delete(b.users.byName, name)
	delete(b.users.byHash, a.caller.Hash)
	a.remove(wording.TokenRemoved)
}

// hashOf needs neither a salt nor a slow function, because a token is 130 random bits and cannot be guessed.
func hashOf(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// UserWithToken returns the named user who has a token, or nil.
func (b *Broker) UserWithToken(token string) *Access {
	hash := hashOf(token)
	b.users.mu.RLock()
	defer b.users.mu.RUnlock()
	return b.users.byHash[hash]
}

// UserNamed returns the named user who has a name, or nil. The caller must check some proof of that name.
func (b *Broker) UserNamed(name string) *Access {
	b.users.mu.RLock()
	defer b.users.mu.RUnlock()
	return b.users.byName[name]
}

// NewUser is the reply to a request to add a user. It is the only place where the token ever appears.
type NewUser struct {
	Name  string `json:"name"`
	Token string `json:"token"`
	// Warning says why the user will not get a browser from the broker as it is set up now.
	Warning string `json:"warning,omitempty"`
}

// AddUser adds a named user with the Name, Admin and Browsers of u.
func (a *Access) AddUser(ctx context.Context, u protocol.User) (NewUser, error) {
	added := NewUser{Name: u.Name, Token: tokenPrefix + rand.Text()}
	record := lease.User{Name: u.Name, Admin: u.Admin, Browsers: u.Browsers, Hash: hashOf(added.Token)}
	// Wait even if the client leaves, so that every change is logged.
	if _, err := a.call(context.WithoutCancel(ctx), func(t lease.Ticket) lease.Event { return lease.AddUser{Ticket: t, User: record} }); err != nil {
		return NewUser{}, err
	}
	role := "an admin"
	if !u.Admin {
		role = "a member"
		if err := a.b.opts.Rules.CheckMembers(); err != nil {
			added.Warning = err.Message
		}
	}
	a.note("added user %s as %s", u.Name, role)
	return added, nil
}

// RemoveUser removes a named user. Their leases have ended and their token is refused when it returns.
func (a *Access) RemoveUser(ctx context.Context, name string) error {
	a.note("asks to remove user %.80s", name)
	// The context of an admin who removes their own token ends before the reply.
	_, err := a.call(context.WithoutCancel(ctx), func(t lease.Ticket) lease.Event { return lease.RemoveUser{Ticket: t, Name: name} })
	return err
}

// Users lists the named users.
func (a *Access) Users() ([]protocol.User, error) {
	listed := make(chan []protocol.User, 1)
	if err := a.b.consult(func() error { all, err := a.b.machine.Users(a.caller); listed <- all; return err }); err != nil {
		return nil, err
	}
	return <-listed, nil
}
