//go:build linux

package drive

import (
	"context"
	"strconv"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *agent) awaitAsk() protocol.Ask {
	a.t.Helper()
	return a.AwaitStatus("a request for help", func(s protocol.Status) bool { return len(s.Asks) == 1 }).Asks[0]
}

func TestAskHumanOffersTheLeasesOfItsHost(t *testing.T) {
	r := newRig(t)
	// This test is the host. It starts both servers through a shell that stays their parent.
	a := connect(t, r, r.Command("sh", "-c", "offstage mcp; true"))
	sibling := r.Start("sh", "-c", "offstage run --no-desktop -- fixture linger; true")
	ours := r.AwaitLeases(1)[0].Lease
	defer sibling.Stdin.Close()
	// The process that took this lease has exited, so the lease has no tie to the host.
	other, err := strconv.ParseInt(r.Must("offstage", "open", "--name", "other", "--no-desktop"), 10, 64)
	rig.Check(t, err)
	a.call("screenshot", nil)
	desktop := r.AwaitLeases(3)[2].Lease

	asked := a.begin(r.Context(), "ask_human", args{"message": "Please solve the CAPTCHA"})
	ask := a.awaitAsk()
	rig.Equal(t, "the leases", ask.Leases, []int64{ours, desktop})
	rig.Equal(t, "the message", ask.Message, "Please solve the CAPTCHA")
	select {
	case <-a.progress:
	case <-r.Context().Done():
		t.Fatal("there was no progress notification")
	}
	a.call("screenshot", nil) // the other tools go on working
	r.Must("offstage", "restart")
	a.awaitAsk()
	r.Must("offstage", "answer", ours, "It was 7 buses")
	rig.Match(t, asked().text, "is done(?s:.*)It was 7 buses")

	for _, lease := range []string{"other", strconv.FormatInt(other, 10)} {
		asked = a.begin(r.Context(), "ask_human", args{"message": "And this?", "lease": lease})
		rig.Equal(t, "the leases", a.awaitAsk().Leases, []int64{other})
		r.Must("offstage", "answer", "other", "--decline")
		rig.Match(t, asked().text, "declined")
	}
}

func TestAskHumanCanGoUnanswered(t *testing.T) {
	a := newAgent(t)
	a.refused("ask_human", args{"message": "Anyone?", "timeout_seconds": 0.01}, "nobody answered")
	a.refused("ask_human", args{"message": "Anyone?", "lease": "absent"}, "absent.*without lease")

	ctx, cancel := context.WithCancel(a.Context())
	a.begin(ctx, "ask_human", args{"message": "Never mind"})
	a.awaitAsk()
	cancel()
	a.AwaitStatus("the request to be withdrawn", func(s protocol.Status) bool { return len(s.Asks) == 0 })
	rig.Equal(t, "the leases", len(a.Status().Leases), 0)

	asked := a.begin(a.Context(), "ask_human", args{"message": "Before you go"})
	a.awaitAsk()
	a.StopBroker()
	rig.Match(t, asked().text, "stopped offstage")
}

// A host that exits or crashes only closes the server's input.
func TestTheServerEndsWithItsInputEvenWhileAsking(t *testing.T) {
	r := newRig(t)
	server := r.Start("offstage", "mcp")
	_, err := server.Stdin.Write([]byte(
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ask_human","arguments":{"message":"Hello"}}}
`))
	rig.Check(t, err)
	r.AwaitStatus("a request for help", func(s protocol.Status) bool { return len(s.Asks) == 1 })
	rig.Check(t, server.Stdin.Close())
	server.Exits(0)
}
