package drive

import "github.com/offstage-dev/offstage/protocol"

// Supported returns an error if this system's desktops cannot be used in that way.
func Supported(use Use) error {
	switch use {
	case Input:
		return protocol.Errorf(protocol.Unsupported, "Windows sends keys and clicks only to the desktop that is on the screen, "+
			"and a lease's desktop is hidden; run a UI Automation tool on it with offstage exec")
	case Windows:
		return protocol.Errorf(protocol.Unsupported, "a hidden Windows desktop has no focus to give, and offstage lists only "+
			"the windows of Linux desktops; take a screenshot, or run a UI Automation tool on it with offstage exec")
	}
	return protocol.Errorf(protocol.Unsupported, "a Windows desktop has no clipboard of its own, because the clipboard belongs "+
		"to the whole window station; run Get-Clipboard or Set-Clipboard with offstage exec")
}

func open(map[string]string) Desktop { return nil }
