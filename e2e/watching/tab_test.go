//go:build linux

package watching

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// tab drives a browser's first tab.
type tab struct {
	*world
	conn    *devtools.Conn
	session string
}

func (w *world) tabAt(endpoint string) *tab {
	w.t.Helper()
	conn, err := devtools.Dial(w.Context(), endpoint)
	rig.Check(w.t, err)
	w.t.Cleanup(conn.Close)
	tabs, err := conn.Tabs(w.Context())
	rig.Check(w.t, err)
	session, err := conn.Attach(w.Context(), tabs[0].ID)
	rig.Check(w.t, err)
	return &tab{world: w, conn: conn, session: session}
}

func (p *tab) call(method string, params devtools.Params) {
	p.t.Helper()
	rig.Check(p.t, p.conn.CallIn(p.Context(), p.session, method, params, nil))
}

func (w *world) pageOf(html string) string { return w.site + "/?html=" + url.QueryEscape(html) }

func (p *tab) show(html string) {
	p.t.Helper()
	p.call("Page.navigate", devtools.Params{"url": p.pageOf(html)})
	p.await(`location.protocol + document.readyState`, "http:complete")
}

func (p *tab) try(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	err := p.conn.CallIn(p.Context(), p.session, "Runtime.evaluate", devtools.Params{"expression": expression, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		err = fmt.Errorf("it threw %s", reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value), err
}

func (p *tab) eval(expression string) string {
	p.t.Helper()
	value, err := p.try(expression)
	rig.Check(p.t, err)
	return value
}

func (p *tab) await(expression, want string) {
	p.t.Helper()
	p.awaitThat(expression, want, func(got string) bool { return got == want })
}

func (p *tab) awaitThat(expression, wanted string, done func(string) bool) {
	p.t.Helper()
	var got string
	var err error
	defer func() {
		if p.t.Failed() {
			p.t.Logf("it was last %q (error: %v)", got, err)
		}
	}()
	rig.Await(p.t, fmt.Sprintf("%s to give %q", expression, wanted), func() bool {
		got, err = p.try(expression)
		return err == nil && done(got)
	})
}
