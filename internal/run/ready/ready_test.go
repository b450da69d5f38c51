package ready

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const ok = "HTTP/1.1 200 OK\r\n\r\n"

// serve answers each request on an address with what answer returns. The requests are numbered from 1.
func serve(t *testing.T, host string, answer func(n int64, r *http.Request) string) (port int) {
	t.Helper()
	l, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		rig.Lacks(t, "this machine cannot listen on "+host+": "+err.Error())
	}
	t.Cleanup(func() { _ = l.Close() })
	var count atomic.Int64
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					_, _ = io.WriteString(conn, answer(count.Add(1), r))
				}
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

func TestOnlySuccessIsReady(t *testing.T) {
	t.Parallel()
	answers := []string{
		"", "SSH-2.0\r\n", "HTTP/1.1 503 Compiling\r\n\r\n", "HTTP/1.1 302 Found\r\nLocation: /wait\r\n\r\n", "HTTP/1.1 404 Not Found\r\n\r\n",
		"HTTP/1.1 2000\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.0 204\r\n\r\n",
	}
	var served atomic.Int64
	port := serve(t, "127.0.0.1", func(_ int64, r *http.Request) string {
		if want := "/caf%C3%A9%20au%20lait?a=1&b=%2F"; r.RequestURI != want {
			t.Errorf("the request is for %q, not %q", r.RequestURI, want)
		}
		return answers[min(int(served.Add(1)), len(answers))-1]
	})
	check, err := Parse("PORT/café au lait?a=1&b=%2F#top")
	rig.Check(t, err)
	rig.Check(t, check.Await(t.Context(), port))
	rig.Equal(t, "whether it waited for the last answer", int(served.Load()) >= len(answers), true)
}

func TestAFailureSaysWhatTheServerAnswered(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		"HTTP/1.1 500 Oops\r\n\r\n":                   `^it answers 500$`,
		"HTTP/1.1 307 Moved\r\nLocation: /in\r\n\r\n": `307, a redirect to "/in"`,
		"\x15\x03\x1b[2J\n":                           `"\\x15\\x03\\x1b\[2J", which is not HTTP`,
		"":                                            `closes connections without an answer`,
	} {
		port := serve(t, "127.0.0.1", func(int64, *http.Request) string { return answer })
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		rig.Check(t, err)
		rig.Match(t, fmt.Sprint(get(conn, port, "/")), want)
		rig.Check(t, conn.Close())
	}
}

// The first request has no answer until a second has arrived, and the second never has one.
func TestASlowAnswerCountsAndDoesNotHoldUpTheNextRequest(t *testing.T) {
	t.Parallel()
	second := make(chan struct{})
	port := serve(t, "127.0.0.1", func(n int64, _ *http.Request) string {
		switch n {
		case 1:
			<-second
			return ok
		case 2:
			close(second)
		}
		<-t.Context().Done()
		return ""
	})
	rig.Check(t, Check{Path: "/"}.Await(t.Context(), port))
}

func TestAServerThatNeverAnswersDoesNotOutlastTheWait(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	port := serve(t, "127.0.0.1", func(int64, *http.Request) string {
		cancel()
		<-t.Context().Done()
		return ""
	})
	rig.Equal(t, "the error", Check{Path: "/"}.Await(ctx, port), errSilent)
}
