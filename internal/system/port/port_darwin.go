package port

import "golang.org/x/sys/unix"

func ephemeral() (first, last int) {
	low, _ := unix.SysctlUint32("net.inet.ip.portrange.first")
	high, _ := unix.SysctlUint32("net.inet.ip.portrange.last")
	return int(low), int(high)
}
