// Package signin makes and checks the links that open the broker's page.
//
// What signs in is in a link's fragment, which a browser sends to nobody.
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

// PassLife is how long a pass is good for.
const PassLife = 2 * time.Minute

// Key is what the page shows the broker. It is of no use to the API, and lasts as long as the token.
func Key(token string) string { return sign(token, "key") }

// Link returns a link that signs in. With once it does so once, and soon: that is for
// a browser's command line, which other users can read for as long as it runs.
func Link(base, token string, once bool) string {
	secret := "key=" + Key(token)
	if once {
		secret = "pass=" + pass(token, time.Now().UnixMicro())
	}
	return base + "/#" + secret
}

func pass(token string, made int64) string {
	return fmt.Sprint(made, ".", sign(token, fmt.Sprint("pass ", made)))
}

func sign(token, what string) string {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprint(mac, "offstage page ", what)
	return fmt.Sprintf("%x", mac.Sum(nil)[:20])
}

// Gate admits each pass once.
type Gate struct {
	token string

	mu     sync.Mutex
	oldest int64 // an earlier pass may have been spent on an earlier broker
	spent  map[int64]bool
}

// NewGate returns a gate for the passes that are made from now on.
func NewGate(token string) *Gate {
	return &Gate{token: token, oldest: time.Now().UnixMicro(), spent: map[int64]bool{}}
}

// Admit says whether a pass is good, and spends it.
func (g *Gate) Admit(given string) bool {
	stamp, _, _ := strings.Cut(given, ".")
	made, _ := strconv.ParseInt(stamp, 10, 64)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.oldest = max(g.oldest, time.Now().Add(-PassLife).UnixMicro())
	for earlier := range g.spent {
		if earlier < g.oldest {
			delete(g.spent, earlier)
		}
	}
	if made < g.oldest || g.spent[made] || !hmac.Equal([]byte(given), []byte(pass(g.token, made))) {
		return false
	}
	g.spent[made] = true
	return true
}
