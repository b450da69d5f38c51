package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// card is a lease, a dirty desktop, or a browser that nobody has.
type card struct {
	ID       string `json:"id"`
	State    string `json:"state"`
	Lease    int64  `json:"lease,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Holder   string `json:"holder,omitempty"`
	Ports    []int  `json:"ports,omitempty"`
	Taken    int64  `json:"taken,omitempty"`
	Expires  int64  `json:"expires,omitempty"`
	Slot     int    `json:"slot,omitempty"`
	Desktop  string `json:"desktop,omitempty"`
	Display  string `json:"display,omitempty"`
	Windows  int    `json:"windows,omitempty"`
	Surface  string `json:"surface,omitempty"`
	Profile  string `json:"profile,omitempty"`
	Headless bool   `json:"headless,omitempty"`
	Retained bool   `json:"retained,omitempty"`
	Spare    bool   `json:"spare,omitempty"`
	IdleStop int64  `json:"idleStop,omitempty"`
}

// cardsOf lists leases first. Fixed says that the one browser is not the broker's own.
func cardsOf(status protocol.Status, fixed bool) []card {
	cards := []card{}
	names, browsers := map[int]string{}, map[int64]protocol.Surface{}
	for _, c := range status.Connections {
		names[c.PID] = cmp.Or(names[c.PID], c.Client)
	}
	for _, s := range status.Surfaces {
		browsers[s.Lease] = s
	}
	leases := slices.Concat(status.Leases, status.BrowserLeases)
	slices.SortFunc(leases, func(a, b protocol.Lease) int { return cmp.Compare(a.Lease, b.Lease) })
	for _, l := range slices.CompactFunc(leases, func(a, b protocol.Lease) bool { return a.Lease == b.Lease }) {
		cards = append(cards, card{
			ID: fmt.Sprint("lease-", l.Lease), State: protocol.SlotLeased, Lease: l.Lease, Tag: shown(l.Tag), Holder: holderOf(l, names[l.Client]),
			Ports: l.Ports, Taken: millis(l.Taken), Expires: millis(l.Expires), Slot: l.Slot, Desktop: l.Desktop, Display: l.Display,
			Surface: l.Surface, Profile: shown(l.Profile), Headless: browsers[l.Lease].Headless, Retained: browsers[l.Lease].Retained,
		})
	}
	for _, s := range status.Slots {
		if s.State == protocol.SlotDirty {
			cards = append(cards, card{ID: fmt.Sprint("slot-", s.Slot), State: s.State, Slot: s.Slot, Desktop: s.Desktop, Windows: s.Windows})
		}
	}
	for _, s := range status.Surfaces {
		if s.Lease == 0 {
			cards = append(cards, card{
				ID: "surface-" + s.Surface, State: s.State, Surface: s.Surface, Profile: shown(s.Profile),
				Headless: s.Headless, Retained: s.Retained, Spare: s.Profile == "" && !fixed, IdleStop: millis(s.IdleStop),
			})
		}
	}
	return cards
}

// holderOf says who keeps a lease. Name is that of its taker's connection.
func holderOf(l protocol.Lease, name string) string {
	switch {
	case l.Connected && l.Client != 0 && name != "":
		return fmt.Sprintf("%s, pid %d", shown(name), l.Client)
	case len(l.Holds) > 0:
		return fmt.Sprint("pid ", l.Holds[0])
	case l.Client != 0:
		return fmt.Sprint("pid ", l.Client)
	case l.Connected:
		return "WebSocket client"
	}
	return "HTTP client"
}
