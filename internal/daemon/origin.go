package daemon

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// originVariable carries a config.Origin, without its environment, from start to the --serve that it launches.
const originVariable = "OFFSTAGE_ORIGIN"

var (
	// callerVariables describe one caller's lease or request, and mean nothing to a broker.
	callerVariables = []string{
		"OFFSTAGE_LEASE*", "OFFSTAGE_SLOT", "OFFSTAGE_DIR", "OFFSTAGE_DESKTOP", "OFFSTAGE_CDP_*", "OFFSTAGE_TREE_*",
		"OFFSTAGE_URL", "OFFSTAGE_TOKEN", "OFFSTAGE_PROXY", "OFFSTAGE_KEEP_DAEMONS", "PDPP_BROWSER_SURFACE_*",
		"OFFSTAGE_BIDI_WS", "OFFSTAGE_MARIONETTE_PORT",
	}
	// toolVariables are read by Go's own libraries. They select the trusted certificate authorities, and
	// where race and coverage reports are written.
	toolVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "GORACE", "GOCOVERDIR"}
)

// takeOriginVariables reads the variables that describe how this process was started. It then unsets them, so
// that child processes do not inherit them.
func (inv *invocation) takeOriginVariables() {
	inv.automatic = os.Getenv(home.AutostartVariable) == "1"
	_ = json.Unmarshal([]byte(os.Getenv(originVariable)), &inv.launchedAs) // if it is unset, somebody ran --serve directly
	_, _ = os.Unsetenv(home.AutostartVariable), os.Unsetenv(originVariable)
}

// origin returns the environment and attributes for the broker that this invocation starts or, with --serve,
// becomes. If that broker resumes from a previous one, last holds the previous broker's settings.
func (inv invocation) origin(s config.Settings, last config.Given) *config.Origin {
	own := ownEnvironment()
	switch {
	case inv.command == "--serve":
		if inv.launchedAs.Attributes == nil {
			inv.launchedAs.Attributes = new(proc.OwnAttributes()) // read them early, because reading the umask changes it briefly
		}
		return inv.launchedAs.WithEnviron(own)
	case inv.command == "restart" && inv.automatic && last.Origin != nil:
		// "offstage restart" reads the settings again, and changes nothing else.
		env := proc.Overlay(last.Origin.Environ(), proc.Filter(own, func(name string) bool {
			return isSetting(s, name) && !home.Locates(name)
		}))
		if last.Origin.Automatic {
			env = automaticEnvironment(s, env)
		}
		return last.Origin.WithEnviron(env)
	case inv.command == "start" && last.Origin != nil:
		return last.Origin
	case !inv.automatic:
		return config.Origin{}.WithEnviron(own)
	}
	// Version 0.1 stored no origin. If it had flags besides --pipe, somebody started it explicitly.
	onPurpose := slices.ContainsFunc(slices.Collect(maps.Keys(last.Flags)), func(flag string) bool { return flag != "pipe" })
	if onPurpose && inv.command == "restart" {
		return config.Origin{}.WithEnviron(own)
	}
	return config.Origin{Automatic: !onPurpose, Attributes: new(proc.UsualAttributes())}.WithEnviron(automaticEnvironment(s, own))
}

// ownEnvironment returns this process's environment, with OFFSTAGE_HOME made absolute so that it does not
// depend on the working folder.
func ownEnvironment() []string {
	if dir := os.Getenv("OFFSTAGE_HOME"); dir != "" {
		if full, err := filepath.Abs(home.Expand(dir)); err == nil {
			return proc.Environ(map[string]string{"OFFSTAGE_HOME": full})
		}
	}
	return os.Environ()
}

// isSetting reports whether a caller's variable is meant for the broker.
func isSetting(s config.Settings, name string) bool {
	if s.Allocator == config.Kubernetes {
		// A kubeconfig's credential plugin may need any variable, and a Kubernetes broker starts no local
		// desktop or browser that could inherit them.
		return !proc.Matches(name, callerVariables...) && name != "TZ"
	}
	return proc.BrokerOnly(name) && !proc.Matches(name, callerVariables...) || proc.Matches(name, toolVariables...)
}

// automaticEnvironment returns the environment of a broker that was started automatically. It is the
// same for all of a user's callers, except for the settings and the variables that locate offstage's files.
func automaticEnvironment(s config.Settings, caller []string) []string {
	settings := proc.Filter(caller, func(name string) bool {
		return isSetting(s, name) || proc.Matches(name, "OFFSTAGE_HOME", "OFFSTAGE_PIPE")
	})
	return proc.Overlay(defaultEnvironment(s, caller), settings)
}

// launchEnvironment returns the environment of the --serve that start launches.
func (inv invocation) launchEnvironment(origin *config.Origin) []string {
	described, _ := json.Marshal(origin.WithEnviron(nil))
	env := []string{originVariable + "=" + string(described)}
	// The previous broker may have had another login's runtime folder. With that, the new process would
	// take this socket for another broker's, and give it a state of its own.
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" && filepath.Dir(inv.paths.Pipe) == filepath.Join(dir, "offstage") {
		env = append(env, "XDG_RUNTIME_DIR="+dir)
	}
	return proc.Overlay(origin.Environ(), inv.secrets, env)
}

// searchPath formats an environment entry for a list of folders, such as PATH.
func searchPath(name string, dirs []string) string {
	return name + "=" + strings.Join(dirs, string(filepath.ListSeparator))
}
