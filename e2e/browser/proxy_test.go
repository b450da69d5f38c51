//go:build linux

package browser

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const proxyPassword = "p@ss-4711"

// proxyServer starts a proxy, and returns its address. The proxy answers every request with a page whose title has the
// proxy's name and the requested host. It requires login, unless that is empty.
func proxyServer(t *testing.T, name, login string) string {
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<title>%s %s%s</title>", name, r.Host, r.Header.Get("X-Forwarded-For"))
	})
	secure := httptest.NewUnstartedServer(page)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium drops its first connection to an unknown certificate
	secure.StartTLS()
	t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case login != "" && r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(login)):
			w.Header().Set("Proxy-Authenticate", "Basic")
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			client, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			splice(client, secure.Listener.Addr().String())
		default:
			page(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func splice(client net.Conn, address string) {
	defer client.Close()
	if server, err := net.Dial("tcp", address); err == nil {
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
	}
}

// socksServer starts a SOCKS 5 proxy that requires the user ada's password, and forwards every connection to target.
func socksServer(t *testing.T, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		message := make([]byte, 512)
		for step, reply := range []string{"\x05\x02", "\x01\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"} {
			if n, _ := client.Read(message); step == 1 && !strings.HasSuffix(string(message[:n]), proxyPassword) {
				return
			}
			fmt.Fprint(client, reply)
		}
		splice(client, target)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestAProxysPasswordIsUsedButNeverShown(t *testing.T) {
	w := newWorld(t, "--browser-arg", "--ignore-certificate-errors")
	address := proxyServer(t, "private", "ada:"+proxyPassword)
	const login = "ada:p%40ss-4711@"
	socks := socksServer(t, strings.TrimPrefix(w.site, "http://"))

	for _, c := range []struct {
		env   map[string]string
		flags []string
	}{
		{map[string]string{"OFFSTAGE_PROXY": "http://" + login + address}, nil},
		{map[string]string{"HTTPS_PROXY": "http://" + login + address}, []string{"--proxy", address}},
		{map[string]string{"http_proxy": login + address, "https_proxy": login + address}, nil},
	} {
		r := w.run(c.env, append(c.flags, "--headless")...)
		rig.Equal(t, "the plain page", r.title("http://shop.test/"), "private shop.test")
		rig.Equal(t, "the secure page", r.title("https://bank.test/"), "private bank.test")
		for pid, command := range w.Processes() {
			if strings.Contains(command, "4711") {
				t.Errorf("process %d shows the password: %s", pid, command)
			}
		}
		if shown := w.Must("offstage", "ps") + w.Must("offstage", "ps", "--json"); strings.Contains(shown, "ss-4711") {
			t.Errorf("ps shows the password:\n%s", shown)
		}
		r.finish()
	}
	w.awaitNothingLeft()
	r := w.run(map[string]string{"OFFSTAGE_PROXY": "socks5://" + login + socks}, "--headless")
	rig.Equal(t, "the page through SOCKS", r.title("http://shop.test/socks"), "socks")
	relay := rig.Match(t, w.Processes()[w.browsers()[0]], `--proxy-server=(\S+)`)[1]
	status, _ := w.CurlAs(stranger, "--proxy", relay, "--noproxy", "", "http://shop.test/")
	rig.Equal(t, "what another user gets from the relay", status, http.StatusForbidden)
	r.finish()

	w.StopBroker()
	rig.Check(t, filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(w.Read(path), "ss-4711") {
			t.Errorf("%s holds the password", path)
		}
		return err
	}))
	refused := w.Exits(125, "offstage", "run", "--proxy", "http://"+login+address, "--", "true").Stderr
	if rig.Match(t, refused, `OFFSTAGE_PROXY`); strings.Contains(refused, "4711") {
		t.Errorf("the refusal shows the password: %s", refused)
	}
}

func TestInheritedVariablesNeverRestartAProfileOrOverrideTheSettings(t *testing.T) {
	w := newWorld(t)
	first, second := proxyServer(t, "first", ""), proxyServer(t, "second", "")
	r := w.run(map[string]string{"http_proxy": first, "TZ": "Asia/Tokyo"}, "--profile", "p", "--headless")
	rig.Equal(t, "the warnings", r.finish(), "")
	warm := w.awaitSurfaces(1)[0].Surface

	r = w.run(map[string]string{"http_proxy": second}, "--profile", "p", "--headless")
	rig.Equal(t, "the browser", w.awaitSurfaces(1)[0].Surface, warm)
	rig.Equal(t, "the page", r.title("http://shop.test/"), "first shop.test")
	rig.Match(t, r.finish(), `warning: .*already running.*uses the proxy http://`+first)
	for _, name := range []string{"auto_proxy", "SOCKS_SERVER"} {
		rig.Match(t, w.run(map[string]string{name: second}, "--profile", "p", "--headless").finish(), `warning: \$`+name+` is not passed on`)
	}

	w.Must("offstage", "end", "--idle")
	w.Must("offstaged", "restart", "--browser-arg", "--proxy-server="+first)
	r = w.run(map[string]string{"http_proxy": second}, "--headless")
	rig.Equal(t, "the page", r.title("http://shop.test/"), "first shop.test")
	rig.Match(t, r.finish(), `warning: .*browser-arg`)
}
