package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

var errParked = errors.New("the browser is parked")

// view streams a subject to the page, until the page disconnects or the subject's holder changes. Input is
// forwarded only if the page has asked for control.
//
// It does not wake a parked browser, because a page reconnects by itself, and would then keep the browser from ever
// staying parked. Only wake does that.
func (s *server) view(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	serveSocket(w, r, func(page socket) error {
		if subject.Lease == 0 || subject.Desktop {
			return s.stream(r, page, subject)
		}
		if _, parked := s.broker.Parking(subject.Lease); parked {
			return errParked
		}
		err := s.stream(r, page, subject)
		// A live lease cuts off its viewers only when it is parked, though it may have been woken again since.
		if onDemand, parked := s.broker.Parking(subject.Lease); err != nil && (parked || onDemand && errors.Is(err, protocol.NoLease)) {
			return errParked
		}
		return err
	})
}

func (s *server) stream(r *http.Request, page socket, subject broker.Subject) error {
	viewer, ctx, err := s.broker.View(r.Context(), subject)
	if err != nil {
		return err
	}
	defer viewer.Close()
	if viewer.Endpoint != "" && viewer.Engine == spec.Chromium { // only its tabs can be mirrored
		err = showBrowser(ctx, page, viewer)
	} else {
		err = showDesktop(ctx, page, viewer)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// wake replies once a lease has its browser. If the page gives up first, the lease leaves the queue.
func (s *server) wake(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	if _, err := httpd.Body(w, r); err != nil { // reading the body lifts the time limit on the request
		httpd.Fail(w, err)
		return
	}
	done, err := s.broker.UseBrowser(r.Context(), subject.Lease)
	if err == nil {
		done()
	}
	httpd.Reply(w, nil, err)
}

// showDesktop connects the page to a VNC server that is started for that page alone. Binary messages are VNC, which
// carries only the picture. Text messages are input.
func showDesktop(ctx context.Context, page socket, viewer *broker.Viewer) error {
	server, err := viewer.Share(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	input := startInput(ctx, page, &desktopInput{open: viewer.Controls})
	defer input.close()
	picture := websocket.NetConn(context.WithoutCancel(ctx), page.Conn, websocket.MessageBinary)
	page.SetReadLimit(maxMessage) // NetConn lifts the limit
	ended := make(chan error, 2)
	go func() { ended <- readDesktopMessages(context.WithoutCancel(ctx), page, viewer, server, input) }()
	go func() { _, _ = io.Copy(picture, server); ended <- errors.New("the VNC server has ended") }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return err
}

func readDesktopMessages(ctx context.Context, page socket, viewer *broker.Viewer, vnc io.Writer, input *inputQueue) error {
	handBack := func() {}
	defer func() { handBack() }()
	for control := false; ; {
		kind, data, err := page.Read(ctx)
		var message struct {
			Control *bool
			Input   *inputEvent
		}
		switch {
		case err != nil:
			return err
		case kind == websocket.MessageBinary:
			if _, err := vnc.Write(data); err != nil {
				return err
			}
		case json.Unmarshal(data, &message) != nil:
			return errors.New("the page sent a message that is not valid; reload the page")
		case message.Control != nil:
			control = *message.Control && !viewer.Spare
			input.release()
			handBack()
			if handBack = func() {}; control && viewer.Endpoint != "" { // the desktop is a browser's
				handBack = viewer.Control()
			}
		case message.Input != nil && control:
			input.add("", *message.Input)
		}
	}
}
