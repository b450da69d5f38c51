package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

// These defaults match tbbroker's.
const (
	defaultPrefix = "tbpool-"
	defaultPorts  = "48000-48199"
)

// ownPrefix returns the default desktop prefix. A broker with its own OFFSTAGE_HOME gets a unique prefix, so
// that it does not use the desktops of the user's default broker: all desktops in a logon session share one
// namespace.
func ownPrefix(paths home.Paths) string {
	if os.Getenv("OFFSTAGE_HOME") == "" || strings.EqualFold(paths.Pipe, home.TbbrokerPipe()) {
		return defaultPrefix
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
