package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
)

// recorder is a transport that keeps what is written to it, whether or not the context has ended.
type recorder struct{ written []string }

func (*recorder) Read() ([]byte, error) { return nil, io.EOF }
func (*recorder) Close()                {}

func (r *recorder) Write(_ context.Context, text []byte) error {
	r.written = append(r.written, string(text))
	return nil
}

// A viewer's context ends when its browser gets a new holder.
func TestNothingIsSentOnceTheContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	transport := &recorder{}
	c := New(transport)
	for _, err := range []error{c.Post(ctx, "", "Page.navigate", nil), c.Call(ctx, "Page.navigate", nil, nil)} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v, want the context's", err)
		}
	}
	if transport.written != nil {
		t.Errorf("the browser got %q", transport.written)
	}
}

// refuser is a transport that refuses its first commands, and accepts the rest.
type refuser struct {
	reason         string
	refusals, sent int
	replies        chan []byte
}

func (r *refuser) Close() { close(r.replies) }

func (r *refuser) Read() ([]byte, error) {
	if text, open := <-r.replies; open {
		return text, nil
	}
	return nil, io.EOF
}

func (r *refuser) Write(context.Context, []byte) error {
	if r.sent++; r.sent <= r.refusals {
		r.replies <- fmt.Appendf(nil, `{"id": %d, "error": {"message": %q}}`, r.sent, r.reason)
	} else {
		r.replies <- fmt.Appendf(nil, `{"id": %d, "result": {}}`, r.sent)
	}
	return nil
}

func TestOnlyACommandThatCameBetweenTwoPagesIsRepeated(t *testing.T) {
	for _, c := range []struct {
		reason   string
		refusals int
		want     string
	}{
		{betweenPages, 3, "<nil>"},
		{betweenPages, 1000, "the browser refused Page.captureScreenshot: the tab is between two pages"},
		{"Internal error", 1, "the browser refused Page.captureScreenshot: Internal error"},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn := New(&refuser{reason: c.reason, refusals: c.refusals, replies: make(chan []byte)})
			defer conn.Close()
			if got := fmt.Sprint(conn.CallIn(t.Context(), "tab", "Page.captureScreenshot", nil, nil)); got != c.want {
				t.Errorf("after %d refusals with %q the error is %s, want %s", c.refusals, c.reason, got, c.want)
			}
		})
	}
}
