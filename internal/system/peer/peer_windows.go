package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

// superuser is the LocalSystem account.
const superuser User = "S-1-5-18"

var getExtendedTCPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")

// socket belongs to the process that made it. If that process's user cannot be read, which takes an administrator's
// rights for another user's process, user is "".
type socket struct {
	user User
	pid  int
}

// These are the rows of GetExtendedTcpTable. A port is in the first two bytes of its field, in network order.
type (
	row4 struct {
		State                                            uint32
		Source, SourcePort, Destination, DestinationPort [4]byte
		PID                                              uint32
	}
	end6 struct {
		Address     [16]byte
		Scope, Port [4]byte
	}
	row6 struct {
		Source, Destination end6
		State, PID          uint32
	}
)

func find(c Conn) (socket, error) {
	is := func(want netip.AddrPort, address []byte, port [4]byte) bool {
		host, _ := netip.AddrFromSlice(address)
		return plain(netip.AddrPortFrom(host, binary.BigEndian.Uint16(port[:]))) == want
	}
	rows4, err := readTable[row4](windows.AF_INET)
	for _, r := range rows4 {
		if r.PID != 0 && is(c.Remote, r.Source[:], r.SourcePort) && is(c.Local, r.Destination[:], r.DestinationPort) {
			return socket{userOf(r.PID), int(r.PID)}, nil
		}
	}
	rows6, _ := readTable[row6](windows.AF_INET6) // a machine may have no IPv6
	for _, r := range rows6 {
		if r.PID != 0 && is(c.Remote, r.Source.Address[:], r.Source.Port) && is(c.Local, r.Destination.Address[:], r.Destination.Port) {
			return socket{userOf(r.PID), int(r.PID)}, nil
		}
	}
	if err != nil {
		return socket{}, fmt.Errorf("the connections cannot be listed: %w", err)
	}
	return socket{}, errNoOwner
}

// readTable lists the TCP connections of one address family.
func readTable[Row any](family uintptr) ([]Row, error) {
	const connectionsWithOwners = 4 // TCP_TABLE_OWNER_PID_CONNECTIONS
	for size := uint32(64 << 10); ; size *= 2 {
		table := make([]byte, size)
		status, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, family, connectionsWithOwners, 0)
		if err := windows.Errno(status); errors.Is(err, windows.ERROR_INSUFFICIENT_BUFFER) {
			continue
		} else if status != 0 {
			return nil, err
		}
		rows := make([]Row, binary.LittleEndian.Uint32(table))
		_, err := binary.Decode(table[4:], binary.LittleEndian, rows)
		return rows, err
	}
}

func userOf(pid uint32) User {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return ""
	}
	defer windows.Close(process)
	var token windows.Token
	if windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token) != nil {
		return ""
	}
	defer token.Close()
	user, err := token.GetTokenUser()
	if err != nil {
		return ""
	}
	return User(user.User.Sid.String())
}

func (s socket) openIn(match func(pid int) bool) bool { return match(s.pid) }

func self() User {
	user, err := win32.User()
	if err != nil {
		return superuser
	}
	return User(user.String())
}

func lookup(name string) (User, error) {
	sid, _, _, err := windows.LookupSID("", name)
	if err != nil {
		if sid, err = windows.StringToSid(name); err != nil {
			return "", fmt.Errorf("there is no user %q", name)
		}
	}
	return User(sid.String()), nil
}

// nameOf returns a name that lookup accepts, if the user is known.
func nameOf(u User) string {
	sid, err := windows.StringToSid(string(u))
	if err != nil {
		return "accounts that the broker has no right to identify"
	}
	if account, domain, _, err := sid.LookupAccount(""); err == nil {
		return domain + `\` + account
	}
	return string(u)
}
