package devtools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
)

// slowBrowser is the transport to a browser whose new tabs cannot copy until the time ready.
type slowBrowser struct {
	ready   time.Time
	refusal string // the members of its reply to a script until then
	copied  bool
	replies chan []byte
}

func (b *slowBrowser) Close() { close(b.replies) }

func (b *slowBrowser) Read() ([]byte, error) {
	if text, open := <-b.replies; open {
		return text, nil
	}
	return nil, io.EOF
}

func (b *slowBrowser) Write(_ context.Context, text []byte) error {
	var command struct {
		ID     int
		Method string
	}
	err := json.Unmarshal(text, &command)
	reply := `"result": {}`
	if command.Method == "Runtime.evaluate" {
		if reply = b.refusal; time.Now().After(b.ready) {
			reply, b.copied = `"result": {"result": {"value": true}}`, true
		}
	}
	b.replies <- fmt.Appendf(nil, `{"id": %d, %s}`, command.ID, reply)
	return err
}

func TestAResetEmptiesTheClipboardOrSaysThatItDidNot(t *testing.T) {
	const timeout = 10 * time.Second
	for name, reset := range map[string]func(*Conn, context.Context, Layout, bool) error{"Reset": (*Conn).Reset, "ResetKeepingTabs": (*Conn).ResetKeepingTabs} {
		for _, refusal := range []string{`"result": {"result": {"value": false}}`, `"error": {"message": "Cannot find default execution context"}`} {
			for _, delay := range []time.Duration{timeout - time.Second, time.Hour} {
				synctest.Test(t, func(t *testing.T) {
					browser := &slowBrowser{ready: time.Now().Add(delay), refusal: refusal, replies: make(chan []byte, 1)}
					c := &Conn{channel.New(browser)}
					defer c.Close()
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					defer cancel()
					err := reset(c, ctx, Layout{}, true)
					if inTime := delay < timeout; browser.copied != inTime || (err == nil) != inTime || !inTime && !strings.Contains(err.Error(), "clipboard") {
						t.Errorf("%s, with %s for %s: the clipboard was emptied: %t, and the error is %v", name, refusal, delay, browser.copied, err)
					}
				})
			}
		}
	}
}
