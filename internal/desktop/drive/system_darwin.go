package drive

import "github.com/offstage-dev/offstage/protocol"

// Supported returns an error if this system's desktops cannot be used in that way.
func Supported(Use) error {
	return protocol.Errorf(protocol.Unsupported, "macOS has no private desktops to operate; use a headless browser, or offstage on Linux")
}

func open(map[string]string) Desktop { return nil }
