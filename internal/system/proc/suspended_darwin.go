package proc

// Suspended reports whether a signal or a debugger has stopped a process.
func Suspended(pid int) bool {
	const stopped = 4 // SSTOP in sys/proc.h
	info := lookUp(pid)
	return info != nil && info.Proc.P_stat == stopped
}
