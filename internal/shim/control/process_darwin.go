package control

import "golang.org/x/sys/unix"

const stateStopped = 4 // SSTOP

func allProcesses() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

// withChildren returns a process and its children.
func withChildren(pid int) []int {
	if pid == 0 {
		return nil
	}
	pids := []int{pid}
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		if int(all[i].Eproc.Ppid) == pid {
			pids = append(pids, int(all[i].Proc.P_pid))
		}
	}
	return pids
}

// stopped returns a process's name, and whether a signal has stopped it.
func stopped(pid int) (name string, is bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", false
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:]), info.Proc.P_stat == stateStopped
}
