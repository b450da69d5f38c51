package cdp

import (
	"bufio"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/protocol"
)

// upstream is one client's connection to the browser. It is a stream to a local browser's shim, and otherwise a
// WebSocket.
type upstream struct {
	*socket
	toShim bool
}

// dialBrowser connects to the target that a client asked for by path.
func (r *route) dialBrowser(ctx context.Context, path string) (upstream, error) {
	// A client of an on-demand lease may have kept the address of an earlier browser.
	whole := path == browserPath+r.Surface || path == "/" || r.replaceable && strings.HasPrefix(path, browserPath)
	if devtools.BehindShim(r.Endpoint) {
		return r.dialShim(ctx, path, whole)
	}
	address := r.Socket
	if !whole {
		address = strings.TrimSuffix(r.Endpoint, "/") + (&url.URL{Path: path}).EscapedPath()
	}
	s, err := dialSocket(ctx, r.upstream, address)
	return upstream{socket: s}, err
}

func (r *route) dialShim(ctx context.Context, path string, whole bool) (upstream, error) {
	target, isPage := strings.CutPrefix(path, pagePath)
	if whole {
		target = ""
	} else if !isPage || target == "" {
		return upstream{}, protocol.Errorf(protocol.NoLease, "%v", hub.ErrNoTarget)
	}
	ctx, cancel := r.bound(ctx)
	defer cancel()
	conn, _, err := devtools.OpenHub(ctx, r.Endpoint, hub.Request{Target: target})
	if errors.Is(err, hub.ErrNoTarget) {
		return upstream{}, protocol.Errorf(protocol.NoLease, "%v", err)
	} else if err != nil {
		return upstream{}, err
	}
	tracked, err := r.track(conn)
	if err != nil {
		return upstream{}, err
	}
	return upstream{socket: newSocket(bufio.NewReaderSize(conn, bufferSize), tracked), toShim: true}, nil
}

// maxCommand returns the most bytes that a client may send in one message.
func (u upstream) maxCommand() int {
	if u.toShim {
		return hub.MaxCommand
	}
	return devtools.MaxMessage
}

// send sends one whole message. Only one goroutine may call it.
func (u upstream) send(op ws.OpCode, payload []byte) error {
	if !u.toShim {
		return u.write(ws.MaskFrameInPlace(ws.NewFrame(op, true, payload)))
	}
	if err := hub.Write(u.out, payload); err != nil {
		return err
	}
	return u.out.Flush()
}

// nextFrame returns the header of the frame in which the client is to get what is read next.
func (u upstream) nextFrame() (ws.Header, error) {
	if !u.toShim {
		return ws.ReadHeader(u)
	}
	length, err := hub.ReadLength(u)
	return ws.Header{Fin: true, OpCode: ws.OpText, Length: length}, err
}
