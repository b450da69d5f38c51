//go:build unix

package proc

// lineage tracks the members of a process tree on a system that reparents every orphan to init. Looking for Mark
// is not enough there, because macOS hides the environment of its own programs, such as bash and sleep.
type lineage struct {
	owner, runner int // the pid of the tree's parent process, and the pid of that process's parent
	known         map[ID]bool
	// groups has an entry for each process group that has been seen. The entry is true if the group has only
	// ever contained members, the owner and the runner.
	groups map[int]bool
}

// update returns the tree's members, given the process table and the time at which the owner started.
// An orphan is a member if it was one before, if it is marked, or if only members have been seen in its process group.
func (l *lineage) update(table []entry, born uint64, marked func(ID) bool) []entry {
	if l.groups == nil {
		l.groups = map[int]bool{}
	}
	members := withDescendants(table, func(e entry) bool {
		orphan := e.parent == 1 && e.Start >= born && e.PID != l.owner
		return e.parent == l.owner || l.known[e.ID] || orphan && (l.groups[e.group] || marked(e.ID))
	}, nil)
	l.known = map[ID]bool{}
	for _, e := range members {
		l.known[e.ID] = true
	}
	// A group with no process left is forgotten, since its number can be reused.
	groups := map[int]bool{}
	for _, e := range table {
		exclusive, seen := groups[e.group]
		if !seen {
			if exclusive, seen = l.groups[e.group]; !seen {
				exclusive = true
			}
		}
		groups[e.group] = exclusive && (l.known[e.ID] || e.PID == l.owner || e.PID == l.runner)
	}
	l.groups = groups
	return members
}
