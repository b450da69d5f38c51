package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) psCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "Show who has what, and who waits for whom",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			if !asJSON {
				status, err := c.Status(cmd.Context())
				if err == nil {
					printStatus(os.Stdout, status)
				}
				return err
			}
			var reply json.RawMessage
			if err := c.Call(cmd.Context(), "status", nil, &reply); err != nil {
				return err
			}
			_, fields, _ := bytes.Cut(reply, []byte(",")) // drop the id, which is the first field
			_, err := fmt.Printf("{%s\n", fields)
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the broker's status reply")
	return cmd
}

// table is a heading row followed by data rows. Empty columns are not printed, and a table with no data rows
// prints nothing.
type table [][]string

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		s := fmt.Sprint(cell)
		switch cell.(type) {
		case []int, []int64, []string:
			s = strings.ReplaceAll(strings.Trim(s, "[]"), " ", ",")
		case int, int64:
			s = strings.TrimPrefix(s, "0")
		}
		row = append(row, text.Safe(s))
	}
	*t = append(*t, row)
}

func (t table) String() string {
	if len(t) < 2 {
		return ""
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range t {
		var cells []string
		for i, cell := range row {
			if slices.ContainsFunc(t[1:], func(other []string) bool { return other[i] != "" }) {
				cells = append(cells, cmp.Or(cell, "-"))
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	return out.String()
}

func printStatus(out io.Writer, s protocol.Status) {
	all := slices.Concat(s.Leases, s.BrowserLeases)
	slices.SortFunc(all, func(a, b protocol.Lease) int { return cmp.Compare(a.Lease, b.Lease) })
	leases := table{{"LEASE", "USER", "NAME", "SLOT", "DESKTOP", "DISPLAY", "PORTS", "BROWSER", "PROFILE", "PIDS", "AGE", "LOG", "FOLDER", "BRANCH", "TAG"}}
	for _, l := range slices.CompactFunc(all, func(a, b protocol.Lease) bool { return a.Lease == b.Lease }) {
		pids := l.Holds
		if l.Connected {
			pids = slices.Compact(append([]int{l.Client}, pids...))
		}
		if l.Parked {
			l.Surface = "parked"
		}
		if i := slices.IndexFunc(s.Slots, func(slot protocol.Slot) bool { return slot.Desktop == l.Desktop }); i >= 0 {
			l.Display = cmp.Or(s.Slots[i].DesktopKind, l.Display)
		}
		leases.add(l.Lease, l.User, l.Name, l.Slot, l.Desktop, l.Display, l.Ports, l.Surface, text.Abridge(l.Profile, 40), pids,
			fromNow(s.Broker, l.TakenAt, l.Taken), l.Log, underHome(l.Folder), text.Abridge(l.Branch, 40), text.Abridge(l.Tag, 80))
	}
	asks := table{{"NEEDS A PERSON", "LEASE", "PID", "FOR", "TO ANSWER"}}
	for _, ask := range s.Asks {
		asks.add(text.Clip(ask.Message, 200), ask.Leases, ask.Client, fromNow(s.Broker, ask.AskedAt, ask.Asked), fmt.Sprint("offstage answer ", ask.ID))
	}
	dirty := table{{"SLOT", "DESKTOP", "STATE", "WINDOWS", "TO CLEAR"}}
	for _, slot := range s.Slots {
		if slot.State == protocol.SlotDirty {
			dirty.add(slot.Slot, slot.Desktop, slot.State, slot.Windows, fmt.Sprint("offstage end --slot ", slot.Slot))
		}
	}
	browsers := table{{"BROWSER", "USER", "STATE", "MODE", "PROFILE", "LEASE", "STOPS IN"}}
	for _, b := range s.Surfaces {
		mode, stops := "headed", fromNow(s.Broker, b.IdleStopAt, b.IdleStop)
		if b.Headless {
			mode = "headless"
		}
		if b.Options != "" {
			mode += ", " + b.Options
		}
		if b.Retained {
			stops = "never (retained)"
		}
		browsers.add(b.Surface, b.User, b.State, mode, text.Abridge(b.Profile, 40), b.Lease, stops)
	}
	waiters := table{{"WAITING", "USER", "LEASE", "PID", "PRIORITY", "FOR", "PROFILE", "HELD BY LEASE", "TAG"}}
	for i, w := range s.Waiters {
		waiters.add(i+1, w.User, w.Lease, w.Client, w.Priority, w.Lacks, text.Abridge(w.Profile, 40), w.BlockedBy, text.Abridge(w.Tag, 80))
	}

	parts := []string{asks.String(), cmp.Or(leases.String(), "Nothing is leased.\n"), dirty.String(), browsers.String(), waiters.String()}
	if o := s.Others; o != nil && *o != (protocol.Others{}) {
		others := table{{"OTHER USERS' LEASES", "LEASED BROWSERS", "IDLE BROWSERS", "WAITING"}}
		others.add(fmt.Sprint(o.Leases), fmt.Sprint(o.LeasedBrowsers), fmt.Sprint(o.IdleBrowsers), fmt.Sprint(o.Waiters))
		parts = append(parts, others.String())
	}
	for _, problem := range s.Broker.Problems {
		parts = append(parts, "Problem: "+text.Safe(problem)+"\n")
	}
	fmt.Fprint(out, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n"))
}

// underHome abbreviates the user's home folder at the start of a path to a tilde.
func underHome(path string) string {
	home, _ := os.UserHomeDir()
	if rest, err := filepath.Rel(home, path); err == nil && len(home) > 1 && filepath.IsLocal(rest) {
		return filepath.Join("~", rest)
	}
	return path
}

// fromNow formats the interval between a time in a status reply and the broker's current time. A broker of an earlier
// version gives the time only as local, without a zone.
func fromNow(broker protocol.BrokerInfo, at time.Time, local string) string {
	now := broker.NowAt
	if now.IsZero() {
		now, _ = time.Parse(protocol.TimeLayout, broker.Now)
		at, _ = time.Parse(protocol.TimeLayout, local)
	}
	if now.IsZero() || at.IsZero() {
		return ""
	}
	return at.Sub(now).Abs().Truncate(time.Second).String()
}
