package doctor

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// checkInheritance reports the restrictions that the broker inherited from its starter and passes on to
// desktops and browsers. It compares the broker with this process, because a restriction that both have would
// apply without offstage too.
func (e *checker) checkInheritance(broker int, remedy string) {
	self := os.Getpid()
	for _, difference := range slices.Concat(scheduling(broker, self), limits(broker, self), confinement(broker, self)) {
		e.print("warning", "broker", fmt.Sprintf("%s, which its desktops and browsers inherit; %s", difference, remedy))
	}
	// On most desktops every terminal has its own cgroup, so a difference is only a note.
	if theirs := cgroup(broker); theirs != cgroup(self) {
		e.print("note", "broker", fmt.Sprintf("it is in another cgroup than you, %s, so it shares that group's limits and ends with it; %s", theirs, remedy))
	}
}

func procFile(pid int, name string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(text)
}

func cgroup(pid int) string { return strings.Join(strings.Fields(procFile(pid, "cgroup")), " ") }

func scheduling(broker, self int) (differences []string) {
	theirs, ours := proc.SchedulingOf(broker), proc.SchedulingOf(self)
	if theirs.Nice > max(ours.Nice, 0) {
		differences = append(differences, fmt.Sprintf("it has nice %d", theirs.Nice))
	}
	if name := map[uint32]string{unix.SCHED_BATCH: "batch", unix.SCHED_IDLE: "idle"}[theirs.Policy]; name != "" && theirs.Policy != ours.Policy {
		differences = append(differences, "it has the "+name+" scheduling policy")
	}
	const idleClass = 3
	if theirs.IOPriority>>13 == idleClass && ours.IOPriority>>13 != idleClass {
		differences = append(differences, "it has the idle I/O class")
	}
	if theirs.OOMScore > max(ours.OOMScore, 0) {
		differences = append(differences, fmt.Sprintf("it has oom_score_adj %d", theirs.OOMScore))
	}
	if len(theirs.CPUs) < len(ours.CPUs) {
		differences = append(differences, fmt.Sprintf("it has a CPU affinity of only %d of your %d processors", len(theirs.CPUs), len(ours.CPUs)))
	}
	return differences
}

// hardLimits reads /proc/PID/limits, whose columns have fixed widths.
func hardLimits(pid int) (names []string, values map[string]uint64) {
	const nameWidth = 26
	values = map[string]uint64{}
	for line := range strings.Lines(procFile(pid, "limits")) {
		if !strings.HasPrefix(line, "Max ") || len(line) < nameWidth {
			continue
		}
		name, columns := strings.TrimSpace(line[len("Max "):nameWidth]), strings.Fields(line[nameWidth:])
		if len(columns) < 2 {
			continue
		}
		value, err := strconv.ParseUint(columns[1], 10, 64)
		if err != nil { // "unlimited"
			value = math.MaxUint64
		}
		names, values[name] = append(names, name), value
	}
	return names, values
}

func limits(broker, self int) (differences []string) {
	names, theirs := hardLimits(broker)
	_, ours := hardLimits(self)
	for _, name := range names {
		if theirs[name] < ours[name] {
			differences = append(differences, fmt.Sprintf("it has a lower hard limit (ulimit) on %s, %d", name, theirs[name]))
		}
	}
	return differences
}

func statusField(pid int, name string) string {
	_, rest, _ := strings.Cut(procFile(pid, "status"), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func confinement(broker, self int) (differences []string) {
	count := func(pid int, field string) int {
		n, _ := strconv.Atoi(statusField(pid, field))
		return n
	}
	more := func(field string) bool { return count(broker, field) > count(self, field) }
	if more("NoNewPrivs") {
		differences = append(differences, "it has no_new_privs set, so a browser's setuid sandbox cannot start")
	}
	if more("Seccomp") || more("Seccomp_filters") {
		differences = append(differences, "it has a seccomp filter")
	}
	if statusField(broker, "Groups") != statusField(self, "Groups") || statusField(broker, "Gid") != statusField(self, "Gid") {
		differences = append(differences, "it has other groups than you")
	}
	if theirs := procFile(broker, "attr/current"); theirs != "" && theirs != procFile(self, "attr/current") {
		differences = append(differences, "it has the security label "+strings.Trim(theirs, "\x00\n"))
	}
	for _, kind := range []string{"user", "mnt", "net", "ipc", "uts", "time"} {
		theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", broker, kind))
		if ours, _ := os.Readlink("/proc/self/ns/" + kind); err == nil && theirs != ours {
			differences = append(differences, "it has another "+kind+" namespace than you")
		}
	}
	return differences
}
