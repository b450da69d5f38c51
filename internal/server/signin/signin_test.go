package signin_test

import (
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/server/signin"
)

// A broker that keeps its token but loses its database lends lease 1 again, and old links may be in published logs.
func TestALinkDoesNotOpenALaterLeaseWithTheSameID(t *testing.T) {
	owner, taken := signin.Signer{Secret: "token"}, time.Now()
	key := owner.ForLease(1, taken).Key()
	if owner.ForLease(1, taken.UTC()).Key() != key {
		t.Error("the key changed with the time zone, so it would not outlast a restart")
	}
	if owner.ForLease(1, taken.Add(time.Millisecond)).Key() == key {
		t.Error("a later lease with the same id has the same key")
	}
}
