package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// Ask identifies a request for help in a message.
type Ask struct {
	ID     int64
	Leases []Lease
}

func (a Ask) String() string {
	if len(a.Leases) == 0 {
		return fmt.Sprint("request ", a.ID)
	}
	var names []string
	for _, l := range a.Leases {
		names = append(names, l.String())
	}
	return "the request about " + strings.Join(names, " and ")
}

// Asked announces a request for help.
func (a Ask) Asked(message string) string { return fmt.Sprintf("%s needs a person: %s", a, message) }

// Closed announces the end of a request for help.
func (a Ask) Closed(outcome string) string { return fmt.Sprintf("%s is over: %s", a, outcome) }

// BadQuestion refuses a request for help whose message is missing or too long.
func BadQuestion(limit int) *protocol.Error {
	return bad("the message must say what the person should do, in at most %d characters", limit)
}

// BadAskTimeout refuses a timeout that is out of range.
var BadAskTimeout = bad("timeout_ms is negative or too large")

// LongReply refuses a person's reply that is too long.
func LongReply(limit int) *protocol.Error { return bad("a reply has at most %d characters", limit) }

// TooManyAskLeases refuses a request for help that names too many leases.
func TooManyAskLeases(limit int) *protocol.Error {
	return bad("a request for help names at most %d leases", limit)
}

// TooManyAsks refuses a request for help beyond the limit.
func TooManyAsks(limit int) *protocol.Error {
	return protocol.Errorf(protocol.QueueFull, "%d requests for help are already waiting, which is the limit", limit)
}

// NobodyAnswered ends a request for help at its deadline.
func NobodyAnswered(timeout time.Duration) *protocol.Error {
	return protocol.Errorf(protocol.WaitTimeout, "nobody answered within %s", timeout)
}

// NotAsking refuses an answer that no request is waiting for.
func NotAsking(id int64) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "no request for help is waiting for an answer about %d; offstage ps lists them", id)
}
