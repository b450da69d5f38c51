package wording

import "fmt"

// These refuse a request for stable ports.
var (
	NeedsFolder    = bad("stable ports belong to a folder, and the request has none; if your working folder was deleted, change to another")
	BadStablePorts = bad("stable_ports must have a different name for each port, and none may be empty")
)

// UsualPortBusy warns that a name has another port for this lease only.
func UsualPortBusy(name string, port, usual int) string {
	return fmt.Sprintf("%.40q is port %d this time, because its usual port, %d, is in use", name, port, usual)
}

// UsualPortOutside warns that a name has a new port, because the broker's range has changed.
func UsualPortOutside(name string, port, usual, first, last int) string {
	return fmt.Sprintf("%.40q is now port %d, because its usual port, %d, is outside --ports %d-%d", name, port, usual, first, last)
}

// PortReused warns that a name has a port that is remembered for something else.
func PortReused(name string, port, first, last int) string {
	return fmt.Sprintf("%.40q is port %d, which another folder or name has had, because %d-%d has no unused port left; "+
		"clear your browser's data for that port, or widen --ports", name, port, first, last)
}
