// Package win32 has the few Windows calls that several packages need.
package win32

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// User returns this process's user.
var User = sync.OnceValues(func() (*windows.SID, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, os.NewSyscallError("GetTokenInformation", err)
	}
	return user.User.Sid, nil
})

// OwnerOnly is the security of an object that this user alone may open, elevated or not.
var OwnerOnly = sync.OnceValues(func() (*windows.SecurityAttributes, error) {
	return security("O:%[1]sD:P(A;;GA;;;%[1]s)")
})

// MakePrivateFolder makes one that, like a user's profile, is open only to this user, the system and administrators.
func MakePrivateFolder(path string) error {
	wide, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	rules, err := security("D:P(A;OICI;FA;;;%s)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)")
	if err != nil {
		return err
	}
	if err := windows.CreateDirectory(wide, rules); err != nil {
		return &os.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

// security takes SDDL that has a place for this user.
func security(format string) (*windows.SecurityAttributes, error) {
	user, err := User()
	if err != nil {
		return nil, err
	}
	descriptor, err := windows.SecurityDescriptorFromString(fmt.Sprintf(format, user))
	if err != nil {
		return nil, err
	}
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor}, nil
}

// Elevated says whether this process has rights that the user's other programs lack.
// An administrator's with UAC switched off has not: they all have the same.
func Elevated() bool {
	const full = 2 // TokenElevationTypeFull
	var kind, size uint32
	err := windows.GetTokenInformation(windows.GetCurrentProcessToken(), windows.TokenElevationType, (*byte)(unsafe.Pointer(&kind)), 4, &size)
	return err == nil && kind == full
}
