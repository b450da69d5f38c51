// Package signin makes and checks the links that open the broker's page.
//
// The credential is in a link's fragment, which browsers do not send to servers.
package signin

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// PassLife is how long a single-use pass stays valid.
const PassLife = 2 * time.Minute

// Signer makes one user's keys and passes.
type Signer struct {
	Secret string
	// Prefix begins each key and pass, so that the broker can tell whose it is.
	Prefix string
}

// leaseMark begins the keys and passes that open one lease. The lease's id and a dot follow it.
const leaseMark = "lease"

// ForLease returns the signer of the links that open only one lease. They depend on when the lease was taken, because a
// broker that keeps its token but starts with an empty database uses the same ids again.
func (s Signer) ForLease(id int64, taken time.Time) Signer {
	return Signer{Secret: s.sign(fmt.Sprint("lease ", id, " ", taken.UnixMicro())), Prefix: fmt.Sprint(leaseMark, id, ".", s.Prefix)}
}

// ClaimedLease returns the lease that a key or a pass claims to be limited to, or 0, and the rest of the credential.
func ClaimedLease(credential string) (id int64, rest string) {
	marked, rest, _ := strings.Cut(credential, ".")
	number, found := strings.CutPrefix(marked, leaseMark)
	if id, err := strconv.ParseInt(number, 10, 64); found && err == nil && id > 0 {
		return id, rest
	}
	return 0, credential
}

// Key returns the credential that the page sends to the broker. The API does not accept it, and it stays valid for as
// long as the secret does.
func (s Signer) Key() string { return s.Prefix + s.sign("key") }

// Link returns a link that signs in to the page. If once is true, the link works only once, and only within PassLife.
// Use such a link on a browser's command line, which other users can read for as long as the browser runs.
func (s Signer) Link(base string, once bool) string {
	secret := "key=" + s.Key()
	if once {
		secret = "pass=" + s.pass(time.Now().UnixMicro())
	}
	return base + "/#" + secret
}

// Link is like Signer.Link, for the broker's owner.
func Link(base, token string, once bool) string { return Signer{Secret: token}.Link(base, once) }

func (s Signer) pass(made int64) string {
	return fmt.Sprint(s.Prefix, made, ".", s.sign(fmt.Sprint("pass ", made)))
}

func (s Signer) sign(what string) string {
	mac := hmac.New(sha256.New, []byte(s.Secret))
	fmt.Fprint(mac, "offstage page ", what)
	return fmt.Sprintf("%x", mac.Sum(nil)[:20])
}

// Gate checks passes, and accepts each one only once.
type Gate struct {
	mu     sync.Mutex
	oldest int64 // older passes are refused: they have expired, or an earlier broker may have accepted them
	spent  map[int64]bool
}

// NewGate returns a gate for the passes that are made from now on.
func NewGate() *Gate {
	return &Gate{oldest: time.Now().UnixMicro(), spent: map[int64]bool{}}
}

// Admit reports whether a pass is a valid one from the signer, and marks it as used.
func (g *Gate) Admit(by Signer, given string) bool {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(given, by.Prefix), ".")
	made, _ := strconv.ParseInt(stamp, 10, 64)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.oldest = max(g.oldest, time.Now().Add(-PassLife).UnixMicro())
	for earlier := range g.spent {
		if earlier < g.oldest {
			delete(g.spent, earlier)
		}
	}
	if made < g.oldest || g.spent[made] || !hmac.Equal([]byte(given), []byte(by.pass(made))) {
		return false
	}
	g.spent[made] = true
	return true
}
