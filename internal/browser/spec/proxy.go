package spec

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

// Logins holds proxies' user names and passwords, escaped as in a URL. Each is keyed by the digest that replaces it in
// a Spec. They are kept apart from the Spec so that they are never stored or logged.
type Logins map[string]string

// defaultPorts lists the proxy schemes that Chromium supports.
var defaultPorts = map[string]string{"http": "80", "https": "443", "socks4": "1080", "socks5": "1080"}

// hostName matches a valid host name. It excludes the punctuation that Chromium uses to separate proxy rules.
var hostName = text.Pattern(`^[a-z0-9_.-]{1,253}$`)

// ParseProxy reads a proxy's URL, and fills in the default scheme and port.
// Its errors never quote the URL, which may contain a password.
func ParseProxy(raw string) (*url.URL, error) {
	if raw = strings.TrimSpace(raw); !strings.Contains(raw, "://") {
		raw = "http://" + raw
	}
	u, err := url.Parse(strings.TrimSuffix(raw, "/"))
	if err != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("it must have the form SCHEME://HOST:PORT, with any special characters in a password percent-encoded")
	}
	if u.Scheme == "socks5h" || u.Scheme == "socks" { // Chromium always lets a SOCKS 5 proxy resolve names
		u.Scheme = "socks5"
	}
	host, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])
	number, _ := strconv.Atoi(port)
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() && address.Zone() == "" {
		host = "[" + host + "]"
	} else if !hostName().MatchString(host) {
		return nil, errors.New("its host is not a host name or an IP address")
	}
	switch {
	case defaultPorts[u.Scheme] == "":
		return nil, errors.New("its scheme must be http, https, socks4 or socks5")
	case number < 1 || number > 65535:
		return nil, errors.New("its port must be from 1 to 65535")
	case u.User != nil && u.Scheme == "socks4":
		return nil, errors.New("a socks4 proxy takes no password")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: fmt.Sprint(host, ":", number)}, nil
}

// conceal moves a proxy's credentials into l, and returns its URL with their digest in their place.
func (l Logins) conceal(proxy url.URL) string {
	if proxy.User != nil {
		login := proxy.User.String()
		key := digest(proxy.String())
		l[key], proxy.User = login, url.User(key)
	}
	return proxy.String()
}

// Reveal returns the full URL for one of a Spec's proxies. It returns nil if that proxy needs no credentials.
func (l Logins) Reveal(proxy string) (*url.URL, error) {
	u, err := url.Parse(proxy)
	if err != nil || u.User == nil {
		return nil, err
	}
	return ParseProxy(u.Scheme + "://" + l[u.User.Username()] + "@" + u.Host)
}

// WithoutLogin returns one of a Spec's proxy URLs without the digest of its credentials.
func WithoutLogin(proxy string) string {
	scheme, _, _ := strings.Cut(proxy, "://")
	if _, host, found := strings.Cut(proxy, "@"); found {
		return scheme + "://" + host
	}
	return proxy
}

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

func digest(of string) string {
	sum := sha256.Sum256([]byte(of))
	return fmt.Sprintf("%x", sum[:8])
}
