//go:build unix

package proc

import (
	"slices"
	"testing"
)

// The process tables imitate macOS: an orphan's parent is 1, and only process 30 has a readable environment.
func TestLineageFindsOrphansWhoseEnvironmentIsHidden(t *testing.T) {
	process := func(pid, parent, group int) entry {
		return entry{ID: ID{PID: pid, Start: uint64(pid)}, parent: parent, group: group}
	}
	shell, run, shim := process(5, 1, 5), process(10, 5, 10), process(11, 10, 10)
	for name, c := range map[string]struct {
		before, after []entry
		want          []int
	}{
		"it was seen with its parent":      {[]entry{process(12, 11, 10), process(13, 12, 13)}, []entry{process(13, 1, 13), process(14, 13, 13)}, []int{13, 14}},
		"it is in run's own group":         {nil, []entry{process(13, 1, 10)}, []int{13}},
		"it is in a member's group":        {[]entry{process(12, 11, 12)}, []entry{process(13, 1, 12)}, []int{13}},
		"it is marked":                     {nil, []entry{process(30, 1, 30)}, []int{30}},
		"a pipeline shared run's group":    {[]entry{process(12, 5, 10)}, []entry{process(13, 1, 10)}, nil},
		"it is in the shell's group":       {nil, []entry{process(13, 1, 5)}, nil},
		"it is in a group that is unknown": {nil, []entry{process(13, 1, 13)}, nil},
		"it is older than the shim":        {nil, []entry{process(7, 1, 10)}, nil},
	} {
		l := lineage{owner: shim.PID, runner: run.PID}
		var got []int
		for _, rest := range [][]entry{c.before, c.after} {
			got = nil
			for _, e := range l.update(append([]entry{shell, run, shim}, rest...), shim.Start, func(id ID) bool { return id.PID == 30 }) {
				got = append(got, e.PID)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the members are %v, want %v", name, got, c.want)
		}
	}
}
