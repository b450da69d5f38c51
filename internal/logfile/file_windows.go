package logfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// staysOpen is false, as a rename cannot replace an open file: an idle broker's hold on <path>.1 would stop the next cut-over.
const staysOpen = false

// openToAppend lets another broker rename the file meanwhile, which os.OpenFile does not.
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
