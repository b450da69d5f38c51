//go:build wine

package home

import _ "unsafe" // for linkname

// Wine 8 cannot delete files in the way that os.RemoveAll tries first, and its
// refusal is not one that makes Go try the older way. This switch of Go's does.
// It takes -ldflags=-checklinkname=0, and is here because both programs and the rig link this package.
//
//go:linkname deleteTheOldWay internal/syscall/windows.TestDeleteatFallback
var deleteTheOldWay bool

func init() { deleteTheOldWay = true }
