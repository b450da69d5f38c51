package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// ownOrigin is an origin that no site uses. It is on loopback, so that a connection made ahead never reaches a proxy.
const ownOrigin = "http://offstage-storage.localhost"

// SaveStorage returns once the browser at endpoint has written every site's localStorage to disk, which it otherwise
// delays by up to a minute.
//
// CDP has no command for that. But Chromium writes at once when a site's storage is erased, and it writes the changes
// of all sites together. So SaveStorage stores a value under an origin of its own, in a page that is not a tab,
// and then erases it. That page cannot load while a client that pauses new pages is itself blocked, so the caller must
// set a short timeout.
func (Driver) SaveStorage(ctx context.Context, endpoint string) error {
	if strings.HasPrefix(version(ctx, endpoint), "HeadlessChrome/") { // its clients would see a new tab
		return errors.New("the headless shell cannot hide a page")
	}
	return With(ctx, endpoint, func(c *Conn, ctx context.Context) error {
		if tabs, err := c.ownTabs(ctx); err != nil || len(tabs) == 0 { // it also writes when a site's last page closes
			return err
		}
		var page struct{ TargetID string }
		// The page closes with this connection, except in a browser that is too old to hide it.
		if err := c.Call(ctx, "Target.createTarget", Params{"url": "about:blank", "hidden": true, "background": true}, &page); err != nil {
			return err
		}
		defer func() {
			_ = c.Post(context.WithoutCancel(ctx), "", "Target.closeTarget", Params{"targetId": page.TargetID})
		}()
		session, err := c.Attach(ctx, page.TargetID)
		if err == nil {
			err = c.loadEmptyPage(ctx, session, ownOrigin)
		}
		if err != nil {
			return err
		}
		return c.storeAndErase(ctx, session, ownOrigin)
	})
}

// OpenStorage returns the localStorage of the sites that are open in a browser's tabs, as a JSON list of key and value
// pairs for each origin. If a tab does not answer, it returns the others' storage with an error.
func (Driver) OpenStorage(ctx context.Context, endpoint string) (map[string]string, error) {
	sites := map[string]string{}
	return sites, With(ctx, endpoint, func(c *Conn, ctx context.Context) error {
		tabs, err := c.ownTabs(ctx)
		for _, tab := range tabs {
			address, bad := url.Parse(tab.URL)
			if bad != nil || address.Scheme != "http" && address.Scheme != "https" {
				continue
			}
			origin := address.Scheme + "://" + address.Host
			if sites[origin] != "" {
				continue
			}
			var reply struct{ Entries json.RawMessage } // decoding would damage a string that is not valid UTF-16
			tabCtx, cancel := context.WithTimeout(ctx, busyTimeout)
			// An error page is refused, because it has no storage.
			if c.CallTab(tabCtx, tab.ID, "DOMStorage.getDOMStorageItems", Params{"storageId": Params{"securityOrigin": origin, "isLocalStorage": true}}, &reply) == nil {
				sites[origin] = string(reply.Entries)
			} else if tabCtx.Err() != nil {
				err = fmt.Errorf("the tab of %s does not answer; close its dialog or reload it", origin)
			}
			cancel()
		}
		return err
	})
}

// SetStorage replaces sites' localStorage with what OpenStorage returned.
func (Driver) SetStorage(ctx context.Context, endpoint string, sites map[string]string) error {
	return With(ctx, endpoint, func(c *Conn, ctx context.Context) error {
		tab, err := c.firstContextTab(ctx)
		if err != nil {
			return err
		}
		session, err := c.Attach(ctx, tab)
		if err != nil {
			return err
		}
		for origin, entries := range sites {
			if err := c.loadEmptyPage(ctx, session, origin); err != nil {
				return err
			}
			var reply struct{ ExceptionDetails *struct{ Text string } }
			script := "localStorage.clear(); for (const [key, value] of " + entries + ") localStorage.setItem(key, value)"
			if err := c.CallIn(ctx, session, "Runtime.evaluate", Params{"expression": script}, &reply); err != nil {
				return err
			} else if reply.ExceptionDetails != nil {
				return fmt.Errorf("the browser did not take the localStorage of %s: %s", origin, reply.ExceptionDetails.Text)
			}
		}
		return nil
	})
}

// loadEmptyPage gives a page an origin. It answers the request itself, so that neither the site nor a proxy is involved.
func (c *Conn) loadEmptyPage(ctx context.Context, session, origin string) error {
	c.OnEvent(func(e Event) {
		var paused struct{ RequestID string }
		if e.Method == "Fetch.requestPaused" && json.Unmarshal(e.Params, &paused) == nil {
			headers := []Params{{"name": "Content-Type", "value": "text/html"}}
			_ = c.Post(ctx, session, "Fetch.fulfillRequest", Params{"requestId": paused.RequestID, "responseCode": 200, "responseHeaders": headers, "body": ""})
		}
	})
	if err := c.CallIn(ctx, session, "Fetch.enable", nil, nil); err != nil {
		return err
	}
	var reply struct{ ErrorText string }
	if err := c.CallIn(ctx, session, "Page.navigate", Params{"url": origin}, &reply); err != nil || reply.ErrorText == "" {
		return err
	}
	return fmt.Errorf("the browser did not load an empty page for %s: %s", origin, reply.ErrorText)
}

func (c *Conn) storeAndErase(ctx context.Context, session, origin string) error {
	erase := func(origin string) error {
		return c.CallIn(ctx, session, "Storage.clearDataForOrigin", Params{"origin": origin, "storageTypes": "local_storage"}, nil)
	}
	holds := func(expression string) bool {
		var reply struct{ Result struct{ Value any } }
		_ = c.CallIn(ctx, session, "Runtime.evaluate", Params{"expression": expression}, &reply)
		return reply.Result.Value == true
	}
	// Storing fails until the page has loaded. The erasure is repeated, because it can overtake the value.
	for stored := false; !stored || !holds("localStorage.length == 0"); time.Sleep(pollInterval) {
		stored = stored || holds(`localStorage.offstage = "1", true`)
		if err := erase(origin); err != nil {
			return err
		}
	}
	// Erasing a site that has no page goes straight to the database, so it is answered after the write.
	return erase("https://offstage.invalid")
}
