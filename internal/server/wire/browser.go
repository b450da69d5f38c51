package wire

import (
	"time"
	_ "time/tzdata" // the broker's own container, and Windows, have no time zone files

	"github.com/offstage-dev/offstage/protocol"
)

func (m Fields) browserRequest() (*protocol.BrowserRequest, error) {
	b := &protocol.BrowserRequest{}
	err := m.Decode(Into{
		"profile": &b.Profile, "copy": &b.Copy, "headless": &b.Headless, "retain": &b.Retain, "on_demand": &b.OnDemand,
		"timezone": &b.Timezone, "locale": &b.Locale, "proxy": &b.Proxy, "screen": &b.Screen, "preset": &b.Preset, "env": &b.Env,
		"engine": &b.Engine,
	})
	if err != nil {
		return b, err
	}
	return b, CheckTimezone(b.Timezone)
}

// CheckTimezone refuses a time zone that does not exist, which Chromium would silently treat as UTC.
// The lease machine cannot make this check, because it reads files.
func CheckTimezone(name string) error {
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		return protocol.Errorf(protocol.BadRequest, "timezone %.40q is not the name of a time zone, such as Asia/Tokyo", name)
	}
	return nil
}
