package proc

import "golang.org/x/sys/windows"

func sessionOf(pid int) (session uint32, known bool) {
	err := windows.ProcessIdToSessionId(uint32(pid), &session)
	return session, pid != 0 && err == nil
}
