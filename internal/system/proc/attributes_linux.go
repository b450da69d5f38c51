package proc

import (
	"os"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	oomScoreFile = "/proc/self/oom_score_adj"
	// ioPriorityOfThread is IOPRIO_WHO_PROCESS, which despite its name selects a single thread.
	ioPriorityOfThread = 1
	// mostCPUs is the size of a unix.CPUSet.
	maxCPUs = 1024
)

func withOwnResources(common map[string]resource) map[string]resource {
	common["resident set"] = resource{unix.RLIMIT_RSS, Limit{unlimited, unlimited}}
	common["file locks"] = resource{unix.RLIMIT_LOCKS, Limit{unlimited, unlimited}}
	common["pending signals"] = resource{unix.RLIMIT_SIGPENDING, Limit{unlimited, unlimited}}
	common["msgqueue size"] = resource{unix.RLIMIT_MSGQUEUE, Limit{819200, 819200}}
	common["realtime timeout"] = resource{unix.RLIMIT_RTTIME, Limit{unlimited, unlimited}}
	return common
}

// usualCPUs returns the processors that init may use, which excludes any that the administrator has reserved.
func usualCPUs() []int { return cpusOf(1) }

// cpusOf returns the processors that a process may use. If its affinity cannot be read, cpusOf returns every
// possible number; the kernel ignores processors that do not exist.
func cpusOf(pid int) (cpus []int) {
	var set unix.CPUSet
	err := unix.SchedGetaffinity(pid, &set)
	for cpu := range maxCPUs {
		if err != nil || set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// SchedulingOf returns a process's attributes other than its umask and limits.
func SchedulingOf(pid int) (a Attributes) {
	a.CPUs = cpusOf(pid)
	if inverted, err := unix.Getpriority(unix.PRIO_PROCESS, pid); err == nil {
		a.Nice = 20 - inverted // the system call returns 20-nice to avoid negative results
	}
	if attr, err := unix.SchedGetAttr(pid, 0); err == nil {
		a.Policy = attr.Policy
	}
	if priority, _, errno := unix.Syscall(unix.SYS_IOPRIO_GET, ioPriorityOfThread, uintptr(pid), 0); errno == 0 && priority>>13 != 0 {
		a.IOPriority = int(priority) // the top bits are the class; with no class, the level is meaningless
	}
	score, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/oom_score_adj")
	a.OOMScore, _ = strconv.Atoi(strings.TrimSpace(string(score)))
	return a
}

func (a *Attributes) readScheduling() {
	own := SchedulingOf(os.Getpid())
	own.Umask, own.Limits = a.Umask, a.Limits
	*a = own
}

func (a *Attributes) applyScheduling() {
	var set unix.CPUSet
	for _, cpu := range a.CPUs {
		set.Set(cpu)
	}
	_ = unix.SchedSetaffinity(0, &set)
	// Pass the current nice value here. If the kernel refused to lower it, the policy would not be set either.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: a.Policy, Nice: int32(SchedulingOf(unix.Gettid()).Nice)}, 0)
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioPriorityOfThread, 0, uintptr(a.IOPriority))
	setScore := func(above int) bool {
		return os.WriteFile(oomScoreFile, []byte(strconv.Itoa(a.OOMScore+above)), 0) == nil
	}
	if !setScore(0) {
		// An unprivileged user cannot set a score below a minimum that the kernel does not reveal, such as 100
		// in a systemd session. Search for the lowest score that the kernel accepts.
		sort.Search(SchedulingOf(os.Getpid()).OOMScore-a.OOMScore, setScore)
	}
}

func unblockSignals() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) }

func environOf(pid int) []string {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.FieldsFunc(string(env), func(r rune) bool { return r == 0 })
}
