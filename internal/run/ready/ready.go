// Package ready waits until a server on this machine accepts connections, or answers a path with success.
//
// It speaks the little HTTP that it needs by itself, because the command line does not link net/http. It therefore
// never uses a proxy, and follows no redirect.
package ready

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/textproto"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/offstage-dev/offstage/internal/util/text"
)

const (
	// The pause between attempts grows from the first of these to the second, so that a quick server is noticed soon and
	// the log of a slow one is not flooded.
	shortestPause, longestPause = 10 * time.Millisecond, 200 * time.Millisecond
	// A request that has no answer after patience stays open, because the server may be compiling the page. Another is sent
	// as well, because the server may have lost it. The two limits bound the number of open requests.
	patience, requestTimeout = 2 * time.Second, time.Minute
	// dialTimeout keeps a firewall that drops packets to one address from hiding a server on the other.
	dialTimeout = time.Second
	// A response is read to its end, within these limits, because some servers log an error if the client leaves first.
	drainTimeout, maxResponse = 250 * time.Millisecond, 4 << 20
	maxPath                   = 2048
)

// A server that is told to listen on localhost may choose either of these.
var loopback = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

var (
	errRefused = errors.New("nothing accepts connections on 127.0.0.1 or ::1")
	errSilent  = errors.New("it accepts connections, but has not answered")
)

// Check says when a port is ready.
type Check struct {
	// Name is the variable that holds the port.
	Name string
	// Path must answer a GET with a 2xx status. If it is empty, the port need only accept a connection.
	Path string
}

// Parse reads a check in the form NAME or NAME/path.
func Parse(s string) (Check, error) {
	name, _, _ := strings.Cut(s, "/")
	c := Check{Name: name, Path: s[len(name):]}
	if len(c.Path) > maxPath || strings.ContainsFunc(c.Path, unicode.IsControl) {
		return c, fmt.Errorf("its path must have no control characters, and at most %d bytes", maxPath)
	}
	return c, nil
}

func (c Check) String() string { return c.Name + c.Path }

// Await returns nil once the port is ready. If ctx ends first, it returns an error that describes the last attempt.
func (c Check) Await(ctx context.Context, port int) error {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	results, last, pause := make(chan error), errRefused, shortestPause
	next := time.NewTimer(0)
	defer next.Stop()
	for open := 0; ; {
		select {
		case <-ctx.Done():
			return last
		case <-next.C:
			attempts.Go(func() {
				c.try(ctx, port, func(result error) {
					select {
					case results <- result:
					case <-ctx.Done():
					}
				})
			})
			open++
			next.Reset(patience)
		case result := <-results:
			switch {
			case result == nil:
				return nil
			case errors.Is(result, errConnected):
				if errors.Is(last, errRefused) || open > 1 {
					last = errSilent
				}
			case ctx.Err() == nil: // otherwise the attempt was cut short
				open--
				last = result
				next.Reset(pause)
				pause = min(pause*5/4, longestPause)
			}
		}
	}
}

// errConnected reports that an attempt has connected, and now waits for its answer.
var errConnected = errors.New("connected")

// try makes one attempt. It reports errConnected if it has to wait for an answer, and then the outcome.
func (c Check) try(ctx context.Context, port int, report func(error)) {
	conn := dial(ctx, port)
	if conn == nil {
		report(errRefused)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if c.Path == "" {
		report(nil)
		return
	}
	report(errConnected)
	report(get(conn, port, c.Path))
}

func dial(ctx context.Context, port int) net.Conn {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, host := range loopback {
		if conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(host, uint16(port))); err == nil {
			return conn
		}
	}
	return nil
}

var statusLine = text.Pattern(`^HTTP/1\.\d (\d{3})(?: |$)`)

// get requests a path, and returns nil if the status is 2xx.
func get(conn net.Conn, port int, path string) error {
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	// Dev servers that check the Host header allow localhost, and some serve their index page only if Accept is given.
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost:%d\r\nUser-Agent: offstage\r\nAccept: */*\r\nConnection: close\r\n\r\n", escape(path), port)
	response := textproto.NewReader(bufio.NewReader(io.LimitReader(conn, maxResponse)))
	for {
		line, err := response.ReadLine()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			return errSilent
		} else if err != nil {
			return errors.New("it closes connections without an answer; if it does not speak plain HTTP, leave out the path")
		}
		match := statusLine().FindStringSubmatch(line)
		if match == nil {
			return fmt.Errorf("it answers %.40q, which is not HTTP; leave out the path", line)
		}
		header, _ := response.ReadMIMEHeader()
		status := match[1]
		if status[0] == '1' { // such as Early Hints, after which the real status follows
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, response.R)
		switch location := header.Get("Location"); {
		case status[0] == '2':
			return nil
		case status[0] == '3' && location != "":
			return fmt.Errorf("it answers %s, a redirect to %.200q, which is not followed; give a path that answers 2xx", status, location)
		}
		return fmt.Errorf("it answers %s", status)
	}
}

// escape prepares a path for a request, as a browser does: it drops the fragment, and encodes what is not printable ASCII.
func escape(path string) string {
	path, _, _ = strings.Cut(path, "#")
	var b strings.Builder
	for _, c := range []byte(path) {
		if c <= ' ' || c > '~' || strings.IndexByte(`"<>`, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
