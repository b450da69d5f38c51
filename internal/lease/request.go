package lease

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Spec describes the desktop that a request wants.
type Spec struct {
	Screen string // WxHxDepth
	WM     bool
	DPI    int     // 0 for the X server's default
	Kind   string  // "" for the system's usual kind; see kinds.go
	Scale  float64 // 0 for 1
}

// DefaultScreen is the size of a desktop when the request gives none.
const DefaultScreen = "1280x1024x24"

// The X protocol has 16 bits for a screen's size in millimetres, which the largest screen would overflow at a much lower resolution.
const minDPI, maxDPI = 10, 1200

const (
	maxScreenSide = 16384
	maxRefLength  = 64
	maxFolder     = 512  // characters of a working folder that are kept
	maxNameLength = 1024 // characters in a profile's name or a key
)

// Request is a lease request, together with what the server that received it knows about the client.
type Request struct {
	protocol.LeaseRequest
	// Conn, or else TTL, is the lease's first keeper.
	Conn ConnID
	TTL  time.Duration
	// Key makes a repeat of the request get the same lease.
	Key string
	// Client is the client's pid, and Ancestors are the pids of its ancestors.
	Client    int
	Ancestors []int
	// OtherNetwork means that the client does not share the broker's loopback interface.
	OtherNetwork bool
	// Secret guards the lease's CDP URLs.
	Secret string
	// ProfileOnly asks for Browser.Profile alone, with no browser running on it.
	ProfileOnly bool
	// ProfileOf names another user, to whom the profile of a ProfileOnly request belongs. Only an admin may set it.
	ProfileOf string
	// Hosted asks for the rules in hosted.go. It needs a Key and a TTL.
	Hosted bool
	// Policy is an opaque value that a repeat of Key must also match. The machine only compares it.
	Policy string
	// Takers holds the user of the broker's machine who sent the request over HTTP, if there is one.
	Takers []string
}

// needs holds the parts of a validated Request that admission depends on.
type needs struct {
	slot    bool
	desktop bool
	spec    Spec
	ports   int
	// purposes has an entry for each port if they are stable; see stable.go.
	purposes []string

	browser bool   // it needs a running browser
	profile string // the profile that it needs exclusively
	copyOf  string
	retain  bool
	wanted  spec.Request
	// onDemand describes the browser that the lease will ask for later. The request itself then needs none.
	onDemand *OnDemand
}

// fingerprint is stored with a keyed lease, so its form must not change.
func (n needs) fingerprint() string {
	if d := n.onDemand; d != nil {
		n.onDemand, n.profile, n.copyOf = nil, d.Profile, d.CopyOf
		return n.fingerprint() + " on demand"
	}
	if dpi := n.spec.DPI; dpi != 0 {
		n.spec.DPI = 0
		return fmt.Sprint(n.fingerprint(), " dpi ", dpi)
	}
	if purposes := n.purposes; purposes != nil {
		n.purposes = nil
		return fmt.Sprint(n.fingerprint(), " stable ", purposes)
	}
	return strings.TrimSpace(fmt.Sprintf("%t %t %s %t %d %t %q %q %t %t %s",
		n.slot, n.desktop, n.spec.Screen, n.spec.WM, n.ports, n.browser, n.profile, n.copyOf, n.wanted.Headless, n.retain, n.wanted.Key())) + n.spec.kindKey()
}

// WantsDesktop reports whether a request needs a desktop with its slot.
func WantsDesktop(r protocol.LeaseRequest) bool {
	if r.Desktop != nil {
		return *r.Desktop
	}
	return r.Browser == nil || r.Screen != "" || r.WM || r.DPI != 0 || r.DesktopKind != ""
}

