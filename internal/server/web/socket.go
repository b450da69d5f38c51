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
	"github.com/offstage-dev/offstage/internal/util/unread"
	"github.com/offstage-dev/offstage/protocol"
)

// maxMessage limits the size of a message from the page. The longest messages contain pasted text.
const maxMessage = 1 << 20

// These close statuses tell the page to show the reason to the user.
const (
	statusOver   websocket.StatusCode = 4000 // the viewed lease, desktop or browser has ended or has a new holder
	statusFailed websocket.StatusCode = 4001
	statusParked websocket.StatusCode = 4002 // the viewed browser is parked, and its lease goes on
)

// socket is a page's WebSocket.
type socket struct{ *websocket.Conn }

// serveSocket accepts a WebSocket, and closes it with the error that serve returns.
func serveSocket(w http.ResponseWriter, r *http.Request, serve func(socket) error) {
	// guard has already checked the origin.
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
	switch {
	case errors.Is(err, errParked):
		status = statusParked
	case errors.Is(err, protocol.NoLease):
		status = statusOver
	case errors.Is(err, lease.ErrStopping):
		status = websocket.StatusGoingAway
	}
	const longest = 123 // the longest reason that fits in a close frame
	_ = conn.Close(status, strings.ToValidUTF8(why[:min(len(why), longest)], ""))
}

// send writes a message, and gives up if the page does not read it. It takes no context, because cancelling
// one would close the socket before the page is told why.
func (s socket) send(kind websocket.MessageType, message []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), httpd.ClientTimeout)
	defer cancel()
	defer unread.Hold(message, cancel)()
	return s.Write(ctx, kind, message)
}

func (s socket) sendUpdate(value any) error { return s.send(websocket.MessageText, wire.Line(value)) }
