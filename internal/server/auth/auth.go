// Package auth turns the credential in an HTTP request into a user's access to the broker. The HTTP front doors hold a
// Gate in place of the broker, so a handler can do only what its request's user may.
package auth

import (
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/signin"
)

// Gate checks tokens, and the page's keys and passes.
type Gate struct {
	broker *broker.Broker
	token  string
	passes *signin.Gate
}

// NewGate returns a gate for a broker whose owner has the given token.
func NewGate(b *broker.Broker, token string) *Gate {
	return &Gate{broker: b, token: token, passes: signin.NewGate()}
}

// Ping and Ready are all that a request without a credential can learn of the broker.

// Ping fails unless the broker is running.
func (g *Gate) Ping() error { return g.broker.Ping() }

// Ready reports whether the broker can store its state.
func (g *Gate) Ready() bool { return g.broker.Ready() }

// ByToken returns the user who has a token, or nil.
func (g *Gate) ByToken(token string) *broker.Access {
	if httpd.SameSecret(token, g.token) {
		return g.broker.Access
	}
	return g.broker.UserWithToken(token)
}

// ByKey returns the user whose page has a key, or nil.
func (g *Gate) ByKey(key string) *broker.Access {
	if user := g.claimedBy(key); user != nil && httpd.SameSecret(key, g.Signer(user).Key()) {
		return user
	}
	return nil
}

// ByPass returns the user for whom a pass was made, or nil. It accepts each pass once.
func (g *Gate) ByPass(pass string) *broker.Access {
	if user := g.claimedBy(pass); user != nil && g.passes.Admit(g.Signer(user), pass) {
		return user
	}
	return nil
}

// Signer returns the maker of a user's keys and passes. Those of a named user depend on the owner's token and on the hash of
// the user's own, so they cannot be worked out from the database alone, and they stop working when either token does.
func (g *Gate) Signer(user *broker.Access) signin.Signer {
	c, signer := user.Caller(), signin.Signer{Secret: g.token}
	if c.Name != "" {
		signer = signin.Signer{Secret: g.token + " " + c.Hash, Prefix: hex.EncodeToString([]byte(c.Name)) + "_"}
	}
	if c.Only != 0 {
		return signer.ForLease(int64(c.Only), user.Taken())
	}
	return signer
}

// claimedBy returns the access that a key or a pass claims to give, or nil if there is no such user or live lease.
func (g *Gate) claimedBy(credential string) *broker.Access {
	id, rest := signin.ClaimedLease(credential)
	user := g.claimedUser(rest)
	if user != nil && id != 0 {
		user, _ = user.Only(lease.ID(id))
	}
	return user
}

func (g *Gate) claimedUser(credential string) *broker.Access {
	encoded, _, named := strings.Cut(credential, "_")
	if !named {
		return g.broker.Access
	}
	name, _ := hex.DecodeString(encoded)
	return g.broker.UserNamed(string(name))
}

// Serve calls handle with a request whose context ends when the user's token is removed, or a link's lease ends.
func Serve(user *broker.Access, r *http.Request, handle func(*http.Request)) {
	ctx, release := user.Bind(r.Context())
	defer release()
	handle(r.WithContext(ctx))
}
