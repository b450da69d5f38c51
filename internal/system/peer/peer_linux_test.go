package peer

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Java connects in this way.
func TestAnIPv6SocketIsFoundByItsIPv4Address(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Skip("this machine has no IPv6")
	}
	defer unix.Close(fd)
	address := listener.Addr().(*net.TCPAddr)
	check(t, unix.Connect(fd, &unix.SockaddrInet6{Addr: [16]byte(address.IP.To16()), Port: address.Port}))
	conn := accept(t, listener)

	var file unix.Stat_t
	check(t, unix.Fstat(fd, &file))
	for name, method := range map[string]func(Conn) (socket, error){"sock_diag": askKernel, "/proc": searchTables} {
		if got, err := method(conn); got != (socket{self(), file.Ino}) {
			t.Errorf("%s found %v, and not inode %d: %v", name, got, file.Ino, err)
		}
	}
}

// The kernel may report such a socket as root's, while the request that was sent on it can still be read.
func TestAClosedSocketHasNoOwner(t *testing.T) {
	client, conn := connect(t, "127.0.0.1")
	check(t, client.(*net.TCPConn).CloseWrite())
	check(t, Policy{}.Check(conn, nil))
	check(t, client.Close())
	if user, err := conn.Owner(); err == nil {
		t.Errorf("the owner is %q", user)
	}
}

func TestAListenerIsNotTakenForAConnectionThatHasGone(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	if user, err := Parse("127.0.0.1:1", listener.Addr().String()).Owner(); err == nil {
		t.Errorf("the owner is %q", user)
	}
}

// connectAs has a process of another user connect to listener, and returns that process and its connection.
func connectAs(t *testing.T, uid uint32, listener net.Listener) (proc.ID, Conn) {
	t.Helper()
	cmd := exec.Command("bash", "-c", fmt.Sprint("read -r </dev/tcp/127.0.0.1/", listener.Addr().(*net.TCPAddr).Port))
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	p, err := proc.Open(cmd.Process.Pid)
	check(t, err)
	defer p.Close()
	return p.ID(), accept(t, listener)
}

// The end-to-end tests run their brokers as root, which can see more than the usual broker does.
func TestAnOrdinaryUserTellsOtherUsersApart(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as other users")
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	const ourUID, unchanged = 61001, ^uintptr(0)
	_, roots := connect(t, "127.0.0.1")
	_, ours := connectAs(t, ourUID, listener)
	guest, guests := connectAs(t, 61002, listener)
	_, strangers := connectAs(t, 61003, listener)
	reused := guest
	reused.Start++

	runtime.LockOSThread() // unlike Seteuid, the system call changes only this thread's user
	defer runtime.UnlockOSThread()
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, ourUID, unchanged); errno != 0 {
		t.Fatal(errno)
	}
	defer func() { _, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, unchanged, 0, unchanged) }()
	for name, c := range map[string]struct {
		conn     Conn
		process  proc.ID
		admitted bool
	}{
		"root":                           {roots, guest, true},
		"our user":                       {ours, guest, true},
		"a guest's process":              {guests, guest, true},
		"a process with a guest's pid":   {guests, reused, false},
		"a user who has no such process": {strangers, guest, false},
	} {
		if err := (Policy{}).Check(c.conn, func() Guests { return Guests{Processes: []proc.ID{c.process}} }); (err == nil) != c.admitted {
			t.Errorf("%s: got %v, want admitted to be %t", name, err, c.admitted)
		}
	}
}
