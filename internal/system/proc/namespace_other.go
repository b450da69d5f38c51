//go:build !linux

package proc

// TranslatePID returns pid, since only Linux has pid namespaces.
func TranslatePID(_, pid int) (int, error) { return pid, nil }

// InOtherNetwork returns false, since only Linux has network namespaces.
func InOtherNetwork(int) bool { return false }

// CheckProcfs returns nil, since only Linux uses /proc.
func CheckProcfs() error { return nil }
