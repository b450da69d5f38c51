package web

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
)

// view shows a subject live, until the page leaves or the subject changes hands.
// No input passes unless the page has asked for control.
func (s *server) view(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	serveSocket(w, r, func(page socket) error {
		sight, ctx, err := s.broker.Look(r.Context(), subject)
		if err != nil {
			return err
		}
		defer sight.Close()
		if sight.Endpoint != "" {
			err = showBrowser(ctx, page, sight)
		} else {
			err = showDesktop(ctx, page, sight, r.URL.Query().Has("control"))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
}

// showDesktop joins the page to a VNC server of its own.
func showDesktop(ctx context.Context, page socket, sight *broker.Sight, control bool) error {
	server, err := sight.Share(ctx, control)
	if err != nil {
		return err
	}
	defer server.Close()
	stream := websocket.NetConn(context.WithoutCancel(ctx), page.Conn, websocket.MessageBinary)
	ended := make(chan error, 2)
	go func() { _, err := io.Copy(server, stream); ended <- err }()
	go func() { _, _ = io.Copy(stream, server); ended <- errors.New("x11vnc has ended") }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return err
}
