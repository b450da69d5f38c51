package broker

import (
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/util/git"
	"github.com/offstage-dev/offstage/protocol"
)

// branchTimeout is how long status waits for the leases' git branches.
const branchTimeout = 500 * time.Millisecond

// branches looks up the git branches of leases' working folders. A folder may be on a file system that hangs, so only
// one lookup is in flight for each.
type branches struct{ lookups sync.Map }

type branchLookup struct {
	done   chan struct{}
	branch string
}

func (b *branches) lookUp(folder string) *branchLookup {
	stored, running := b.lookups.LoadOrStore(folder, &branchLookup{done: make(chan struct{})})
	lookup := stored.(*branchLookup)
	if !running {
		go func() {
			lookup.branch = git.Branch(folder)
			b.lookups.Delete(folder)
			close(lookup.done)
		}()
	}
	return lookup
}

// fill sets the Branch of each lease that was taken from this machine.
func (b *branches) fill(lists ...[]protocol.Lease) {
	byFolder := map[string][]*protocol.Lease{}
	for _, leases := range lists {
		for i, l := range leases {
			if l.Folder != "" && l.Client != 0 {
				byFolder[l.Folder] = append(byFolder[l.Folder], &leases[i])
			}
		}
	}
	overdue := time.After(branchTimeout)
	for folder, leases := range byFolder {
		lookup := b.lookUp(folder)
		select {
		case <-lookup.done:
		case <-overdue:
			return
		}
		for _, l := range leases {
			l.Branch = lookup.branch
		}
	}
}
