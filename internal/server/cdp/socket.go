package cdp

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // the WebSocket handshake prescribes it
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/protocol"
)

// The gateway works with WebSocket frames rather than messages. A library that works with messages must either
// hold a whole reply in memory or split it into fragments, and ChromeDriver and go-rod do not join fragments.

// keySize is the length in bytes of a Sec-WebSocket-Key before it is encoded.
const keySize = 16

// bufferSize is how many bytes are read from the browser at a time, and so how much of a reply is held in memory.
const bufferSize = 256 << 10

// socket is one end of a WebSocket. One goroutine may read frames while others write them.
type socket struct {
	*bufio.Reader
	conn io.WriteCloser

	mu      sync.Mutex // held while a frame is written
	out     *bufio.Writer
	closing bool // a close frame has been written, and no frame may follow it
}

func newSocket(in *bufio.Reader, conn io.WriteCloser) *socket {
	return &socket{Reader: in, conn: conn, out: bufio.NewWriter(conn)}
}

func (s *socket) close() { _ = s.conn.Close() }

// write sends a frame that is in memory.
func (s *socket) write(frame ws.Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return net.ErrClosed
	}
	s.closing = frame.Header.OpCode == ws.OpClose
	if err := ws.WriteFrame(s.out, frame); err != nil {
		return err
	}
	return s.out.Flush()
}

// forward sends a frame whose payload is still to be read from another socket.
// If it fails, it closes s, because nothing can follow half a frame.
func (s *socket) forward(header ws.Header, from *socket) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return net.ErrClosed
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := ws.WriteHeader(s.out, header); err != nil {
		return err
	}
	for left := header.Length; left > 0; {
		if _, err := from.Peek(1); err != nil {
			return err
		}
		chunk, _ := from.Peek(int(min(left, int64(from.Buffered()))))
		if _, err := s.out.Write(chunk); err != nil {
			return err
		}
		_, _ = from.Discard(len(chunk))
		left -= int64(len(chunk))
	}
	return s.out.Flush()
}

// checkHandshake refuses a request for a WebSocket that Chromium would refuse.
// Like Chromium, it takes any key: go-rod's is the word "nil".
func checkHandshake(request *http.Request) *protocol.Error {
	if request.Method != http.MethodGet || request.Header.Get("Sec-WebSocket-Version") != "13" || request.Header.Get("Sec-WebSocket-Key") == "" {
		return protocol.Errorf(protocol.BadRequest, "a WebSocket needs a GET request with a Sec-WebSocket-Key and Sec-WebSocket-Version: 13")
	}
	return nil
}

// followsStandard reports whether a client's handshake has a key of the form that RFC 6455 requires.
func followsStandard(request *http.Request) bool {
	key, err := base64.StdEncoding.DecodeString(request.Header.Get("Sec-WebSocket-Key"))
	return err == nil && len(key) == keySize
}

// accept completes a client's handshake. It agrees to no extension: frames are passed on uncompressed.
func accept(w http.ResponseWriter, request *http.Request) (*socket, net.Conn, error) {
	proof := sha1.Sum([]byte(request.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) //nolint:gosec // see the import
	w.Header().Set("Upgrade", "websocket")
	w.Header().Set("Connection", "Upgrade")
	w.Header()["Sec-WebSocket-Accept"] = []string{base64.StdEncoding.EncodeToString(proof[:])} // with the same capitalization as Chromium
	// The server gives up the connection before the client hears of it. If the lease ended between the two, the server
	// would close the connection, and the client would not be told why.
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // Flush reports these errors
	_ = w.Header().Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if err := buffered.Flush(); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return newSocket(buffered.Reader, conn), conn, nil
}

// dialSocket opens a WebSocket to a browser. Its address may be a ws or an http URL.
func dialSocket(ctx context.Context, client *http.Client, address string) (*socket, error) {
	if rest, ok := strings.CutPrefix(address, "ws"); ok {
		address = "http" + rest
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	key := make([]byte, keySize)
	_, _ = rand.Read(key)
	request.Header.Set("Upgrade", "websocket")
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Sec-WebSocket-Version", "13")
	request.Header.Set("Sec-WebSocket-Key", base64.StdEncoding.EncodeToString(key))
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	conn, ok := response.Body.(io.ReadWriteCloser)
	if !ok || response.StatusCode != http.StatusSwitchingProtocols {
		_ = response.Body.Close()
		return nil, protocol.Errorf(protocol.NoLease, "the browser has no such target: it answered %s", response.Status)
	}
	return newSocket(bufio.NewReaderSize(conn, bufferSize), conn), nil
}
