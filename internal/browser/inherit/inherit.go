// Package inherit collects the variables that a browser would inherit if this process launched it.
package inherit

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// maxValue keeps an enormous variable from pushing a request over the protocol's size limit.
const maxValue = 16 << 10

// BrowserEnv returns this process's time zone, language and proxy variables, as far as Chromium reads them on this system.
func BrowserEnv() (env protocol.BrowserEnv) {
	if runtime.GOOS == "windows" {
		return env
	}
	// A request must not name a file, so convert a path in the system's time zone database to the name of its zone.
	env.TZ = get("TZ")
	if _, zone, found := strings.Cut(env.TZ, "/zoneinfo/"); found {
		env.TZ = zone
	}
	if runtime.GOOS == "linux" {
		env.Language, env.LCAll, env.LCMessages, env.Lang = get("LANGUAGE"), get("LC_ALL"), get("LC_MESSAGES"), get("LANG")
		env.HTTPProxy, env.HTTPSProxy, env.AllProxy, env.NoProxy = get("http_proxy"), get("https_proxy"), get("all_proxy"), get("no_proxy")
	}
	return env
}

// OmittedProxy names a variable that would choose the proxy of a launched Chromium, but that BrowserEnv leaves out.
// It returns "" if there is none.
func OmittedProxy() string {
	switch {
	case runtime.GOOS != "linux":
		return ""
	case get("auto_proxy") != "":
		return "auto_proxy"
	case get("socks_server") != "" && get("http_proxy")+get("https_proxy")+get("all_proxy") == "":
		return "SOCKS_SERVER"
	}
	return ""
}

// get reads a variable as Chromium does: if name is not set, it tries the name in upper case.
func get(name string) string {
	value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name)))
	if len(value) > maxValue {
		return value[:max(0, strings.LastIndex(value[:maxValue], ","))] // keep the start of a list, and nothing of any other value
	}
	return value
}
