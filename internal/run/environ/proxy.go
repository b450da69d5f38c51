package environ

import (
	"cmp"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// bypassProxy makes the command's clients connect directly to a browser on loopback. A proxy could not
// reach that browser, and would learn the secret in its URL.
func (c *Changes) bypassProxy() {
	cdp, err := url.Parse(cmp.Or(c.Set["OFFSTAGE_CDP_URL"], c.Set["OFFSTAGE_BIDI_WS"]))
	if err != nil || !isLoopback(cdp.Hostname()) || !slices.ContainsFunc(os.Environ(), namesProxy) {
		return
	}
	// Selenium sends the browser's address to a ChromeDriver on localhost.
	hosts := []string{cdp.Hostname(), "127.0.0.1", "localhost"}
	// Clients differ in which spelling they read first, and read the other only if that one is empty.
	lower, upper := os.Getenv("no_proxy"), os.Getenv("NO_PROXY")
	c.Set["no_proxy"] = addHosts(cmp.Or(lower, upper), hosts)
	c.Set["NO_PROXY"] = addHosts(cmp.Or(upper, lower), hosts)
	// npm sets this for its scripts, and some Node clients prefer it to the other two.
	if npm := os.Getenv("npm_config_no_proxy"); npm != "" {
		c.Set["npm_config_no_proxy"] = addHosts(npm, hosts)
	}
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// namesProxy reports whether a NAME=value pair sets a proxy, as HTTP_PROXY, all_proxy and npm_config_proxy do.
func namesProxy(variable string) bool {
	name, value, _ := strings.Cut(strings.ToLower(variable), "=")
	return value != "" && strings.HasSuffix(name, "_proxy") && !strings.HasSuffix(name, "no_proxy")
}

// addHosts adds the missing hosts to a no_proxy list.
func addHosts(list string, hosts []string) string {
	if strings.TrimSpace(list) == "*" {
		return list // curl and Python treat * as a wildcard only when it is the whole list
	}
	for _, host := range hosts {
		if !slices.ContainsFunc(strings.Split(list, ","), func(entry string) bool { return strings.TrimSpace(entry) == host }) {
			list = strings.TrimPrefix(strings.TrimSuffix(list, ",")+","+host, ",")
		}
	}
	return list
}
