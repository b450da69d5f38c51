package devtools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
)

// Tab is a page target.
type Tab struct {
	ID      string `json:"targetId"`
	Type    string `json:"type"`
	URL     string `json:"url"`
	Title   string `json:"title"`
	Context string `json:"browserContextId"`
	// Opener is the tab whose page opened this one, if any.
	Opener string `json:"openerId"`
	// Attached means that some client has a session with it.
	Attached bool `json:"attached"`
}

// Tabs lists the browser's pages.
func (c *Conn) Tabs(ctx context.Context) ([]Tab, error) {
	var all struct{ TargetInfos []Tab }
	err := c.Call(ctx, "Target.getTargets", nil, &all)
	return slices.DeleteFunc(all.TargetInfos, func(t Tab) bool { return t.Type != "page" }), err
}

// RecentTabs lists a browser's pages, with the most recently activated first and blank ones last.
func RecentTabs(ctx context.Context, endpoint string) ([]Tab, error) {
	return recentTabs(ctx, endpoint, func(t Tab) bool { return t.URL == "about:blank" })
}

// FrontTab returns the id of the most recently activated of a browser's tabs, or "" if there are none. It passes over
// blank tabs, unless a page opened them, because a page can write into the window that window.open("") returns.
func FrontTab(ctx context.Context, endpoint string, tabs []Tab) (string, error) {
	recent, err := recentTabs(ctx, endpoint, func(listed Tab) bool {
		i := slices.IndexFunc(tabs, func(t Tab) bool { return t.ID == listed.ID })
		return i < 0 || listed.URL == "about:blank" && tabs[i].Opener == ""
	})
	if len(recent) == 0 {
		return "", err
	}
	return recent[0].ID, nil
}

func recentTabs(ctx context.Context, endpoint string, isBlank func(Tab) bool) ([]Tab, error) {
	list := listOverHTTP
	if BehindShim(endpoint) {
		list = listThroughShim
	}
	listed, err := list(ctx, endpoint)
	var used, blank []Tab
	for _, t := range listed {
		switch tab := (Tab{ID: t.ID, Type: t.Type, URL: t.URL}); {
		case t.Type != "page":
		case isBlank(tab):
			blank = append(blank, tab)
		default:
			used = append(used, tab)
		}
	}
	return slices.Concat(used, blank), err
}

type listedTarget struct{ ID, Type, URL string }

func listThroughShim(ctx context.Context, address string) (listed []listedTarget, _ error) {
	c, err := DialShared(ctx, address)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	targets, err := c.Targets(ctx)
	for _, t := range targets {
		listed = append(listed, listedTarget{t.ID, t.Type, t.URL})
	}
	return listed, err
}

// listOverHTTP uses /json/list, because the CDP command does not return tabs in order of activation.
func listOverHTTP(ctx context.Context, endpoint string) (listed []listedTarget, _ error) {
	address, err := url.JoinPath(endpoint, "json/list")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := direct.Do(request)
	if err != nil {
		return nil, Unreachable(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, MaxMessage)).Decode(&listed); err != nil {
		return nil, fmt.Errorf("the browser did not list its tabs: %w", err)
	}
	return listed, nil
}

// Check verifies that the browser responds, and opens a tab if it has none.
func (c *Conn) Check(ctx context.Context) error {
	tabs, err := c.Tabs(ctx)
	if err == nil && len(tabs) == 0 {
		_, err = c.NewTab(ctx)
	}
	return err
}
