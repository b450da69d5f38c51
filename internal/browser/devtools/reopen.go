package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
)

const (
	// These limits bound what is stored for a parked browser.
	maxKeptTabs    = 50
	maxKeptAddress = 16 << 10
	// commitTimeout is how long OpenTabs waits for slow sites to answer.
	commitTimeout = 3 * time.Second
)

// ListTabs implements [browser.Driver]. It leaves out the tabs of other contexts, whose logins are not in the profile.
func (Driver) ListTabs(ctx context.Context, s browser.Surface) (addresses []string, err error) {
	recent, err := RecentTabs(ctx, s.Endpoint)
	if err != nil {
		return nil, err
	}
	err = With(ctx, s.Address(), func(c *Conn, ctx context.Context) error {
		own, err := c.ownTabs(ctx)
		for _, tab := range recent {
			if worthReopening(tab.URL) && slices.ContainsFunc(own, func(t Tab) bool { return t.ID == tab.ID }) {
				addresses = append(addresses, tab.URL)
			}
		}
		return err
	})
	return addresses[:min(len(addresses), maxKeptTabs)], err
}

func worthReopening(address string) bool {
	scheme, _, _ := strings.Cut(address, ":")
	return len(address) <= maxKeptAddress && slices.Contains([]string{"http", "https", "file", "data"}, scheme)
}

// OpenTabs implements [browser.Driver]. A client takes the first tab that it is told of as its current one, and Chromium
// tells of tabs in an order of its own. So the tabs are opened blank, and then given their addresses in that order.
func (Driver) OpenTabs(ctx context.Context, s browser.Surface, addresses []string) error {
	return With(ctx, s.Address(), func(c *Conn, ctx context.Context) error {
		existing, err := c.ownTabs(ctx) // a new or tidied browser has one, which is blank
		for n := len(existing); err == nil && n < len(addresses); n++ {
			_, err = c.NewTab(ctx)
		}
		if err != nil {
			return err
		}
		tabs, err := c.attachInOrder(ctx)
		if tabs = tabs[:min(len(tabs), len(addresses))]; err != nil || len(tabs) == 0 {
			return err
		}
		for i, tab := range tabs {
			err = errors.Join(err, c.Post(ctx, tab.SessionID, "Page.navigate", Params{"url": addresses[i]}))
		}
		err = errors.Join(err, c.Call(ctx, "Target.activateTarget", Params{"targetId": tabs[0].TargetInfo.ID}, nil))
		c.awaitPages(ctx, tabs)
		return err
	})
}

type attachedTab struct {
	SessionID  string
	TargetInfo Tab
}

// attachInOrder attaches to every tab as a client does, and returns them in the order in which Chromium announced them.
func (c *Conn) attachInOrder(ctx context.Context) ([]attachedTab, error) {
	announced := make(chan attachedTab, maxKeptTabs)
	c.OnEvent(func(e Event) {
		var tab attachedTab
		if e.Method == "Target.attachedToTarget" && json.Unmarshal(e.Params, &tab) == nil && tab.TargetInfo.Type == "page" && len(announced) < cap(announced) {
			announced <- tab
		}
	})
	err := c.Call(ctx, "Target.setAutoAttach", Params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true}, nil)
	var tabs []attachedTab
	for len(announced) > 0 { // the existing tabs are announced before the reply
		tabs = append(tabs, <-announced)
	}
	return tabs, err
}

// awaitPages waits until the tabs have parsed their pages, so that a client does not find them blank.
func (c *Conn) awaitPages(ctx context.Context, tabs []attachedTab) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for _, tab := range tabs {
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			var reply struct{ Result struct{ Value bool } }
			_ = c.CallIn(ctx, tab.SessionID, "Runtime.evaluate", Params{"expression": `location.href != "about:blank" && document.readyState != "loading"`}, &reply)
			if reply.Result.Value {
				break
			}
		}
	}
}