func (r Request) check(catalog spec.Catalog) (needs, *protocol.Error) {
	shaped := r.Screen != "" || r.WM || r.DPI != 0
	n := needs{desktop: WantsDesktop(r.LeaseRequest), ports: max(r.Ports, len(r.stableNames()))}
	n.slot = r.Browser == nil || n.desktop || n.ports > 0

	screen, ok := parseScreen(cmp.Or(r.Screen, DefaultScreen))
	n.spec = Spec{Screen: screen, WM: r.WM, DPI: r.DPI}
	if err := cmp.Or(r.checkName(), r.checkOpen(), r.checkStablePorts(), r.checkKind(&n)); err != nil {
		return n, err
	}
	switch {
	case !ok:
		return n, wording.BadScreen(r.Screen, maxScreenSide)
	case r.DPI != 0 && (r.DPI < minDPI || r.DPI > maxDPI):
		return n, wording.BadDPI(r.DPI, minDPI, maxDPI)
	case shaped && !n.desktop:
		return n, wording.NeedsDesktop
	case r.Ports < 0 || r.Ports > MaxPorts:
		return n, wording.BadPorts(MaxPorts)
	case r.WaitMS < 0 || r.WaitMS > math.MaxInt64/int64(time.Millisecond):
		return n, wording.BadWait
	case len(r.Ref) > maxRefLength:
		return n, wording.LongRef(maxRefLength)
	case r.Place < 0:
		return n, wording.BadPlace
	case r.Priority != "" && r.Priority != protocol.Interactive && r.Priority != protocol.Background:
		return n, wording.BadPriority(r.Priority)
	case utf8.RuneCountInString(r.Key) > maxNameLength:
		return n, wording.LongKey(maxNameLength)
	case invalidUTF8(r.Key):
		return n, wording.BadKey
	case r.Conn == 0 && r.TTL <= 0:
		return n, wording.NoKeeper
	case r.OtherNetwork && (n.ports > 0 || r.Browser != nil && !r.ProfileOnly):
		return n, wording.OtherNetwork
	case r.Browser == nil:
		return n, nil
	}

	b := *r.Browser
	size, ok := screenSize(b.Screen)
	switch {
	case !ok:
		return n, wording.BadBrowserScreen(b.Screen, maxScreenSide)
	case utf8.RuneCountInString(b.Profile) > maxNameLength:
		return n, wording.LongProfile(maxNameLength)
	case invalidUTF8(b.Profile):
		return n, wording.BadProfile(b.Profile)
	case b.Profile == "" && (b.Copy || b.Retain || r.ProfileOnly):
		return n, wording.NeedsProfile
	case b.Copy && b.Retain:
		return n, wording.RetainedCopy
	case b.OnDemand && b.Retain:
		return n, wording.RetainedOnDemand
	case b.Copy:
		n.copyOf = b.Profile
	default:
		n.profile = b.Profile
	}
	n.browser, n.retain, b.Screen = !r.ProfileOnly, b.Retain && !r.ProfileOnly, size
	desktopSize, _ := screenSize(r.Screen)
	var err *protocol.Error
	if n.wanted, err = catalog.Resolve(b, desktopSize); err == nil {
		err = catalog.FollowDesktop(&n.wanted, n.spec.Kind, n.spec.Scale)
	}
	if b.OnDemand {
		n.onDemand = &OnDemand{Profile: n.profile, CopyOf: n.copyOf, Wanted: n.wanted, Priority: r.Priority, WaitMS: r.WaitMS}
		n.onDemand.Wanted.Logins = nil
		n.browser, n.profile, n.copyOf = false, "", ""
	}
	return n, err
}

// screenSize returns a screen as WxH, without its depth. An empty screen stays empty.
func screenSize(screen string) (size string, ok bool) {
	full, ok := parseScreen(screen)
	if !ok {
		return "", screen == ""
	}
	return full[:strings.LastIndex(full, "x")], true
}

// invalidUTF8 reports whether a name is not valid UTF-8, or contains the U+FFFD that JSON substitutes for
// invalid bytes. That substitution can make two different names equal.
func invalidUTF8(name string) bool { return strings.ContainsRune(name, utf8.RuneError) }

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
