package peer

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

type socket struct {
	user  User
	inode uint64
}

func find(c Conn) (socket, error) {
	s, err := askKernel(c)
	if err != nil { // the kernel also answers "not found" if it has no sock_diag for TCP, as in some sandboxes
		s, err = searchTables(c)
	}
	// A socket that its process has closed has no inode, and may be reported as root's. Its request can still be read.
	if err == nil && s.inode == 0 {
		return socket{}, errNoOwner
	}
	return s, err
}

// These are the structures of sock_diag(7). Ports and addresses are in network order.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      [2]uint32
	}
	diagRequest struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	diagReply struct {
		Header                                     unix.NlMsghdr
		Family, State, Timer, Retransmits          uint8
		ID                                         socketID
		Expires, ReadQueue, WriteQueue, UID, Inode uint32
	}
)

// askKernel looks up one socket, at a cost that does not depend on how many there are.
func askKernel(c Conn) (socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(fd)
	const all = ^uint32(0) // as a cookie, this means that there is none
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: all, ID: socketID{Cookie: [2]uint32{all, all}}}
	if c.Remote.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], c.Remote.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], c.Local.Port())
	copy(request.ID.Source[:], c.Remote.Addr().AsSlice())
	copy(request.ID.Destination[:], c.Local.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, request)
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return socket{}, err
	}
	message = make([]byte, 4096)
	n, _, err := unix.Recvfrom(fd, message, unix.MSG_DONTWAIT) // the kernel has answered by the time Sendto returns
	if err != nil {
		return socket{}, err
	}
	// If the connection has gone, the kernel answers with any listener that has its port, which has no destination.
	var reply diagReply
	if _, err := binary.Decode(message[:n], binary.NativeEndian, &reply); err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY ||
		reply.ID.DestinationPort != request.ID.DestinationPort {
		return socket{}, errNoOwner
	}
	return socket{fromUID(reply.UID), uint64(reply.Inode)}, nil
}

// searchTables looks for a socket in the lists of all of them.
func searchTables(c Conn) (socket, error) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		if s, found := searchTable(table, c); found {
			return s, nil
		}
	}
	return socket{}, errNoOwner
}

func searchTable(path string, c Conn) (_ socket, found bool) {
	table, err := os.Open(path)
	if err != nil {
		return socket{}, false
	}
	defer table.Close()
	const source, destination, uid, inode = 1, 2, 7, 9
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if row := strings.Fields(lines.Text()); len(row) > inode && parseAddress(row[source]) == c.Remote && parseAddress(row[destination]) == c.Local {
			number, _ := strconv.ParseUint(row[inode], 10, 64)
			return socket{User(row[uid]), number}, true
		}
	}
	return socket{}, false
}

// parseAddress parses an address in /proc/net/tcp, where each four bytes are printed as a number in the machine's order.
func parseAddress(text string) netip.AddrPort {
	hostText, portText, _ := strings.Cut(text, ":")
	printed, _ := hex.DecodeString(hostText)
	var host []byte
	for ; len(printed) >= 4; printed = printed[4:] {
		host = binary.NativeEndian.AppendUint32(host, binary.BigEndian.Uint32(printed))
	}
	address, _ := netip.AddrFromSlice(host)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return plain(netip.AddrPortFrom(address, uint16(port)))
}

// openIn reports whether one of its owner's processes that match has the socket open. Only root may list the files of
// another user's process, so for anybody else it is enough that such a process exists.
func (s socket) openIn(match func(pid int) bool) bool {
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		var info syscall.Stat_t
		pid, err := strconv.Atoi(entry.Name())
		return err == nil && syscall.Stat("/proc/"+entry.Name(), &info) == nil && fromUID(info.Uid) == s.user && match(pid) && s.mayBeOpenIn(pid)
	})
}

func (s socket) mayBeOpenIn(pid int) bool {
	dir, want := fmt.Sprintf("/proc/%d/fd/", pid), fmt.Sprintf("socket:[%d]", s.inode)
	files, err := os.ReadDir(dir)
	return errors.Is(err, fs.ErrPermission) || slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		target, err := os.Readlink(dir + file.Name())
		return target == want || errors.Is(err, fs.ErrPermission)
	})
}
