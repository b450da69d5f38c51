//go:build wine

package run

func init() { desktopsAreRecreated = true }
