package devtools

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// answerTimeout is how long a tab has to answer before a harmless remedy is tried.
	answerTimeout = 2 * time.Second
	// busyTimeout is how long a tab has to answer before a remedy that discards its page. It is longer than
	// answerTimeout because the tab may only be busy.
	busyTimeout = 5 * time.Second
	// loadPollInterval is the interval at which a loading page is polled.
	loadPollInterval = 50 * time.Millisecond
	// emptyPage is the URL to which a stuck tab is navigated. Unlike about:blank, it loads in a new process.
	emptyPage = "data:text/html,"
)

// Repair says what Unstick had to do to a tab.
type Repair string

// The repairs, from the mildest to the harshest.
const (
	Interrupted Repair = "its dialog or pending navigation was cancelled"
	Reloaded    Repair = "it was loaded again"
	Blanked     Repair = "it was left on a blank page"
	Replaced    Repair = "it was replaced by a blank tab"
)

// Unstick makes every tab answer again, and returns what it did to each tab that did not.
// Playwright and Puppeteer attach to all tabs as they connect, so one stuck tab keeps them out of the whole browser.
//
// Only a session that was attached beforehand can answer a dialog or interrupt a script,
// so the remedies here are those that the browser process can apply without the page's help.
func (c *Conn) Unstick(ctx context.Context) (map[string]Repair, error) {
	tabs, err := c.Tabs(ctx)
	if err != nil {
		return nil, err
	}
	var stuck []string
	for _, tab := range tabs {
		stuck = append(stuck, tab.ID)
	}
	repairs := map[string]Repair{}
	stuck = c.unresponsive(ctx, stuck, answerTimeout)
	// Tabs can share a process, and then one that is stuck blocks the others. So each remedy is applied to all before the next.
	for _, remedy := range []struct {
		repair  Repair
		apply   func(context.Context, []string)
		timeout time.Duration // how long the tabs have to answer after the remedy
	}{
		{Interrupted, c.interrupt, busyTimeout},
		{Reloaded, c.reload, answerTimeout},
		{Blanked, c.blank, answerTimeout},
		{Replaced, c.replace, answerTimeout},
	} {
		if len(stuck) == 0 || ctx.Err() != nil {
			break
		}
		for _, tab := range stuck {
			repairs[tab] = remedy.repair
		}
		remedy.apply(ctx, stuck)
		stuck = c.unresponsive(ctx, stuck, remedy.timeout)
	}
	return repairs, ctx.Err()
}

// unresponsive returns those of tabs that still exist and fail to run a script within timeout.
func (c *Conn) unresponsive(ctx context.Context, tabs []string, timeout time.Duration) []string {
	silent := filter(ctx, tabs, timeout, func(ctx context.Context, tab string) bool { return !c.answers(ctx, tab) })
	return slices.DeleteFunc(silent, func(tab string) bool {
		return c.Call(ctx, "Target.getTargetInfo", Params{"targetId": tab}, nil) != nil
	})
}

func (c *Conn) answers(ctx context.Context, tab string) bool {
	return c.CallTab(ctx, tab, "Runtime.evaluate", Params{"expression": "0"}, nil) == nil
}

// filter calls keep for all tabs at once, and returns the tabs for which it was true.
func filter(ctx context.Context, tabs []string, timeout time.Duration, keep func(context.Context, string) bool) []string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	kept := make([]string, len(tabs))
	var all sync.WaitGroup
	for i, tab := range tabs {
		all.Go(func() {
			if keep(ctx, tab) {
				kept[i] = tab
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(kept, func(tab string) bool { return tab == "" })
}

// interrupt cancels pending navigations and dismisses alert, confirm and prompt dialogs. The pages keep their state.
func (c *Conn) interrupt(ctx context.Context, tabs []string) {
	filter(ctx, tabs, answerTimeout, func(ctx context.Context, tab string) bool {
		return c.CallTab(ctx, tab, "Page.stopLoading", nil, nil) == nil
	})
	// Chromium dismisses a dialog when the user switches to another tab, provided that no debugger is attached.
	for _, tab := range tabs {
		_ = c.Call(ctx, "Target.activateTarget", Params{"targetId": tab}, nil)
		if cover, err := c.NewTab(ctx); err == nil {
			_ = c.closeTabs(ctx, func(t Tab) bool { return t.ID == cover })
		}
	}
}

// reload loads each tab's page again in a new process, which keeps its sessionStorage.
// Page.reload would wait for the old process.
func (c *Conn) reload(ctx context.Context, tabs []string) {
	var entries sync.Map
	left := filter(ctx, tabs, busyTimeout, func(ctx context.Context, tab string) bool {
		var history struct {
			CurrentIndex int
			Entries      []struct{ ID int }
		}
		if c.CallTab(ctx, tab, "Page.getNavigationHistory", nil, &history) == nil && uint(history.CurrentIndex) < uint(len(history.Entries)) {
			entries.Store(tab, history.Entries[history.CurrentIndex].ID)
		}
		return c.leave(ctx, tab)
	})
	filter(ctx, left, busyTimeout, func(ctx context.Context, tab string) bool {
		entry, ok := entries.Load(tab)
		if !ok || c.CallTab(ctx, tab, "Page.navigateToHistoryEntry", Params{"entryId": entry}, nil) != nil {
			return false
		}
		// The page may get stuck again while it loads, so wait until it has finished loading.
		for ; ctx.Err() == nil; time.Sleep(loadPollInterval) {
			var reply struct{ Result struct{ Value bool } }
			loaded := Params{"expression": `location.href != "` + emptyPage + `" && document.readyState == "complete"`}
			if c.CallTab(ctx, tab, "Runtime.evaluate", loaded, &reply) == nil && reply.Result.Value {
				return true
			}
		}
		return false
	})
}

// blank navigates tabs to an empty page. It is the remedy for pages that get stuck again as they reload. Their
// sessionStorage and history remain.
func (c *Conn) blank(ctx context.Context, tabs []string) { filter(ctx, tabs, answerTimeout, c.leave) }

// leave takes a tab to an empty page, and reports whether it arrived.
func (c *Conn) leave(ctx context.Context, tab string) bool {
	return c.CallTab(ctx, tab, "Page.navigate", Params{"url": emptyPage}, nil) == nil && c.answers(ctx, tab)
}

// replace closes tabs and opens blank ones in their place. It is the remedy for tabs that cannot navigate, such as one
// that shows a beforeunload dialog.
func (c *Conn) replace(ctx context.Context, tabs []string) {
	for range tabs {
		_, _ = c.NewTab(ctx)
	}
	_ = c.closeTabs(ctx, func(t Tab) bool { return slices.Contains(tabs, t.ID) })
}
