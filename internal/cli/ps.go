package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/text"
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
			_, members, _ := bytes.Cut(reply, []byte(",")) // all but the id, which comes first
			_, err := fmt.Printf("{%s\n", members)
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the broker's status reply")
	return cmd
}

// table is rows under a heading. A column with nothing in it is left out, and so is a table with no rows.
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
	leases := table{{"LEASE", "SLOT", "DESKTOP", "DISPLAY", "PORTS", "BROWSER", "PROFILE", "PIDS", "AGE", "LOG", "TAG"}}
	for _, l := range slices.CompactFunc(all, func(a, b protocol.Lease) bool { return a.Lease == b.Lease }) {
		pids := l.Holds
		if l.Connected {
			pids = slices.Compact(append([]int{l.Client}, pids...))
		}
		leases.add(l.Lease, l.Slot, l.Desktop, l.Display, l.Ports, l.Surface, text.Clip(l.Profile, 40), pids, distance(s.Broker.Now, l.Taken), l.Log, text.Clip(l.Tag, 80))
	}
	dirty := table{{"SLOT", "DESKTOP", "STATE", "WINDOWS", "TO CLEAR"}}
	for _, slot := range s.Slots {
		if slot.State == protocol.SlotDirty {
			dirty.add(slot.Slot, slot.Desktop, slot.State, slot.Windows, fmt.Sprint("offstage end --slot ", slot.Slot))
		}
	}
	browsers := table{{"BROWSER", "STATE", "MODE", "PROFILE", "LEASE", "STOPS IN"}}
	for _, b := range s.Surfaces {
		mode, stops := "headed", distance(s.Broker.Now, b.IdleStop)
		if b.Headless {
			mode = "headless"
		}
		if b.Retained {
			stops = "never (retained)"
		}
		browsers.add(b.Surface, b.State, mode, text.Clip(b.Profile, 40), b.Lease, stops)
	}
	waiters := table{{"WAITING", "PID", "PRIORITY", "FOR", "PROFILE", "HELD BY LEASE", "TAG"}}
	for i, w := range s.Waiters {
		waiters.add(i+1, w.Client, w.Priority, w.Lacks, text.Clip(w.Profile, 40), w.BlockedBy, text.Clip(w.Tag, 80))
	}

	parts := []string{cmp.Or(leases.String(), "Nothing is leased.\n"), dirty.String(), browsers.String(), waiters.String()}
	for _, problem := range s.Broker.Problems {
		parts = append(parts, "Problem: "+text.Safe(problem)+"\n")
	}
	fmt.Fprint(out, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n"))
}

// distance says how far a time in status is from the broker's now, which may be in another zone than ours.
func distance(now, at string) string {
	from, fromErr := time.Parse(protocol.TimeLayout, now)
	to, toErr := time.Parse(protocol.TimeLayout, at)
	if fromErr != nil || toErr != nil {
		return ""
	}
	return to.Sub(from).Abs().String()
}
