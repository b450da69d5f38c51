package spec

import "github.com/offstage-dev/offstage/protocol"

// Engine is a family of browsers that share a protocol and a format of profiles. Its values are stored.
type Engine string

const (
	// Chromium is the zero value, so that it is the engine of whatever was stored before there was another.
	Chromium Engine = ""
	// Firefox is a stock Firefox.
	Firefox Engine = protocol.Firefox
)

// WrongEngine refuses a request for a profile that belongs to the given engine.
func WrongEngine(profile string, owner Engine) *protocol.Error {
	if owner == Firefox {
		return protocol.Errorf(protocol.ProfileMode, "profile %q belongs to Firefox, so Chromium cannot use it; add --firefox, or name another profile", profile)
	}
	return protocol.Errorf(protocol.ProfileMode, "profile %q belongs to Chromium, so Firefox cannot use it; drop --firefox, or name another profile", profile)
}

func (c Catalog) addEngine(r *Request, b protocol.BrowserRequest) *protocol.Error {
	switch {
	case b.Engine == "" || b.Engine == protocol.Chromium:
		return nil
	case b.Engine != protocol.Firefox:
		return protocol.Errorf(protocol.BadRequest, "engine %.40q is neither %s nor %s", b.Engine, protocol.Chromium, protocol.Firefox)
	case c.Placement != Local:
		return protocol.Errorf(protocol.Unsupported, "the %s allocator cannot lend Firefox; only the local allocator can", c.Allocator)
	case c.NoFirefox:
		return protocol.Errorf(protocol.Unsupported, "Firefox cannot be lent on Windows, where it could not be kept from the machine's other users")
	case b.OnDemand:
		return protocol.Errorf(protocol.Unsupported, "Firefox cannot be lent on demand, because parking would end its client's WebDriver session; drop --on-demand (on_demand)")
	}
	r.Engine = Firefox
	return nil
}
