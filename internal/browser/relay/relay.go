// Package relay signs in to a proxy on a browser's behalf. Chromium takes no credentials in its flags or variables,
// so it is given a proxy on loopback that needs none, and that passes each request on with them.
package relay

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"golang.org/x/net/proxy"

	"github.com/offstage-dev/offstage/internal/system/peer"
)

const dialTimeout = 30 * time.Second

// relay is an HTTP proxy that passes everything on to another proxy.
type relay struct {
	address  string
	upstream *url.URL
	plain    *httputil.ReverseProxy
}

// Start starts a relay to an HTTP, HTTPS or SOCKS 5 proxy whose URL includes a port and credentials.
// It returns the relay's own URL. The relay runs until the process exits.
func Start(upstream *url.URL) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot open a port for the proxy relay: %w", err)
	}
	r := &relay{address: listener.Addr().String(), upstream: upstream}
	r.plain = &httputil.ReverseProxy{
		Rewrite:       keepRequest,
		Transport:     &http.Transport{Proxy: http.ProxyURL(upstream), DisableCompression: true, IdleConnTimeout: time.Minute},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { hangUp(w) },
	}
	server := &http.Server{Handler: r, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

// keepRequest restores what a reverse proxy removes, because the site should see what the browser sent.
func keepRequest(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

// hangUp makes the browser report a network error, as it would for a proxy that it could not reach itself.
// An error page of ours would instead look like a page that had loaded.
func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.Close()
	}
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// The browser runs as this process's user. Nobody else may spend that user's credentials.
	stranger := peer.Policy{}.Check(peer.Parse(r.address, request.RemoteAddr), nil)
	switch {
	case stranger != nil:
		http.Error(w, "this proxy serves only its own browser, and "+stranger.Error(), http.StatusForbidden)
	case request.Method == http.MethodConnect:
		r.tunnel(w, request)
	case request.URL.IsAbs():
		w.Header()["Content-Type"] = nil // otherwise the server would guess a type for a reply that has none
		r.plain.ServeHTTP(w, request)
	default: // a web page can send requests to a loopback port, but never in the form that a proxy takes
		http.Error(w, "this is a proxy", http.StatusBadRequest)
	}
}

// tunnel answers a CONNECT request, and then copies bytes both ways until either side closes.
func (r *relay) tunnel(w http.ResponseWriter, request *http.Request) {
	browser, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer browser.Close()
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	var remote net.Conn
	if r.upstream.Scheme == "socks5" {
		remote, err = r.connectBySOCKS(ctx, request, browser)
	} else {
		remote, err = r.connectByHTTP(ctx, request)
	}
	if err != nil {
		return
	}
	defer remote.Close()
	go func() {
		_, _ = io.Copy(remote, buffered)
		_ = remote.Close()
	}()
	_, _ = io.Copy(browser, remote)
}

// connectByHTTP repeats the browser's request with credentials. The proxy's answer then reaches the browser unchanged.
func (r *relay) connectByHTTP(ctx context.Context, request *http.Request) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if r.upstream.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	remote, err := dial(ctx, "tcp", r.upstream.Host)
	if err != nil {
		return nil, err
	}
	password, _ := r.upstream.User.Password()
	onward := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: request.Host}, Host: request.Host, Header: request.Header.Clone()}
	onward.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(r.upstream.User.Username()+":"+password)))
	if err := onward.Write(remote); err != nil {
		_ = remote.Close()
		return nil, err
	}
	return remote, nil
}

func (r *relay) connectBySOCKS(ctx context.Context, request *http.Request, browser io.Writer) (net.Conn, error) {
	dialer, err := proxy.FromURL(r.upstream, proxy.Direct)
	if err != nil {
		return nil, err
	}
	remote, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", request.Host)
	if err == nil {
		_, _ = io.WriteString(browser, "HTTP/1.1 200 OK\r\n\r\n") // if this fails, so does the copy that follows
	}
	return remote, err
}
