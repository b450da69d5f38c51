package devtools

import (
	"cmp"
	"context"
	"slices"
)

// SortAsOpened sorts tabs by window, oldest first, and then from left to right. CDP does not say when a tab was opened,
// and this is the nearest thing to it. The order is unchanged if the browser is too old to report a tab's place.
func (c *Conn) SortAsOpened(ctx context.Context, tabs []Tab) {
	type place struct {
		Tab
		EmbedderData struct{ TabStripIndex int }
		WindowID     int
	}
	var strip struct{ TargetInfos []*place }
	if len(tabs) < 2 || c.Call(ctx, "Target.getTargets", Params{"filter": []Params{{"type": "tab"}}}, &strip) != nil {
		return
	}
	places := strip.TargetInfos
	for _, p := range places {
		_ = c.Call(ctx, "Browser.getWindowForTarget", Params{"targetId": p.ID}, p)
	}
	slices.SortStableFunc(places, func(a, b *place) int {
		return cmp.Or(a.WindowID-b.WindowID, a.EmbedderData.TabStripIndex-b.EmbedderData.TabStripIndex)
	})
	// A place in the strip is a target of its own, and does not name its page. A page that is loading may change its
	// title between the two listings, so the address alone is the second choice.
	rank := map[string]int{} // negative, so that a tab with no place comes last
	for _, byTitle := range []bool{true, false} {
		for _, t := range tabs {
			i := slices.IndexFunc(places, func(p *place) bool { return p != nil && p.URL == t.URL && (!byTitle || p.Title == t.Title) })
			if i >= 0 && rank[t.ID] == 0 {
				rank[t.ID], places[i] = i-len(places), nil
			}
		}
	}
	slices.SortStableFunc(tabs, func(a, b Tab) int { return rank[a.ID] - rank[b.ID] })
}
