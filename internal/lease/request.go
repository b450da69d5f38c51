package lease

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Spec is what a desktop is asked to be.
type Spec struct {
	Screen string // WxHxDepth
	WM     bool
}

// DefaultScreen is the size of a desktop that nobody asked a size of.
const DefaultScreen = "1280x1024x24"

const (
	maxScreenSide = 16384
	maxNameLength = 1024 // characters in a profile's name or a key
)

// Request is a lease request, and what its front door knows about the asker.
type Request struct {
	protocol.LeaseRequest
	// Conn, or else TTL, is the lease's first keeper.
	Conn ConnID
	TTL  time.Duration
	// Key makes a repeat of the request get the same lease.
	Key string
	// Client is the asker's pid, and Ancestors those above it.
	Client    int
	Ancestors []int
	// Secret guards the lease's CDP URLs.
	Secret string
	// Folder asks for Browser.Profile alone, with no browser running on it.
	Folder bool
	// Hosted asks for the rules in hosted.go. It needs a Key and a TTL.
	Hosted bool
}

// needs is a valid Request, boiled down to what admission looks at.
type needs struct {
	slot    bool
	desktop bool
	spec    Spec
	ports   int

	browser  bool   // a surface
	profile  string // to have to itself
	copyOf   string
	headless bool
	retain   bool
}

// fingerprint is stored with a keyed lease, so its form must not change.
func (n needs) fingerprint() string {
	return fmt.Sprintf("%t %t %s %t %d %t %q %q %t %t",
		n.slot, n.desktop, n.spec.Screen, n.spec.WM, n.ports, n.browser, n.profile, n.copyOf, n.headless, n.retain)
}

func (r Request) check() (needs, *protocol.Error) {
	bad := func(format string, args ...any) (needs, *protocol.Error) {
		return needs{}, protocol.Errorf(protocol.BadRequest, format, args...)
	}
	shaped := r.Screen != "" || r.WM
	n := needs{desktop: r.Browser == nil || shaped, ports: r.Ports}
	if r.Desktop != nil {
		n.desktop = *r.Desktop
	}
	n.slot = r.Browser == nil || n.desktop || n.ports > 0

	screen, ok := parseScreen(cmp.Or(r.Screen, DefaultScreen))
	n.spec = Spec{Screen: screen, WM: r.WM}
	switch {
	case !ok:
		return bad("screen %.40q is not WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH, with sides of 1 to %d and a depth of 8, 15, 16, 24 or 30", r.Screen, maxScreenSide)
	case shaped && !n.desktop:
		return bad("screen and wm need a desktop")
	case r.Ports < 0 || r.Ports > MaxPorts:
		return bad("ports must be a count from 0 to %d", MaxPorts)
	case r.WaitMS < 0 || r.WaitMS > math.MaxInt64/int64(time.Millisecond):
		return bad("wait_ms is out of range")
	case r.Priority != "" && r.Priority != protocol.Interactive && r.Priority != protocol.Background:
		return bad("priority %.40q is neither interactive nor background", r.Priority)
	case utf8.RuneCountInString(r.Key) > maxNameLength:
		return bad("a key has at most %d characters", maxNameLength)
	case garbled(r.Key):
		return bad("a key must be UTF-8, with no U+FFFD")
	case r.Conn == 0 && r.TTL <= 0:
		return bad("a lease needs a connection or a TTL to keep it")
	case r.Browser == nil:
		return n, nil
	}

	b := r.Browser
	switch {
	case utf8.RuneCountInString(b.Profile) > maxNameLength:
		return bad("a profile's name has at most %d characters", maxNameLength)
	case garbled(b.Profile):
		return bad("a profile's name must be UTF-8, with no U+FFFD, and %+.40q is not", b.Profile)
	case b.Profile == "" && (b.Copy || b.Retain || r.Folder):
		return bad("a profile must be named, to copy, retain or open it")
	case b.Copy && b.Retain:
		return bad("a copy is thrown away after its lease, so it cannot be retained")
	case b.Copy:
		n.copyOf = b.Profile
	default:
		n.profile = b.Profile
	}
	n.browser, n.headless, n.retain = !r.Folder, b.Headless, b.Retain && !r.Folder
	return n, nil
}

// garbled says whether a name is not UTF-8, or was not before JSON mended it. Two such names may have become one.
func garbled(name string) bool { return strings.ContainsRune(name, utf8.RuneError) }

var screenPattern = text.Pattern(`^([0-9]{1,5})[xX]([0-9]{1,5})(?:[xX](8|15|16|24|30))?$`)

func parseScreen(s string) (string, bool) {
	if s == DefaultScreen {
		return s, true
	}
	parts := screenPattern().FindStringSubmatch(s)
	if parts == nil {
		return "", false
	}
	w, _ := strconv.Atoi(parts[1])
	h, _ := strconv.Atoi(parts[2])
	return fmt.Sprintf("%dx%dx%s", w, h, cmp.Or(parts[3], "24")), min(w, h) >= 1 && max(w, h) <= maxScreenSide
}
