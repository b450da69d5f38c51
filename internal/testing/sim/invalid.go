package sim

import (
	"strings"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// invalidTag marks a request that must be refused on arrival, and must change nothing.
const invalidTag = "invalid"

var longName = strings.Repeat("n", 1025)

// mistakes each make any request invalid.
var mistakes = []func(*lease.Request){
	func(r *lease.Request) { r.Screen = "wide" },
	func(r *lease.Request) { r.WM, r.Desktop = true, new(false) },
	func(r *lease.Request) { r.Ports = lease.MaxPorts + 1 },
	func(r *lease.Request) { r.DPI = -1 },
	func(r *lease.Request) { r.StablePorts = &[]string{"A", "B"} },
	func(r *lease.Request) { r.Folder, r.StablePorts = "/one", &[]string{"A", "A"} },
	func(r *lease.Request) { r.WaitMS = -1 },
	func(r *lease.Request) { r.Ref = longName },
	func(r *lease.Request) { r.Place = -1 },
	func(r *lease.Request) { r.Priority = "urgent" },
	func(r *lease.Request) { r.Key = longName },
	func(r *lease.Request) { r.Key = "\xff" },
	func(r *lease.Request) { r.Conn = 0 },
	func(r *lease.Request) { r.OtherNetwork, r.Ports = true, 1 },
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Screen: "wide"} },
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Profile: longName} },
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Profile: "\xff"} },
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Retain: true} },
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Profile: "p0", Copy: true, Retain: true} },
	func(r *lease.Request) {
		r.Browser = &protocol.BrowserRequest{Profile: "p0", OnDemand: true, Retain: true}
	},
	func(r *lease.Request) { r.Browser = &protocol.BrowserRequest{Profile: privateProfile(1)} },
	func(r *lease.Request) { r.Name = "12" },
	func(r *lease.Request) { r.Name = longName },
	func(r *lease.Request) { r.IdleMS = 1000 },
	func(r *lease.Request) { r.Open, r.IdleMS = true, -1 },
}

func (s *sim) askInvalid() {
	r := s.someRequest()
	r.Tag, r.Conn = invalidTag, s.someConn()
	oneOf(s, mistakes...)(&r)
	s.ask(r)
}
