package web

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// maxMessage bounds what a page sends at once, of which the longest is pasted text.
const maxMessage = 1 << 20

// The statuses with which a socket is closed for the page to show the reason.
const (
	statusOver   websocket.StatusCode = 4000 // its subject has changed hands
	statusFailed websocket.StatusCode = 4001
)

// socket is a page's WebSocket.
type socket struct{ *websocket.Conn }

// serveSocket accepts a WebSocket, and closes it with the error that serve returns.
func serveSocket(w http.ResponseWriter, r *http.Request, serve func(socket) error) {
	// The origin has been seen to.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"offstage"}, InsecureSkipVerify: true})
	if err != nil {
		return
	}
	conn.SetReadLimit(maxMessage)
	if err = serve(socket{conn}); err == nil {
		_ = conn.Close(websocket.StatusNormalClosure, "")
		return
	}
	status, why := statusFailed, wire.Refusal(err).Message
	if errors.Is(err, protocol.NoLease) {
		status = statusOver
	} else if errors.Is(err, lease.ErrStopping) {
		status = websocket.StatusGoingAway
	}
	const longest = 123 // that a close frame can carry
	_ = conn.Close(status, strings.ToValidUTF8(why[:min(len(why), longest)], ""))
}

// send gives up on a page that does not read. It takes no context, whose end would cut the socket before the page is told why.
func (s socket) send(kind websocket.MessageType, message []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), httpd.Patience)
	defer cancel()
	return s.Write(ctx, kind, message)
}

func (s socket) tell(value any) error { return s.send(websocket.MessageText, wire.Line(value)) }
