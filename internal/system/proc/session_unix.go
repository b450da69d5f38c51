//go:build unix

package proc

func sessionOf(int) (session uint32, known bool) { return 0, false }
