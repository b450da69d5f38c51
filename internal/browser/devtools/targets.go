package devtools

import (
	"cmp"
	"context"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
)

// Target describes a page, a frame, a worker or anything else that a client can attach to.
type Target struct {
	Tab
	ParentID string `json:"parentId"`
	// EmbedderData is set for a target of type "tab", which holds a page.
	EmbedderData struct{ TabActive bool }
}

// Shared is a connection to a browser behind a shim, for what a debugging port offers under /json. It has no session of
// its own, and gets no events.
type Shared struct {
	*Conn
	recent []string
}

// DialShared connects to a browser for which BehindShim is true.
func DialShared(ctx context.Context, address string) (Shared, error) {
	c, answer, err := dialShim(ctx, address, hub.Request{Shared: true})
	return Shared{c, answer.Recent}, err
}

// Targets lists what /json/list does, with the most recently used page first.
//
// The shim knows the order in which pages were opened, and activated by clients. It cannot see a person switch tabs, so
// the pages that the browser says are in front of their windows come before the others.
func (s Shared) Targets(ctx context.Context) ([]Target, error) {
	var all struct{ TargetInfos []Target }
	if err := s.Call(ctx, "Target.getTargets", Params{"filter": []Params{{"type": "browser", "exclude": true}, {}}}, &all); err != nil {
		return nil, err
	}
	// The list does not say which page a tab holds, but the two are described alike.
	look := func(t Target) Tab { return Tab{URL: t.URL, Title: t.Title, Context: t.Context} }
	inFront := map[Tab]bool{}
	for _, t := range all.TargetInfos {
		if t.EmbedderData.TabActive {
			inFront[look(t)] = true
		}
	}
	group := func(t Target) int {
		switch {
		case t.Type != "page":
			return 2
		case !inFront[look(t)]:
			return 1
		}
		return 0
	}
	targets := slices.DeleteFunc(all.TargetInfos, func(t Target) bool { return t.Type == "tab" })
	slices.SortStableFunc(targets, func(a, b Target) int { // a page that is too new to be in recent comes first
		return cmp.Or(group(a)-group(b), slices.Index(s.recent, a.ID)-slices.Index(s.recent, b.ID))
	})
	return targets, nil
}
