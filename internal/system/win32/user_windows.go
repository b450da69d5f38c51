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

// OwnerOnly returns the security attributes for an object that only this user may open, whether elevated or not.
var OwnerOnly = sync.OnceValues(func() (*windows.SecurityAttributes, error) {
	return security("O:%[1]sD:P(A;;GA;;;%[1]s)")
})

// MakePrivateFolder creates a folder that, like a user's profile, only this user, the system and administrators
// can open.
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

// security builds security attributes from an SDDL format string, into which it substitutes this user's SID.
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

// Elevated reports whether this process has rights that the user's other programs lack. It returns false for an
// administrator with UAC switched off, because all of that user's programs have the same rights.
func Elevated() bool {
	const full = 2 // TokenElevationTypeFull
	var kind, size uint32
	err := windows.GetTokenInformation(windows.GetCurrentProcessToken(), windows.TokenElevationType, (*byte)(unsafe.Pointer(&kind)), 4, &size)
	return err == nil && kind == full
}
