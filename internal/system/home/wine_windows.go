//go:build wine

package home

import _ "unsafe" // for linkname

// Wine 8 does not support the deletion method that os.RemoveAll tries first, and the error that it returns
// does not make Go fall back to the older method. Setting this internal Go variable forces the fallback. It
// requires -ldflags=-checklinkname=0, and is in this package because both programs and the test rig link it.
//
//go:linkname deleteTheOldWay internal/syscall/windows.TestDeleteatFallback
var deleteTheOldWay bool

func init() { deleteTheOldWay = true }
