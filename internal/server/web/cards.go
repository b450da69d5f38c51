package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// card is one tile on the page: a lease, a dirty desktop, or an unleased browser.
type card struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	Lease     int64  `json:"lease,omitempty"`
	Tag       string `json:"tag,omitempty"`
	Name      string `json:"name,omitempty"`
	Folder    string `json:"folder,omitempty"`
	Branch    string `json:"branch,omitempty"`
	OnDemand  bool   `json:"onDemand,omitempty"`
	Parked    bool   `json:"parked,omitempty"`
	Queued    bool   `json:"queued,omitempty"` // it is parked, and waiting for a browser or its profile
	Holder    string `json:"holder,omitempty"`
	Ports     []int  `json:"ports,omitempty"`
	Taken     int64  `json:"taken,omitempty"`
	Expires   int64  `json:"expires,omitempty"`
	Slot      int    `json:"slot,omitempty"`
	Desktop   string `json:"desktop,omitempty"`
	Display   string `json:"display,omitempty"`
	Windows   int    `json:"windows,omitempty"`
	Surface   string `json:"surface,omitempty"`
	Profile   string `json:"profile,omitempty"`
	ProfileID string `json:"profileId,omitempty"`
	Headless  bool   `json:"headless,omitempty"`
	Engine    string `json:"engine,omitempty"`
	Retained  bool   `json:"retained,omitempty"`
	Spare     bool   `json:"spare,omitempty"`
	IdleStop  int64  `json:"idleStop,omitempty"`

	// Kind is the desktop's kind. Unshared is the reason why it can be seen only in screenshots, if there is one.
	Kind     string `json:"kind,omitempty"`
	Unshared string `json:"unshared,omitempty"`
}

// cardsOf returns the cards for a status, with the leases first. If fixed is true, the only browser is an
// external one that the broker did not start.
func cardsOf(status protocol.Status, fixed bool) []card {
	cards := []card{}
	names, browsers := map[int]string{}, map[int64]protocol.Surface{}
	for _, c := range status.Connections {
		names[c.PID] = cmp.Or(names[c.PID], c.Client)
	}
	for _, s := range status.Surfaces {
		browsers[s.Lease] = s
	}
	kinds := map[string]string{}
	for _, s := range status.Slots {
		kinds[s.Desktop] = s.DesktopKind
	}
	waiting := map[int64]bool{}
	for _, w := range status.Waiters {
		waiting[w.Lease] = true
	}
	leases := slices.Concat(status.Leases, status.BrowserLeases)
	slices.SortFunc(leases, func(a, b protocol.Lease) int { return cmp.Compare(a.Lease, b.Lease) })
	for _, l := range slices.CompactFunc(leases, func(a, b protocol.Lease) bool { return a.Lease == b.Lease }) {
		cards = append(cards, card{
			ID: fmt.Sprint("lease-", l.Lease), State: protocol.SlotLeased, Lease: l.Lease, Tag: displayTag(l.Tag), Holder: holderOf(l, names[l.Client]),
			Ports: l.Ports, Taken: millis(l.TakenAt), Expires: millis(l.ExpiresAt), Slot: l.Slot, Desktop: l.Desktop, Display: l.Display,
			Surface: l.Surface, Profile: displayName(l.Profile), ProfileID: profileID(l.Profile),
			Headless: browsers[l.Lease].Headless, Retained: browsers[l.Lease].Retained, Engine: browsers[l.Lease].Engine,
			Name: displayName(l.Name), Folder: displayFolder(l.Folder), Branch: displayTag(l.Branch), OnDemand: l.OnDemand, Parked: l.Parked,
			Queued: waiting[l.Lease], Kind: kinds[l.Desktop],
		})
	}
	for _, s := range status.Slots {
		if s.State == protocol.SlotDirty {
			cards = append(cards, card{ID: fmt.Sprint("slot-", s.Slot), State: s.State, Slot: s.Slot, Desktop: s.Desktop, Windows: s.Windows, Kind: s.DesktopKind})
		}
	}
	for _, s := range status.Surfaces {
		if s.Lease == 0 {
			cards = append(cards, card{
				ID: "surface-" + s.Surface, State: s.State, Surface: s.Surface, Profile: displayName(s.Profile), ProfileID: profileID(s.Profile),
				Headless: s.Headless, Retained: s.Retained, Spare: s.Profile == "" && !fixed, IdleStop: millis(s.IdleStopAt), Engine: s.Engine,
			})
		}
	}
	return cards
}

// holderOf describes who holds a lease. The name is that of the connection that requested the lease.
func holderOf(l protocol.Lease, name string) string {
	switch {
	case l.Connected && l.Client != 0 && name != "":
		return fmt.Sprintf("%s, pid %d", displayText(name), l.Client)
	case len(l.Holds) > 0:
		return fmt.Sprint("pid ", l.Holds[0])
	case l.Client != 0:
		return fmt.Sprint("pid ", l.Client)
	case l.Connected:
		return "WebSocket client"
	}
	return "HTTP client"
}
