package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

// busyTimeout is how long a pipe may have no free instance before its server is considered hung.
const busyTimeout = 45 * time.Second

func lockPath(_, stateDir string) string { return filepath.Join(stateDir, "broker.lock") }

// Files returns nothing, because neither a pipe nor its open lock file can be deleted.
func Files(string) []string { return nil }

// Link fails, because a pipe has one name only.
func Link(_, _ string) error { return errors.ErrUnsupported }

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func dial(ctx context.Context, path string) (net.Conn, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	// These flags let the pipe's server identify us, but not impersonate us.
	const flags = windows.FILE_FLAG_OVERLAPPED | windows.SECURITY_SQOS_PRESENT | windows.SECURITY_IDENTIFICATION
	for {
		pipe, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, flags, 0)
		if err == nil {
			if err = checkOwner(pipe); err == nil {
				return newConn(pipe, path, windows.GetNamedPipeServerProcessId), nil
			}
			_ = windows.Close(pipe)
		}
		if !errors.Is(err, windows.ERROR_PIPE_BUSY) || ctx.Err() != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// checkOwner returns an error if the pipe belongs to another user. All pipes share one namespace, so anybody
// could have created the name first.
func checkOwner(pipe windows.Handle) error {
	user, err := win32.User()
	if err != nil {
		return err
	}
	security, err := windows.GetSecurityInfo(pipe, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return os.NewSyscallError("GetSecurityInfo", err)
	}
	owner, _, err := security.Owner()
	if err != nil {
		return err
	}
	// An elevated tbbroker's pipe belongs to the administrators.
	if owner == nil || !owner.Equals(user) && !owner.IsWellKnown(windows.WinBuiltinAdministratorsSid) {
		return fmt.Errorf("it belongs to another user (%s); choose another --pipe", owner)
	}
	return nil
}

// conn is either end of a pipe. The handle is overlapped, so Go's poller supports deadlines on it.
type conn struct {
	*os.File
	peer    uint32
	peerErr error
}

func newConn(pipe windows.Handle, path string, askPeer func(windows.Handle, *uint32) error) *conn {
	c := &conn{}
	c.peerErr = askPeer(pipe, &c.peer)
	c.File = os.NewFile(uintptr(pipe), path)
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	if errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED) {
		err = io.EOF
	}
	return n, err
}

func (c *conn) LocalAddr() net.Addr  { return address(c.Name()) }
func (c *conn) RemoteAddr() net.Addr { return address(c.Name()) }

type address string

func (address) Network() string  { return "pipe" }
func (a address) String() string { return string(a) }

// peerPID does not check the peer's user, because the pipe's DACL keeps other users out.
func peerPID(c net.Conn) (int, error) { return int(c.(*conn).peer), c.(*conn).peerErr }

// hungUp always reports true, because a pipe cannot be half closed.
func hungUp(net.Conn) bool { return true }
