package broker

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Salvage reconstructs what it can of a lost database that has no backup, so that no live command's slot, desktop or ports are lent again.
// A command of offstage run keeps its lease through its shims, even if the whole state folder was deleted. Any other process
// that has a lease's variables holds that lease only if its folder remains, because the process may be a daemon of an ended lease.
// Browsers are not recovered: the first sweep finds them as orphans, and closes them.
func Salvage(paths home.Paths, damaged bool) lease.Stored {
	f := folders{root: paths.State}
	remaining, owned := f.all(), proc.Owned()
	used := slices.Concat(remaining, f.numbered("logs", ".log"))
	shims := slices.DeleteFunc(slices.Clone(owned), func(pid int) bool { return !shim.IsRunShimOf(pid, paths.Pipe) })
	if len(used) == 0 && !damaged && !anyHasCommand(shims, owned) {
		return lease.Stored{}
	}
	leases := map[lease.ID]*lease.Record{}
	leaseOf := func(m member) *lease.Record {
		if leases[m.lease] == nil {
			leases[m.lease] = &lease.Record{ID: m.lease, Tag: "recovered", Taken: time.Now()}
			readVariables(leases[m.lease], m.env)
		}
		return leases[m.lease]
	}
	members := f.members(owned)
	shimLeases := map[int]lease.ID{}
	for _, pid := range shims {
		// The oldest child is the command. A younger one may be an orphan that has another lease.
		if i := slices.IndexFunc(members, func(m member) bool { return len(m.ancestors) > 0 && m.ancestors[0] == pid }); i >= 0 {
			shimLeases[pid] = members[i].lease
			holdShim(leaseOf(members[i]), pid, f.of(members[i].lease))
		}
	}
	for _, m := range members {
		underShim := slices.ContainsFunc(m.ancestors, func(pid int) bool { return shimLeases[pid] == m.lease })
		if !underShim && slices.Contains(remaining, m.lease) {
			l := leaseOf(m)
			l.Holds = append(l.Holds, lease.Holder{Process: lease.Process(m.id)})
		}
	}
	ids := slices.Sorted(maps.Keys(leases))
	stored := lease.Stored{Counters: lease.CountersAfterLoss(time.Now(), append(used, ids...))}
	for _, id := range ids {
		if l := leases[id]; len(l.Holds) > 0 {
			l.Holds = l.Holds[:min(len(l.Holds), lease.MaxHolds)]
			stored.Leases = append(stored.Leases, *l)
		}
	}
	return stored
}

// anyHasCommand reports whether one of the shims has started its command. The first run of a new state folder
// starts its shim before its broker, and that shim is no sign of an earlier lease.
func anyHasCommand(shims, pids []int) bool {
	return slices.ContainsFunc(shims, func(shim int) bool {
		if children, complete := proc.Children(shim); complete {
			return len(children) > 0
		}
		return slices.ContainsFunc(pids, func(pid int) bool { return slices.Index(proc.Ancestors(pid), shim) == 0 })
	})
}

// member is a process that has a lease's variables.
type member struct {
	id        proc.ID
	lease     lease.ID
	env       []string
	ancestors []int
}

// members returns the processes that have the variables of a lease in these folders, oldest first.
func (f folders) members(pids []int) (found []member) {
	for _, pid := range pids {
		env := proc.EnvironOf(pid)
		number, _ := strconv.ParseInt(proc.Lookup(env, "OFFSTAGE_LEASE"), 10, 64)
		if number <= 0 || proc.Lookup(env, "OFFSTAGE_DIR") != f.of(lease.ID(number)) || pid == os.Getpid() {
			continue
		}
		if p, err := proc.Open(pid); err == nil {
			found = append(found, member{id: p.ID(), lease: lease.ID(number), env: env, ancestors: proc.Ancestors(pid)})
			_ = p.Close()
		}
	}
	slices.SortFunc(found, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.id.Start, b.id.Start), cmp.Compare(a.id.PID, b.id.PID))
	})
	return found
}

// holdShim records a command's shim, and its guard or runner, as [Session.Hold] had.
func holdShim(l *lease.Record, pid int, folder string) {
	p, err := proc.Open(pid)
	if err != nil {
		return
	}
	defer p.Close()
	shims := []lease.Process{lease.Process(p.ID())}
	var runner proc.ID
	if above := proc.Ancestors(pid); len(above) > 0 {
		if parent, err := proc.Open(above[0]); err == nil {
			defer parent.Close()
			if shim.IsGuard(above[0]) {
				shims = slices.Insert(shims, 0, lease.Process(parent.ID()))
			} else if id := parent.ID(); shim.IsRunnerOf(id, pid) {
				runner, l.Runners, l.Client = id, append(l.Runners, lease.Process(id)), id.PID
			}
		}
	}
	for _, s := range shims {
		l.Holds = append(l.Holds, lease.Holder{Process: s, Shim: true})
	}
	tree := toTree(shim.TreeOf(p, runner, folder))
	tree.Shims, tree.Runner = shims, lease.Process(runner)
	l.Trees = append(l.Trees, tree)
}

// readVariables fills in a lease from the variables that its grant had.
func readVariables(l *lease.Record, env []string) {
	slot, _ := strconv.ParseUint(proc.Lookup(env, "OFFSTAGE_SLOT"), 10, 16)
	l.Slot, l.Desktop = int(min(slot, 256)), proc.Lookup(env, "OFFSTAGE_DESKTOP")
	for field := range strings.FieldsSeq(proc.Lookup(env, "OFFSTAGE_LEASE_PORTS")) {
		if port, err := strconv.Atoi(field); err == nil {
			l.Ports = append(l.Ports, port)
		}
	}
	if l.Desktop != "" {
		l.Env = map[string]string{}
		for _, name := range desktop.Addresses {
			if value := proc.Lookup(env, name); value != "" {
				l.Env[name] = value
			}
		}
	}
}
