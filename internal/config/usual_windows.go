package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/win32"
)

// These are tbbroker's.
const (
	usualPrefix = "tbpool-"
	usualPorts  = "48000-48199"
)

// ownPrefix keeps a broker with a home of its own off the desktops of the
// user's usual broker, since a logon session has one set of names.
func ownPrefix(paths home.Paths) string {
	if os.Getenv("OFFSTAGE_HOME") == "" || strings.EqualFold(paths.Pipe, home.TbbrokerPipe()) {
		return usualPrefix
	}
	sum := sha256.Sum256([]byte(strings.ToLower(paths.Pipe)))
	return fmt.Sprintf("offstage-%x-", sum[:4])
}

func systemWarnings() []string {
	if !win32.Elevated() {
		return nil
	}
	return []string{"this is an elevated process: programs that are not elevated may be unable to use the desktops " +
		"of a broker that it starts, and its browsers run as an administrator; start the broker from an ordinary prompt"}
}
