//go:build unix

package proc

import "slices"

// entry is one row of the system's process table.
type entry struct {
	ID
	parent, group, session int
}

// withDescendants returns the processes that match isRoot, and all of their descendants. It omits the processes
// that match exempt, and their descendants.
func withDescendants(table []entry, isRoot func(entry) bool, exempt Exempt) (found []entry) {
	byPID := make(map[int]entry, len(table))
	for _, e := range table {
		byPID[e.PID] = e
	}
	roots := map[int]bool{}
	for _, e := range table {
		roots[e.PID] = isRoot(e)
	}
	for _, e := range table {
		var chain []int // e and its ancestors
		inTree := 0     // how many processes in chain are roots or descendants of a root
		for at, ok := e, true; ok && !slices.Contains(chain, at.PID); at, ok = byPID[at.parent] {
			if chain = append(chain, at.PID); roots[at.PID] {
				inTree = len(chain)
			}
		}
		if inTree > 0 && (exempt == nil || !slices.ContainsFunc(chain[:inTree], exempt)) {
			found = append(found, e)
		}
	}
	return found
}
