package port

import (
	"fmt"
	"os"
)

func ephemeral() (first, last int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	_, _ = fmt.Sscan(string(text), &first, &last)
	return first, last
}
