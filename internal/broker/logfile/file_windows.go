package logfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// staysOpen is false because a rename on Windows cannot replace an open file. If an idle broker kept <path>.1 open, the
// next rotation would fail.
const staysOpen = false

// openToAppend opens a file for appending. Unlike os.OpenFile, it lets another broker rename the file while it is open.
func openToAppend(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.FILE_GENERIC_WRITE&^windows.FILE_WRITE_DATA,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE, nil, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}
