//go:build linux

package wayland

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The parts of the kernel's sock_diag interface for Unix sockets, from linux/unix_diag.h.
const (
	diagRequestBytes, diagReplyBytes = 24, 16
	showName, showPeer, showQueues   = 0x01, 0x04, 0x10
	hasName, hasPeer, hasQueues      = 0, 2, 4
)

// Unread reports whether a process has yet to read some of the events that the compositor at path has sent to it.
// The protocol gives one client no way to ask that about another, so Unread asks the kernel. If the process or its
// connection cannot be seen, known is false.
func Unread(path string, pid int) (unread, known bool) {
	links, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	theirs := map[uint32]bool{}
	for _, link := range links {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, link.Name()))
		if inode, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "socket:["), "]"), 10, 32); err == nil {
			theirs[uint32(inode)] = true
		}
	}
	// The compositor's end of each connection has the name of its listener.
	visitSockets(func(s unixSocket) {
		if s.name == path && theirs[s.peer] {
			unread, known = unread || s.unsent > 0, true
		}
	})
	return unread, known
}

type unixSocket struct {
	name   string
	peer   uint32 // the inode of the other end
	unsent uint32 // the memory taken by what the other end has not read
}

// visitSockets visits the connected Unix sockets of this network namespace, if the kernel can list them.
func visitSockets(visit func(unixSocket)) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	order := binary.NativeEndian
	request := make([]byte, unix.NLMSG_HDRLEN+diagRequestBytes)
	order.PutUint32(request, uint32(len(request)))
	order.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.NLMSG_HDRLEN:]
	body[0] = unix.AF_UNIX
	order.PutUint32(body[4:], 1<<unix.BPF_TCP_ESTABLISHED)
	order.PutUint32(body[12:], showName|showPeer|showQueues)
	if _, err := unix.Write(fd, request); err != nil {
		return
	}
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return
		}
		replies, _ := syscall.ParseNetlinkMessage(buffer[:n])
		for _, reply := range replies {
			if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(reply.Data) < diagReplyBytes {
				return // the list has ended, or the kernel has refused
			}
			visit(parseSocket(reply.Data[diagReplyBytes:]))
		}
	}
}

func parseSocket(attributes []byte) (s unixSocket) {
	order := binary.NativeEndian
	for len(attributes) >= unix.SizeofRtAttr {
		size := int(order.Uint16(attributes))
		if size < unix.SizeofRtAttr || size > len(attributes) {
			break
		}
		switch kind, value := order.Uint16(attributes[2:]), attributes[unix.SizeofRtAttr:size]; {
		case kind == hasName:
			s.name = unix.ByteSliceToString(value)
		case kind == hasPeer && len(value) >= 4:
			s.peer = order.Uint32(value)
		case kind == hasQueues && len(value) >= 8:
			s.unsent = order.Uint32(value[4:])
		}
		attributes = attributes[min((size+3)&^3, len(attributes)):]
	}
	return s
}
